#!/bin/sh
# Installs the built libraries with their headers and packages. `make install` calls it.
# Usage: install.sh BUILD_FOLDER FEATURES PREFIX [DESTDIR]
set -eu

built=$1 features=$2 prefix=$(realpath -ms "$3")
root=${4-}$prefix
package=$(dirname "$0")
include=$package/../include

has() {
    case $features in *"$1"*) echo 1 ;; *) echo 0 ;; esac
}

soname=$(objdump -p "$built/libopenpmd_c.so" | awk '$1 == "SONAME" { print $2 }')
version=$(awk '$2 ~ /^OPENPMDAPI_VERSION_(MAJOR|MINOR|PATCH)$/ { print $3 }' "$include/openPMD/version.hpp" | paste -sd.)
# The static library needs the very HDF5 and MPI that the shared one was linked with.
system=$(ldd "$built/libopenpmd_c.so" | awk '$1 ~ /^lib(hdf5|mpi)/ { printf "%s ", ($3 ~ /^\// ? $3 : "-l:" $1) }')

fill() {
    # In a replacement, sed gives a meaning to these three characters.
    escaped=$(printf %s "$prefix" | sed 's/ /\\ /g; s/[\\&|]/\\&/g')
    sed -e "s|@PREFIX@|$escaped|; s|@VERSION@|$version|; s|@SONAME@|$soname|; s|@LIBRARY_VERSION@|${soname#*.so.}|" \
        -e "s|@MPI@|$(has mpi)|; s|@HDF5@|$(has hdf5)|; s|@SYSTEM_LIBRARIES@|$system-lpthread -ldl -lrt -lm|" \
        "$package/$1.in" >"$root/$2/$1"
}

if [ -e "$root/include/openPMD/openPMD.hpp" ] && [ ! -e "$root/include/openpmd.h" ]; then
    echo "$root holds openPMD-api, whose files have the same names; choose another PREFIX" >&2
    exit 1
fi

mkdir -p "$root/include" "$root/lib/pkgconfig" "$root/lib/cmake/openPMD"
cp -R "$include/." "$root/include"
install -m 755 "$built/libopenpmd_c.so" "$root/lib/$soname"
ln -sf "$soname" "$root/lib/libopenPMD.so"
install -m 644 "$built/libopenpmd_c.a" "$root/lib/libopenPMD.a"
fill config.hpp include/openPMD
fill openPMD.pc lib/pkgconfig
fill openPMDConfig.cmake lib/cmake/openPMD
fill openPMDConfigVersion.cmake lib/cmake/openPMD
echo "installed openpmd for C and C++ in $root"
