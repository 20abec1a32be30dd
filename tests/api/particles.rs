//! Queries on particles: columns, filters, skipping, histograms and extraction.

use std::fs;
use std::ops::Bound;
use std::path::Path;

use fastrand::Rng;
use openpmd::{
    Bins, Codec, Column, Complex, Conversion, DatasetOptions, Datatype, Error, Filter, Options,
    ParticleQuery, ParticleSpecies, Result, Rows, Series, Skipping, SpeciesWriter, Validation, ZfpMode,
};

use crate::Outcome;

/// Writes a series with one species, and opens it.
fn species(
    path: &Path,
    options: &Options,
    fill: impl FnOnce(&SpeciesWriter) -> Result<()>,
) -> Result<(Series, ParticleSpecies)> {
    let series = options.create(path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    fill(&iteration.species("e")?)?;
    iteration.close()?;
    series.close()?;
    open(path, &Options::new())
}

fn open(path: &Path, options: &Options) -> Result<(Series, ParticleSpecies)> {
    let series = options.open(path)?;
    let species = series.iteration(0)?.species("e")?;
    Ok((series, species))
}

fn ids(species: &ParticleSpecies, query: &ParticleQuery) -> Result<Vec<u64>> {
    Ok(query.clone().columns(["id"]).load(species)?.values("id")?.to_vec())
}

fn matching(species: &ParticleSpecies, expression: &str) -> Result<Vec<u64>> {
    ids(species, &ParticleQuery::new().filter(Filter::parse(expression)?))
}

/// Four particles in the manner of PIConGPU: a cell, and a place within it.
fn in_cells(e: &SpeciesWriter) -> Result<()> {
    e.set_attribute("note", "beam")?;
    e.constant("charge", -2.0f32)?.set_unit_si(0.25)?;
    e.column::<f32>("position/x")?.set_unit_si(2.0)?;
    e.column::<i32>("positionOffset/x")?.set_unit_si(2.0)?;
    e.record("position")?.set_attribute("weightingPower", 0.0)?;
    let append = |within: &[f32], cells: &[i32], ids: &[u64]| {
        e.append(Rows::new().column("position/x", within).column("positionOffset/x", cells).column("id", ids))
    };
    append(&[0.5, 0.25], &[0, 1], &[1, 2])?;
    append(&[0.1, f32::NAN], &[10, 11], &[3, 4])
}

#[test]
fn columns_come_as_stored_or_absolute_in_si() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (_, e) = species(&folder.path().join("run.bp5"), &Options::new(), in_cells)?;
    let stored = ParticleQuery::new().load(&e)?;
    let names: Vec<_> = stored.columns().iter().map(Column::name).collect();
    assert_eq!(names, ["charge", "id", "position/x", "positionOffset/x"]);
    assert_eq!(stored.values::<f32>("charge")?, [-2.0; 4]);
    assert_eq!(stored.values::<i32>("positionOffset/x")?, [0, 1, 10, 11]);
    assert!(matches!(stored.values::<f64>("charge"), Err(Error::WrongType { .. })));
    assert_eq!(stored.rows_of(&[4, 9, 1])?, [Some(3), None, Some(0)]);

    let si = ParticleQuery::new().in_si().filter(Filter::region([("x", 1.0..20.0)])).load(&e)?;
    assert_eq!(si.values::<f64>("position/x")?, [1.0, 2.5]);
    assert_eq!(si.values::<f64>("charge")?, [-0.5; 2]);
    assert!(si.column("positionOffset/x").is_err());
    let id = si.into_columns().remove(1);
    let address = id.as_bytes().as_ptr().addr();
    let id = id.into_array::<u64>()?;
    assert_eq!((id.to_vec(), id.as_ptr().addr()), (vec![1, 2], address));

    for (expression, expected) in [
        ("position/x == 0.1", &[3][..]),
        ("x > 2.5", &[3]),
        ("1 <= x < 2.5 or id >= 3.5", &[1, 4]),
        ("not x <= inf", &[4]),
        ("position/x != 0.5 && !(id = 2 | 'id' < −1)", &[3, 4]),
        ("id == 1 or id == 2 and id == 3", &[1]),
        ("charge < -1 AND 10 ≥ positionOffset/x > 0.5", &[2, 3]),
        ("x > inf or id < -1e300 or id == 1.5", &[]),
    ] {
        assert_eq!(matching(&e, expression)?, expected, "{expression}");
    }
    assert_eq!(ParticleQuery::new().filter("charge < 0".parse()?).count(&e)?, 4);
    assert!(matches!(matching(&e, "momentum/z > 0"), Err(Error::UnknownName { .. })));
    Ok(())
}

#[test]
fn a_bad_expression_is_marked_at_the_place() {
    let fault = |text: &str| text.parse::<Filter>().expect_err(text);
    assert_eq!(
        fault("µ > 1 and z < 2um").to_string(),
        "at character 15: expected a number, such as 12 or -1.5e-6, without a unit or a comma\n  \
         µ > 1 and z < 2um\n                ^^^"
    );
    for (text, span) in
        [("", 0..0), ("x >", 3..3), ("x > 1,5", 4..7), ("(x > 1", 6..6), ("x > 1)", 5..6), ("x > y", 4..5)]
    {
        assert_eq!(fault(text).span, span, "{text}");
    }
    assert!(fault("x == nan").reason.contains("NaN"));
    assert!(fault(&"(".repeat(100_000)).to_string().len() < 300);
    assert!(vec!["x > 1"; 100_000].join(" or ").parse::<Filter>().is_ok());
}

#[test]
fn ids_are_exact_in_all_64_bits() -> Outcome {
    let folder = tempfile::tempdir()?;
    let all = [1 << 53, (1 << 53) + 1, u64::MAX - 1, u64::MAX];
    let (_, e) = species(&folder.path().join("run.bp5"), &Options::new(), |e| {
        all.chunks(2).try_for_each(|ids| e.append(Rows::new().column("id", ids)))
    })?;
    let query = ParticleQuery::new().in_si().filter(Filter::ids([all[2], 5, all[1], all[1]]));
    assert_eq!(ids(&e, &query)?, all[1..3]);
    assert_eq!(matching(&e, "id == 9007199254740993 or id > 18446744073709551614")?, [all[1], all[3]]);
    Ok(())
}

#[test]
fn holes_are_an_error_even_where_no_row_is_read() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, options) in formats().filter(|(_, options)| options.is_none()) {
        let (_, e) = species(&folder.path().join(&name), &with(options), |e| {
            e.component::<u64>("id", [4])?.store(&[1, 2, 3, 4])?;
            e.component::<Complex<f32>>("phase", [4])?.store(&[Complex::new(0.0, 1.0); 4])?;
            e.component::<f64>("w", [4])?.store_chunk([0], &[1.0, 2.0])
        })?;
        let none = ParticleQuery::new().filter("id > 9".parse()?);
        assert!(matches!(none.load(&e), Err(Error::Unwritten { cells: 2, .. })), "{name}");
        assert!(matches!(matching(&e, "w > 5"), Err(Error::Unwritten { .. })), "{name}");
        assert!(matches!(matching(&e, "phase > 0"), Err(Error::InvalidUse { .. })), "{name}");
        assert_eq!(matching(&e, "id > 3")?, [4]);
    }
    Ok(())
}

/// A file name for each backend, without a codec and with each kind that it has.
fn formats() -> impl Iterator<Item = (String, Option<Codec>)> {
    let lossy = [ZfpMode::Accuracy(2.0), ZfpMode::Rate(6.0), ZfpMode::Precision(5)].map(Codec::zfp);
    let codecs = [None, Some(Codec::BLOSC_LZ4)].into_iter().chain(lossy.map(Some)).enumerate();
    let binary = ["bp5", "bp4"].into_iter().chain(cfg!(feature = "hdf5").then_some("h5"));
    binary
        .flat_map(move |extension| {
            codecs.clone().map(move |(n, codec)| (format!("run{n}.{extension}"), codec))
        })
        .chain(["run.json", "run.toml"].map(|name| (name.into(), None)))
}

fn with(codec: Option<Codec>) -> Options {
    Options::new().datasets(codec.into_iter().fold(DatasetOptions::new(), DatasetOptions::codec))
}

/// Blocks that each cover a small interval, some with NaN or infinity.
fn random_blocks(e: &SpeciesWriter, rng: &mut Rng) -> Result<()> {
    e.column::<f32>("position/x")?.set_unit_si(0.3)?;
    e.column::<i32>("positionOffset/x")?.set_unit_si(-0.7)?;
    let mut total = 0;
    for _ in 0..16 {
        let (rows, centre, odd) = (rng.u64(0..40), f64::from(rng.i32(-50..50)), rng.u8(0..6));
        let mut value = || match (odd, rng.u8(0..4)) {
            (0, 0) | (1, _) => f64::NAN,
            (2, 0) => f64::INFINITY.copysign(centre),
            _ => centre + 5.0 * rng.f64(),
        };
        let (u, x): (Vec<f64>, Vec<f32>) = (0..rows).map(|_| (value(), value() as f32)).unzip();
        let cells: Vec<i32> = (0..rows).map(|_| centre as i32 / 2 + rng.i32(0..3)).collect();
        let ids: Vec<u64> = (total..total + rows).collect();
        total += rows;
        let rows = Rows::new().column("u", &u).column("position/x", &x).column("positionOffset/x", &cells);
        e.append(rows.column("id", &ids))?;
    }
    Ok(())
}

/// A filter, and which rows pass it by plain comparisons. Its bounds are stored values, where a range could be off.
fn random_filter(rng: &mut Rng, columns: &[(&str, Vec<f64>)], depth: u8) -> (Filter, Vec<bool>) {
    use std::ops::RangeBounds;
    let (name, values) = &columns[rng.usize(..columns.len())];
    match rng.u8(if depth == 0 { 3..8 } else { 0..8 }) {
        kind @ 0..3 => {
            let ((a, in_a), (b, in_b)) =
                (random_filter(rng, columns, depth - 1), random_filter(rng, columns, depth - 1));
            let rows = in_a.into_iter().zip(in_b);
            match kind {
                0 => (a.and(b), rows.map(|(a, b)| a && b).collect()),
                1 => (a.or(b), rows.map(|(a, b)| a || b).collect()),
                _ => (a.and(!b), rows.map(|(a, b)| a && !b).collect()),
            }
        }
        3 => {
            let passes: Vec<bool> = values.iter().map(|_| rng.u8(..50) == 0).collect();
            (Filter::ids((0..passes.len() as u64).filter(|&id| passes[id as usize])), passes)
        }
        _ => {
            let value = values[rng.usize(..values.len())];
            let (at, beside) = (Bound::Included(value), Bound::Excluded(value));
            let open = Bound::Unbounded;
            let range =
                [(at, at), (at, at), (at, open), (beside, open), (open, at), (open, beside)][rng.usize(..6)];
            (Filter::range(*name, range), values.iter().map(|value| range.contains(value)).collect())
        }
    }
}

#[test]
fn skipping_never_changes_the_answer() -> Outcome {
    for seed in 0..2 {
        let folder = tempfile::tempdir()?;
        for (name, codec) in formats() {
            let (rng, is_plain) = (&mut Rng::with_seed(seed), codec.is_none());
            let (_, e) = species(&folder.path().join(&name), &with(codec), |e| random_blocks(e, rng))?;
            let load = |path| e.component(path)?.in_si()?.load::<f64>();
            let x = load("position/x")? + load("positionOffset/x")?;
            let columns = [("u", load("u")?), ("x", x), ("id", load("id")?)]
                .map(|(name, values)| (name, values.into_iter().collect()));
            let mut rows_scanned = [0; 2];
            for _ in 0..60 {
                let (filter, passes) = random_filter(rng, &columns, 2);
                let expected: Vec<u64> = (0..passes.len() as u64).filter(|&id| passes[id as usize]).collect();
                for (skipping, scanned) in
                    [Skipping::Never, Skipping::Safe].into_iter().zip(&mut rows_scanned)
                {
                    let query = ParticleQuery::new().filter(filter.clone()).skipping(skipping);
                    assert_eq!(ids(&e, &query)?, expected, "{name}, seed {seed}, {skipping:?}, {filter:?}");
                    *scanned += query.batches(&e, 1)?.rows_to_scan();
                }
                if is_plain {
                    let query = ParticleQuery::new().filter(filter).skipping(Skipping::Trusting);
                    assert_eq!(ids(&e, &query)?, expected, "{name}, seed {seed}, {query:?}");
                }
            }
            assert!(rows_scanned[1] < rows_scanned[0], "{name} skips nothing");
        }
    }
    Ok(())
}

#[test]
fn patches_count_only_when_trusted_and_plausible() -> Outcome {
    let folder = tempfile::tempdir()?;
    // One block, so that ranges are of no help. The patches are in cells, without their unit.
    let write = |name: &str, corners: [u64; 2]| {
        species(&folder.path().join(name), &Options::new(), |e| {
            e.component::<f32>("position/x", [4])?.store(&[0.5; 4])?;
            let cells = e.component::<i32>("positionOffset/x", [4])?;
            cells.store(&[0, 7, 8, 15])?;
            cells.set_unit_si(1e-6)?;
            e.component::<f32>("position/x", [4])?.set_unit_si(1e-6)?;
            e.component::<u64>("id", [4])?.store(&[1, 2, 3, 4])?;
            [
                ("numParticles", [2, 2]),
                ("numParticlesOffset", [0, 2]),
                ("offset/x", corners),
                ("extent/x", [8, 8]),
            ]
            .iter()
            .try_for_each(|(path, values)| {
                e.component::<u64>(&format!("particlePatches/{path}"), [2])?.store(values)
            })
        })
    };
    let safe = ParticleQuery::new().filter("x > 9e-6".parse()?);
    let trusting = safe.clone().skipping(Skipping::Trusting);
    let ((_, right), (_, wrong)) = (write("right.bp5", [0, 8])?, write("wrong.bp5", [8, 0])?);
    for (e, query, scanned) in
        [(&right, &safe, 4), (&right, &trusting, 2), (&wrong, &safe, 4), (&wrong, &trusting, 4)]
    {
        assert_eq!((ids(e, query)?, query.batches(e, 9)?.rows_to_scan()), (vec![4], scanned));
    }
    Ok(())
}

const MANY: u64 = 300_000;

/// A long block and then short ones. `u` is the id modulo 1000.
fn many(e: &SpeciesWriter) -> Result<()> {
    let ids: Vec<u64> = (0..MANY).collect();
    let (long, rest) = ids.split_at(200_000);
    [long].into_iter().chain(rest.chunks(7000)).try_for_each(|ids| {
        let u: Vec<f64> = ids.iter().map(|id| (id % 1000) as f64).collect();
        let w: Vec<f64> = ids.iter().map(|&id| 1.0 / (id + 1) as f64).collect();
        e.append(Rows::new().column("id", ids).column("u", &u).column("w", &w))
    })
}

#[test]
fn batches_are_bounded_and_make_up_the_whole() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (name, codec) in [("plain.bp5", None), ("blosc.bp5", Some(Codec::BLOSC_LZ4))] {
        let (series, e) = species(&folder.path().join(name), &with(codec), many)?;
        let query = ParticleQuery::new().columns(["id"]).filter(Filter::range("u", 100..));
        for max_rows in [5000, 100_000] {
            let (batches, mut all) = (query.batches(&e, max_rows)?, Vec::new());
            for batch in
                std::thread::spawn(|| batches.collect::<Result<Vec<_>>>()).join().expect("no panic")?
            {
                assert!((1..=max_rows).contains(&batch.len()));
                all.extend_from_slice(batch.values::<u64>("id")?);
            }
            assert!(all.into_iter().eq((0..MANY).filter(|id| id % 1000 >= 100)));
        }
        let before = series.traffic().bytes_read;
        assert_eq!(ParticleQuery::new().filter(Filter::ids([250_000])).load(&e)?.values::<f64>("u")?, [0.0]);
        assert!(series.traffic().bytes_read - before <= 4 * 8 * 7000, "one block of each column");
    }
    Ok(())
}

#[test]
fn damage_is_found_in_a_block_that_is_read_in_pieces() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.bp5");
    let (_, e) = species(&path, &Options::new().threads(1), many)?;
    let mut bytes = fs::read(path.join("data.0"))?;
    let place = bytes.windows(8).position(|window| window == 123_456u64.to_le_bytes()).ok_or("no such id")?;
    bytes[place] ^= 1;
    fs::write(path.join("data.0"), bytes)?;
    assert!(matches!(ParticleQuery::new().load(&e), Err(Error::Damaged { .. })));
    let mut batches = ParticleQuery::new().batches(&e, 50_000)?;
    assert!(batches.any(|batch| matches!(batch, Err(Error::Damaged { .. }))) && batches.next().is_none());
    Ok(())
}

#[test]
fn histograms_add_in_the_order_of_the_rows_whatever_the_threads() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.bp5");
    species(&path, &Options::new(), many)?;
    let mut expected = openpmd::ndarray::Array2::<f64>::zeros((3, 10));
    for id in (0..MANY).filter(|id| (1..=750).contains(&(id % 1000)) && *id <= 250_000) {
        // The automatic range is 1 to 750, and both upper edges belong to the last bins.
        let bin = [((id % 1000 - 1) * 3 / 749).min(2) as usize, (id / 25_000).min(9) as usize];
        expected[bin] += 1.0 / (id + 1) as f64;
    }
    let query = ParticleQuery::new().filter("0 < u <= 750".parse()?);
    for threads in [1, 4] {
        let (_, e) = open(&path, &Options::new().threads(threads))?;
        let axes = [Bins::new("u", 3), Bins::new("id", 10).range(0.0..=250_000.0)];
        assert_eq!(query.histogram(&e, &axes, Some("w"))?.sums, expected.clone().into_dyn());
    }
    Ok(())
}

#[test]
fn the_edges_decide_the_bin_of_values_on_and_beside_them() -> Outcome {
    let (folder, mut rng) = (tempfile::tempdir()?, fastrand::Rng::with_seed(8));
    for case in 0..60 {
        let (count, width) = (rng.usize(1..300), 10f64.powi(rng.i32(-300..300)));
        let low = width * (rng.f64() - 0.5) * 10f64.powi(rng.i32(0..12));
        let edge = |bin: usize| bin as f64 * ((low + width - low) / count as f64) + low;
        let mut values: Vec<f64> = (0..2000).map(|_| low + width * rng.f64()).collect();
        values.extend((1..count).map(edge).flat_map(|edge| [edge.next_down(), edge, edge.next_up()]));
        values.extend([low, low + width, f64::NAN]);
        let path = folder.path().join(format!("{case}.bp5"));
        let (_, e) = species(&path, &Options::new(), |e| {
            values.chunks(700).try_for_each(|part| e.append(Rows::new().column("u", part)))
        })?;
        let found = ParticleQuery::new().histogram(&e, &[Bins::new("u", count)], None)?;
        let (edges, mut expected) = (&found.edges[0], vec![0.0; count]);
        assert_eq!((edges[0], edges[count]), (low, low + width));
        for value in values.iter().filter(|value| !value.is_nan()) {
            expected[edges[1..count].iter().filter(|edge| *edge <= value).count()] += 1.0;
        }
        assert_eq!(found.sums.as_slice(), Some(&expected[..]), "case {case}");
    }
    Ok(())
}

#[test]
fn automatic_ranges_span_the_finite_values_and_never_collapse() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (_, e) = species(&folder.path().join("run.bp5"), &Options::new(), |e| {
        e.constant("small", 3.0)?;
        e.constant("large", 1e30)?;
        e.append(Rows::new().column("u", &[f64::NAN, 1.0, f64::INFINITY, 3.0, 2.0]))
    })?;
    let bin = |query: ParticleQuery, bins| {
        let histogram = query.histogram(&e, &[bins], None)?;
        Ok::<_, Error>((histogram.edges.concat(), histogram.sums.into_iter().collect::<Vec<_>>()))
    };
    let all = ParticleQuery::new;
    assert_eq!(bin(all(), Bins::new("u", 2))?, (vec![1.0, 2.0, 3.0], vec![1.0, 2.0]));
    assert_eq!(bin(all(), Bins::new("small", 1))?, (vec![2.5, 3.5], vec![5.0]));
    assert_eq!(bin(all(), Bins::new("large", 3))?.1, [0.0, 5.0, 0.0]);
    assert_eq!(bin(all().filter("u < 0".parse()?), Bins::new("u", 1))?, (vec![0.0, 1.0], vec![0.0]));
    for bins in [Bins::new("u", 0), Bins::new("u", usize::MAX), Bins::new("u", 2).range(1.0..=0.0)] {
        assert!(matches!(bin(all(), bins), Err(Error::InvalidUse { .. })));
    }
    Ok(())
}

#[test]
fn an_extract_keeps_attributes_constants_and_absolute_positions() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (source, _) = species(&folder.path().join("run.bp5"), &Options::new(), in_cells)?;
    let query = ParticleQuery::new().columns(["position/x", "charge"]);
    for (name, query, positions, charge) in [
        ("stored.bp5", query.clone().filter("id <= 2".parse()?), &[1.0, 2.5][..], Datatype::F32),
        ("si.json", query.clone().filter("id <= 2".parse()?).in_si(), &[1.0, 2.5], Datatype::F64),
        ("none.bp4", query.filter("id > 9".parse()?), &[], Datatype::F32),
    ] {
        let path = folder.path().join(name);
        Conversion::new(&source).particles("e", query).write_to(Series::create(&path)?)?;
        let (series, e) = open(&path, &Options::new())?;
        let copy = ParticleQuery::new().in_si().load(&e)?;
        assert_eq!(copy.values::<f64>("position/x")?, positions);
        assert_eq!(copy.values::<f64>("charge")?, vec![-0.5; positions.len()]);
        assert_eq!(e.component("charge")?.constant().map(|value| value.datatype()), Some(charge));
        assert_eq!((e.text("note")?, e.record("position")?.number::<f64>("weightingPower")?), ("beam", 0.0));
        assert_eq!(e.patches()?.is_some(), !positions.is_empty());
        let findings: Vec<_> = Validation::new(&series).findings().collect();
        assert!(findings.iter().all(|finding| finding.severity != openpmd::Severity::Error), "{findings:?}");
    }
    Ok(())
}
