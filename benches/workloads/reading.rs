//! The workloads that read.

use openpmd::ndarray::ArrayD;
use openpmd::{Bins, Filter, Iteration, ParticleQuery, RecordComponent, Region, Result};

use crate::subject::{AXES, FIELDS, Subject, VECTORS};

/// Adds one value from every 4 KiB, so that a lazy reader would have to produce each page.
fn consume(values: ArrayD<f64>) -> f64 {
    values.into_raw_vec_and_offset().0.iter().step_by(512).filter(|value| !value.is_nan()).sum()
}

fn each_field(subject: &Subject, read: impl Fn(&RecordComponent) -> Result<f64>) -> Result<f64> {
    let iteration = subject.options.open(&subject.path)?.iteration(0)?;
    let paths = FIELDS.into_iter().flat_map(|field| AXES.map(|axis| (field, axis)));
    paths.map(|(field, axis)| read(&iteration.mesh(field)?.component(axis)?)).sum()
}

pub(crate) fn mesh(subject: &Subject) -> Result<f64> {
    each_field(subject, |component| component.load().map(consume))
}

pub(crate) fn slices(subject: &Subject) -> Result<f64> {
    each_field(subject, |component| {
        let slice = |(axis, side): (usize, &usize)| {
            let mut plane = Region::whole(component.shape());
            plane.set_range(axis, side / 2..side / 2 + 1);
            component.load_chunk(plane).map(consume)
        };
        component.shape().iter().enumerate().map(slice).sum()
    })
}

pub(crate) fn masked(subject: &Subject) -> Result<f64> {
    each_field(subject, |component| component.load_chunk_masked(.., f64::NAN).map(consume))
}

pub(crate) fn particles(subject: &Subject) -> Result<f64> {
    let electrons = subject.options.open(&subject.path)?.iteration(0)?.species("electrons")?;
    VECTORS.into_iter().map(|path| electrons.component(path)?.load().map(consume)).sum()
}

/// The positions of the particles that pass a filter.
pub(crate) fn select(subject: &Subject, filter: &str) -> Result<f64> {
    let electrons = subject.options.open(&subject.path)?.iteration(0)?.species("electrons")?;
    let positions = &VECTORS[..3];
    let query = ParticleQuery::new().columns(positions.iter().copied()).filter(Filter::parse(filter)?);
    let selected = query.load(&electrons)?;
    positions.iter().map(|path| Ok(selected.values::<f64>(path)?.iter().sum::<f64>())).sum()
}

/// A weighted histogram of all particles along `columns`, with automatic ranges. The checksum is its first bin.
pub(crate) fn histogram(subject: &Subject, columns: &[&str]) -> Result<f64> {
    let electrons = subject.options.open(&subject.path)?.iteration(0)?.species("electrons")?;
    let axes: Vec<Bins> = columns.iter().map(|&column| Bins::new(column, 256)).collect();
    let histogram = ParticleQuery::new().histogram(&electrons, &axes, Some("weighting"))?;
    Ok(histogram.sums.first().copied().unwrap_or_default())
}

fn probe(iteration: Result<Iteration>) -> Result<f64> {
    let iteration = iteration?;
    Ok(iteration.time()? + consume(iteration.mesh("E")?.component("x")?.load()?))
}

pub(crate) fn scan(subject: &Subject) -> Result<f64> {
    subject.options.open(&subject.path)?.iterations().map(probe).sum()
}

pub(crate) fn last(subject: &Subject) -> Result<f64> {
    subject.options.open(&subject.path)?.iterations().next_back().map_or(Ok(0.0), probe)
}
