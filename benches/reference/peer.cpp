// The workloads of docs/performance.md, run on the reference library (openPMD-api's C++ interface).
// Usage: peer WORKLOAD SERIES [OPTIONS_JSON [SCALE]]; ../workloads/main.rs gives the protocol.
#include <openPMD/openPMD.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

using namespace openPMD;
using Values = std::vector<double>;
using u64 = std::uint64_t;

namespace {

constexpr u64 BOX = 64;
const std::vector<std::string> AXES{"x", "y", "z"};
const std::vector<std::string> FIELDS{"E", "B"};
const std::vector<std::string> VECTORS{"position", "momentum"};

std::string path, options = "{}";
double scale = 1, checksum = 0;
std::chrono::steady_clock::time_point started;

// The input is ready: say so, and wait for standard input to close.
void startClock() {
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF) {}
    started = std::chrono::steady_clock::now();
}

// SplitMix64 of the index, mapped to [0, 1).
double noise(u64 i) {
    u64 z = (i + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return double((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

// One value from every 4 KiB, so that a lazy reader has to produce each page.
void consume(double const *values, u64 count) {
    for (u64 i = 0; i < count; i += 512)
        if (!std::isnan(values[i])) checksum += values[i];
}

Extent meshShape() { return {BOX * u64(std::max(1., std::round(4 * scale))), 4 * BOX, 4 * BOX}; }

Values fieldBox(Offset const &at, int component) {
    Values box;
    box.reserve(BOX * BOX * BOX);
    for (u64 z = at[0]; z < at[0] + BOX; ++z)
        for (u64 y = at[1]; y < at[1] + BOX; ++y)
            for (u64 x = at[2]; x < at[2] + BOX; ++x)
                box.push_back(
                    std::sin(0.11 * z + component) * std::cos(0.05 * y) * std::cos(0.03 * x) +
                    1e-6 * noise((z << 32) + (y << 16) + x));
    return box;
}

void writeBoxes(u64 keepEvery) {
    Extent shape = meshShape();
    std::vector<Offset> corners;
    u64 n = 0;
    for (u64 z = 0; z < shape[0]; z += BOX)
        for (u64 y = 0; y < shape[1]; y += BOX)
            for (u64 x = 0; x < shape[2]; x += BOX)
                if (n++ % keepEvery == 0) corners.push_back({z, y, x});
    static std::vector<Values> boxes; // static: freed after the clock stops
    for (int c = 0; c < 6; ++c)
        for (auto const &corner : corners) boxes.push_back(fieldBox(corner, c));

    startClock();
    Series series(path, Access::CREATE, options);
    auto iteration = series.writeIterations()[0];
    auto box = boxes.begin();
    for (auto const &field : FIELDS)
        for (auto const &axis : AXES) {
            auto component = iteration.meshes[field][axis];
            component.resetDataset({Datatype::DOUBLE, shape});
            for (auto const &corner : corners)
                component.storeChunkRaw((box++)->data(), corner, {BOX, BOX, BOX});
        }
    iteration.close();
}

void syncPath(std::filesystem::path const &name) {
    int descriptor = open(name.c_str(), O_RDONLY);
    if (descriptor < 0 || fsync(descriptor) != 0) throw std::system_error(errno, std::generic_category(), name);
    close(descriptor);
}

// The mesh, and then what makes it durable: a sync of each file and folder.
void writeCheckpoint() {
    writeBoxes(1);
    auto folder = std::filesystem::absolute(path).parent_path();
    for (auto const &entry : std::filesystem::recursive_directory_iterator(folder)) syncPath(entry);
    syncPath(folder);
}

void eachField(std::function<void(Series &, RecordComponent &)> const &read) {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    auto iteration = series.iterations[0].open();
    for (auto const &field : FIELDS)
        for (auto const &axis : AXES) read(series, iteration.meshes[field][axis]);
}

u64 volume(Extent const &extent) {
    u64 cells = 1;
    for (u64 side : extent) cells *= side;
    return cells;
}

void load(Series &series, RecordComponent &component, Offset const &offset, Extent const &extent) {
    auto values = component.loadChunk<double>(offset, extent);
    series.flush();
    consume(values.get(), volume(extent));
}

void readMesh() {
    eachField([](Series &s, RecordComponent &c) { load(s, c, {0, 0, 0}, c.getExtent()); });
}

void readSlices() {
    eachField([](Series &s, RecordComponent &c) {
        for (int axis = 0; axis < 3; ++axis) {
            Offset offset{0, 0, 0};
            Extent extent = c.getExtent();
            offset[axis] = extent[axis] / 2;
            extent[axis] = 1;
            load(s, c, offset, extent);
        }
    });
}

void readMasked() {
    eachField([](Series &s, RecordComponent &c) {
        Values values(volume(c.getExtent()), NAN);
        c.loadChunkRaw(values.data(), {0, 0, 0}, c.getExtent());
        s.flush();
        consume(values.data(), values.size());
    });
}

// Tiles of 4,096 to 28,671 particles; every 50th holds the beam (momentum/z above 100).
void writeParticles() {
    u64 tileCount = std::max(1., 768 * scale), total = 0;
    static std::vector<std::vector<Values>> tiles(tileCount);
    static std::vector<std::vector<u64>> ids(tileCount);
    for (u64 t = 0; t < tileCount; ++t) {
        u64 count = 4096 + u64(24576 * noise(t));
        tiles[t].assign(7, Values(count));
        for (u64 i = 0; i < count; ++i) {
            for (u64 c = 0; c < 7; ++c)
                tiles[t][c][i] = noise((total + i) * 8 + c) + (c < 3 ? t : 0);
            if (t % 50 == 0) tiles[t][5][i] += 100;
            ids[t].push_back(total + i);
        }
        total += count;
    }

    startClock();
    Series series(path, Access::CREATE, options);
    auto iteration = series.writeIterations()[0];
    auto species = iteration.particles["electrons"];
    std::vector<RecordComponent> columns;
    for (auto const &record : VECTORS)
        for (auto const &axis : AXES) columns.push_back(species[record][axis]);
    columns.push_back(species["weighting"]);
    for (auto &column : columns) column.resetDataset({Datatype::DOUBLE, {total}});
    species["id"].resetDataset({determineDatatype<u64>(), {total}});
    for (auto const &axis : AXES)
        species["positionOffset"][axis].resetDataset({Datatype::DOUBLE, {total}}).makeConstant(0.);
    u64 offset = 0;
    for (u64 t = 0; t < tileCount; ++t) {
        u64 count = ids[t].size();
        for (int c = 0; c < 7; ++c) columns[c].storeChunkRaw(tiles[t][c].data(), {offset}, {count});
        species["id"].storeChunkRaw(ids[t].data(), {offset}, {count});
        offset += count;
    }
    iteration.close();
}

void readParticles() {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    auto species = series.iterations[0].open().particles["electrons"];
    for (auto const &record : VECTORS)
        for (auto const &axis : AXES) {
            auto column = species[record][axis];
            load(series, column, {0}, column.getExtent());
        }
}

// Reads the filter column whole, then only the stored chunks that hold a match.
void selectParticles() {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    auto species = series.iterations[0].open().particles["electrons"];
    auto uz = species["momentum"]["z"].loadChunk<double>();
    series.flush();
    auto inBeam = [](double u) { return u > 100; };
    for (auto const &chunk : species["momentum"]["z"].availableChunks()) {
        double const *u = uz.get() + chunk.offset[0];
        if (std::none_of(u, u + chunk.extent[0], inBeam)) continue;
        for (auto const &axis : AXES) {
            auto x = species["position"][axis].loadChunk<double>(chunk.offset, chunk.extent);
            series.flush();
            for (u64 i = 0; i < chunk.extent[0]; ++i)
                if (inBeam(u[i])) checksum += x.get()[i];
        }
    }
}

void writeMany() {
    Values values(256);
    for (u64 i = 0; i < values.size(); ++i) values[i] = noise(i);
    startClock();
    Series series(path, Access::CREATE_LINEAR, options);
    for (u64 step = 0; step < u64(500 * scale); ++step) {
        auto iteration = series.writeIterations()[step];
        iteration.setTime(double(step));
        for (auto const &axis : AXES) {
            for (auto const &field : FIELDS) {
                auto component = iteration.meshes[field][axis];
                component.resetDataset({Datatype::DOUBLE, {16, 16}});
                component.storeChunkRaw(values.data(), {0, 0}, {16, 16});
            }
            for (auto const *name : {"electrons", "ions"})
                for (auto const *record : {"position", "positionOffset", "momentum"}) {
                    auto component = iteration.particles[name][record][axis];
                    component.resetDataset({Datatype::DOUBLE, {256}});
                    component.storeChunkRaw(values.data(), {0}, {256});
                }
        }
        iteration.close();
    }
}

void probe(Series &series, Iteration iteration) {
    iteration.open();
    checksum += iteration.time<double>();
    load(series, iteration.meshes["E"]["x"], {0, 0}, {16, 16});
    iteration.close();
}

void scanMany() {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    for (auto [step, iteration] : series.snapshots()) probe(series, iteration);
}

void openLast() {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    probe(series, series.snapshots().at(series.iterations.rbegin()->first));
}

} // namespace

int main(int argc, char **argv) {
    const std::map<std::string, std::function<void()>> workloads{
        {"write-mesh", [] { writeBoxes(1); }}, {"write-sparse", [] { writeBoxes(3); }},
        {"read-mesh", readMesh},               {"read-slices", readSlices},
        {"read-masked", readMasked},           {"write-particles", writeParticles},
        {"read-particles", readParticles},     {"select-particles", selectParticles},
        {"write-many", writeMany},             {"scan-many", scanMany},
        {"open-last", openLast},               {"write-checkpoint", writeCheckpoint}};
    if (argc < 3 || !workloads.count(argv[1])) {
        std::fprintf(stderr, "usage: peer WORKLOAD SERIES [OPTIONS_JSON [SCALE]]\n");
        return 2;
    }
    path = argv[2];
    if (argc > 3) options = argv[3];
    if (argc > 4) scale = std::stod(argv[4]);
    workloads.at(argv[1])();
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
    std::printf("{\"seconds\": %.6f, \"checksum\": %.12g}\n", elapsed.count(), checksum);
}
