//! Particle patches, derived from the appended blocks and the ranges that the backend took while writing.

use ndarray::ArrayView1;

use super::draft::{Appended, Array, Draft, Id, Store};
use crate::standard::names;
use crate::{Attribute, Datatype, Element, Result, ValueRange};

/// The least and greatest value of each block; none where it has only NaNs.
type Bounds = Vec<Option<(f64, f64)>>;

impl Draft {
    /// Gives a species one patch for each of its `blocks`, unless it has patches or its positions are not joined.
    pub(super) fn derive_patches(&mut self, species: Id, blocks: &[Appended]) -> Result<()> {
        let (Some(position), Some(offset)) =
            (self.find(species, names::POSITION), self.find(species, names::POSITION_OFFSET))
        else {
            return Ok(());
        };
        let own = self.find(species, names::PARTICLE_PATCHES);
        if blocks.is_empty() || own.is_some_and(|own| !self.is_left_out(&self.objects[own])) {
            return Ok(());
        }
        let axes: Vec<_> = (self.components_of(position))
            .map(|(name, id, _)| Some((name?.to_owned(), id, self.find(offset, name?)?)))
            .collect::<Option<_>>()
            .unwrap_or_default();
        let mut boxes = Vec::new();
        for (axis, position, offset) in axes {
            let (Some(positions), Some(offsets)) =
                (self.bounds(position, blocks.len())?, self.bounds(offset, blocks.len())?)
            else {
                return Ok(());
            };
            let (unit, offset_unit) = (self.unit_si(position), self.unit_si(offset));
            let intervals = positions
                .into_iter()
                .zip(offsets)
                .map(|(position, offset)| interval(position, offset, offset_unit / unit));
            boxes.push((axis, unit, intervals.unzip::<_, _, Vec<f64>, Vec<f64>>()));
        }
        if boxes.is_empty() {
            return Ok(());
        }
        // Patches are optional, so another program's types for them in earlier steps must not cost the iteration.
        let counters =
            [names::NUM_PARTICLES, names::NUM_PARTICLES_OFFSET].map(|name| (name.into(), Datatype::U64));
        let corners = boxes
            .iter()
            .flat_map(|(axis, ..)| ["offset", "extent"].map(|name| (names::join(name, axis), Datatype::F64)));
        for (path, datatype) in corners.chain(counters) {
            let path = [&self.objects[species].path, names::PARTICLE_PATCHES, &path].join("/");
            if let Err(error) = self.check_storable(&path, &Array::new(datatype, &[blocks.len()])) {
                tracing::warn!("no particle patches are derived: {error}");
                return Ok(());
            }
        }

        let counts: Vec<u64> = blocks.iter().map(|block| block.rows as u64).collect();
        let starts: Vec<u64> =
            counts.iter().scan(0, |total, &count| Some(std::mem::replace(total, *total + count))).collect();
        self.store_patch_record(species, names::NUM_PARTICLES, &counts, 1.0)?;
        self.store_patch_record(species, names::NUM_PARTICLES_OFFSET, &starts, 1.0)?;
        if blocks.iter().any(|block| block.rank > 0) {
            let ranks: Vec<u32> = blocks.iter().map(|block| block.rank).collect();
            self.store_patch_record(species, names::WRITER_RANK, &ranks, 1.0)?;
        }
        for (axis, unit, (offsets, extents)) in boxes {
            self.store_patch_record(species, &format!("offset/{axis}"), &offsets, unit)?;
            self.store_patch_record(species, &format!("extent/{axis}"), &extents, unit)?;
        }
        Ok(())
    }

    /// None if the component was not appended block by block, or has no order.
    fn bounds(&mut self, id: Id, blocks: usize) -> Result<Option<Bounds>> {
        let ranges = match self.array(id).filter(|array| !array.datatype.is_complex()) {
            Some(&Array { constant: Some(value), .. }) => vec![ValueRange::new(value, value); blocks],
            Some(&Array { joined_axis: Some(_), dataset: Some(dataset), .. }) => {
                self.write(|writer| writer.ranges(dataset))?
            }
            _ => return Ok(None),
        };
        Ok(Some(
            ranges
                .into_iter()
                .map(|range| range.and_then(|range| range.min().to().zip(range.max().to())))
                .collect(),
        ))
    }

    fn unit_si(&self, id: Id) -> f64 {
        self.objects[id].attributes.get(names::UNIT_SI).and_then(Attribute::number).unwrap_or(1.0)
    }

    fn store_patch_record<T: Element>(
        &mut self,
        species: Id,
        path: &str,
        values: &[T],
        unit_si: f64,
    ) -> Result<()> {
        let path = names::join(names::PARTICLE_PATCHES, path);
        let id = self.particle_component(species, &path, Array::new(T::DATATYPE, &[values.len()]))?;
        self.objects[id].attributes.insert(names::UNIT_SI.into(), unit_si.into());
        self.store([Store { id, offset: Some([0][..].into()), values: ArrayView1::from(values).into() }])
    }
}

/// The start and length of a half-open interval that holds each position plus `ratio` times its offset.
fn interval(position: Option<(f64, f64)>, offset: Option<(f64, f64)>, ratio: f64) -> (f64, f64) {
    let (Some((low, high)), Some((from, to))) = (position, offset) else { return (0.0, 0.0) };
    let (least, greatest) = ((from * ratio).min(to * ratio), (from * ratio).max(to * ratio));
    // Readers add the two in their own order, so a sum gets room for their rounding.
    let largest = [low, high, least, greatest].into_iter().map(f64::abs).fold(0.0, f64::max);
    let margin = if least == 0.0 && greatest == 0.0 { 0.0 } else { 4.0 * f64::EPSILON * largest };
    let (start, end) = (low + least - margin, (high + greatest + margin).next_up());
    (start, (end - start).next_up())
}
