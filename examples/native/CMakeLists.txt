# Builds the examples against an installed openpmd: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(openpmd_examples C CXX Fortran)

find_package(openPMD 0.17.0 CONFIG REQUIRED COMPONENTS MPI)

add_executable(warpx_style warpx_style.cpp)
target_link_libraries(warpx_style PRIVATE openPMD::openPMD)

add_executable(column_major column_major.f90)
target_link_libraries(column_major PRIVATE openPMD::openPMD)

# This one shows the static library.
add_executable(restart restart.c)
target_link_libraries(restart PRIVATE openPMD::openPMD_static)
