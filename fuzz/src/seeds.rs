//! Small valid inputs for each target: what we write, and what the real libraries wrote for the tests. Each
//! function takes the root of the project.
#![allow(unreachable_pub, reason = "the tests include this file as a private module")]

use std::error::Error;
use std::fs;
use std::path::Path;

use openpmd::ndarray::Array2;
use openpmd::{
    AttributeMode, BloscCompressor, Codec, Complex, DatasetOptions, Datatype, Encoding, Grid, Json, Options,
    Rows, Shuffle, Unit, ZfpMode,
};
use openpmd_codecs::blosc::Blosc;
use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::{bzip2, deflate, zstd};

use super::targets::{BP_FILES, SEPARATOR};

/// Inputs that their target accepts.
pub type Seeds = Result<Vec<Vec<u8>>, Box<dyn Error>>;

/// Two iterations with holes, overlaps, a constant, joined rows, and attributes of several types.
fn write(options: &Options, path: &Path) -> openpmd::Result<()> {
    let series = options.create(path)?;
    for index in [1, 2] {
        let iteration = series.write_iteration(index, 0.5, 1.0)?;
        iteration.set_attribute("flag", true)?;
        iteration.set_attribute("odd", vec![f32::NAN, 1.0])?;
        iteration.set_attribute("complex", Complex::new(1.0, 2.0))?;
        let rho = iteration.mesh("rho", &Grid::cartesian(["y", "x"]), Unit::NONE)?.scalar([9, 16])?;
        rho.store_chunk([0, 0], &Array2::from_shape_fn((8, 16), |(y, _)| y as f32))?;
        rho.store_chunk([7, 1], &Array2::from_elem((2, 2), f32::INFINITY))?;
        if index == 2 {
            let ions = iteration.species("i")?;
            ions.constant("charge", 1.0)?;
            ions.append(Rows::new().column("id", &[u64::MAX, 7]))?;
        }
        iteration.close()?;
    }
    series.close()
}

/// BP5 and BP4 of ours in each codec, and BP5, BP4 and BP3 of ADIOS2's.
pub fn bp(project: &Path) -> Seeds {
    let pack =
        |folder: &Path| BP_FILES.map(|name| fs::read(folder.join(name)).unwrap_or_default()).join(SEPARATOR);
    let mut seeds = Vec::new();
    let codecs = [Codec::BLOSC_LZ4, Codec::Bzip2 { level: 1 }, Codec::zfp(ZfpMode::Precision(9))];
    let compressed = codecs.map(|codec| Options::new().datasets(DatasetOptions::new().codec(codec)));
    for options in compressed.iter().chain([&Options::new().encoding(Encoding::VariableBased)]) {
        for name in ["run.bp5", "run.bp4"] {
            let folder = tempfile::tempdir()?;
            write(options, &folder.path().join(name))?;
            seeds.push(pack(&folder.path().join(name)));
        }
    }
    for case in [
        "data/api016_bp5_variable/data.bp5",
        "data/bool_bp5/bool.bp5",
        "data/column_major_bp4/data.bp4",
        "data/column_major_bp5/data.bp5",
        "data/joined_bp4/data_0.bp4",
        "data/joined_bp5/data_0.bp5",
        "data/types_bp5/types.bp5",
        "interop/recorded/bzip2_0.bp5",
    ] {
        seeds.push(pack(&project.join("tests").join(case)));
    }
    let bp3 = project.join("tests/interop/recorded/bp3/openpmd_000000.bp");
    let data = fs::read(bp3.with_extension("bp.dir").join("openpmd_000000.bp.0"))?;
    seeds.push([b"3", &fs::read(bp3)?[..], SEPARATOR, &data].concat());
    Ok(seeds)
}

/// JSON and TOML of ours in each mode, and JSON without side keys.
pub fn json(_project: &Path) -> Seeds {
    let template = Options::new().datasets(DatasetOptions::new().template(true));
    let short = Options::new().backend(Json::new(AttributeMode::Short));
    let plain = r#"{"attributes": {"openPMD": "1.1.0", "meshesPath": {"datatype": "STRING", "value": "m/"}},
        "platform_byte_widths": {"LONG": 8}, "data": {"0": {"m": {
            "a": {"datatype": "CDOUBLE", "data": [[[1, 2e3], [0, 1]], [[null, null], [-0.5, 4]]]},
            "b": {"datatype": "BOOL", "data": [true, null, false]},
            "c": {"datatype": "LONG_DOUBLE", "data": [1.5]},
            "d": {"attributes": {"value": {"datatype": "CHAR", "value": 65}, "shape": [2, 3]}}}}}}"#;
    let mut seeds = vec![plain.into()];
    for options in [Options::new(), template, short] {
        for name in ["run.json", "run.toml"] {
            let folder = tempfile::tempdir()?;
            write(&options, &folder.path().join(name))?;
            seeds.push(fs::read(folder.path().join(name))?);
        }
    }
    Ok(seeds)
}

/// Option strings that use most keys.
#[allow(clippy::unnecessary_wraps, reason = "all targets share the signature")]
pub fn options(_project: &Path) -> Seeds {
    let texts = [
        r#"{"backend": "adios2", "iteration_encoding": "variable_based", "threads": 2, "checksums": "true",
            "adios2": {"engine": {"type": "bp4", "parameters": {"NumSubFiles": "2", "Profile": "Off"}},
            "dataset": {"operators": [{"type": "blosc",
                "parameters": {"compressor": "zstd", "clevel": 1.0, "doshuffle": "BLOSC_BITSHUFFLE"}}]}}}"#,
        r#"{"hdf5": {"dataset": [{"select": ["meshes/(E|B)/[xyz]{1,2}", ".*\\d+"], "cfg": {"chunks": [4, 4],
            "permanent_filters": [{"id": "shuffle"}, {"type": "zlib", "aggression": 5}, {"id": "fletcher32"}]}},
            {"cfg": {"element_axes": 1, "permanent_filters": {"id": 32013, "cd_values": [3, 0, 0, 1071644672]}}}]}}"#,
        r#"{"hdf5": {"dataset": {"permanent_filters": {"id": 32001, "cd_values": [0, 0, 0, 0, 1, 2, 5]}}},
            "json": {"attribute": {"mode": "short"}, "dataset": {"mode": "template"}},
            "dont_warn_unused_keys": ["own"], "own": null}"#,
        "[[adios2.dataset]]\nselect = 'particles/.*'\n\
         cfg.operators = [{ type = 'bzip2', parameters = { blockSize100k = 9 } }]\n[[adios2.dataset]]\n\
         cfg.operators = [{ type = \"zfp\", parameters = { accuracy = 1e-4, correlated_axes = [0, 1] } }]\n",
        "hdf5.dataset.permanent_filters = { id = 32015, flags = 'mandatory', cd_values = [7] } # text\n",
    ];
    Ok(texts.map(Vec::from).into())
}

/// A stream of each codec, in each of its variants.
pub fn codecs(project: &Path) -> Seeds {
    let seed = |codec: u8, raw_length: usize, stored: &[u8]| {
        [&[codec], &raw_length.to_le_bytes()[..3], stored].concat()
    };
    let recorded = |name: &str| fs::read(project.join("backends/codecs/tests/data").join(name));
    let mut seeds = vec![seed(5, 0, &recorded("fletcher32")?)];
    for name in
        ["blosc1_blosclz", "blosc1_odd_bits", "frame_blosclz", "frame_lz4", "frame_zeros", "frame_zstd"]
    {
        seeds.push(seed(name.starts_with("frame").into(), 4 * 5003, &recorded(name)?));
    }
    for name in ["frame_array", "frame_zero_array"] {
        seeds.push(seed(1, 4 * 37 * 45 * 70, &recorded(name)?));
    }
    seeds.push(seed(6, 8 * 6 * 9 * 14, &[recorded("zfp_header")?, vec![0; 8], recorded("zfp")?].concat()));

    let values: Vec<f64> = (0..180).map(|index| f64::from(index / 7)).collect();
    let mut raw = openpmd::backend::engine::Buffer::new(8 * values.len())?;
    raw.copy_from_slice(&values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>());
    let mut out = vec![0; 2 * raw.len()];
    for (codec, compress) in (2..).zip([bzip2::compress, deflate::compress, zstd::compress]) {
        let length = compress(1, &raw, &mut out).ok_or("no room")?;
        seeds.push(seed(codec, raw.len(), &out[..length]));
    }
    for compressor in
        [BloscCompressor::BloscLz, BloscCompressor::Lz4, BloscCompressor::Zlib, BloscCompressor::Zstd]
    {
        for shuffle in [Shuffle::None, Shuffle::Byte, Shuffle::Bit] {
            let length = Blosc::new(compressor, 5, shuffle).compress(8, &raw, &mut out)?.ok_or("no room")?;
            seeds.push(seed(0, raw.len(), &out[..length]));
        }
    }
    let modes = [ZfpMode::Accuracy(8.0), ZfpMode::Precision(8), ZfpMode::Rate(8.0), ZfpMode::Reversible];
    for ((number, mode), sides) in
        (0..).zip(modes).zip([[1, 1, 1, 180], [1, 1, 18, 10], [1, 6, 6, 5], [3, 4, 5, 3]])
    {
        let zfp = Zfp::new(mode, Datatype::F64, &sides.map(usize::from))?;
        let mut out = vec![0; 8 * raw.len()];
        let length = zfp.compress(&raw, &mut out)?.ok_or("no room")?.length;
        seeds.push(seed(
            7,
            raw.len(),
            &[&8f64.to_le_bytes()[..], &[number, 0], &sides, &out[..length]].concat(),
        ));
    }
    Ok(seeds)
}
