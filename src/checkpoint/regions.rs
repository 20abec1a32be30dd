//! Dealing particles out by where they are.
//!
//! Each rank reads the positions of an even share of the rows, decides whose they are, and tells the owners. So
//! every row is decided once, and no rank reads all positions.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ranks::Ranks;
use crate::standard::names;
use crate::{Error, ParticleSpecies, Result};

/// The most rows whose positions are in memory at once.
const BATCH: usize = 1 << 20;

/// A range for each axis.
type Bounds = Vec<Range<f64>>;

/// The rows of this rank, ascending. Collective.
pub(super) fn deal_out(
    ranks: &Ranks,
    species: &ParticleSpecies,
    axes: &[&str],
    own: Vec<Bounds>,
) -> Result<Vec<Range<usize>>> {
    let invalid = |reason: &str| Error::invalid_use(species.path(), reason);
    let is_box =
        |bounds: &Bounds| bounds.len() == axes.len() && bounds.iter().all(|range| range.start < range.end);
    let checked = (!axes.is_empty() && own.iter().all(is_box)).then_some(());
    ranks.agree(
        checked.ok_or_else(|| invalid("a region has a range for each axis, and each ends after its start")),
    )?;
    // As bits, which the messages take whatever they are.
    let bits =
        |bounds: Bounds| bounds.iter().map(|range| [range.start, range.end].map(f64::to_bits)).collect();
    let all = ranks.gather::<Vec<Vec<[u64; 2]>>>(own.into_iter().map(bits).collect())?;
    let leaves = ranks.on_root(|| Ok(all))?.into_iter().enumerate().flat_map(|(rank, regions)| {
        let range = |[start, end]: [u64; 2]| f64::from_bits(start)..f64::from_bits(end);
        regions.into_iter().map(move |bits| Node {
            bounds: bits.into_iter().map(range).collect(),
            rank,
            halves: None,
        })
    });
    let tree = Node::over(leaves.collect()).ok_or_else(|| invalid("no rank has a region"))?;
    let parcels = ranks.agree(sort_share(ranks, species, axes, &tree))?;
    Ok(ranks.exchange(parcels)?.concat())
}

/// The runs of this rank's share of the rows, by owner.
fn sort_share(
    ranks: &Ranks,
    species: &ParticleSpecies,
    axes: &[&str],
    tree: &Node,
) -> Result<BTreeMap<usize, Vec<Range<usize>>>> {
    let (share, mut runs) =
        (species.split_rows(ranks.rank(), ranks.size())?, BTreeMap::<_, Vec<Range<_>>>::new());
    for start in share.clone().step_by(BATCH) {
        let (rows, mut point) = (start..share.end.min(start + BATCH), Vec::new());
        let columns: Vec<_> =
            axes.iter().map(|axis| coordinates(species, axis, &rows)).collect::<Result<_>>()?;
        for row in rows {
            point.clear();
            point.extend(columns.iter().map(|column| column[row - start]));
            let of_owner = runs.entry(tree.owner(&point)).or_default();
            match of_owner.last_mut().filter(|run| run.end == row) {
                Some(run) => run.end += 1,
                None => of_owner.push(row..row + 1),
            }
        }
    }
    Ok(runs)
}

fn coordinates(species: &ParticleSpecies, axis: &str, rows: &Range<usize>) -> Result<Vec<f64>> {
    let position = species.component(&names::join(names::POSITION, axis))?;
    let offset = species.component(&names::join(names::POSITION_OFFSET, axis))?;
    let mut sum = position.converted().load_chunk::<f64>(rows.clone())?;
    sum.scaled_add(
        offset.unit_si()? / position.unit_si()?,
        &offset.converted().load_chunk::<f64>(rows.clone())?,
    );
    Ok(sum.into_raw_vec_and_offset().0)
}

/// A region, or a box around several.
struct Node {
    bounds: Bounds,
    /// The lowest that has a region here.
    rank: usize,
    halves: Option<Box<[Node; 2]>>,
}

/// How badly a region suits a point: the squared distance, the number of ranges that miss it, and the rank. No
/// region suits better than a box around it.
type Misfit = (f64, usize, usize);

impl Node {
    fn over(mut leaves: Vec<Self>) -> Option<Self> {
        if leaves.len() <= 1 {
            return leaves.pop();
        }
        let hull = |axis: usize| {
            let ranges = leaves.iter().map(|leaf| leaf.bounds[axis].clone());
            ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
        };
        let bounds: Bounds = (0..leaves[0].bounds.len()).filter_map(hull).collect();
        // Lengths say little, since axes differ in unit and regions may be endless.
        let starts = |axis: usize| {
            let all: std::collections::HashSet<_> =
                leaves.iter().map(|leaf| leaf.bounds[axis].start.to_bits()).collect();
            all.len()
        };
        let axis = (0..bounds.len()).max_by_key(|&axis| starts(axis))?;
        leaves.sort_by(|a, b| a.bounds[axis].start.total_cmp(&b.bounds[axis].start));
        let halves = [Self::over(leaves.split_off(leaves.len() / 2))?, Self::over(leaves)?];
        Some(Self { bounds, rank: halves[0].rank.min(halves[1].rank), halves: Some(halves.into()) })
    }

    fn owner(&self, point: &[f64]) -> usize {
        let mut best = (f64::INFINITY, usize::MAX, 0);
        self.search(point, self.misfit(point), &mut best);
        best.2
    }

    fn search(&self, point: &[f64], misfit: Misfit, best: &mut Misfit) {
        match self.halves.as_deref() {
            _ if misfit >= *best => {}
            None => *best = misfit,
            Some([a, b]) => {
                let mut halves = [a, b].map(|half| (half, half.misfit(point)));
                if halves[1].1 < halves[0].1 {
                    halves.reverse();
                }
                for (half, misfit) in halves {
                    half.search(point, misfit, best);
                }
            }
        }
    }

    fn misfit(&self, point: &[f64]) -> Misfit {
        // Both comparisons are false for NaN, and `max` drops the NaN of infinity less infinity.
        let missed = self.bounds.iter().zip(point).filter(|&(range, &x)| x < range.start || x >= range.end);
        missed.fold((0.0, 0, self.rank), |(squares, misses, rank), (range, x)| {
            (squares + (range.start - x).max(x - range.end).max(0.0).powi(2), misses + 1, rank)
        })
    }
}
