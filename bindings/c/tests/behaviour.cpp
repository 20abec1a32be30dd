// What the C++ interface promises beyond openPMD-api: lifetimes, exceptions, refusals and additions.
// Usage: behaviour EXTENSION, in an empty folder
#include <openPMD/openPMD.hpp>

#include "check.h"

#include <cmath>
#include <filesystem>

using namespace openPMD;
using Doubles = std::vector<double>;
using Indices = std::vector<std::uint64_t>;

namespace {

std::string extension;

Series create(std::string const &stem, Access access = Access::CREATE) {
    return {stem + "." + extension, access};
}
Series read(std::string const &stem) { return create(stem, Access::READ_ONLY); }

Indices indicesOf(Series series) {
    Indices found;
    for (IndexedIteration iteration : series.readIterations()) found.push_back(iteration.iterationIndex);
    return found;
}

RecordComponent &declare(Iteration &iteration, std::uint64_t length, Datatype type = Datatype::DOUBLE) {
    return iteration.meshes["rho"].resetDataset({type, {length}});
}

void fill(Iteration &iteration, double value) {
    declare(iteration, 1).storeChunk(std::make_shared<double>(value), {0}, {1});
}

Doubles values(RecordComponent const &component) {
    auto all = component.loadChunk<double>();
    return {all.get(), all.get() + component.getExtent()[0]};
}

void anExceptionThatEndsTheSeriesPublishesNothingOpen(std::string const &stem) {
    CHECK_THROWS(std::domain_error, {
        Series series = create(stem);
        fill(series.iterations[1], 1);
        series.iterations[1].close();
        Doubles gone(4);
        declare(series.iterations[2], 4).storeChunk(gone);
        throw std::domain_error("the simulation failed");
    });
    CHECK(indicesOf(read(stem)) == Indices{1});
}

void anIterationLeftByACaughtExceptionIsNotPublished(std::string const &stem) {
    {
        Series series = create(stem);
        for (std::uint64_t step = 0; step < 4; ++step) {
            try {
                Iteration iteration = series.writeIterations()[step];
                fill(iteration, double(step));
                if (step > 0) throw std::domain_error("this step failed");
            } catch (std::domain_error const &) {
                // Looking it up again says that the work goes on.
                if (step == 2) series.iterations[step].setTime(2.0);
            }
        }
    }
    CHECK(indicesOf(read(stem)) == Indices{0, 2});
}

void closingThrowsIfItGivesAnIterationUp() {
    Series series = create("interrupted");
    fill(series.iterations[1], 1);
    Iteration second = series.iterations[2];
    CHECK_THROWS(std::domain_error, [](Iteration) { throw std::domain_error("a helper failed"); }(second));
    fill(second, 2);
    CHECK_THROWS(error::WrongAPIUsage, series.close());
    CHECK(!series && indicesOf(read("interrupted")) == Indices{1});
}

void anAbandonedNumberCanBeUsedAgain() {
    Series series = create("abandoned_%T");
    Mesh &old = series.iterations[1].meshes["old"];
    auto buffer = std::make_shared<double>();
    old.resetDataset({Datatype::DOUBLE, {1}}).storeChunk(buffer, {0}, {1});
    series.iterations[1].abandon();
    CHECK(buffer.use_count() == 1 && series.iterations.empty());
    fill(series.iterations[1], 5);
    CHECK_THROWS(error::WrongAPIUsage, old.setComment("too late"));
    series.close();
    CHECK(read("abandoned_%T").iterations[1].meshes.size() == 1);
}

void buffersAreReadAtTheFlush() {
    Series series = create("late");
    RecordComponent &rho = declare(series.iterations[0], 4);
    Doubles raw(2);
    rho.storeChunkRaw(raw.data(), {0}, {2});
    auto view = rho.storeChunk<double>({1}, {2});
    // A deleter may use the series.
    auto deleter = [&](double const *value) {
        series.iterations[0].setComment("released");
        delete value;
    };
    rho.storeChunk(std::unique_ptr<double, decltype(deleter)>(new double(4), deleter), {3}, {1});
    raw[0] = raw[1] = 1;
    view.currentBuffer()[0] = 2;
    series.flush();
    raw[0] = -1;
    CHECK_THROWS(error::WrongAPIUsage, view.currentBuffer());
    CHECK(series.iterations[0].comment() == "released");
    series.close();
    CHECK(values(read("late").iterations[0].meshes["rho"]) == Doubles{1, 2, 0, 4});
}

void handlesOutliveWhatTheyCameFrom() {
    auto iterations = create("outlived").iterations;
    CHECK_THROWS(error::WrongAPIUsage, iterations[0]);
    fill(create("outlived").iterations[0], 3);

    Series series = read("outlived");
    Mesh &rho = series.iterations[0].meshes["rho"];
    series.iterations[0].close();
    CHECK(series.iterations[0].closed() && values(rho) == Doubles{3});
    series.iterations[0].close();
    series.close();
    CHECK(rho.unitSI() == 1);
    CHECK_THROWS(error::WrongAPIUsage, Series().flush());
    CHECK_THROWS(error::WrongAPIUsage, Series().iterations[0]);
}

void holesAreNeverInvented() {
    {
        Series series = create("holes");
        declare(series.iterations[0], 3, Datatype::INT).storeChunk(std::make_shared<int>(7), {1}, {1});
    }
    RecordComponent rho = read("holes").iterations[0].meshes["rho"];
    ChunkTable const chunks = rho.availableChunks();
    CHECK(chunks.size() == 1 && chunks[0].offset == Offset{1} && chunks[0].extent == Extent{1});
    CHECK_THROWS(error::ReadError, rho.loadChunk<int>());
    CHECK(std::isnan(values(rho)[0]) && values(rho)[1] == 7);
    auto masked = rho.loadChunk<int[]>({1}, {1});
    CHECK(masked[0] == 7 && rho.loadChunk<int>({0}, {3}, -1).get()[2] == -1);
    std::array<int, 3> own{4, 4, 4};
    rho.loadChunkRaw(own.data(), {0}, {3});
    CHECK(own == std::array{4, 7, 4});
    rho.loadChunkRaw(own.data(), {0}, {3}, 0);
    CHECK(own == std::array{0, 7, 0});
}

void rowsNeedNoOffsets() {
    {
        Series series = create("rows");
        ParticleSpecies appended = series.iterations[0].particles["appended"];
        struct {
            float weight;
            double x;
        } const tile[] = {{1, 10}, {2, 20}};
        for (Indices const &ids : {Indices{1, 2}, Indices{}, Indices{3}}) {
            appended.appendRows({{"position/x", &tile->x, ids.size(), sizeof *tile}, {"id", ids}});
        }
        CHECK_THROWS(error::WrongAPIUsage,
                     appended.appendRows({{"position/x", Doubles{1}}, {"id", Indices{}}}));
        appended["mass"].resetDataset({Datatype::DOUBLE, {Dataset::JOINED_DIMENSION}}).makeConstant(2.0);
        CHECK(appended.size() == 3);

        ParticleSpecies joined = series.iterations[0].particles["joined"];
        RecordComponent x =
            joined["position"]["x"].resetDataset({Datatype::DOUBLE, {Dataset::JOINED_DIMENSION}});
        x.storeChunk<double>({}, {1}).currentBuffer()[0] = 5;
        x.storeChunk(std::make_shared<double>(6), {}, {1});
        CHECK(x.joinedDimension() == 0u);
    }
    auto particles = read("rows").iterations[0].particles;
    CHECK(values(particles["appended"]["position"]["x"]) == Doubles{10, 20, 10});
    CHECK(values(particles["appended"]["id"]) == Doubles{1, 2, 3} &&
          values(particles["appended"]["mass"]).size() == 3);
    CHECK(values(particles["joined"]["position"]["x"]) == Doubles{5, 6});
}

void whatCannotBeDoneThrows() {
    CHECK_THROWS(error::ReadError, read("absent"));
    CHECK_THROWS(error::BackendConfigSchema,
                 Series("typo." + extension, Access::CREATE, "iteration_encodin = 1"));
    Series series = create("refusals");
    Iteration iteration = series.iterations[0];
    RecordComponent &rho = declare(iteration, 4);
    auto kept = std::make_shared<double>();
    Doubles few(3);
    CHECK_THROWS(error::WrongAPIUsage, rho.storeChunk(kept, {4}, {1}));
    CHECK(kept.use_count() == 1);
    CHECK_THROWS(error::WrongAPIUsage, rho.storeChunk(kept, {}, {1}));
    CHECK_THROWS(error::WrongAPIUsage, rho.storeChunk(std::shared_ptr<double>(), {0}, {1}));
    CHECK_THROWS(error::WrongAPIUsage, rho.storeChunk(std::make_shared<float>(), {0}, {1}));
    CHECK_THROWS(error::WrongAPIUsage, rho.storeChunk(few, {0}, {4}));
    CHECK_THROWS(error::WrongAPIUsage, rho.resetDataset({Datatype::VEC_DOUBLE, {4}}));
    CHECK_THROWS(error::WrongAPIUsage, iteration.meshes["a/b"]);
    CHECK_THROWS(error::WrongAPIUsage, iteration.setComment(std::string("a\0b", 3)));
    CHECK_THROWS(error::OperationUnsupportedInBackend, iteration.close(false));
    CHECK_THROWS(error::OperationUnsupportedInBackend, rho.loadChunk<double>());
    CHECK_THROWS(error::BackendConfigSchema, series.flush("adios3 = 1"));
    CHECK_THROWS(std::out_of_range, iteration.meshes.at("B"));

    iteration.setAttribute("half", 0.5);
    CHECK_THROWS(error::WrongAPIUsage, iteration.getAttribute("half").get<int>());
    CHECK(!iteration.getAttribute("half").getOptional<std::string>());
    series.setAttribute("copy", iteration.getAttribute("half"));
    CHECK(series.getAttribute("copy").get<std::vector<float>>().at(0) == 0.5);
    CHECK(iteration.deleteAttribute("half") && !iteration.containsAttribute("half"));

    iteration.meshes["typo"];
    CHECK(iteration.meshes.erase("typo") == 1 && iteration.meshes.find("typo") == iteration.meshes.end());
    iteration.close();
    CHECK_THROWS(error::WrongAPIUsage, iteration.setTime(1.0));
}

/// The driver looks for the message.
void aDestructorReportsItsFailure() {
    Series series = create("blocked/run_%T");
    series.iterations[0].setTime(1.0);
    std::filesystem::remove_all("blocked");
    std::fclose(std::fopen("blocked", "w"));
}

void aResumedSeriesLosesTheAbandonedRun(std::string const &stem) {
    Series series = create(stem);
    for (std::uint64_t index : {1, 2, 3}) fill(series.iterations[index], 1);
    series.close();
    series = Series::resume(stem + "." + extension, 2);
    fill(series.iterations[2], 5);
    CHECK(indicesOf(read(stem)) == Indices{1, 2, 3});
    series.close();
    CHECK(indicesOf(read(stem)) == Indices{1, 2});
    CHECK(values(read(stem).iterations[2].meshes["rho"]) == Doubles{5});
}

void closingStoresWhileAnotherIsOpen() {
    Series series = create("interleaved");
    fill(series.iterations[1], 1);
    series.flush();
    fill(series.iterations[2], 2);
    series.iterations[2].close();
    CHECK(indicesOf(read("interleaved")) == Indices{2});
    series.close();
    CHECK(values(read("interleaved").iterations[1].meshes["rho"]) == Doubles{1});
}

/// The driver reads it.
Series closedAtExit;

} // namespace

int main(int argc, char **argv) {
    CHECK(argc == 2);
    extension = argv[1];
    for (std::string const numbering : {"", "_%T"}) {
        anExceptionThatEndsTheSeriesPublishesNothingOpen("unwound" + numbering);
        anIterationLeftByACaughtExceptionIsNotPublished("caught" + numbering);
        aResumedSeriesLosesTheAbandonedRun("resumed" + numbering);
    }
    closingStoresWhileAnotherIsOpen();
    closingThrowsIfItGivesAnIterationUp();
    anAbandonedNumberCanBeUsedAgain();
    buffersAreReadAtTheFlush();
    handlesOutliveWhatTheyCameFrom();
    holesAreNeverInvented();
    rowsNeedNoOffsets();
    whatCannotBeDoneThrows();
    aDestructorReportsItsFailure();
    closedAtExit = create("static");
    fill(closedAtExit.iterations[7], 8);
}
