// The same output through ADIOS2's own interface, with no openPMD layer on top.
// Usage: adios2 mesh|particles FILE [KEY=VALUE...]; the pairs are engine parameters.
#include <adios2.h>
#include <mpi.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

namespace {

// As in ../workloads/input.rs.
double noise(std::uint64_t index) {
    std::uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return double((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

struct Block {
    int array;
    adios2::Dims start, count;
    std::vector<double> values;
};

} // namespace

int main(int argc, char **argv) {
    if (argc < 3) return std::fputs("usage: adios2 mesh|particles FILE [KEY=VALUE...]\n", stderr), 2;
    int rank, size, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    // The sizes are those of the workloads. Offsets are known beforehand, which spares ADIOS2 an exchange.
    bool const isMesh = std::string(argv[1]) == "mesh";
    int const arrays = isMesh ? 6 : 8, pieces = isMesh ? 64 : 768;
    std::size_t rows = 0;
    std::vector<Block> blocks;
    for (int piece = 0; piece < pieces; ++piece) {
        std::size_t const cells = isMesh ? 64 * 64 * 64 : 4096 + std::size_t(24576 * noise(piece));
        std::size_t const z = piece / 16, y = piece / 4 % 4, x = piece % 4;
        for (int array = 0; array < arrays && piece * size / pieces == rank; ++array) {
            Block block{array, {rows}, {cells}, std::vector<double>(cells)};
            if (isMesh) block.start = {64 * z, 64 * y, 64 * x}, block.count = {64, 64, 64};
            for (std::size_t cell = 0; cell < cells; ++cell) block.values[cell] = noise(rows + cell);
            blocks.push_back(std::move(block));
        }
        rows += cells;
    }
    // As in ../workloads/memory.rs.
    MPI_Barrier(MPI_COMM_WORLD);
    std::size_t const warm = (std::size_t(2560) << 20) / size;
    auto *pages = static_cast<char *>(mmap(nullptr, warm, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(pages, warm, MADV_HUGEPAGE);
    for (std::size_t at = 0; at < warm; at += 4096) pages[at] = 1;
    munmap(pages, warm);

    MPI_Barrier(MPI_COMM_WORLD);
    double const start = MPI_Wtime();
    {
        adios2::ADIOS adios(MPI_COMM_WORLD);
        adios2::IO io = adios.DeclareIO("output");
        io.SetEngine("BP5");
        for (int pair = 3; pair < argc; ++pair) {
            std::string const text = argv[pair];
            io.SetParameter(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
        }
        adios2::Dims const shape = isMesh ? adios2::Dims{256, 256, 256} : adios2::Dims{rows};
        std::vector<adios2::Variable<double>> variables;
        for (int array = 0; array < arrays; ++array)
            variables.push_back(io.DefineVariable<double>(std::to_string(array), shape, adios2::Dims(shape.size()), shape));
        adios2::Engine engine = io.Open(argv[2], adios2::Mode::Write);
        engine.BeginStep();
        for (auto const &block : blocks) {
            variables[block.array].SetSelection({block.start, block.count});
            engine.Put(variables[block.array], block.values.data());
        }
        engine.EndStep();
        engine.Close();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) std::printf("%.4f\n", MPI_Wtime() - start);
    MPI_Finalize();
}
