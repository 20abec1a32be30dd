//! The validator, on our own output and on a JSON file with one fault at a time.

use std::fs;
use std::path::Path;

use openpmd::ndarray::{Array2, Array3};
use openpmd::{AttributeMode, Finding, Grid, Json, Options, Rows, Series, Severity, Toml, Unit, Validation};
use serde_json::{Value, json};

const E: &str = "/data/1/meshes/E";
const IONS: &str = "/data/1/particles/ions";

fn write(options: &Options, path: &Path, indices: &[u64]) -> openpmd::Result<()> {
    let series = options.create(path)?;
    series.set_author("A test")?;
    for &index in indices {
        let iteration = series.write_iteration(index, 0.0, 1.0)?;
        let e = iteration.mesh("E", &Grid::cartesian(["y", "x"]), Unit::ELECTRIC_FIELD)?;
        e.component::<f32>("x", [2, 3])?.store(&Array2::zeros([2, 3]))?;
        let rho = iteration.mesh("rho", &Grid::theta_mode(1, ["r", "z"]), Unit::NONE)?;
        rho.scalar::<f64>([1, 2, 3])?.store(&Array3::zeros([1, 2, 3]))?;
        let ions = iteration.species("ions")?;
        ions.constant("charge", 1.0)?;
        for x in [&[1.0, 2.0][..], &[3.0]] {
            ions.append(Rows::new().column("position/x", x).column("momentum/x", x).column("weighting", x))?;
        }
        iteration.close()?;
    }
    series.close()
}

fn findings(path: &Path) -> Vec<Finding> {
    Validation::new(&Series::open(path).unwrap()).findings().collect()
}

/// Sets the member at a JSON pointer, or removes it for `null`.
fn change(path: &Path, pointer: &str, value: &Value) {
    let mut root: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = root.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    if value.is_null() {
        parent.remove(key).unwrap();
    } else {
        parent.insert(key.into(), value.clone());
    }
    fs::write(path, root.to_string()).unwrap();
}

#[test]
fn our_output_has_no_findings() {
    let short =
        Options::new().backend(Json::new(AttributeMode::Short)).backend(Toml::new(AttributeMode::Short));
    for options in [Options::new(), short] {
        for name in ["s.bp5", "s_%T.bp5", "s.json", "s_%T.json", "s.toml"] {
            let folder = tempfile::tempdir().unwrap();
            write(&options, &folder.path().join(name), &[1, 2]).unwrap();
            assert_eq!(findings(&folder.path().join(name)), [], "{name}");
        }
    }
}

#[test]
fn each_fault_is_one_error_that_names_its_object() {
    let (x, patches) = (&*format!("{E}/x"), &*format!("{IONS}/particlePatches"));
    for (object, member, value, message) in [
        ("/", "attributes/date", json!("yesterday"), "must be a date"),
        ("/", "attributes/iterationFormat", json!("%T"), "must equal basePath"),
        ("/data/1", "attributes/dt", Value::Null, "dt is missing"),
        ("/data/1", "meshes", Value::Null, "no such group"),
        (E, "attributes/gridSpacing", json!([1.0]), "gridSpacing has 1 values, but axisLabels has 2"),
        (E, "attributes/unitDimension", json!([1.0, 2.0]), "must have 7"),
        (E, "attributes/gridUnitSI", json!({"datatype": "FLOAT", "value": 1}), "must be float64"),
        (E, "attributes/dataOrder", json!("Z"), "C or F"),
        (x, "attributes/position", json!([0.0, 0.0, 0.0]), "position has 3 values"),
        (x, "data", json!([1.0]), "call for 2 axes"),
        (x, "data", json!([[1.0], []]), "cannot be read"),
        ("/data/1/meshes/rho", "attributes/geometryParameters", Value::Null, "required with this geometry"),
        (IONS, "positionOffset", Value::Null, "positionOffset is missing"),
        (&format!("{IONS}/weighting"), "data", json!([1.0]), "it has 1 rows"),
        (&format!("{IONS}/charge"), "attributes/shape", json!([9]), "it has 9 rows"),
        (&format!("{IONS}/charge"), "attributes/value", Value::Null, "value is missing"),
        (patches, "numParticles/data", json!([2, 2]), "hold 4 particles, but the species has 3"),
        (patches, "numParticlesOffset/data", json!([0, 1]), "overlap"),
        (patches, "numParticlesOffset/data", json!([0, 7]), "reach beyond"),
        (patches, "extent", Value::Null, "extent is missing"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("s.json");
        write(&Options::new(), &path, &[1]).unwrap();
        change(&path, &format!("{}/{member}", object.trim_end_matches('/')), &value);
        let found = findings(&path);
        let is_expected = |finding: &Finding| {
            finding.severity == Severity::Error
                && finding.object == object
                && finding.message.contains(message)
        };
        assert!(matches!(&found[..], [finding] if is_expected(finding)), "{member}: {found:#?}");
    }
}

#[test]
fn each_file_answers_for_its_own_root() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("s_%T.json");
    write(&Options::new(), &path, &[1, 2, 3]).unwrap();
    change(&folder.path().join("s_2.json"), "/attributes/author", &Value::Null);
    let found: Vec<String> = findings(&path).iter().map(Finding::to_string).collect();
    assert_eq!(found, ["warning: iteration 2: /: attribute author is missing, but recommended"]);
}

#[test]
fn the_published_schema_follows_the_rules() {
    let fresh = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standard.schema.json");
    fs::write(&fresh, Validation::json_schema()).unwrap();
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    let is_current =
        parse(include_str!("../../schemas/standard.schema.json")) == parse(&Validation::json_schema());
    assert!(is_current, "the rules have changed; copy {} to schemas/", fresh.display());
}
