// A mesh of any type, shape and boxes, through openPMD-api's C++ interface. sweep.py gives the arguments and
// the protocol.
#include <openPMD/openPMD.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

using namespace openPMD;
using u64 = std::uint64_t;

namespace {

constexpr u64 PROBE = 2;

std::string path, options, layout;
u64 count;
Extent shape, sides;
std::chrono::steady_clock::time_point started;

void startClock() {
    std::puts("ready");
    std::fflush(stdout);
    while (std::getchar() != EOF) {
    }
    started = std::chrono::steady_clock::now();
}

template <typename T> struct Box {
    Offset corner;
    Extent extent, strides;
    std::vector<T> values;
    u64 first;

    explicit Box(Offset const &at) : corner(at) {
        u64 ghosts = layout == "ghosts" ? 2 : 0;
        Extent outer;
        for (int axis = 0; axis < 3; ++axis) {
            extent.push_back(std::min(sides[axis], shape[axis] - at[axis]));
            outer.push_back(extent[axis] + 2 * ghosts);
        }
        strides = layout == "fortran" ? Extent{1, outer[0], outer[0] * outer[1]}
                                      : Extent{outer[1] * outer[2], outer[2], 1};
        values.resize(outer[0] * outer[1] * outer[2]);
        for (u64 z = 0; z < outer[0]; ++z)
            for (u64 y = 0; y < outer[1]; ++y)
                for (u64 x = 0; x < outer[2]; ++x)
                    values[cell(z, y, x)] = T(7 * (at[0] + z) + 3 * (at[1] + y) + at[2] + x);
        first = cell(ghosts, ghosts, ghosts);
    }

    u64 cell(u64 z, u64 y, u64 x) const { return z * strides[0] + y * strides[1] + x * strides[2]; }

    // openPMD-api takes no strides, so such a box is packed into a span, as WarpX and PIConGPU do it.
    void store(RecordComponent &component) const {
        if (layout == "packed") return component.storeChunkRaw(values.data(), corner, extent);
        T *packed = component.storeChunk<T>(corner, extent).currentBuffer().data();
        for (u64 z = 0; z < extent[0]; ++z)
            for (u64 y = 0; y < extent[1]; ++y)
                for (u64 x = 0; x < extent[2]; ++x) *packed++ = values[first + cell(z, y, x)];
    }
};

template <typename T> double write() {
    static std::vector<Box<T>> boxes; // freed after the clock stops
    for (u64 z = 0; z < shape[0]; z += sides[0])
        for (u64 y = 0; y < shape[1]; y += sides[1])
            for (u64 x = 0; x < shape[2]; x += sides[2]) boxes.emplace_back(Offset{z, y, x});
    startClock();
    Series series(path, Access::CREATE, options);
    auto iteration = series.writeIterations()[0];
    for (u64 number = 0; number < count; ++number) {
        RecordComponent component = iteration.meshes["m" + std::to_string(number)][RecordComponent::SCALAR];
        component.resetDataset({determineDatatype<T>(), shape});
        for (auto const &box : boxes) box.store(component);
        series.flush();
    }
    iteration.close();
    return 0;
}

template <typename T> double read(bool probes) {
    startClock();
    Series series(path, Access::READ_ONLY, options);
    auto iteration = series.iterations[0].open();
    RecordComponent first = iteration.meshes["m0"][RecordComponent::SCALAR];
    double checksum = 0;
    for (u64 number = 0; number < count; ++number) {
        if (probes) {
            auto start = [&](int axis, u64 prime) {
                return number * prime % 1000003 % (shape[axis] - PROBE);
            };
            auto values = first.loadChunk<T>({start(0, 7919), start(1, 104729), start(2, 1299709)},
                                             {PROBE, PROBE, PROBE});
            series.flush();
            checksum += values.get()[PROBE * PROBE * PROBE - 1];
        } else {
            auto values =
                iteration.meshes["m" + std::to_string(number)][RecordComponent::SCALAR].loadChunk<T>();
            series.flush();
            for (u64 cell = 0; cell < shape[0] * shape[1] * shape[2]; cell += 512)
                checksum += values.get()[cell];
        }
    }
    return checksum;
}

template <typename T> double perform(std::string const &action) {
    return action == "write" ? write<T>() : read<T>(action == "probe");
}

} // namespace

int main(int argc, char **argv) {
    if (argc != 13) return std::fputs("run benches/sweep/sweep.py\n", stderr), 2;
    auto number = [&](int position) { return u64(std::stoull(argv[position])); };
    path = argv[2], options = argv[3], layout = argv[5], count = number(6);
    shape = {number(7), number(8), number(9)}, sides = {number(10), number(11), number(12)};
    double checksum = argv[4] == std::string("f4") ? perform<float>(argv[1]) : perform<double>(argv[1]);
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
    std::printf("{\"seconds\": %.6f, \"checksum\": %.17g}\n", elapsed.count(), checksum);
}
