//! The `openpmd` command and the comparison behind `diff`, on series made with the library.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use ndarray_npy::npy::header::Header;
use openpmd::ndarray::{Array1, Array2, Array3, arr1, arr2};
use openpmd::{
    Comparison, Datatype, Element, Grid, IterationWriter, LongDouble, MeshWriter, Number, Rows, Scalar,
    Series, Unit, with_element,
};
use serde_json::{Value, json};
use tempfile::TempDir;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A folder to write series in and to run the command in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// Holds `run_%T.bp5`, with a half-written mesh and three particles in each of five iterations.
    fn with_run() -> Result<Self> {
        let folder = Self::new()?;
        let series = Series::create(folder.path().join("run_%T.bp5"))?;
        for index in [0u32, 10, 20, 30, 40] {
            let iteration = series.write_iteration(index.into(), index.into(), 1.0)?;
            let ex = mesh(&iteration, 2)?.component::<f32>("x", [4, 3])?;
            ex.store_chunk(
                [0, 0],
                &Array2::from_shape_fn((2, 3), |(y, x)| (index as usize + 3 * y + x) as f32),
            )?;
            ex.set_unit_si(0.5)?;
            let electrons = iteration.species("e")?;
            electrons.constant("charge", -1.0)?;
            electrons
                .append(Rows::new().column("position/x", &[0.5, 1.5, 2.5]).column("id", &[7u64, 8, 300]))?;
            iteration.close()?;
        }
        series.close()?;
        Ok(folder)
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a series of one iteration, with one mesh `E`.
    fn write(
        &self,
        name: &str,
        rank: usize,
        fill: impl FnOnce(&MeshWriter) -> openpmd::Result<()>,
    ) -> Result {
        let series = Series::create(self.path().join(name))?;
        let iteration = series.write_iteration(0, 0.0, 1.0)?;
        fill(&mesh(&iteration, rank)?)?;
        iteration.close()?;
        Ok(series.close()?)
    }

    fn write_list<T: Element>(&self, name: &str, values: &[T]) -> Result {
        self.write(name, 1, |mesh| mesh.scalar::<T>([values.len()])?.store(values))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_openpmd"));
        command.args(line.split(' ')).current_dir(self.path());
        command
    }

    /// Checks the exit status, and gives stdout and stderr.
    fn run(&self, status: i32, line: &str) -> Result<(String, String)> {
        let output = self.command(line).output()?;
        let (out, err) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        assert_eq!(output.status.code(), Some(status), "{line}\n{out}{err}");
        Ok((out, err))
    }

    /// The output of a command that succeeds without a warning.
    fn out(&self, line: &str) -> Result<String> {
        let (out, err) = self.run(0, line)?;
        assert_eq!(err, "", "{line}");
        Ok(out)
    }

    fn json(&self, line: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.out(line)?)?)
    }

    fn fails(&self, line: &str, message: &str) -> Result {
        let (_, err) = self.run(2, line)?;
        assert!(err.contains(message), "{line}\n{err}");
        Ok(())
    }

    fn differences(&self, a: &str, b: &str) -> Result<Vec<String>> {
        let (a, b) = (Series::open(self.path().join(a))?, Series::open(self.path().join(b))?);
        Ok(Comparison::new(&a, &b).differences()?.iter().map(ToString::to_string).collect())
    }

    /// Flips a bit in the first stored value that consists of the byte `marker`.
    fn damage(&self, name: &str, marker: u8) -> Result {
        let path = self.path().join(name).join("data.0");
        let mut bytes = fs::read(&path)?;
        let position = bytes.windows(8).position(|window| window == [marker; 8]).ok_or("no such value")?;
        bytes[position] ^= 1;
        Ok(fs::write(path, bytes)?)
    }
}

fn mesh(iteration: &IterationWriter, rank: usize) -> openpmd::Result<MeshWriter> {
    iteration.mesh("E", &Grid::cartesian(["z", "y", "x"].into_iter().take(rank)), Unit::ELECTRIC_FIELD)
}

fn indices(listing: &Value) -> Vec<u64> {
    listing["iterations"].as_array().into_iter().flatten().filter_map(|item| item["index"].as_u64()).collect()
}

#[test]
fn ls_lists_all_iterations_and_the_records_of_one() -> Result {
    let folder = Folder::with_run()?;
    let text = folder.out("ls .")?;
    for expected in
        ["5 (0 to 40 every 10)", "iteration 40", "m kg s^-3 A^-1", "40.0 to 45.0", "constant -1.0"]
    {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    assert_eq!(indices(&folder.json("ls run_%T.bp5 --json")?), [0, 10, 20, 30, 40]);
    let listing = folder.json("ls . --iteration 10 --json")?;
    let ex = &listing["iterations"][0]["components"][0];
    assert_eq!([&ex["path"], &ex["shape"], &ex["max"]], [&json!("meshes/E/x"), &json!([4, 3]), &json!(15.0)]);
    folder.fails("ls . --iteration 5", "no iteration 5; it has: 0 to 40 every 10")
}

#[test]
fn stray_files_are_reported_with_their_control_characters_escaped() -> Result {
    let folder = Folder::with_run()?;
    fs::write(folder.path().join("\u{1b}[2J.bp5"), "stray")?;
    let (_, err) = folder.run(0, "ls .")?;
    assert!(
        err.starts_with("warning: skipped") && err.contains("\\u{1b}[2J") && !err.contains('\u{1b}'),
        "{err}"
    );
    Ok(())
}

#[test]
fn chunks_lists_the_written_boxes() -> Result {
    let folder = Folder::with_run()?;
    let chunks = folder.json("chunks . meshes/E/x --json")?;
    assert_eq!(
        [&chunks[0]["offset"], &chunks[0]["extent"], &chunks[1]],
        [&json!([0, 0]), &json!([2, 3]), &json!(null)]
    );
    assert!(folder.out("chunks . meshes/E/x")?.contains("[0:2, 0:3]"));
    folder.fails("chunks . meshes/B/x", "it has: E")
}

#[test]
fn dump_selects_fills_and_converts() -> Result {
    let folder = Folder::with_run()?;
    for (options, expected) in [
        ("--region :2,:", "float32 [2, 3]\n0.0 1.0 2.0\n3.0 4.0 5.0\n"),
        ("--region 1:3,-1 --fill nan", "float32 [2]\n5.0\nNaN\n"),
        ("--region 1:3,2: --fill -7 --si", "float64 [2, 1]\n2.5\n-7.0\n"),
        ("--region 1,1 --type uint8", "uint8 []\n4\n"),
        ("--region 1:1,:", "float32 [0, 3]\n"),
    ] {
        let text = folder.out(&format!("dump . meshes/E/x --iteration 0 {options}"))?;
        assert_eq!(text, format!("# /data/0/meshes/E/x {expected}"));
    }
    folder.fails("dump . meshes/E/x", "--fill")?;
    folder.fails("dump . meshes/E/x --region 0:5,:", "out of bounds")?;
    folder.fails("dump . meshes/E/x --region 2:1,:", "ends before it starts")?;
    folder.fails("dump . meshes/E/x --region 0", "one entry for each axis")?;
    folder.fails("dump . meshes/E/x --region ::2,:", "START:END")?;
    folder.fails("dump . particles/e/id --fill nan", "does not fit in uint64")
}

#[test]
fn dump_saves_every_type_as_npy() -> Result {
    let folder = Folder::new()?;
    let descriptors = "|b1 |i1 |i1 <i2 <i4 <i8 |u1 <u2 <u4 <u8 <f2 <f4 <f8 <f16 <c8 <c16 <c32".split(' ');
    for (&stored, descriptor) in Datatype::ALL.iter().zip(descriptors) {
        let one = Scalar::from_number(stored, Number::Integer(1)).ok_or("1 fits every type")?;
        folder.write(&format!("{stored}.bp5"), 1, |mesh| mesh.scalar::<u8>([2])?.store_chunk([0], &[1]))?;
        folder.out(&format!("dump {stored}.bp5 meshes/E --fill 0 --type {stored} --output {stored}.npy"))?;
        let file = fs::read(folder.path().join(format!("{stored}.npy")))?;
        let mut values = file.as_slice();
        let header = Header::from_reader(&mut values)?;
        assert_eq!((header.type_descriptor.to_string(), header.shape), (format!("'{descriptor}'"), vec![2]));
        assert_eq!(values, [one.as_bytes(), &with_element!(stored, T => vec![0; size_of::<T>()])].concat());
    }
    Ok(())
}

#[test]
fn a_failed_dump_leaves_the_output_alone() -> Result {
    let folder = Folder::with_run()?;
    let output = folder.path().join("id.npy");
    fs::write(&output, "mine")?;
    folder.fails("dump . particles/e/id --output id.npy", "--overwrite")?;
    folder.fails("dump . particles/e/id --output id.npy --overwrite --type uint8", "300 does not fit")?;
    assert_eq!(fs::read(&output)?, b"mine");
    assert_eq!(fs::read_dir(folder.path())?.count(), 6);
    folder.out("dump . particles/e/id --output id.npy --overwrite")?;
    assert_eq!(ndarray_npy::read_npy::<_, Array1<u64>>(output)?, arr1(&[7, 8, 300]));
    Ok(())
}

#[test]
fn convert_keeps_the_content_in_every_encoding() -> Result {
    let folder = Folder::with_run()?;
    for (name, encoding) in [("f_%03T.bp5", "file"), ("g.bp5", "group"), ("v.bp5", "variable")] {
        folder.out(&format!("convert run_%T.bp5 {name} --encoding {encoding}-based --threads 1"))?;
        assert_eq!(folder.json(&format!("ls {name} --json"))?["encoding"], format!("{encoding}Based"));
        assert_eq!(folder.out(&format!("diff run_%T.bp5 {name}"))?, "");
    }
    Ok(())
}

#[test]
fn convert_picks_and_replaces_only_when_told_to() -> Result {
    let folder = Folder::with_run()?;
    folder.out("convert run_%T.bp5 part.bp5 --iterations 0,15-30 --records meshes,particles/e/id")?;
    let (found, _) = folder.run(1, "diff run_%T.bp5 part.bp5")?;
    assert!(found.contains("/data/10: only in A\n") && found.contains("/20/particles/e/charge: only in A\n"));
    assert!(!found.contains("meshes") && !found.contains("/id"), "{found}");

    folder.fails("convert run_%T.bp5 part.bp5", "--overwrite")?;
    folder.fails("convert run_%T.bp5 part.bp5 --overwrite --iterations 41-", "no iteration from 41 on")?;
    folder.fails("convert run_%T.bp5 part.bp5 --overwrite --records meshes/B", "meshes/B")?;
    folder.fails("convert part.bp5 part.bp5 --overwrite", "onto itself")?;
    assert_eq!(indices(&folder.json("ls part.bp5 --json")?), [0, 20, 30]);
    folder.out("convert run_%T.bp5 part.bp5 --overwrite --iterations last")?;
    assert_eq!(indices(&folder.json("ls part.bp5 --json")?), [40]);
    Ok(())
}

#[test]
fn a_closed_pipe_changes_no_status() -> Result {
    let folder = Folder::with_run()?;
    for (line, status) in [("ls . --json", 0), ("dump . particles/e/id", 0), ("diff run_0.bp5 run_10.bp5", 1)]
    {
        let (_, writer) = std::io::pipe()?;
        let output = folder.command(line).stdout(Stdio::from(writer)).output()?;
        assert_eq!((output.status.code(), output.stderr), (Some(status), Vec::new()), "{line}");
    }
    Ok(())
}

#[test]
fn trace_shows_times_and_bytes() -> Result {
    let (_, trace) = Folder::with_run()?.run(0, "convert run_%T.bp5 copy.bp5 --trace")?;
    assert!(["time.busy", "bytes_read", "bytes_written"].iter().all(|word| trace.contains(word)), "{trace}");
    Ok(())
}

#[test]
fn diff_ignores_how_content_is_stored() -> Result {
    let folder = Folder::new()?;
    folder.write("constant.bp5", 1, |mesh| mesh.scalar_constant(2.0, [4])?.set_attribute("n", 1u8))?;
    let series = Series::create(folder.path().join("stored_%T.bp5"))?;
    series.set_meshes_path("fields/")?;
    series.set_software("other", "1")?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let values = mesh(&iteration, 1)?.scalar::<f64>([4])?;
    values.store_chunk([1], &[2.0; 3])?;
    values.store_chunk([0], &[2.0])?;
    values.set_attribute("n", [1u8])?;
    iteration.close()?;
    series.close()?;
    assert_eq!(folder.differences("constant.bp5", "stored_%T.bp5")?, [""; 0]);
    Ok(())
}

#[test]
fn diff_finds_attributes_types_and_shapes() -> Result {
    let folder = Folder::new()?;
    folder.write("a.bp5", 1, |mesh| mesh.scalar_constant(1f32, [2])?.set_attribute("n", 1u8))?;
    folder.write("b.bp5", 1, |mesh| mesh.scalar_constant(1f64, [3])?.set_attribute("n", 1u16))?;
    let expected =
        ["attribute \"n\": A 1 (uint8), B 1 (uint16)", "type: A float32, B float64", "shape: A [2], B [3]"];
    assert_eq!(
        folder.differences("a.bp5", "b.bp5")?,
        expected.map(|text| format!("/data/0/meshes/E: {text}"))
    );
    Ok(())
}

#[test]
fn diff_tolerates_floats_only() -> Result {
    let folder = Folder::new()?;
    folder.write_list("a.bp5", &[f64::NAN, f64::INFINITY, 0.0, 100.0])?;
    folder.write_list("b.bp5", &[f64::NAN, f64::INFINITY, -0.0, 101.0])?;
    folder.write_list("c.bp5", &[0.0, 1e300, 0.0, 100.0])?;
    for (status, options) in
        [(0, "--atol 1"), (1, "--atol 0.9"), (0, "--rtol 0.01"), (1, "--rtol 0.009"), (2, "--rtol nan")]
    {
        folder.run(status, &format!("diff a.bp5 b.bp5 {options}"))?;
    }
    assert!(folder.run(1, "diff a.bp5 c.bp5 --rtol 2")?.0.contains("differ: 2, first at [0]: A NaN, B 0.0"));

    // These two are the same as `f64`s.
    for (side, value) in [("a", u64::MAX), ("b", u64::MAX - 1)] {
        let long: LongDouble = Scalar::from(value).to().ok_or("a long double holds any u64")?;
        folder.write_list(&format!("integer_{side}.bp5"), &[value])?;
        folder.write_list(&format!("long_{side}.bp5"), &[long])?;
    }
    for kind in ["integer", "long"] {
        folder.run(1, &format!("diff {kind}_a.bp5 {kind}_b.bp5 --rtol 0.1"))?;
    }
    Ok(())
}

#[test]
fn diff_of_a_huge_sparse_level_visits_only_what_was_written() -> Result {
    let folder = Folder::new()?;
    for (name, start, value) in [("a.bp5", 4000, 0.0), ("b.bp5", 4001, 3.0)] {
        folder.write(name, 3, |mesh| {
            mesh.scalar::<f64>([4096; 3])?.store_chunk([start, 8, 8], &Array3::from_elem([2; 3], value))
        })?;
    }
    folder.write("zero.bp5", 3, |mesh| mesh.scalar_constant(0.0, [4096; 3]).map(drop))?;
    let expected = [
        "cells written only in A: 4, such as [4000:4001, 8:10, 8:10]",
        "cells written only in B: 4, such as [4002:4003, 8:10, 8:10]",
        "cells that differ: 4, first at [4001, 8, 8]: A 0.0, B 3.0; largest difference 3.0",
    ];
    assert_eq!(
        folder.differences("a.bp5", "b.bp5")?,
        expected.map(|text| format!("/data/0/meshes/E: {text}"))
    );
    assert_eq!(folder.differences("zero.bp5", "a.bp5")?.len(), 1);
    assert_eq!(folder.differences("zero.bp5", "zero.bp5")?.len(), 0);
    Ok(())
}

#[test]
fn damage_is_an_error_also_in_chunks_that_are_read_in_pieces() -> Result {
    let folder = Folder::new()?;
    let value = u64::from_le_bytes([0x5a; 8]);
    folder.write_list("large.bp5", &vec![value; 5 << 20])?;
    folder.damage("large.bp5", 0x5a)?;
    folder.fails("diff large.bp5 large.bp5", "checksum")?;
    folder.fails("dump large.bp5 meshes/E --output e.npy", "checksum")?;
    folder.fails("convert large.bp5 copy.bp5", "checksum")?;

    for (name, cut) in [("a.bp5", 1), ("b.bp5", 2)] {
        folder.write(name, 1, |mesh| {
            let values = mesh.scalar::<u64>([4])?;
            values.store_chunk([0], &vec![value; cut])?;
            values.store_chunk([cut], &vec![value; 4 - cut])
        })?;
    }
    folder.out("diff a.bp5 b.bp5")?;
    folder.damage("b.bp5", 0x5a)?;
    folder.fails("diff a.bp5 b.bp5", "checksum")?;
    folder.fails("diff b.bp5 a.bp5", "checksum")
}

#[test]
fn a_pmd_file_that_leads_nowhere_says_why() -> Result {
    let folder = Folder::new()?;
    for (text, message) in [("", "it names no series"), ("run_%T.bp5\r\n", "run_%T.bp5, where there is none")]
    {
        fs::write(folder.path().join("view.pmd"), text)?;
        folder.fails("ls view.pmd", message)?;
    }
    Ok(())
}

#[test]
fn repair_rebuilds_a_lost_index_unless_it_is_a_dry_run() -> Result {
    let folder = Folder::with_run()?;
    folder.out("convert run_%T.bp5 copy.bp4")?;
    for name in ["md.idx", "md.0"] {
        fs::write(folder.path().join("copy.bp4").join(name), "")?;
    }
    folder.run(0, "repair copy.bp4 --dry-run")?;
    folder.run(2, "ls copy.bp4")?;
    folder.run(0, "repair copy.bp4")?;
    folder.out("diff run_%T.bp5 copy.bp4").map(drop)
}

#[test]
fn verify_names_the_damage_and_counts_what_has_no_checksum() -> Result {
    let folder = Folder::with_run()?;
    fs::write(folder.path().join("notes.json"), "{}")?;
    folder.out("verify .")?;
    folder.out("convert run_%T.bp5 plain.json")?;
    let (sound, plain) = (folder.json("verify run_%T.bp5 --json")?, folder.json("verify plain.json --json")?);
    assert_eq!(
        (&sound["iterations"], &sound["unchecked"]["blocks"]),
        (&json!([0, 10, 20, 30, 40]), &json!(0))
    );
    assert!(sound["verified"]["bytes"].as_u64() >= Some(5 * 72) && plain["unchecked"] == sound["verified"]);

    let data = folder.path().join("run_10.bp5/data.0");
    let mut bytes = fs::read(&data)?;
    bytes[0] ^= 1;
    fs::write(data, bytes)?;
    let (out, _) = folder.run(1, "verify run_%T.bp5")?;
    assert!(out.starts_with("damaged: iteration 10, /data/10/meshes/E/x, block [0:2, 0:3]: "), "{out}");
    let report: Value = serde_json::from_str(&folder.run(1, "verify run_%T.bp5 --json -i 10")?.0)?;
    assert_eq!(report["faults"][0]["block"], json!({"offset": [0, 0], "extent": [2, 3]}));
    folder.out("verify run_%T.bp5 --iteration 0,20-")?;

    fs::write(folder.path().join("run_20.bp5/md.idx"), "")?;
    for line in ["verify run_%T.bp5 -i last", "verify run_20.bp5"] {
        assert!(folder.run(1, line)?.0.starts_with("skipped: "), "{line}");
    }
    folder.run(0, "repair run_%T.bp5")?;
    folder.out("verify run_%T.bp5 -i 20")?;
    folder.fails("verify missing.bp5", "no such file")
}

/// Holds `run.bp5`, with `rho` on two levels, of which the coarse one has a hole, and with two particles.
fn folder_with_levels() -> Result<Folder> {
    let folder = Folder::new()?;
    let series = Series::create(folder.path().join("run.bp5"))?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let rho = iteration.mesh("rho", &Grid::cartesian(["x", "z"]).spacing([1e-6; 2]), Unit::CHARGE_DENSITY)?;
    let (coarse, fine) = (rho.scalar::<i16>([2, 3])?, rho.refined([1, 2])?.scalar::<i16>([2, 6])?);
    coarse.store_chunk([0, 0], &arr2(&[[-8, 0], [4, 2]]))?;
    fine.store_chunk([1, 2], &arr2(&[[8, 8]]))?;
    [coarse, fine].iter().try_for_each(|level| level.set_position([0.5; 2]))?;
    let rows = Rows::new().column("position/z", &[0.0, 1.0]).column("momentum/z", &[0.0, 1e-21]);
    iteration.species("e")?.append(rows.column("weighting", &[1.0, 100.0]))?;
    iteration.close()?;
    series.close()?;
    Ok(folder)
}

#[test]
fn dump_gives_composites_and_cuts_by_position() -> Result {
    let folder = folder_with_levels()?;
    for (options, expected) in [
        ("--composite 1 --fill 9", "int16 [2, 6]\n-8 -8 0 0 9 9\n4 4 8 8 9 9\n"),
        ("--composite finest --box 1=1,3 --region 1:,:4", "int16 [1, 4]\n4 4 2 8\n"),
        ("--composite 1 --interpolate --within z=:2e-6,x=0:1e-6", "float64 [1, 4]\n-8.0 -6.0 -2.0 0.0\n"),
        ("--at z=0.4e-6", "int16 [2]\n-8\n4\n"),
        ("--composite 1 --axes z,x --preview 2 --fill 9", "int16 [2, 2]\n-8 4\n0 8\n"),
    ] {
        let text = folder.out(&format!("dump . meshes/rho {options}"))?;
        assert!(text.ends_with(expected), "{options}\n{text}");
    }
    folder.fails("dump . meshes/rho --composite 1", "4 of the requested cells were never written")?;
    folder.fails("dump . meshes/rho --composite 2", "it has: 0, 1")?;
    folder.fails("dump . meshes/rho --composite 1 --box 1=0:2", "--box needs one entry for each axis")?;
    folder.fails("dump . meshes/rho --at z=1um", "no number in SI")?;
    folder.fails("dump . meshes/rho --at y=0", "it has: x, z")
}

#[test]
fn zeros_that_may_be_holes_get_a_warning() -> Result {
    let folder = Folder::new()?;
    folder.write("run.bp5", 1, |mesh| {
        // So are the copies of another program's HDF5 marked.
        for level in [mesh.component::<u8>("x", [1])?, mesh.refined([2])?.component::<u8>("x", [2])?] {
            level.store(&vec![0; level.shape()?[0]])?;
            level.set_attribute("boxesAreUpperBound", 1u8)?;
        }
        Ok(())
    })?;
    for (line, warns) in [
        ("dump . meshes/E/x", false),
        ("dump . meshes/E/x --axes z", false),
        ("dump . meshes/E/x --fill 9", true),
        ("dump . meshes/E/x --fill 9 --axes z", true),
        ("chunks . meshes/E/x", true),
        ("dump . meshes/E_lvl1/x", true),
        ("plot . meshes/E_lvl1/x --size 200x200 -o level.png", true),
    ] {
        assert_eq!(folder.run(0, line)?.1.contains("its zeros may be holes"), warns, "{line}");
    }
    Ok(())
}

/// The pixels of a small plot, by row and column.
fn plot(folder: &Folder, line: &str) -> Result<Array2<[u8; 3]>> {
    folder.out(&format!("plot . {line} --size 400x240 -o plot.png --overwrite"))?;
    let file = std::io::Cursor::new(fs::read(folder.path().join("plot.png"))?);
    let mut pixels = vec![[0; 3]; 400 * 240];
    png::Decoder::new(file).read_info()?.next_frame(pixels.as_flattened_mut())?;
    Ok(Array2::from_shape_vec((240, 400), pixels)?)
}

#[test]
fn plot_shows_signs_holes_and_boxes_where_they_are() -> Result {
    let folder = folder_with_levels()?;
    let is_green = |&[red, green, blue]: &[u8; 3]| green > red.max(blue).saturating_add(15);
    let picture = plot(&folder, "meshes/rho --composite 1")?;
    let [negative, zero, greatest, hole] =
        [(170, 80), (170, 190), (70, 190), (120, 300)].map(|at| picture[at]);
    assert!(negative[2] / 4 > negative[0] && greatest[0] / 2 > greatest[2], "{negative:?} {greatest:?}");
    assert!(zero.iter().all(|&channel| channel > 230), "{zero:?}");
    assert!(hole == [hole[0]; 3] && hole[0] < 220, "{hole:?}");
    assert!(picture.row(70).iter().any(is_green) && !picture.row(170).iter().any(is_green));
    assert_ne!(plot(&folder, "meshes/rho --composite 1 --log")?[(70, 80)], picture[(70, 80)]);

    let is_curve = |pixel: &&[u8; 3]| pixel[2] > pixel[0].saturating_add(40);
    let line = plot(&folder, "meshes/rho --at x=0")?;
    let height = |column: usize| line.column(column).iter().position(|pixel| is_curve(&pixel));
    assert!(height(130) > height(190) && height(190).is_some() && height(330).is_none());

    folder.fails("plot . meshes/rho -o plot.png", "--overwrite")?;
    folder.fails("plot . meshes/rho -o plot.pdf", "ends in .png")?;
    folder.fails("plot . meshes/rho --limits 9: -o new.png", "leaves no range")?;
    folder.fails("plot . meshes/rho --unweighted -o new.png", "are for particles")?;
    assert!(!folder.path().join("new.png").exists());
    Ok(())
}

#[test]
fn plot_weights_and_filters_a_phase_space() -> Result {
    let folder = folder_with_levels()?;
    let (slow, fast, empty) = ((170, 100), (70, 280), (70, 100));
    let picture = plot(&folder, "particles/e --bins 2")?;
    assert!(picture[slow][0] < 20 && picture[fast][0] > 240 && picture[fast] != picture[empty]);
    assert_eq!(picture[empty], [255; 3]);
    let filtered = plot(&folder, "particles/e --bins 2 --where z>0.5 --within z=0:1,momentum/z=0:1e-21")?;
    assert_eq!((filtered[slow], filtered[fast]), ([255; 3], picture[fast]));
    let counted = plot(&folder, "particles/e/momentum/z --axes z --bins 2 --unweighted")?;
    assert_eq!(counted[slow], counted[fast]);
    folder.fails("plot . particles/e --where z>7 -o new.png", "no such particles")
}
