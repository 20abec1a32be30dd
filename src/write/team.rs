//! Writing one series from several ranks.
//!
//! Each rank fills a draft of its own, whose values go to a `share`. Closing an iteration is one `round`: rank 0
//! `merge`s the drafts into one, and commits that with the code of a serial series.

mod merge;
mod round;
mod share;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::engine::lock;
use openpmd_core::{Context, Seat};

pub(super) use self::round::Ending;
pub(super) use self::share::Share;
use super::output::{Output, Target};
use crate::files::{Pattern, publish};
use crate::parallel::WirePath;
use crate::{Attributes, Communicator, Encoding, Error, Options, Result, SeriesWriter};

/// By default, the ranks of one machine share at most this many subfiles.
const SUBFILES_PER_HOST: usize = 8;

pub(crate) struct Team {
    pub(crate) communicator: Arc<dyn Communicator>,
    pub(super) location: PathBuf,
    pattern: Option<Pattern>,
    token: String,
    seat: Seat,
    /// On rank 0, the series itself.
    series: Option<Arc<Mutex<Output>>>,
    /// Held during a round, so that two threads cannot mix their messages.
    turn: Mutex<()>,
    state: Mutex<State>,
}

/// What every rank knows alike after each round, and what this one has told rank 0.
struct State {
    /// Whether a single file still has its hidden name.
    is_hidden: bool,
    /// The iterations that have failed, and why. Not every rank may have begun them yet.
    given_up: BTreeMap<u64, String>,
    is_over: bool,
    reported_attributes: Arc<Attributes>,
}

/// What rank 0 tells the others of the series that it has opened.
#[derive(BorshSerialize, BorshDeserialize)]
struct Briefing {
    format: String,
    encoding: Encoding,
    location: WirePath,
    token: String,
    replaced: Vec<WirePath>,
    attributes: Attributes,
    base_attributes: Attributes,
    stored: Vec<u64>,
    replaces_iterations: bool,
}

impl SeriesWriter {
    /// Opens a series on all ranks. `open` is the serial way, which rank 0 takes.
    pub(crate) fn in_team(
        communicator: &Arc<dyn Communicator>,
        path: &Path,
        mut options: Options,
        open: impl FnOnce(&Path, Options) -> Result<Self>,
    ) -> Result<Self> {
        let hosts = communicator.roll_call(path)?;
        let mut series = None;
        let briefing = communicator
            .on_root(|| Ok(Briefing::of(&lock(&series.insert(open(path, options.clone())?).output))))?;
        let hosts: Vec<&str> = hosts.iter().map(String::as_str).collect();
        let (seat, neighbours) = communicator.scatter(seats(&hosts, options.subfiles))?;
        options.share_cores(neighbours);

        // One rank's options may be at fault while the others' are not.
        let prepared = briefing.into_output(&options, communicator.clone(), seat, series);
        let agreed = communicator.all_succeed(prepared.as_ref().err());
        if let (Ok(Output { target: Target::Team(team), .. }), Err(_)) = (&prepared, &agreed) {
            lock(&team.state).is_over = true;
        }
        agreed.and(prepared).map(Self::of)
    }
}

impl Briefing {
    fn of(output: &Output) -> Self {
        Self {
            format: output.backend.name().into(),
            encoding: output.encoding,
            location: output.location().as_path().into(),
            token: output.token.clone(),
            replaced: output.replaced.iter().map(|path| path.as_path().into()).collect(),
            attributes: Attributes::clone(&output.attributes),
            base_attributes: output.base_attributes.clone(),
            stored: output.stored.iter().copied().collect(),
            replaces_iterations: output.replacing.is_some(),
        }
    }

    fn into_output(
        self,
        options: &Options,
        communicator: Arc<dyn Communicator>,
        seat: Seat,
        series: Option<SeriesWriter>,
    ) -> Result<Output> {
        let (location, backend) = (PathBuf::from(self.location), options.formats.by_name(&self.format)?);
        let settings = (options.context.clone(), options.rules_for(&*backend)?);
        let state = State {
            is_hidden: !self.replaced.is_empty(),
            given_up: BTreeMap::new(),
            is_over: false,
            reported_attributes: Arc::new(self.attributes.clone()),
        };
        let team = Team {
            communicator,
            pattern: Pattern::parse(&location)?,
            location,
            token: self.token,
            seat,
            series: series.map(|series| series.output),
            turn: Mutex::default(),
            state: Mutex::new(state),
        };
        let mut output =
            Output::new(backend, settings, self.encoding, Target::Team(Arc::new(team)), self.attributes);
        output.replacing = self.replaces_iterations.then(|| options.clone());
        output.replaced = self.replaced.into_iter().map(PathBuf::from).collect();
        (output.base_attributes, output.stored) = (self.base_attributes, self.stored.into_iter().collect());
        Ok(output)
    }
}

/// For each rank, its seat and the number of ranks on its machine.
///
/// Ranks that share a subfile claim space under a file lock, which is quickest within one machine.
fn seats(hosts: &[&str], subfiles: Option<usize>) -> Vec<(Seat, usize)> {
    let mut machines: Vec<Vec<usize>> = Vec::new();
    let mut numbers = HashMap::new();
    for (rank, host) in hosts.iter().enumerate() {
        let number = *numbers.entry(host).or_insert(machines.len());
        machines.resize_with(machines.len().max(number + 1), Vec::new);
        machines[number].push(rank);
    }
    let split = |ranks: &[usize], parts: usize| {
        let parts = parts.clamp(1, ranks.len().max(1));
        (0..parts)
            .map(|part| ranks[part * ranks.len() / parts..(part + 1) * ranks.len() / parts].to_vec())
            .collect::<Vec<_>>()
    };
    let groups = match subfiles {
        Some(count) => split(&machines.concat(), count),
        None => machines.iter().flat_map(|ranks| split(ranks, SUBFILES_PER_HOST)).collect(),
    };
    let mut seats = vec![(Seat { subfile: 0, is_shared: false }, 0); hosts.len()];
    for (subfile, ranks) in groups.iter().enumerate() {
        for &rank in ranks {
            seats[rank] =
                (Seat { subfile, is_shared: ranks.len() > 1 }, machines[numbers[&hosts[rank]]].len());
        }
    }
    seats
}

impl Team {
    /// Starts this rank's share of an iteration, without a word to the others.
    pub(super) fn begin(self: &Arc<Self>, index: u64, output: &Output) -> Result<Share> {
        self.check_alive(Some(index))?;
        let context: &Context = &output.context;
        // Rank 0 may yet move a single file that loses an iteration to a hidden copy.
        let contributor = if self.pattern.is_none() && output.replacing.is_some() {
            None
        } else {
            output.backend.contribute(&self.data_path(index), self.seat, context)?
        };
        if let Some(series) = &self.series {
            // The other ranks go ahead, so they learn of a refusal in the round, which asks again.
            let _ = lock(series).take_iteration(index);
        }
        Ok(Share::new(self.clone(), contributor, output.folder(), context))
    }

    /// The file that an iteration is being written to.
    fn data_path(&self, index: u64) -> PathBuf {
        match &self.pattern {
            Some(pattern) => publish::partial_name(&pattern.path(index), &self.token),
            None if lock(&self.state).is_hidden => publish::partial_name(&self.location, &self.token),
            None => self.location.clone(),
        }
    }

    /// Fails if the other ranks will not come to a round about this iteration, or about the series.
    fn check_alive(&self, index: Option<u64>) -> Result<()> {
        let state = lock(&self.state);
        match index.and_then(|index| state.given_up.get(&index)) {
            Some(reason) => Err(Error::Collective { reason: reason.clone() }),
            None if state.is_over => Err(Error::Closed { object: self.location.display().to_string() }),
            None => Ok(()),
        }
    }
}
