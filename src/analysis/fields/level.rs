//! One refinement level: its grid, and the records that hold its cells.

use ndarray::ArrayViewMutD;

use super::axis::GridAxis;
use super::lattice::{Lattice, complement};
use super::link::Link;
use super::patch::Patch;
use super::resample::window;
use crate::standard::names;
use crate::{Coverage, Element, Error, Geometry, Mesh, RecordComponent, Region, Result};

/// By how much of a cell two grids may differ and be the same. Attributes may have single precision.
const MISALIGNMENT: f64 = 0.01;

/// By what fraction two spacings may differ and be the same.
const SPACING_NOISE: f64 = 1e-4;

/// Indices up to this are exact as floats, which coordinates are.
const MAX_CELLS: usize = 1 << 52;

/// One level of a [`Hierarchy`](crate::Hierarchy). Its indices span the whole domain, which is that of level 0.
#[derive(Clone, Debug)]
pub struct Level {
    number: usize,
    axes: Vec<GridAxis>,
    /// The first of the level's records, which gives the others their type and unit.
    pub(super) first: Source,
    /// One for each axis; none for level 0.
    pub(super) links: Vec<Link>,
    pub(super) patches: Vec<Patch>,
    boxes: Boxes,
}

/// A stored component, with its own grid.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) mesh: Mesh,
    pub(super) component: RecordComponent,
    axes: Vec<GridAxis>,
    /// Whether its name says that it is one patch, and so has no cells outside it.
    is_patch: bool,
}

#[derive(Clone, Debug)]
enum Boxes {
    /// They are what was written.
    Written,
    /// The file does not tell, for this reason.
    Unknown(&'static str),
    Given(Vec<Region>),
}

impl Source {
    pub(super) fn new(mesh: Mesh, component: Option<&str>, is_patch: bool) -> Result<Self> {
        let component = mesh.component_or_scalar(component)?;
        Ok(Self { axes: GridAxis::all_of(&mesh, &component)?, mesh, component, is_patch })
    }

    fn misfit(&self, reason: impl std::fmt::Display) -> Error {
        Error::unsupported(self.component.path(), format_args!("it is no refinement level, since {reason}"))
    }

    /// For each axis, how many of its cells make up one of `coarse`.
    fn ratios(&self, coarse: &Level) -> Result<Vec<usize>> {
        let labels = |axes: &[GridAxis]| axes.iter().map(|axis| axis.label.clone()).collect::<Vec<_>>();
        let (own, other) = (labels(&self.axes), labels(&coarse.axes));
        if own != other {
            return Err(self.misfit(format_args!("its axes are {own:?}, and those below it {other:?}")));
        }
        let measured = coarse.axes.iter().zip(&self.axes).map(|(coarse, fine)| coarse.spacing / fine.spacing);
        let mut ratios: Vec<usize> = measured.clone().map(|ratio| ratio.round() as usize).collect();
        if self.mesh.attributes().contains_key(names::REFINEMENT_RATIO) {
            let (mut stated, grid) = (self.mesh.numbers::<u64>(names::REFINEMENT_RATIO)?, self.mesh.grid()?);
            if stated.len() != grid.axis_labels.len() {
                let reason = format_args!("has {} entries for {} axes", stated.len(), grid.axis_labels.len());
                return Err(Error::invalid_attribute(self.mesh.path(), names::REFINEMENT_RATIO, reason));
            }
            self.mesh.data_order().arrange(&mut stated);
            let labelled = &mut ratios[usize::from(grid.geometry == Geometry::ThetaMode)..];
            labelled.iter_mut().zip(stated).for_each(|(ratio, stated)| *ratio = stated as usize);
        }
        for ((&ratio, measured), label) in ratios.iter().zip(measured).zip(own) {
            if ratio == 0 || (measured / ratio as f64 - 1.0).abs() > SPACING_NOISE {
                let reason =
                    format_args!("its spacing along {label} gives a ratio of {measured}, not {ratio}");
                return Err(self.misfit(reason));
            }
        }
        Ok(ratios)
    }

    /// The record on the grid of its level; none if it lies outside.
    fn place(&self, level: &[GridAxis]) -> Result<Option<Patch>> {
        let (mut ranges, mut skipped) = (Vec::new(), Vec::new());
        for (own, axis) in self.axes.iter().zip(level) {
            let (start, shift) = own.start_on(axis.offset, axis.spacing);
            if shift != 0.0 || (own.position - axis.position).abs() > MISALIGNMENT {
                let reason =
                    format_args!("its cells along {} lie between those of the first patch", own.label);
                return Err(self.misfit(reason));
            }
            let clip = |index: i128| index.clamp(0, axis.cells as i128) as usize;
            ranges.push(clip(start.into())..clip(i128::from(start) + own.cells as i128));
            skipped.push(start.min(0).unsigned_abs() as usize);
        }
        let region: Region = ranges.into_iter().collect();
        Ok((!region.is_empty()).then(|| Patch { component: self.component.clone(), region, skipped }))
    }
}

impl GridAxis {
    /// Where this axis starts on a grid of its own spacing: a whole number of cells, and a fraction of one.
    fn start_on(&self, origin: f64, spacing: f64) -> (i64, f64) {
        let place = (self.offset - origin) / spacing;
        let start = (place + MISALIGNMENT).floor();
        (start as i64, Some(place - start).filter(|&shift| shift > MISALIGNMENT).unwrap_or(0.0))
    }
}

impl Level {
    pub(super) fn base(source: Source) -> Result<Self> {
        let (axes, patches) = (source.axes.clone(), source.place(&source.axes)?.into_iter().collect());
        Ok(Self { number: 0, axes, first: source, links: Vec::new(), patches, boxes: Boxes::Written })
    }

    /// The next level, made of some records, of which there is at least one.
    pub(super) fn refined(&self, sources: &[Source], is_from_warpx: bool) -> Result<Self> {
        let (first, mut axes, mut links) = (&sources[0], Vec::new(), Vec::new());
        let ratios = first.ratios(self)?;
        for source in &sources[1..] {
            if source.ratios(self)? != ratios {
                return Err(source.misfit("its spacing is not that of the first patch"));
            }
        }
        for (number, (coarse, &ratio)) in self.axes.iter().zip(&ratios).enumerate() {
            let (own, spacing) = (&first.axes[number], coarse.spacing / ratio as f64);
            let (_, shift) = own.start_on(coarse.offset, spacing);
            let mut cells = (coarse.cells.checked_mul(ratio).filter(|&cells| cells <= MAX_CELLS))
                .ok_or_else(|| {
                    first.misfit(format_args!("it would have too many cells along {}", own.label))
                })?;
            // A grid of nodes may end on the last coarse node, not on the cell after it.
            let reach = |source: &Source| {
                let own = &source.axes[number];
                i128::from(own.start_on(coarse.offset, spacing).0) + own.cells as i128
            };
            let nodes = cells.saturating_sub(ratio - 1);
            if own.position == 0.0 && sources.iter().map(reach).max() == Some(nodes as i128) {
                cells = nodes;
            }
            axes.push(GridAxis { cells, offset: coarse.offset + shift * spacing, spacing, ..own.clone() });
            links.push(Link::new(coarse, &axes[number], ratio, shift));
        }
        let placed = sources.iter().filter_map(|source| source.place(&axes).transpose());
        let (patches, number) = (placed.collect::<Result<_>>()?, self.number + 1);
        let mut level = Self { number, axes, first: first.clone(), links, patches, boxes: Boxes::Written };
        let is_vague = |source: &Source| !source.is_patch && source.component.coverage() != Coverage::Exact;
        if sources.iter().any(is_vague) {
            level.boxes = Boxes::Unknown(
                "this HDF5 file, or the one that it was converted from, does not record which cells were written, \
                 and the zeros around the boxes look like fine data",
            );
        } else if is_from_warpx && level.missing_in(&Region::whole(&level.shape()))?.is_empty() {
            level.boxes = Boxes::Unknown(
                "all of its cells were written, which WarpX does with diag_lo and diag_hi even where it has no \
                 fine data",
            );
        }
        Ok(level)
    }

    /// This level, with values only in these boxes.
    pub(super) fn with_boxes(&self, mut boxes: Vec<Region>) -> Result<Self> {
        let mut level = Self { boxes: Boxes::Written, ..self.clone() };
        for region in &boxes {
            region.check_within(&self.shape(), self.path())?;
            if let Some(hole) = level.missing_in(region)?.first() {
                let reason =
                    format_args!("the box {region} has cells that were never written, such as {hole}");
                return Err(Error::invalid_use(self.path(), reason));
            }
        }
        boxes.retain(|region| !region.is_empty());
        level.boxes = Boxes::Given(boxes);
        Ok(level)
    }

    /// The level's number, which is 0 for the coarsest.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The axes, as stored.
    pub fn axes(&self) -> &[GridAxis] {
        &self.axes
    }

    /// The number of cells that the whole domain has at this level.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.cells).collect()
    }

    /// For each axis, how many cells make up one of the level below; 1 on level 0.
    pub fn ratio(&self) -> Vec<usize> {
        (0..self.axes.len()).map(|axis| self.links.get(axis).map_or(1, |link| link.ratio)).collect()
    }

    /// The stored components: one, or one for each patch.
    pub fn components(&self) -> Vec<RecordComponent> {
        self.patches.iter().map(|patch| patch.component.clone()).collect()
    }

    /// The boxes that have values, as they were written or given.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the file does not tell; see [`Hierarchy::with_boxes`](crate::Hierarchy::with_boxes).
    pub fn boxes(&self) -> Result<Vec<Region>> {
        self.require_boxes()?;
        Ok(match &self.boxes {
            Boxes::Given(boxes) => boxes.clone(),
            _ => self.patches.iter().flat_map(Patch::chunks).collect(),
        })
    }

    /// The smallest box that holds all [`boxes`](Self::boxes), if there are any.
    pub fn bounding_box(&self) -> Result<Option<Region>> {
        Ok(self.boxes()?.into_iter().reduce(|hull, other| hull.hull(&other)))
    }

    pub(super) fn path(&self) -> &str {
        self.first.component.path()
    }

    pub(super) fn require_boxes(&self) -> Result<()> {
        let Boxes::Unknown(cause) = self.boxes else { return Ok(()) };
        let reason = format_args!(
            "the boxes of level {0} cannot be known: {cause}; give them with `with_boxes`, or in the command \
             with --box {0}=START:END,…",
            self.number
        );
        Err(Error::unsupported(self.path(), reason))
    }

    /// Boxes that make up the cells of a region that have values on this level. They may overlap.
    pub(super) fn held_in(&self, region: &Region) -> Result<Vec<Region>> {
        if let Boxes::Given(boxes) = &self.boxes {
            return Ok(boxes.iter().filter_map(|given| given.intersection(region)).collect());
        }
        let mut held = Vec::new();
        for patch in &self.patches {
            held.extend(patch.written_in(region)?);
        }
        Ok(held)
    }

    /// Disjoint boxes that make up its other cells.
    pub(super) fn missing_in(&self, region: &Region) -> Result<Vec<Region>> {
        Ok(complement(region, &self.held_in(region)?))
    }

    /// Loads the cells of a lattice that have values on this level, and leaves the others alone.
    pub(super) fn read<T: Element>(
        &self,
        cells: &Lattice,
        unit_si: f64,
        array: &mut ArrayViewMutD<'_, T>,
    ) -> Result<()> {
        for patch in &self.patches {
            let areas = match &self.boxes {
                Boxes::Given(boxes) => {
                    boxes.iter().filter_map(|given| given.intersection(&patch.region)).collect()
                }
                _ => vec![patch.region.clone()],
            };
            for slots in cells.slots_of_each(&areas) {
                patch.read(&cells.part(&slots), unit_si, window(array, &slots))?;
            }
        }
        Ok(())
    }
}
