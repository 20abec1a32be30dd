// A series, which owns its files.
#pragma once

#include "openPMD/Snapshots.hpp"
#include "openPMD/version.hpp"

// A program without MPI can use a library that has it, and needs no MPI headers for that.
#if openPMD_HAVE_MPI && __has_include(<mpi.h>)
#include <mpi.h>
#define OPENPMD_DETAIL_TAKES_COMMUNICATORS
#endif

namespace openPMD {

enum class Access {
    READ_ONLY,
    READ_LINEAR,
    READ_WRITE,
    CREATE,
    CREATE_LINEAR,
    APPEND,
    APPEND_LINEAR,
    READ_RANDOM_ACCESS = READ_ONLY,
    CREATE_RANDOM_ACCESS = CREATE,
    APPEND_RANDOM_ACCESS = APPEND
};

enum class IterationEncoding {
    fileBased = OPENPMD_FILE_BASED,
    groupBased = OPENPMD_GROUP_BASED,
    variableBased = OPENPMD_VARIABLE_BASED
};

inline std::ostream &operator<<(std::ostream &stream, IterationEncoding encoding) {
    return stream << std::array{"fileBased", "groupBased", "variableBased"}.at(std::size_t(encoding));
}

/// The last copy finishes the output, and prints any failure. If an exception ends its life, it gives up the
/// iterations that are open.
class Series : public Attributable {
public:
    using IterationIndex_t = Iteration::IterationIndex_t;
    using IterationsContainer_t = Container<Iteration, IterationIndex_t>;

    Series() : Attributable(nullptr), iterations(nullptr) {}

    Series(std::string const &path, Access access, std::string const &options = "{}")
        : Series(detail::take<openpmd_object>(openpmd_open, detail::whole(path), modeOf(access),
                                              detail::whole(options)),
                 path, access) {}

#ifdef OPENPMD_DETAIL_TAKES_COMMUNICATORS
    Series(std::string const &path, Access access, MPI_Comm communicator, std::string const &options = "{}")
        : Series(detail::take<openpmd_object>(openpmd_open_parallel, detail::whole(path), modeOf(access),
                                              detail::whole(options), int(MPI_Comm_c2f(communicator))),
                 path, access) {}
#endif

    /// Opens a series as `APPEND` does, after a restart: its iterations from `first` on give way to the new
    /// ones.
    static Series resume(std::string const &path, IterationIndex_t first, std::string const &options = "{}") {
        return {
            detail::take<openpmd_object>(openpmd_resume, detail::whole(path), first, detail::whole(options)),
            path, Access::APPEND};
    }

#ifdef OPENPMD_DETAIL_TAKES_COMMUNICATORS
    static Series resume(std::string const &path, IterationIndex_t first, MPI_Comm communicator,
                         std::string const &options = "{}") {
        return {detail::take<openpmd_object>(openpmd_resume_parallel, detail::whole(path), first,
                                             detail::whole(options), int(MPI_Comm_c2f(communicator))),
                path, Access::APPEND};
    }
#endif

    explicit operator bool() const {
        return m_owner && !detail::ask<bool>(openpmd_is_closed, nativeHandle());
    }

    std::string openPMD() const { return text("openPMD"); }
    Series &setOpenPMD(std::string const &version) { return with(this, "openPMD", version); }
    std::uint32_t openPMDextension() const { return getAttribute("openPMDextension").get<std::uint32_t>(); }
    Series &setOpenPMDextension(std::uint32_t bits) { return with(this, "openPMDextension", bits); }
    std::string basePath() const { return text("basePath"); }
    std::string meshesPath() const { return text("meshesPath"); }
    Series &setMeshesPath(std::string const &path) { return with(this, "meshesPath", path); }
    std::string particlesPath() const { return text("particlesPath"); }
    Series &setParticlesPath(std::string const &path) { return with(this, "particlesPath", path); }
    std::string author() const { return text("author"); }
    Series &setAuthor(std::string const &author) { return with(this, "author", author); }
    std::string date() const { return text("date"); }
    Series &setDate(std::string const &date) { return with(this, "date", date); }
    std::string machine() const { return text("machine"); }
    Series &setMachine(std::string const &machine) { return with(this, "machine", machine); }
    std::string softwareDependencies() const { return text("softwareDependencies"); }
    Series &setSoftwareDependencies(std::string const &list) {
        return with(this, "softwareDependencies", list);
    }
    std::string iterationFormat() const { return text("iterationFormat"); }
    std::string software() const { return text("software"); }
    std::string softwareVersion() const { return text("softwareVersion"); }

    Series &setSoftware(std::string const &name, std::string const &version = "unspecified") {
        return with(&with(this, "software", name), "softwareVersion", version);
    }

    IterationEncoding iterationEncoding() const {
        return IterationEncoding(detail::ask<openpmd_encoding>(openpmd_get_encoding, nativeHandle()));
    }

    Series &setIterationEncoding(IterationEncoding encoding) {
        detail::check(openpmd_set_encoding(nativeHandle(), openpmd_encoding(encoding)));
        return *this;
    }

    /// The name that it was opened with, without folder and extension.
    std::string name() const {
        std::string file = m_path.substr(m_path.rfind('/') + 1);
        return file.substr(0, file.rfind('.'));
    }

    std::string backend() const { return detail::texts(openpmd_backend, nativeHandle()).front(); }

    void flush(std::string const &options = "{}") { seriesFlush(options); }

    Snapshots snapshots() {
        return {iterations, m_access == Access::CREATE_LINEAR || m_access == Access::APPEND_LINEAR};
    }
    WriteIterations writeIterations() { return {iterations, true}; }
    ReadIterations readIterations() { return ReadIterations(iterations); }

    /// Closes all open iterations and finishes the files, as the destructor does, but throws if that fails,
    /// or if it has to give up an iteration that an exception has left.
    void close() {
        if (!m_owner) return;
        std::string const givenUp = m_owner->iterations->abandonInterrupted();
        detail::check(openpmd_close(nativeHandle()));
        if (!givenUp.empty()) {
            throw error::WrongAPIUsage("iterations that an exception has left are not stored:" + givenUp);
        }
    }

private:
    struct Owner {
        detail::SharedLink series, iterations;
        detail::Unwinding unwinding;

        explicit Owner(detail::SharedLink const &root)
            : series(root), iterations(detail::Link::below(root, "iterations")) {}

        ~Owner() {
            if (series->isReadOnly) return;
            if (!unwinding) report([&] { iterations->abandonInterrupted(); });
            report([&] { detail::check((unwinding ? openpmd_abandon : openpmd_finish)(series->object())); });
        }

        template <typename Step> static void report(Step step) {
            try {
                step();
            } catch (std::exception const &failure) {
                std::fprintf(stderr, "openpmd: a series could not be finished: %s\n", failure.what());
            }
        }
    };

    static openpmd_access modeOf(Access access) {
        return std::array{OPENPMD_READ,   OPENPMD_READ,   OPENPMD_READ_WRITE, OPENPMD_CREATE,
                          OPENPMD_CREATE, OPENPMD_APPEND, OPENPMD_APPEND}
            .at(std::size_t(access));
    }

    Series(detail::Owned<openpmd_object> series, std::string path, Access access)
        : Attributable(std::make_shared<detail::Link>(std::move(series), modeOf(access) == OPENPMD_READ)),
          m_owner(std::make_shared<Owner>(m_link)), m_path(std::move(path)), m_access(access),
          iterations(m_owner->iterations) {}

    std::shared_ptr<Owner> m_owner;
    std::string m_path;
    Access m_access = Access::READ_ONLY;

public:
    IterationsContainer_t iterations;
};

} // namespace openPMD
