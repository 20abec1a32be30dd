//! The one collective exchange, which ends an iteration or the series.
//!
//! Every way of ending, dropping included, casts a vote in the same round. So ranks that end different things
//! still meet, get the same error, and are in step again afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::Piece;
use openpmd_core::engine::{View, lock};

use super::Team;
use super::merge::{Awaited, Contribution, Merger, Orders};
use super::share::{Share, VALUES};
use crate::parallel::{first_fault, reason};
use crate::standard::names;
use crate::write::draft::{Completion, Draft};
use crate::write::output::Output;
use crate::{Attribute, Attributes, Error, Result};

/// How a rank ends an iteration.
pub(crate) enum Ending {
    Close(Completion),
    Discard,
    /// With the reason, which continues "rank 3 …".
    Fail(String),
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Vote {
    wish: Wish,
    /// The series' attributes that the rank has set or removed since its last vote.
    changes: Vec<(String, Option<Attribute>)>,
}

#[derive(BorshSerialize, BorshDeserialize)]
enum Wish {
    Close(u64, Contribution),
    Discard(u64),
    Fail(u64, String),
    CloseSeries {
        /// The iterations that the rank has begun and not stored.
        unclosed: Vec<u64>,
        /// Also set if it drops the series.
        has_failed: bool,
    },
}

impl Wish {
    fn index(&self) -> Option<u64> {
        match *self {
            Self::Close(index, _) | Self::Discard(index) | Self::Fail(index, _) => Some(index),
            Self::CloseSeries { .. } => None,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Close(index, _) => format!("closes iteration {index}"),
            Self::Discard(index) => format!("discards iteration {index}"),
            Self::Fail(index, reason) => format!("{reason}, so iteration {index} is not stored"),
            Self::CloseSeries { .. } => "closes the series".into(),
        }
    }
}

#[derive(Clone, BorshSerialize, BorshDeserialize)]
struct Failure {
    reason: String,
    given_up: BTreeSet<u64>,
    ends_series: bool,
}

/// Rank 0's answer to a vote: orders, or none if there is nothing left to do.
type Verdict = std::result::Result<Option<Orders>, Failure>;

impl Share {
    /// Ends the iteration of `draft` together with the other ranks.
    pub(crate) fn end(mut self, draft: &mut Draft, ending: Ending) -> Result<()> {
        let (team, index) = (self.team.clone(), draft.index);
        // Closing the series locks its output and then the turn, so the attributes are taken first.
        let (attributes, base_attributes) = draft.series_attributes();
        let _turn = lock(&team.turn);
        team.check_alive(Some(index))?;
        let mut completion = Completion::AsIs;
        let wish = match ending {
            Ending::Close(wanted) => {
                completion = wanted;
                self.finish().map_or_else(
                    |error| Wish::Fail(index, format!("could not write ({error})")),
                    |pieces| {
                        let (objects, species) = (draft.objects.clone(), draft.species.clone());
                        let (subfile, group_paths) = (team.seat.subfile, group_paths(&attributes));
                        Wish::Close(index, Contribution { objects, species, pieces, subfile, group_paths })
                    },
                )
            }
            Ending::Discard => Wish::Discard(index),
            Ending::Fail(reason) => Wish::Fail(index, reason),
        };
        self.abandon();

        let mut plan = None;
        let Some(orders) = team.vote(wish, &attributes, base_attributes, &mut plan)? else { return Ok(()) };
        let outcome = team.deliver_and_commit(&mut self, &orders, plan, completion);
        let mut state = lock(&team.state);
        match &outcome {
            Ok(()) => state.is_hidden = false,
            Err(error) => drop(state.given_up.insert(index, reason(error))),
        }
        for (id, first_row) in orders.first_rows {
            draft.objects[id].array.iter_mut().for_each(|array| array.first_row = first_row);
        }
        outcome
    }
}

fn group_paths(attributes: &Attributes) -> [Option<Attribute>; 2] {
    [names::MESHES_PATH, names::PARTICLES_PATH].map(|name| attributes.get(name).cloned())
}

/// On rank 0: the merged draft, and the pieces that will be sent to it.
type Plan = Option<(Draft, Vec<Awaited>)>;

impl Team {
    /// Closes the series together with the other ranks, unless an earlier round has.
    pub(crate) fn close(&self, output: &Output) -> Result<()> {
        let _turn = lock(&self.turn);
        self.check_alive(None)?;
        let unclosed = output.open.union(&output.dropped).copied().collect();
        let wish = Wish::CloseSeries { unclosed, has_failed: output.has_failed };
        let outcome = self.vote(wish, &output.attributes, output.base_attributes.clone(), &mut None);
        lock(&self.state).is_over = true;
        outcome.map(drop)
    }

    fn vote(
        &self,
        wish: Wish,
        attributes: &Arc<Attributes>,
        base_attributes: Attributes,
        plan: &mut Plan,
    ) -> Result<Option<Orders>> {
        let _span = tracing::debug_span!("vote").entered();
        let reported = std::mem::replace(&mut lock(&self.state).reported_attributes, attributes.clone());
        let names: BTreeSet<_> = reported.keys().chain(attributes.keys()).collect();
        let differing = names.into_iter().filter(|&name| reported.get(name) != attributes.get(name));
        let changes = differing.map(|name| (name.to_string(), attributes.get(name).cloned())).collect();

        let votes = self.communicator.gather(Vote { wish, changes })?;
        let verdicts = self.series.as_ref().map_or_else(Vec::new, |series| {
            lock(series).base_attributes = base_attributes;
            self.judge(series, votes, plan)
        });
        self.communicator.scatter::<Verdict>(verdicts)?.map_err(
            |Failure { reason, given_up, ends_series }| {
                let mut state = lock(&self.state);
                state.given_up.extend(given_up.into_iter().map(|index| (index, reason.clone())));
                state.is_over |= ends_series;
                Error::Collective { reason }
            },
        )
    }

    fn judge(&self, series: &Arc<Mutex<Output>>, votes: Vec<Vote>, plan: &mut Plan) -> Vec<Verdict> {
        let (ranks, named) =
            (votes.len(), votes.iter().filter_map(|vote| vote.wish.index()).collect::<BTreeSet<_>>());
        let ends_series = votes.iter().any(|vote| vote.wish.index().is_none());
        let outcome = decide(series, votes, plan);
        if plan.is_none() {
            for &index in named.iter().filter(|_| self.pattern.is_some()) {
                // What the ranks wrote is of no use, and the verdict is what they need to hear.
                let output = lock(series);
                let _ = output.context.disk().remove(&self.data_path(index));
                output.release_iteration(index);
            }
        }
        match outcome {
            Ok(Some(orders)) => orders.into_iter().map(|orders| Ok(Some(orders))).collect(),
            Ok(None) => (0..ranks).map(|_| Ok(None)).collect(),
            Err(error) => {
                let mut output = lock(series);
                output.dropped.extend(&named);
                output.has_failed = true;
                if ends_series {
                    let _ = output.close();
                }
                let failure = Failure { reason: reason(&error), given_up: named, ends_series };
                (0..ranks).map(|_| Err(failure.clone())).collect()
            }
        }
    }

    fn deliver_and_commit(
        &self,
        share: &mut Share,
        orders: &Orders,
        mut plan: Plan,
        completion: Completion,
    ) -> Result<()> {
        let communicator = &*self.communicator;
        let delivered = match &mut plan {
            None => share.deliver(&orders.pieces, |bytes| communicator.send(0, VALUES, bytes)),
            Some((draft, awaited)) => {
                let mut awaited = awaited.iter();
                let mut store_own =
                    |bytes: &[u8]| awaited.next().map_or(Ok(()), |piece| store(draft, piece, bytes));
                let mut outcome = share.deliver(&orders.pieces, &mut store_own);
                // After a failure the others' messages are still taken, or they would wait for ever.
                for piece in awaited {
                    let bytes = communicator.receive(piece.rank, VALUES)?;
                    outcome = outcome.and_then(|deliveries| store(draft, piece, &bytes).map(|()| deliveries));
                }
                outcome
            }
        };
        let report = (delivered.as_ref().err().map(reason), delivered.unwrap_or_default());
        let (faults, deliveries): (Vec<_>, Vec<_>) = communicator.gather(report)?.into_iter().unzip();
        communicator.on_root(|| {
            let Some((mut draft, _)) = plan else { return Ok(()) };
            let mut commit = || {
                first_fault(&faults)?;
                draft.write(|writer| {
                    writer.delivered(&deliveries.concat());
                    Ok(())
                })?;
                draft.close(completion)
            };
            commit().inspect_err(|_| draft.abandon(false))
        })
    }
}

fn store(draft: &mut Draft, piece: &Awaited, bytes: &[u8]) -> Result<()> {
    let Some((datatype, Some(dataset))) = draft.array(piece.id).map(|array| (array.datatype, array.dataset))
    else {
        return Ok(());
    };
    let extent = piece.region.extent();
    if bytes.len() != piece.region.volume() * datatype.size() {
        return Err(Error::Collective { reason: format!("rank {} could not send its values", piece.rank) });
    }
    let values = View::from_bytes(bytes, datatype, extent, extent);
    let piece = Piece { dataset, offset: piece.region.offset().into(), values, rank: piece.rank as u32 };
    draft.write(|writer| writer.store(&[piece]))
}

/// Does what the votes ask for, if they agree.
fn decide(series: &Arc<Mutex<Output>>, votes: Vec<Vote>, plan: &mut Plan) -> Result<Option<Vec<Orders>>> {
    let attributes = apply_changes(&mut lock(series), &votes);
    check_agreement(&votes)?;
    let attributes = attributes?;
    let mut merger = None;
    for (rank, vote) in votes.into_iter().enumerate() {
        match vote.wish {
            Wish::CloseSeries { unclosed, has_failed } => {
                let mut output = lock(series);
                output.dropped.extend(unclosed);
                output.has_failed |= has_failed;
            }
            Wish::Close(index, contribution) => {
                let merger = match &mut merger {
                    Some(merger) => merger,
                    none => none.insert(Merger::new(Draft::begin(series, index, Attributes::new())?)),
                };
                if contribution.objects.len() > 1 && contribution.group_paths != group_paths(&attributes) {
                    return Err(Error::invalid_use(
                        format_args!("rank {rank}"),
                        "all ranks must set meshesPath and particlesPath alike",
                    ));
                }
                merger.add(contribution)?;
            }
            Wish::Discard(_) | Wish::Fail(..) => return Ok(None),
        }
    }
    let Some(mut merger) = merger else { return lock(series).close().map(|()| None) };
    let awaited = merger.place()?;
    *plan = Some((merger.draft, awaited));
    Ok(Some(merger.orders))
}

fn check_agreement(votes: &[Vote]) -> Result<()> {
    let first = &votes[0].wish;
    let differs = |wish: &Wish| {
        std::mem::discriminant(wish) != std::mem::discriminant(first) || wish.index() != first.index()
    };
    let find = |test: &dyn Fn(&Wish) -> bool| {
        votes.iter().map(|vote| &vote.wish).enumerate().find(|(_, wish)| test(wish))
    };
    let reason = match (find(&|wish| matches!(wish, Wish::Fail(..))), find(&differs)) {
        (Some((rank, wish)), _) => format!("rank {rank} {}", wish.describe()),
        (None, Some((rank, wish))) => {
            format!("rank {rank} {} while rank 0 {}", wish.describe(), first.describe())
        }
        (None, None) => return Ok(()),
    };
    Err(Error::Collective { reason })
}

/// Gives the series the attributes that any rank has set.
fn apply_changes(output: &mut Output, votes: &[Vote]) -> Result<Arc<Attributes>> {
    let mut changes = BTreeMap::new();
    for (rank, vote) in votes.iter().enumerate() {
        for (name, value) in &vote.changes {
            let (first, other) = *changes.entry(name).or_insert((rank, value));
            // Each rank has its own clock and host, and the lowest one's count.
            if other != value && !matches!(name.as_str(), "date" | "machine") {
                return Err(Error::invalid_attribute(
                    "/",
                    name,
                    format_args!("differs between ranks {first} and {rank}"),
                ));
            }
        }
    }
    for (name, (_, value)) in changes {
        let attributes = Arc::make_mut(&mut output.attributes);
        match value {
            Some(value) => attributes.insert(name.clone().into(), value.clone()),
            None => attributes.remove(name.as_str()),
        };
        output.attributes_changed = true;
    }
    Ok(output.attributes.clone())
}
