// Writes diagnostics the way WarpX does, with calls that openPMD-api has too: boxes on two levels, tiles of
// particles, and back-transformed snapshots that grow side by side. Usage: mpirun warpx_style FOLDER
// EXTENSION, such as diags bp5
#include <mpi.h>
#include <openPMD/openPMD.hpp>

#include <iostream>
#include <memory>
#include <numeric>

namespace io = openPMD;
using Count = std::uint64_t;

namespace {

constexpr Count SIDE = 32, BOX = 8, TILES = 5, SNAPSHOTS = 3;
int rank, ranks;

bool isMine(Count piece) { return int(piece % Count(ranks)) == rank; }

std::unique_ptr<io::Series> create(std::string const &path) {
    auto series = std::make_unique<io::Series>(path, io::Access::CREATE, MPI_COMM_WORLD);
    series->setMeshesPath("fields").setSoftware("warpx_style", "1.0");
    return series;
}

io::MeshRecordComponent declareField(io::Iteration iteration, int level) {
    io::Mesh mesh = iteration.meshes[level == 0 ? "E" : "E_lvl1"];
    double const spacing = 1e-6 / (1 << level);
    mesh.setAxisLabels({"z", "x"}).setGridSpacing<double>({spacing, spacing}).setGridGlobalOffset({0, 0});
    using Base = io::UnitDimension;
    mesh.setUnitDimension({{Base::L, 1}, {Base::M, 1}, {Base::T, -3}, {Base::I, -1}});
    mesh["x"]
        .setPosition<double>({0.5, 0.5})
        .resetDataset({io::Datatype::DOUBLE, {SIDE << level, SIDE << level}});
    return mesh["x"];
}

void storeBox(io::MeshRecordComponent field, Count z, Count x, Count step) {
    auto cells = field.storeChunk<double>({z, x}, {BOX, BOX}).currentBuffer();
    for (Count i = 0; i < cells.size(); ++i)
        cells[i] = double(step * 10000 + (z + i / BOX) * 100 + x + i % BOX);
}

struct Tile {
    std::vector<double> z;
    std::vector<Count> id;
};

/// Adds a round of tiles to the particles that the species has. Tile t has t particles, so one is empty.
void storeParticles(io::Iteration iteration) {
    io::ParticleSpecies electrons = iteration.particles["electrons"];
    Count const before = electrons.contains("id") ? electrons["id"].getExtent()[0] : 0;
    Count const total = before + TILES * (TILES - 1) / 2;
    std::string const growing = R"({"resizable": true})";
    electrons["position"]["z"].resetDataset({io::Datatype::DOUBLE, {total}, growing});
    electrons["id"].resetDataset({io::determineDatatype<Count>(), {total}, growing});
    iteration.seriesFlush();

    std::vector<Tile> tiles(TILES);
    for (Count t = 0, first = before; t < TILES; first += t++) {
        if (!isMine(t)) continue;
        tiles[t].id.resize(t);
        std::iota(tiles[t].id.begin(), tiles[t].id.end(), first);
        for (Count id : tiles[t].id) tiles[t].z.push_back(0.25 * double(id));
        if (t == 0) continue;
        electrons["position"]["z"].storeChunkRaw(tiles[t].z.data(), {first}, {t});
        electrons["id"].storeChunkRaw(tiles[t].id.data(), {first}, {t});
    }
    iteration.seriesFlush(); // The tiles are free after this.
}

void finish(io::Iteration iteration) {
    io::ParticleSpecies electrons = iteration.particles["electrons"];
    io::Dataset const all(io::Datatype::DOUBLE, electrons["id"].getExtent());
    electrons["positionOffset"]["z"].resetDataset(all).makeConstant(0.0);
    electrons["charge"].resetDataset(all).makeConstant(-1.602176634e-19);
    iteration.close();
}

/// Each dump has a Series of its own, over the same pattern. The fine level covers only the middle.
void dump(std::string const &path, Count step) {
    auto series = create(path);
    io::Iteration iteration = series->writeIterations()[step].open().setTime(1e-15 * double(step));
    for (int level = 0; level < 2; ++level) {
        io::MeshRecordComponent field = declareField(iteration, level);
        Count const start = level == 0 ? 0 : SIDE / 2;
        for (Count box = 0, across = SIDE / BOX; box < across * across; ++box) {
            if (isMine(box)) storeBox(field, start + box / across * BOX, start + box % across * BOX, step);
        }
        series->flush();
    }
    storeParticles(iteration);
    finish(iteration);
}

/// Snapshots in the laboratory frame fill up slab by slab, from the far end, and each starts later than the
/// last.
void backTransform(std::string const &path) {
    auto series = create(path);
    Count const slabs = SIDE / BOX;
    for (Count round = 0; round < slabs + SNAPSHOTS; ++round) {
        for (Count snapshot = 0; snapshot < SNAPSHOTS; ++snapshot) {
            if (round < snapshot || round >= snapshot + slabs) continue;
            Count const left = slabs - 1 - (round - snapshot);
            bool const isNew = !series->iterations.contains(snapshot);
            io::Iteration iteration = series->iterations[snapshot].open();
            auto field = isNew ? declareField(iteration, 0) : iteration.meshes["E"]["x"];
            for (Count box = 0; box < slabs; ++box) {
                if (isMine(box + round)) storeBox(field, left * BOX, box * BOX, snapshot);
            }
            storeParticles(iteration);
            if (left == 0) finish(iteration);
        }
    }
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 3) {
        std::cerr << "usage: warpx_style FOLDER EXTENSION\n";
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    try {
        std::string const folder = argv[1], name = std::string("/openpmd_%06T.") + argv[2];
        for (Count step : {0, 10, 20}) dump(folder + "/full" + name, step);
        backTransform(folder + "/lab" + name);
    } catch (std::exception const &error) {
        std::cerr << error.what() << '\n';
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
}
