//! What is particular to JSON and TOML: side keys, edits by people and programs, and the growing file.

use std::fs;
use std::path::{Path, PathBuf};

use openpmd::ndarray::{Array2, arr1};
use openpmd::{
    Attribute, Complex, DatasetOptions, Element, Encoding, Error, Grid, LongDouble, Options, RecordComponent,
    Region, Scalar, Series, SeriesWriter, Unit, f16,
};
use serde_json::Value;
use tempfile::TempDir;

const NAMES: [&str; 2] = ["s.json", "s.toml"];

fn scratch(name: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

/// Adds an iteration with the mesh `rho`: `values`, and then one hole.
fn add<T: Element>(series: &SeriesWriter, index: u64, values: &[T]) {
    let iteration = series.write_iteration(index, 0.5, 1.0).unwrap();
    let mesh = iteration.mesh("rho", &Grid::cartesian(["x"]), Unit([0.0; 7])).unwrap();
    mesh.scalar::<T>([values.len() + 1]).unwrap().store_chunk([0], values).unwrap();
    iteration.close().unwrap();
}

fn write<T: Element>(path: &Path, values: &[T]) {
    let series = Series::create(path).unwrap();
    add(&series, 0, values);
    series.close().unwrap();
}

fn rho(path: &Path) -> openpmd::Result<RecordComponent> {
    Series::open(path)?.iteration(0)?.component("meshes/rho")
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{from} is not in {text}");
    fs::write(path, text.replacen(from, to, 1)).unwrap();
}

fn reformat(path: &Path) {
    let text = fs::read_to_string(path).unwrap();
    let text = serde_json::from_str::<Value>(&text).map_or(text, |json| format!("{json:#}"));
    fs::write(path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
}

fn survives<T: Element>(values: &[T]) {
    let bits = |values: &[T]| values.iter().map(|&value| Scalar::from(value)).collect::<Vec<_>>();
    for name in NAMES {
        let (_folder, path) = scratch(name);
        let series = Series::create(&path).unwrap();
        series.set_attribute("list", values).unwrap();
        series.set_attribute("one", values[0]).unwrap();
        add(&series, 0, values);
        series.close().unwrap();
        for _ in 0..2 {
            let (series, rho) = (Series::open(&path).unwrap(), rho(&path).unwrap());
            assert_eq!(series.attribute("list").unwrap(), &Attribute::from(values), "{name}");
            assert_eq!(series.attribute("one").unwrap(), &Attribute::from(values[0]), "{name}");
            let loaded = rho.load_chunk::<T>(Region::new(&[0], &[values.len()])).unwrap();
            assert_eq!(bits(loaded.as_slice().unwrap()), bits(values), "{name}");
            assert_eq!(rho.holes(..).unwrap(), [Region::new(&[values.len()], &[1])], "{name}");
            fs::write(&path, fs::read_to_string(&path).unwrap().replace(['\u{feff}', '\r'], "")).unwrap();
            reformat(&path);
        }
    }
}

#[test]
fn awkward_values_survive_writing_and_reformatting() {
    let payload = f64::from_bits(0xfff8_0000_0000_1234);
    survives(&[f64::NAN, payload, f64::INFINITY, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX, 0.1]);
    survives(&[0.1f32, f32::NAN, f32::MAX, f32::MIN_POSITIVE]);
    survives(&[f16::from_f32(0.1), f16::INFINITY]);
    survives(&[u64::MAX, 1 << 63, 0]);
    survives(&[i64::MIN, i64::MAX]);
    survives(&[true, false]);
    survives(&[Complex::new(1.0, f64::NAN), Complex::new(-2.0, 0.5)]);
    let fine: LongDouble = Scalar::from(u64::MAX).to().unwrap();
    survives(&[fine, 0.25.into(), f64::INFINITY.into()]);
    survives(&[Complex::new(fine, fine)]);
}

#[test]
fn any_bits_of_a_double_survive() {
    let step = |bits: &u64| Some(bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    survives(&std::iter::successors(Some(7), step).map(f64::from_bits).take(17_000).collect::<Vec<_>>());
}

#[test]
fn an_edited_value_wins_over_the_side_key() {
    for (name, shown) in [("s.json", "[1.5,null,"), ("s.toml", "[1.5,inf,")] {
        let (_folder, path) = scratch(name);
        write(&path, &[1.5, f64::INFINITY]);
        edit(&path, shown, "[9.0,2.0,");
        let rho = rho(&path).unwrap();
        assert_eq!(rho.load_chunk_masked(.., -1.0).unwrap(), arr1(&[9.0, 2.0, -1.0]).into_dyn());
        assert_eq!(rho.range().unwrap().max(), 9.0.into());
    }
}

#[test]
fn whole_numbers_may_get_a_decimal_point() {
    let (_folder, path) = scratch("s.json");
    write(&path, &[f64::INFINITY]);
    edit(&path, r#""shape":[2]"#, r#""shape":[2.0]"#);
    assert_eq!(rho(&path).unwrap().load_chunk_masked(.., 0.0).unwrap()[0], f64::INFINITY);
}

#[test]
fn a_hole_that_somebody_fills_is_written() {
    for (name, hole) in [("s.json", "[7,null]"), ("s.toml", "[7,0]")] {
        let (_folder, path) = scratch(name);
        write(&path, &[7i32]);
        edit(&path, hole, "[7,8]");
        assert_eq!(rho(&path).unwrap().load::<i32>().unwrap(), arr1(&[7, 8]).into_dyn());
    }
}

#[test]
fn an_edited_attribute_wins_over_the_side_key() {
    let (_folder, path) = scratch("s.json");
    let series = Series::create(&path).unwrap();
    series.set_attribute("limit", f64::INFINITY).unwrap();
    series.close().unwrap();
    edit(&path, r#""STRING","value":"inf""#, r#""DOUBLE","value":3.0"#);
    assert_eq!(Series::open(&path).unwrap().number::<f64>("limit").unwrap(), 3.0);
}

#[test]
fn boxes_are_found_among_the_nulls_of_a_foreign_file() {
    let (_folder, path) = scratch("s.json");
    write(&path, &[7i32]);
    edit(&path, "[7,null]", "[[1,2,null],[3,4,null],[null,null,5]]");
    let rho = rho(&path).unwrap();
    let boxes: Vec<Region> = rho.available_chunks().into_iter().map(|chunk| chunk.region).collect();
    assert_eq!(boxes, [Region::new(&[0, 0], &[2, 2]), Region::new(&[2, 2], &[1, 1])]);
    let expected = Array2::from_shape_vec([3, 3], vec![1, 2, 0, 3, 4, 0, 0, 0, 5]).unwrap();
    assert_eq!(rho.load_chunk_masked(.., 0).unwrap(), expected.into_dyn());
}

#[test]
fn faults_name_their_cause_and_place() {
    let deep = format!("{}1{}", "[".repeat(100_000), "]".repeat(100_000));
    let nested = format!("[7],\"a\":{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    for (name, to, expected) in [
        ("s.json", "[7,\n\n  8 9]", "line 3, column 5"),
        ("s.json", "[[7],\n[8,9]]", "a row has 2 values, but an earlier one has 1 (line 2, column 5)"),
        ("s.json", "[7,\n1.5]", "1.5 is no int32 (line 2, column 1)"),
        ("s.json", "[7,[8]]", "not nested equally"),
        ("s.json", "[7,3000000000]", "does not fit in int32"),
        ("s.json", "[7],\"data\":[8]", "appears twice"),
        ("s.json", &deep, "more than 32 axes"),
        ("s.json", &nested, "nested more than 64 deep"),
        ("s.toml", "[7,,]", ", column 11"),
        ("s.toml", &deep, "line"),
    ] {
        let (_folder, path) = scratch(name);
        write(&path, &[7i32]);
        edit(&path, if name == "s.json" { "[7,null]" } else { "[7,0]" }, to);
        let message = rho(&path).err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_reformatted_file_can_be_appended_to() {
    for name in NAMES {
        let (_folder, path) = scratch(name);
        write(&path, &[1.0, f64::NAN]);
        reformat(&path);
        let series = Series::append(&path).unwrap();
        add(&series, 1, &[2.0]);
        series.close().unwrap();
        assert_eq!(Series::open(&path).unwrap().indices(), [0, 1]);
        assert!(rho(&path).unwrap().load_chunk_masked(.., 0.0f64).unwrap()[1].is_nan());
    }
}

#[test]
fn appending_keeps_the_comments_of_toml() {
    let (_folder, path) = scratch("s.toml");
    write(&path, &[1.0]);
    edit(&path, "__openPMD_internal", "# May's run\n__openPMD_internal");
    edit(&path, "\ndata = [", "\ndata = [ # measured\n");
    edit(&path, "\n[attributes]\n", "\n# ask first\n[attributes]\nnote = \"# text\" # in the tail\n");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "# last").unwrap();
    let expected = "# May's run\n# At [data.0.meshes.rho] data:\n# measured\n# At [attributes]:\n# ask first\n\
        # At [attributes] note:\n# in the tail\n# At the end:\n# last\n__openPMD_internal";
    for index in [1, 2] {
        let series = Series::append(&path).unwrap();
        add(&series, index, &[2.0]);
        series.close().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with(expected) && text.matches("__openpmd_seal").count() == 1, "{text}");
        reformat(&path);
    }
    let series = Series::open(&path).unwrap();
    assert_eq!((series.indices(), series.text("note").unwrap()), (&[0, 1, 2][..], "# text"));
}

/// Builds the file as it is after any number of bytes of a commit.
#[test]
fn a_commit_that_is_cut_short_is_absent() {
    for name in NAMES {
        let (_folder, path) = scratch(name);
        let series = Series::create(&path).unwrap();
        add(&series, 0, &[1.0]);
        let old = fs::read(&path).unwrap();
        add(&series, 1, &[2.0]);
        let new = fs::read(&path).unwrap();
        drop(series);
        let seal = String::from_utf8_lossy(&old).rsplit_once("__openpmd_seal").unwrap().1.to_owned();
        let body = usize::from_str_radix(seal.split_whitespace().rev().nth(3).unwrap(), 16).unwrap();
        let aside = [&old, &vec![0; new.len() - old.len() + 1], &old[body..]].concat();
        let in_first_step = (new.len()..aside.len()).step_by(37).map(|end| aside[..end].to_vec());
        let in_second_step =
            (body..new.len()).step_by(37).chain([new.len()]).map(|end| [&new[..end], &aside[end..]].concat());
        for state in in_first_step.chain(in_second_step) {
            fs::write(&path, state).unwrap();
            assert_eq!(Series::open(&path).unwrap().indices(), [0]);
            let series = Series::append(&path).unwrap();
            add(&series, 1, &[3.0]);
            series.close().unwrap();
            assert_eq!(Series::open(&path).unwrap().indices(), [0, 1]);
        }
    }
}

#[test]
fn a_reader_beside_a_writer_sees_whole_iterations() {
    let (_folder, path) = scratch("s.json");
    let series = Series::create(&path).unwrap();
    add(&series, 0, &[0u64]);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (1..300).for_each(|index| add(&series, index, &[index])));
        while !writer.is_finished() {
            let last = Series::open(&path).unwrap().iterations().next_back().unwrap().unwrap();
            assert_eq!(
                last.component("meshes/rho").unwrap().load_chunk_masked(.., 0).unwrap()[0],
                last.index()
            );
        }
    });
}

#[test]
fn each_iteration_costs_the_same() {
    for name in NAMES {
        let (_folder, path) = scratch(name);
        let series = Series::create(&path).unwrap();
        let cost = |index| {
            let before = series.traffic().bytes_written;
            add(&series, index, &[1.0]);
            series.traffic().bytes_written - before
        };
        let costs: Vec<u64> = (100..150).map(cost).collect();
        assert_eq!(costs[1], costs[49]);
    }
}

#[test]
fn a_second_writer_and_an_edit_under_the_first_are_refused() {
    let (_folder, path) = scratch("s.json");
    let series = Series::create(&path).unwrap();
    add(&series, 0, &[1.0]);
    assert!(Series::append(&path).unwrap_err().to_string().contains("another writer"));
    reformat(&path);
    let error = series.write_iteration(1, 0.0, 1.0).unwrap().close().unwrap_err();
    assert!(error.to_string().contains("another program changed"), "{error}");
    assert_eq!(Series::open(&path).unwrap().indices(), [0]);
}

#[test]
fn what_the_layout_cannot_hold_is_refused_early() {
    for name in NAMES {
        let (_folder, path) = scratch(name);
        let steps = Options::new().encoding(Encoding::VariableBased).create(&path);
        assert!(matches!(steps, Err(Error::Unsupported { .. })) && !path.exists());

        let series = Series::create(&path).unwrap();
        let (iteration, grid) = (series.write_iteration(0, 0.0, 1.0).unwrap(), Grid::cartesian(["x"]));
        for reserved in ["attributes", "data", "datatype"] {
            assert!(matches!(
                iteration.mesh(reserved, &grid, Unit([0.0; 7])),
                Err(Error::IllegalName { .. })
            ));
        }
        let huge = iteration.mesh("rho", &grid, Unit([0.0; 7])).unwrap().scalar::<f64>([1 << 40]).unwrap();
        assert!(matches!(huge.store_chunk([0], &[1.0]), Err(Error::Unsupported { .. })));
        huge.set_options(DatasetOptions::new().template(true)).unwrap();
        huge.store_chunk([0], &[1.0]).unwrap();
        iteration.close().unwrap();
        let rho = rho(&path).unwrap();
        assert!(rho.shape() == [1 << 40] && rho.available_chunks().is_empty());
    }
}

#[test]
fn short_attributes_keep_their_values() {
    let options =
        Options::new().with_text("json.attribute.mode = 'short'\ntoml.attribute.mode = 'short'").unwrap();
    let kept: [Attribute; 6] = [
        u64::MAX.into(),
        [f64::NAN, 1.0].into(),
        Complex::new(1.0f32, 2.0).into(),
        Vec::<i16>::new().into(),
        ["a\u{7f}\n\"µ", "nan"].into(),
        [-1i64, 2].into(),
    ];
    for name in NAMES {
        let (_folder, path) = scratch(name);
        let series = options.create(&path).unwrap();
        series.set_attribute("narrow", 0.5f32).unwrap();
        for (number, value) in kept.iter().enumerate() {
            series.set_attribute(&format!("a b.{number}"), value.clone()).unwrap();
        }
        series.close().unwrap();
        let series = Series::open(&path).unwrap();
        assert_eq!(series.attribute("narrow").unwrap(), &0.5f64.into());
        for (number, value) in kept.iter().enumerate() {
            assert_eq!(series.attribute(&format!("a b.{number}")).unwrap(), value);
        }
    }
}

#[test]
fn other_json_and_toml_in_a_folder_are_no_series() {
    let (folder, path) = scratch("s.json");
    write(&path, &[1.0]);
    fs::write(folder.path().join("config.json"), r#"{"openPMD": {"backend": "json"}, "data": [1]}"#).unwrap();
    fs::write(folder.path().join("config.toml"), "[openPMD]\nbackend = 'json'\n").unwrap();
    assert_eq!(Series::open(folder.path()).unwrap().location(), path);
}
