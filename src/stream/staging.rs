//! Handing iterations from writer ranks to reader ranks, in memory.
//!
//! Each writer rank keeps its values of an iteration on a shelf, from which the thread of its `server` answers
//! requests for bytes. Rank 0 also has the `queue`: the tree and block tables of each iteration, and which readers
//! still need it. The `backend` fills both, and each `reader` asks for what it wants, apart from all others.

mod backend;
mod protocol;
mod queue;
mod reader;
mod server;

use std::sync::Arc;
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use self::backend::StagingBackend;
use self::reader::StagingReader;
use self::server::Server;
use crate::parallel::Subgroup;
use crate::read::deref_to;
use crate::{Communicator, Error, Options, Result, SeriesWriter, Stream};

/// What stands for the series' path in messages.
const NAME: &str = "staging";

/// Connects a simulation to its analysis without files.
///
/// ```
/// use openpmd::{Arrival, Role, Rows, Staging, ThreadCommunicator};
///
/// let seen = ThreadCommunicator::run(3, |communicator| {
///     let (rank, mut ids) = (communicator.rank() as u64, Vec::new());
///     match Staging::new(2).connect(communicator)? {
///         Role::Writer(series) => {
///             let iteration = series.write_iteration(100, 0.0, 1.0)?;
///             iteration.species("ions")?.append(Rows::new().column("id", &[rank]))?;
///             iteration.close()?;
///             series.close()?;
///         }
///         Role::Reader(stream) => {
///             for arrival in stream {
///                 if let Arrival::Iteration(iteration) = arrival? {
///                     ids.extend(iteration.component("particles/ions/id")?.load::<u64>()?);
///                 }
///             }
///         }
///     }
///     Ok::<_, openpmd::Error>(ids)
/// });
/// assert_eq!(seen[2].as_ref().unwrap(), &[0, 1]);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Staging {
    terms: Terms,
    options: Options,
}

/// What all ranks have to agree on.
#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
struct Terms {
    writers: usize,
    capacity: usize,
    when_full: WhenFull,
}

/// What closing an iteration does while the queue is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum WhenFull {
    /// It waits for the readers. Once all of them have left, it fails.
    #[default]
    Wait,
    /// It drops that iteration, and both sides are told. So it does once all readers have left.
    Drop,
}

/// A rank's side of a [`Staging`].
#[derive(Debug)]
pub enum Role {
    /// It writes, together with the other writers.
    Writer(StagedWriter),
    /// It reads at its own pace. The stream has no timeout unless one is set.
    Reader(Stream),
}

impl Staging {
    /// The first `writers` ranks will write, and all others read.
    pub fn new(writers: usize) -> Self {
        Self { terms: Terms { writers, capacity: 2, when_full: WhenFull::Wait }, options: Options::new() }
    }

    /// The most closed iterations that the writers keep for the readers. The default is 2. One stays until each
    /// reader has dropped all its handles to it.
    pub fn queue(mut self, iterations: usize) -> Self {
        self.terms.capacity = iterations;
        self
    }

    /// What happens to an iteration that the queue has no room for. The default is to wait.
    pub fn when_full(mut self, when_full: WhenFull) -> Self {
        self.terms.when_full = when_full;
        self
    }

    /// Sets this rank's threads. The settings for files have no effect.
    pub fn options(mut self, options: Options) -> Self {
        self.options = options;
        self
    }

    /// Connects all ranks of a communicator, which then serves nothing else. It is collective. Under MPI it needs
    /// `Threading::Multiple`.
    pub fn connect(self, communicator: Arc<dyn Communicator>) -> Result<Role> {
        let (terms, mut options) = (self.terms, self.options.for_one_series());
        let all = communicator.gather(terms)?;
        communicator.on_root(|| terms.check(&all))?;
        communicator.agree(communicator.check_threads())?;
        if communicator.rank() >= terms.writers {
            let reader = StagingReader::new(communicator, terms, &options.context);
            return Ok(Role::Reader(Stream::new(reader, Duration::MAX, options.context)));
        }
        let server = Server::start(communicator.clone(), terms);
        options = options.backend(StagingBackend(server.depot.clone()));
        let writers: Arc<dyn Communicator> = Arc::new(Subgroup { whole: communicator, size: terms.writers });
        let series = SeriesWriter::in_team(&writers, NAME.as_ref(), options, |path, options| {
            SeriesWriter::without_files(path, options.formats.by_name(NAME)?, options)
        })?;
        Ok(Role::Writer(StagedWriter { series, server }))
    }
}

impl Terms {
    fn check(self, all: &[Self]) -> Result<()> {
        let reason = if let Some(rank) = all.iter().position(|other| *other != self) {
            format!("rank {rank} has other settings than rank 0")
        } else if !(1..all.len()).contains(&self.writers) {
            format!("it needs writers and readers, but {} of {} ranks write", self.writers, all.len())
        } else if self.capacity == 0 {
            "its queue needs room for one iteration at least".into()
        } else {
            return Ok(());
        };
        Err(Error::invalid_use(NAME, reason))
    }
}

/// The writers' side of a [`Staging`]. It dereferences to its [`SeriesWriter`].
///
/// Closing or dropping it ends the stream, and waits until the readers have finished or left.
pub struct StagedWriter {
    series: SeriesWriter,
    server: Server,
}

deref_to!(StagedWriter, series: SeriesWriter);

impl StagedWriter {
    /// The iterations dropped so far. Other ranks than 0 learn of one a moment after it is closed.
    pub fn dropped(&self) -> Vec<u64> {
        self.server.depot.dropped()
    }

    /// As [`SeriesWriter::close`], and gives all iterations that were dropped.
    pub fn close(mut self) -> Result<Vec<u64>> {
        let outcome = self.series.close_in_place();
        outcome.and(self.server.stop()).map(|()| self.dropped())
    }
}

impl Drop for StagedWriter {
    /// The series goes first, even if handles to it are left: the other writers wait for that, and the server for them.
    fn drop(&mut self) {
        if let Err(error @ Error::Collective { .. }) = self.series.close_in_place() {
            tracing::warn!("a dropped series could not be closed: {error}");
        }
    }
}

impl std::fmt::Debug for StagedWriter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("StagedWriter").field(&self.series).finish()
    }
}
