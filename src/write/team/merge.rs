//! On rank 0: one draft from those of all ranks, with every piece in its final place.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use borsh::{BorshDeserialize, BorshSerialize};
use openpmd_core::engine::overlap;
use openpmd_core::{DatasetId, Receipt, RemotePiece};

use super::share::Order;
use crate::write::draft::{Appended, Array, Draft, DraftObject, ITERATION, Id};
use crate::{Attribute, Error, Region, Result};

/// One rank's draft, without its values.
#[derive(BorshSerialize, BorshDeserialize)]
pub(super) struct Contribution {
    pub(super) objects: Vec<DraftObject>,
    pub(super) species: BTreeMap<Id, Vec<(String, Id)>>,
    pub(super) pieces: Vec<(DatasetId, Region, Receipt)>,
    pub(super) subfile: usize,
    /// The series' `meshesPath` and `particlesPath`, as this rank used them.
    pub(super) group_paths: [Option<Attribute>; 2],
}

/// What a rank is told to do.
#[derive(Default, BorshSerialize, BorshDeserialize)]
pub(super) struct Orders {
    /// By the rank's piece number, ascending.
    pub(super) pieces: Vec<(usize, Order)>,
    /// Where the rows of each of its joined arrays begin.
    pub(super) first_rows: Vec<(Id, usize)>,
}

/// A piece whose values rank 0 has to store.
pub(super) struct Awaited {
    pub(super) rank: usize,
    pub(super) number: usize,
    pub(super) id: Id,
    pub(super) region: Region,
}

pub(super) struct Merger {
    pub(super) draft: Draft,
    pub(super) orders: Vec<Orders>,
    /// For each array, its pieces by rank and then by time, and the number that each has on its rank.
    pieces: BTreeMap<Id, (Vec<RemotePiece>, Vec<usize>)>,
}

impl Merger {
    pub(super) fn new(draft: Draft) -> Self {
        Self { draft, orders: Vec::new(), pieces: BTreeMap::new() }
    }

    /// Adds the next rank.
    pub(super) fn add(&mut self, contribution: Contribution) -> Result<()> {
        let (rank, mut orders) = (self.orders.len(), Orders::default());
        let disagreement = |error: Error| Error::Collective {
            reason: format!("rank {rank} disagrees with an earlier one: {error}"),
        };
        // Parents come before their children, so each object's number in the whole is known in time.
        let mut ids = vec![ITERATION; contribution.objects.len()];
        let mut datasets = BTreeMap::new();
        for (own_id, mut object) in contribution.objects.into_iter().enumerate() {
            let id = ids[own_id];
            for (name, &child) in &object.children {
                ids[child] = self.draft.child(id, name).map_err(disagreement)?;
            }
            if let Some(array) = object.array.take() {
                let dataset = array.dataset;
                let first_row =
                    merge_array(&mut self.draft.objects[id], array, rank).map_err(disagreement)?;
                orders.first_rows.extend(first_row.map(|(_, row)| (own_id, row)));
                datasets.extend(dataset.map(|dataset| (dataset, (id, first_row))));
            }
            merge_attributes(&mut self.draft.objects[id], object).map_err(disagreement)?;
        }
        for (species, columns) in contribution.species {
            let columns = columns.into_iter().map(|(path, id)| (path, ids[id])).collect();
            self.merge_columns(ids[species], columns).map_err(disagreement)?;
        }
        for (number, (dataset, mut region, receipt)) in contribution.pieces.into_iter().enumerate() {
            let (id, first_row) = datasets[&dataset];
            if let Some((axis, row)) = first_row {
                let rows = region.range(axis);
                region.set_range(axis, row + rows.start..row + rows.end);
            }
            let (pieces, numbers) = self.pieces.entry(id).or_default();
            pieces.push(RemotePiece { rank: rank as u32, subfile: contribution.subfile, region, receipt });
            numbers.push(number);
        }
        self.orders.push(orders);
        Ok(())
    }

    fn merge_columns(&mut self, species: Id, columns: Vec<(String, Id)>) -> Result<()> {
        let known = self.draft.species.entry(species).or_default();
        let paths =
            |columns: &[(String, Id)]| columns.iter().map(|(path, _)| path.clone()).collect::<BTreeSet<_>>();
        if known.is_empty() {
            *known = columns;
        } else if !columns.is_empty() && paths(known) != paths(&columns) {
            let (expected, found) =
                (paths(known).into_iter().collect(), paths(&columns).into_iter().collect());
            return Err(Error::ChangedColumns {
                species: self.draft.objects[species].path.clone(),
                expected,
                found,
            });
        }
        Ok(())
    }

    /// Has the backend place all pieces, and gives those that it wants sent, in the order of their arrival.
    pub(super) fn place(&mut self) -> Result<Vec<Awaited>> {
        let mut awaited = Vec::new();
        for (id, (pieces, numbers)) in std::mem::take(&mut self.pieces) {
            let Some(dataset) = self.draft.announce(id)? else { continue };
            // Ranks that write to the same cells would race, and the later rank has to win.
            let is_spooled = pieces.iter().any(|piece| piece.receipt.ticket.is_empty());
            let would_race =
                is_spooled && overlap(&pieces.iter().map(|piece| &piece.region).collect::<Vec<_>>());
            let placed =
                if would_race { None } else { self.draft.write(|writer| writer.place(dataset, &pieces))? };
            let mut destinations = placed.map(Vec::into_iter);
            for (piece, number) in pieces.into_iter().zip(numbers) {
                let rank = piece.rank as usize;
                match destinations.as_mut().map(|all| all.next().unwrap_or_default()) {
                    Some(destinations) if destinations.is_empty() => {}
                    Some(destinations) => self.orders[rank].pieces.push((number, Order::write(destinations))),
                    None => {
                        self.orders[rank].pieces.push((number, Order::Send));
                        awaited.push(Awaited { rank, number, id, region: piece.region });
                    }
                }
            }
        }
        for orders in &mut self.orders {
            orders.pieces.sort_unstable_by_key(|&(number, _)| number);
        }
        awaited.sort_unstable_by_key(|piece| (piece.rank, piece.number));
        Ok(awaited)
    }
}

/// Gives the joined axis, if there is one, and where the rank's rows begin along it.
fn merge_array(object: &mut DraftObject, mut array: Array, rank: usize) -> Result<Option<(usize, usize)>> {
    if !object.children.is_empty() {
        return Err(Error::invalid_use(&object.path, "a record is either scalar or has components"));
    }
    array.dataset = None;
    array.appended.iter_mut().for_each(|block: &mut Appended| block.rank = rank as u32);
    let Some(known) = &mut object.array else {
        return Ok(object.array.insert(array).joined_axis.map(|axis| (axis, 0)));
    };
    if known.datatype != array.datatype {
        return Err(Error::WrongType {
            object: object.path.clone(),
            expected: known.datatype,
            found: array.datatype,
        });
    }
    if known.constant != array.constant || known.joined_axis != array.joined_axis {
        return Err(Error::invalid_use(&object.path, "it is not constant, or joined, in the same way"));
    }
    // A rank that grows an array need not tell the others.
    known.has_grown |= array.has_grown;
    if !(known.has_cross_section(&array.shape) || (known.has_grown && known.shape.len() == array.shape.len()))
    {
        let reason = format!("its shape is {:?}, not {:?}", known.shape, array.shape);
        return Err(Error::invalid_use(&object.path, reason));
    }
    known.options = known.options.take().or(array.options);
    known.appended.append(&mut array.appended);
    let first_row = known.joined_axis.map(|axis| (axis, known.shape[axis]));
    for (axis, (side, other)) in known.shape.iter_mut().zip(array.shape).enumerate() {
        *side = if known.joined_axis == Some(axis) { *side + other } else { other.max(*side) };
    }
    Ok(first_row)
}

/// An attribute that a rank has set wins over another's default.
fn merge_attributes(known: &mut DraftObject, object: DraftObject) -> Result<()> {
    known.is_record |= object.is_record;
    for (name, value) in object.attributes {
        let is_in = |names: &[Cow<'_, str>]| names.contains(&name);
        let (was_set, is_set) = (is_in(&known.set_by_caller), is_in(&object.set_by_caller));
        match known.attributes.get(&name) {
            Some(other) if was_set == is_set && *other != value => {
                return Err(Error::invalid_attribute(
                    &known.path,
                    &name,
                    format_args!("is {other}, not {value}"),
                ));
            }
            Some(_) if !is_set || was_set => {}
            _ => {
                known.set_by_caller.extend(is_set.then(|| name.clone()));
                known.attributes.insert(name, value);
            }
        }
    }
    Ok(())
}
