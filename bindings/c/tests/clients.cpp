// The calls of WarpX and PIConGPU, in the forms in which they make them. It builds with openPMD-api too,
// whose output is recorded in tests/interop/recorded/clients.json. Usage: clients EXTENSION, in an empty
// folder
#include <openPMD/RecordComponent.hpp>
#include <openPMD/Series.hpp>
#include <openPMD/auxiliary/JSON.hpp>
#include <openPMD/auxiliary/StringManip.hpp>
#include <openPMD/openPMD.hpp>

#include "check.h"

#include <algorithm>
#include <any>
#include <cstring>
#include <numeric>
#include <optional>
#include <sstream>
#include <tuple>

#if !OPENPMDAPI_VERSION_GE(0, 15, 0) || OPENPMDAPI_VERSION_GE(0, 18, 0)
#error "the wrong version"
#endif
#if openPMD_HAVE_ADIOS1 == 1 || openPMD_HAVE_ADIOS2 != 1 || openPMD_HAVE_HDF5 != 1
#error "the wrong features"
#endif

namespace io = openPMD;
using Base = io::UnitDimension;
using Doubles = std::vector<double>;
using Texts = std::vector<std::string>;
using u64 = std::uint64_t;

namespace {

std::string extension;
auto const *const scalar = io::RecordComponent::SCALAR;

template <typename T> std::shared_ptr<T> counting(std::size_t count, T first) {
    std::shared_ptr<T> values(new T[count], [](T const *all) { delete[] all; });
    std::iota(values.get(), values.get() + count, first);
    return values;
}

namespace warpx {

std::string pattern() { return io::auxiliary::replace_all("warpx|run_%06T.", "|", "/") + extension; }

std::unique_ptr<io::Series> create() {
    std::string const options = R"({"adios2": {"engine": {"parameters": {"NumAggregators": "1"}},
        "dataset": {"operators": [{"type": "blosc", "parameters": {"clevel": "1"}}]}}})";
    auto series = std::make_unique<io::Series>(pattern(), io::Access::CREATE, options);
    series->setIterationEncoding(io::IterationEncoding::fileBased);
    series->setAuthor("A tester");
    series->setMeshesPath("fields");
    series->setOpenPMDextension(1u);
    series->setSoftware("WarpX", "26.07");
    CHECK(series->backend() == (extension == "h5" ? "HDF5" : extension == "json" ? "JSON" : "ADIOS2"));
    return series;
}

void describe(io::Container<io::Mesh> &meshes) {
    meshes.setAttribute("fieldSolver", [] { return "Yee"; }());
    meshes.setAttribute("fieldBoundary", Texts{"open", "periodic"});
    meshes.setAttribute("chargeCorrectionParameters", "period=1");
    meshes.setAttribute("currentSmoothingParameters", std::string("period=1;compensator=false"));
}

void declare(io::Mesh mesh, std::string const &component) {
    auto values = mesh[component];
    mesh.setDataOrder(io::Mesh::DataOrder::C);
    mesh.setGeometry("thetaMode");
    mesh.setGeometryParameters("m=" + std::to_string(1) + ";imag=+");
    mesh.setAxisLabels({"r", "z"});
    mesh.setGridSpacing<double>({0.5, 0.25});
    mesh.setGridGlobalOffset({0, -1});
    mesh.setUnitDimension({{Base::L, 1}, {Base::M, 1}, {Base::T, -3}, {Base::I, -1}});
    values.resetDataset(io::Dataset(io::determineDatatype<double>(), io::Extent{1, 2, 4}));
    values.setPosition(Doubles{0.5, 0});
}

void writeFields(io::Series &series, io::Iteration iteration) {
    auto meshes = iteration.meshes;
    describe(meshes);
    CHECK(!meshes.contains("E"));
    declare(meshes["E"], "r");
    declare(meshes["rho"], io::MeshRecordComponent::SCALAR);
    CHECK(iteration.meshes.contains("E") && meshes["E"].contains("r") && !meshes["E"].contains("t"));

    auto er = meshes["E"]["r"];
    auto view = er.storeChunk<double>({0, 0, 0}, {1, 2, 4}, [](size_t size) { return counting(size, 0.0); });
    std::memcpy(view.currentBuffer().data(), counting(8, 1.0).get(), 8 * sizeof(double));

    // On a GPU, the copy into the buffer is only done just before the flush.
    auto pinned = counting(4, -1.0);
    Doubles const raw{5, 6, 7, 8};
    meshes["rho"][scalar].storeChunk(pinned, {0, 0, 0}, {1, 1, 4});
    meshes["rho"][scalar].storeChunkRaw(raw.data(), {0, 1, 0}, {1, 1, 4});
    std::iota(pinned.get(), pinned.get() + 4, 1.0);
    iteration.seriesFlush(R"(adios2.engine.preferred_flush_target = "disk")");
    CHECK(pinned.use_count() == 1);
    series.flush();
}

std::map<Base, double> unitOf(std::string const &record) {
    if (record == "position") return {{Base::L, 1.}};
    return {};
}

void growParticles(io::Iteration iteration, u64 count) {
    io::ParticleSpecies species = iteration.particles["beam"];
    u64 before = 0;
    if (species.contains("id") && species["id"].contains(scalar) && !species["id"][scalar].empty()) {
        before = species["id"][scalar].getExtent().at(0);
    }
    unsigned long long const total = before + count;
    auto component = [&species](std::string const &record, std::string const &name) {
        return species[record][name];
    };
    std::string const options = "{ \"resizable\": true }";
    component("position", "x").resetDataset(io::Dataset(io::determineDatatype<float>(), {total}, options));
    component("id", scalar).resetDataset(io::Dataset(io::determineDatatype<u64>(), {total}, options));
    for (std::string const name : {"position", "id"}) {
        auto record = species[name];
        record.setUnitDimension(unitOf(name));
        record.setAttribute("macroWeighted", 0u);
        record.setAttribute("weightingPower", 0.0);
    }
    iteration.seriesFlush("adios2.engine.preferred_flush_target = \"buffer\"");

    auto ids = counting(count, before);
    component("id", scalar).storeChunkRaw(ids.get(), {before}, {count});
    component("position", "x").storeChunk(counting(count, float(before)), {before}, {count});
    for (auto &[recordName, record] : species) {
        for (auto &[name, each] : record) {
            if (each.constant()) continue;
            switch (each.getDatatype()) {
            case io::Datatype::FLOAT: each.storeChunk(std::make_shared<float>(), {u64(0)}, {u64(0)}); break;
            case io::Datatype::ULONG:
                each.storeChunk(std::make_shared<unsigned long>(), {u64(0)}, {u64(0)});
                break;
            case io::Datatype::INT:
            case io::Datatype::UINT:
            case io::Datatype::ULONGLONG:
            case io::Datatype::DOUBLE:
            default: CHECK(false);
            }
        }
    }
    CHECK(datatypeToString(component("id", scalar).getDatatype()) == "ULONG");
    iteration.seriesFlush();
}

void finishParticles(io::ParticleSpecies &species, unsigned long long count) {
    auto const real = io::Dataset(io::determineDatatype<float>(), {count});
    species["positionOffset"]["x"].resetDataset(real);
    species["charge"][scalar].resetDataset(real);
    species["positionOffset"]["x"].makeConstant(0.f);
    species["charge"][scalar].makeConstant(-2.f);
    species["charge"].setUnitDimension({{Base::T, 1.}, {Base::I, 1.}});
    species.setAttribute("particleShapes", Doubles{1, 3});
    CHECK(species["charge"][scalar].constant());
}

void write() {
    std::unique_ptr<io::Series> series;
    for (int step : {0, 10}) {
        series = nullptr;
        series = create();
        CHECK(!series->iterations.contains(step));
        io::Iteration iteration = series->writeIterations()[step];
        iteration.open();
        iteration.setTime(0.5 * step);
        writeFields(*series, iteration);
        io::ParticleSpecies none = iteration.particles["none"];
        none["position"]["x"].resetDataset({io::Datatype::FLOAT, {0}});
        finishParticles(none, 0);
        series->writeIterations()[step].close();
    }
    series = nullptr;
    series = create();
    for (int round = 0; round < 3; ++round) {
        for (int snapshot : {20, 30}) growParticles(series->iterations[snapshot], 2);
    }
    for (int snapshot : {20, 30}) finishParticles(series->iterations[snapshot].particles["beam"], 6);
    series->iterations[20].close();
    series->flush();
}

void read() {
    std::any kept;
    {
        auto series = io::Series(pattern(), io::Access::READ_ONLY);
        CHECK(series.iterations.size() == 4u && series.iterations.begin()->first == 0);
        auto iteration = series.iterations.begin()->second;
        auto e = iteration.meshes["E"];
        CHECK(e.getAttribute("dataOrder").get<std::string>() == "C");
        CHECK(e.getAttribute("geometry").get<std::string>() == "thetaMode");
        CHECK(e.getAttribute("axisLabels").get<Texts>() == Texts{"r", "z"});
        CHECK(e.gridSpacing<long double>() == std::vector<long double>{0.5, 0.25});
        CHECK(e.gridGlobalOffset() == Doubles{0, -1} && e["r"].position<double>() == Doubles{0.5, 0});
        CHECK(e["r"].getExtent() == io::Extent{1, 2, 4});
        auto row = e["r"].loadChunk<double>(io::Offset{0, 1, 0}, {1, 1, 4});
        auto rho = iteration.meshes["rho"][io::RecordComponent::SCALAR].loadChunk<double>();
        series.flush();
        CHECK(row.get()[0] == 5 && row.get()[3] == 8 && rho.get()[0] == 1 && rho.get()[7] == 8);
        CHECK_THROWS(std::out_of_range, iteration.meshes["B"]);
        CHECK_THROWS(io::error::NoSuchAttribute, e.getAttribute("absent"));
        kept = series;
    }
    auto series = std::any_cast<io::Series>(std::move(kept));
    CHECK(series.iterations[10].time<double>() * series.iterations[10].timeUnitSI() == 5);
    io::Iteration iteration = series.iterations[30];
    CHECK(iteration.particles.size() == 1u && iteration.particles.begin()->first == "beam");
    io::ParticleSpecies species = iteration.particles.begin()->second;
    std::shared_ptr<float> const x = species["position"]["x"].loadChunk<float>();
    std::shared_ptr<double> const charge = species["charge"][scalar].loadChunk<double>();
    series.flush();
    CHECK(x.get()[5] == 5 && charge.get()[5] * species["charge"][scalar].unitSI() == -2);
    series.close();
    CHECK(!series);
}

} // namespace warpx

namespace picongpu {

io::RecordComponent &initDataset(io::RecordComponent &component, io::Datatype type, io::Extent extent) {
    io::Dataset dataset{type, std::move(extent)};
    dataset.options = R"({"hdf5": {"dataset": {"chunks": "auto"}}})";
    component.resetDataset(std::move(dataset));
    return component;
}

void writeFields(io::Series &series, io::Iteration &iteration) {
    io::Container<io::Mesh> &meshes = iteration.meshes;
    io::Mesh mesh = meshes["B"];
    mesh.setGeometry(io::Mesh::Geometry::cartesian).setDataOrder(io::Mesh::DataOrder::C).setGridUnitSI(1e-6);
    mesh.setAxisLabels(Texts{"y", "x"})
        .setGridSpacing(std::vector<float>{1, 2})
        .setGridGlobalOffset(Doubles{3, 4});
    mesh.setTimeOffset<float>(0.5);
    mesh.setUnitDimension({{Base::theta, 1}, {Base::N, 2}}).setUnitDimension({{Base::J, 3}});
    mesh.setAttribute("_global_size", io::Extent{2, 3});
    mesh.setAttribute("units", std::array<double, 7>{1, 0, -1});

    std::vector<char> scratch;
    for (auto const *name : {"x", "y"}) {
        io::MeshRecordComponent component = mesh[name];
        initDataset(component, io::determineDatatype<float>(), {2, 3}).setUnitSI(2.0);
        component.setPosition(std::vector<float>{0.5, 0.5});
        auto span = component.storeChunk<float>({0, 0}, {2, 3}, [&scratch](size_t size) {
            scratch.resize(sizeof(float) * size);
            return std::shared_ptr<float>{reinterpret_cast<float *>(scratch.data()), [](auto *) {}};
        });
        auto buffer = span.currentBuffer();
        for (size_t i = 0; i < buffer.size(); ++i) buffer[i] = float(name[0] + i);
        series.flush(R"({"adios2": {"engine": {"preferred_flush_target": "buffer"}}})");
    }

    auto plugin = meshes["plugins"];
    Doubles frequencies{1, 2, 3};
    plugin["vector"].resetDataset({io::determineDatatype<double>(), {3}}).storeChunk(frequencies, {0}, {3});
    plugin["whole"].resetDataset({io::Datatype::DOUBLE, {3}}).storeChunk(frequencies);
    std::shared_ptr<double> unowned(frequencies.data(), [](auto const &) {});
    plugin["shared"].resetDataset({io::Datatype::DOUBLE, {3}}).storeChunk<double>(unowned, {0}, {3});
    auto owner = counting(3, 7.0);
    io::UniquePtrWithLambda<double> unique(owner.get(), [owner](auto const *) {});
    plugin["unique"]
        .resetDataset({io::Datatype::DOUBLE, {3}})
        .storeChunk<double>(std::move(unique), {0}, {3});
    char const states[] = {1, 2, 3};
    initDataset(plugin["states"], io::determineDatatype<char>(), {3}).storeChunkRaw(states, {0}, {3});
    initDataset(plugin["amplitude"], io::determineDatatype<std::complex<double>>(), {3});
    auto amplitude =
        plugin["amplitude"].storeChunk<std::complex<double>>(io::Offset{0}, io::Extent{3}).currentBuffer();
    for (size_t i = 0; i < 3; ++i) amplitude[i] = {1, double(i)};
    std::tuple<io::MeshRecordComponent, io::Offset, io::Extent> place{meshes["slides"][scalar], {0}, {1}};
    initDataset(std::get<0>(place), io::determineDatatype<size_t>(), {1});
    std::get<0>(place).storeChunk(std::make_shared<size_t>(9), std::move(std::get<1>(place)),
                                  std::get<2>(place));
    series.flush();
}

void writeRecord(io::Container<io::Record> &species, std::string const &name) {
    io::Record record = species[name];
    record.setUnitDimension({{Base::L, 1}}).setTimeOffset(0.f);
    record.setAttribute("macroWeighted", int32_t(false));
    io::RecordComponent component = record["x"];
    auto span =
        initDataset(component, io::determineDatatype<int>(), {4}).storeChunk<int>({0}, {4}).currentBuffer();
    for (size_t i = 0; i < 4; ++i) span[i] = int(i * i);
}

void writeParticles(io::ParticleSpecies &species) {
    species.setAttribute("particleShape", 2.f);
    species.setAttribute("particlePush", std::string("Boris").c_str());
    writeRecord(species, "position");
    writeRecord(species, "positionOffset");
    auto &mass = species["mass"][io::RecordComponent::SCALAR];
    mass.resetDataset(io::Dataset(io::Datatype::DOUBLE, {4}));
    mass.makeConstant(3.0).setUnitSI(1e-30);
    species["mass"].setAttribute("timeOffset", 0.0);

    io::ParticlePatches patches = species.particlePatches;
    io::PatchRecord offset = patches["offset"], extent = patches["extent"];
    io::PatchRecordComponent counts = patches["numParticles"][scalar],
                             starts = patches["numParticlesOffset"][scalar];
    u64 value = 0;
    for (io::PatchRecordComponent component : {starts, counts, offset["x"], extent["x"]}) {
        component.resetDataset(io::Dataset(io::determineDatatype<u64>(), {2}));
        component.store<u64>(0, value);
        component.store<u64>(1, 2);
        value = 2;
    }
}

void write() {
    std::string const defaults = R"({"adios2": {"engine": {"parameters": {"BufferChunkSize": 2147381248}}}})";
    std::optional<io::Series> series;
    series = io::Series("picongpu/run." + extension, io::Access::CREATE,
                        io::json::merge(defaults, R"({"hdf5": {"dataset": {"chunks": "none"}}})"));
    series->setMeshesPath("fields").setParticlesPath("species").setAuthor("A tester");
    series->setSoftware("PIConGPU", "0.8").setDate("2024-10-24 12:00:00 +0200").setOpenPMDextension(1);
    series->setAttribute("picongpuIOVersionMajor", 3);
    CHECK(series->meshesPath() + series->particlesPath() == "fields/species/");
    CHECK(series->name() == "run" && series->containsAttribute("date"));
    for (uint32_t step : {100u, 200u}) {
        io::Iteration iteration = series->writeIterations()[step];
        iteration.setDt<float>(0.25).setTime(float(step)).setTimeUnitSI(1e-15);
        CHECK(!iteration.setAttribute("iteration", 0u) && iteration.setAttribute("iteration", step));
        CHECK(iteration.numAttributes() == 4);
        writeFields(*series, iteration);
        writeParticles(iteration.particles["e"]);
    }
    CHECK(series->iterations[100].closed());
    series.reset();
}

void read() {
    auto series = io::Series{"picongpu/run." + extension, io::Access::READ_ONLY};
    CHECK(series.getAttribute("picongpuIOVersionMajor").get<int>() == 3);
    io::Iteration iteration = series.iterations[200];
    CHECK(iteration.getAttribute("iteration").get<uint32_t>() == 200);
    io::Container<io::Mesh> &meshes = iteration.meshes;
    io::RecordComponent component = meshes.size() > 1 ? meshes["B"]["y"] : meshes["slides"][scalar];
    CHECK(component.getDimensionality() == 2 &&
          meshes["B"].unitDimension() == std::array<double, 7>{0, 0, 0, 0, 1, 2, 3});
    float cell = 0;
    component.loadChunkRaw(&cell, {1, 1}, {1, 1});
    char state = 0;
    meshes["plugins"]["states"].loadChunk(std::shared_ptr<char>{&state, [](auto const *) {}}, {2}, {1});

    io::Container<io::ParticleSpecies> &particles = iteration.particles;
    io::ParticleSpecies species = particles["e"];
    auto x = counting(2, 0);
    species["position"]["x"].loadChunk<int>(x, io::Offset{2}, io::Extent{2});
    std::shared_ptr<u64> counts = species.particlePatches["numParticles"][scalar].load<u64>();
    auto extents = species.particlePatches["extent"]["x"].load<u64>();
    series.flush();
    CHECK(cell == 'y' + 4 && state == 3 && x.get()[1] == 9 && counts.get()[1] == 2 && extents.get()[0] == 2);
    CHECK(species.size() == 3 && species.particlePatches.numPatches() == 2);
    series.iterations[200].close();
}

} // namespace picongpu

void helpers() {
    struct Unknown {};
    CHECK(io::determineDatatype<Unknown>() == io::Datatype::UNDEFINED);
    CHECK(io::determineDatatype<long long>() == io::Datatype::LONG &&
          io::Datatype::INT != io::Datatype::UINT);
    CHECK(io::auxiliary::split("/fields/E//x", "/") == Texts{"fields", "E", "x"});
    Texts const known = io::getFileExtensions();
    CHECK(std::count(known.begin(), known.end(), extension) == 1);
    std::ostringstream text;
    text << io::Datatype::VEC_FLOAT << ' ' << io::IterationEncoding::variableBased << ' '
         << io::Mesh::Geometry::thetaMode;
    CHECK(text.str() == "VEC_FLOAT variableBased thetaMode");
    static_assert(std::is_same_v<io::Extent::value_type, u64> && char(io::Mesh::DataOrder::F) == 'F');
}

} // namespace

int main(int argc, char **argv) {
    CHECK(argc == 2);
    extension = argv[1];
    helpers();
    warpx::write();
    warpx::read();
    picongpu::write();
    picongpu::read();
}
