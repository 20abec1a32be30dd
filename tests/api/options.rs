//! Option strings as WarpX and PIConGPU users write them.

use std::sync::{Arc, Mutex};

use openpmd::backend::{
    Backend, Commits, Context, DatasetId, DatasetSpec, Entry, Piece, Probe, Reader, Writer,
};
use openpmd::{
    BloscCompressor, Chunking, Codec, DatasetOptions, Encoding, Error, Grid, Options, Result, Rows, Series,
    Shuffle, Unit, ValueRange, ZfpMode,
};
use openpmd_contract::assert_fails;

use crate::Outcome;

type Seen = Arc<Mutex<Vec<(String, DatasetOptions)>>>;

/// Poses as a format, and notes the options that each dataset arrives with.
#[derive(Clone)]
struct Spy(&'static str, Seen);

impl Backend for Spy {
    fn name(&self) -> &'static str {
        self.0
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["spy"]
    }

    fn probe(&self, _: &std::path::Path) -> Result<Probe> {
        Ok(Probe::Foreign)
    }

    fn open(&self, path: &std::path::Path, _: &Context) -> Result<Arc<dyn Reader>> {
        Err(Error::unsupported(path.display(), "nothing is stored"))
    }

    fn create(&self, _: &std::path::Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.clone()))
    }

    fn append(&self, path: &std::path::Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        self.create(path, commits, context)
    }
}

impl Writer for Spy {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        let mut seen = self.1.lock().unwrap();
        seen.push((spec.path.into(), spec.options.clone()));
        Ok(seen.len() - 1)
    }

    fn resize(&mut self, _: DatasetId, _: &[usize]) -> Result<()> {
        Ok(())
    }

    fn store(&mut self, _: &[Piece<'_>]) -> Result<()> {
        Ok(())
    }

    fn ranges(&mut self, _: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        Ok(vec![None])
    }

    fn commit(&mut self, _: &[Entry<'_>]) -> Result<()> {
        Ok(())
    }

    fn discard(&mut self) {}

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// The options of a field, a position, an id and a patch.
fn received(format: &'static str, options: Options) -> Result<[DatasetOptions; 4]> {
    let (folder, seen) = (tempfile::tempdir().unwrap(), Seen::default());
    let series = options.backend(Spy(format, seen.clone())).create(folder.path().join("run.spy"))?;
    let iteration = series.write_iteration(1, 0.0, 1.0)?;
    iteration.mesh("E", &Grid::cartesian(["x"]), Unit::NONE)?.component("x", [1])?.store(&[1.0])?;
    iteration.species("e")?.append(Rows::new().column("position/x", &[1.0]).column("id", &[1u64]))?;
    iteration.close()?;
    let seen = seen.lock().unwrap();
    let find = |end| seen.iter().find(|(path, _)| path.ends_with(end)).expect("it was declared").1.clone();
    Ok(["E/x", "position/x", "/id", "particlePatches/offset/x"].map(find))
}

#[test]
fn a_backend_that_cannot_set_an_iteration_aside_keeps_it_open() -> Outcome {
    let folder = tempfile::tempdir()?;
    let series = Options::new().backend(Spy("spy", Seen::default())).create(folder.path().join("run.spy"))?;
    let iteration = crate::fill(&series, 1)?;
    let message = iteration.set_aside().unwrap_err().to_string();
    assert!(message.contains("spy cannot") && message.contains("close it first"), "{message}");
    Ok(iteration.close()?)
}

fn codecs(format: &'static str, text: &str) -> Result<[Option<Codec>; 4]> {
    Ok(received(format, Options::new().with_text(text)?)?.map(|options| options.codec))
}

const WARPX: &str = r#"{"adios2": {"dataset": {"operators": [{"type": "blosc", "parameters": {"clevel": "1"}}]},
    "engine": {"type": "file", "parameters": {"NumAggregators": "1"}}}}"#;

const PICONGPU: &str = r#"{"adios1": {"dataset": {"transform": "none"}},
    "hdf5": {"dataset": {"chunks": "none"}}, "adios2": {"attribute_writing_ranks": 0,
    "engine": {"preferred_flush_target": "buffer", "parameters": {"BufferChunkSize": 2147381248, "SomethingNew": 1}},
    "dataset": {"operators": {"type": "blosc",
        "parameters": {"compressor": "zstd", "clevel": 1.0, "doshuffle": "BLOSC_BITSHUFFLE"}}}}}"#;

#[test]
fn the_strings_of_the_simulation_codes_work() -> Outcome {
    let default = Codec::Blosc { compressor: BloscCompressor::BloscLz, level: 1, shuffle: Shuffle::Byte };
    assert_eq!(codecs("bp5", WARPX)?, [(); 4].map(|()| Some(default.clone())));
    assert_eq!(codecs("bp5", PICONGPU)?[0], Some(Codec::BLOSC_ZSTD));
    assert_eq!(
        received("hdf5", Options::new().with_text(PICONGPU)?)?[0],
        DatasetOptions::new().chunking(Chunking::None)
    );
    assert_eq!(codecs("bp5", "")?, codecs("bp5", "{}")?);
    Ok(())
}

#[test]
fn the_first_matching_selection_wins() -> Outcome {
    let text = "\u{feff}[[ADIOS2.dataset]]\r\ncfg.operators.type = 'bzip2'\r\n\
        [[ADIOS2.dataset]]\r\nselect = ['meshes/E', '/data/1/particles/.*/id']\r\ncfg = {}\r\n\
        [[ADIOS2.dataset]]\r\nselect = '.*/(x|id)'\r\ncfg.operators = { type = 'ZFP', parameters.rate = 8 }";
    let zfp = Some(Codec::zfp(ZfpMode::Rate(8.0)));
    assert_eq!(codecs("bp5", text)?, [zfp.clone(), zfp, None, None]);
    Ok(())
}

#[test]
fn a_lossy_codec_spares_integers_and_patches() -> Outcome {
    let lossy = Codec::zfp(ZfpMode::Accuracy(0.1));
    let options = Options::new().datasets(DatasetOptions::new().codec(lossy.clone()));
    let options = options.datasets_matching("meshes/.*", DatasetOptions::new().codec(Codec::BLOSC_LZ4))?;
    assert_eq!(
        received("any", options)?.map(|options| options.codec),
        [Some(Codec::BLOSC_LZ4), Some(lossy), None, None]
    );
    Ok(())
}

#[test]
fn hdf5_filters_become_codecs() -> Outcome {
    let filters = |list: &str| format!(r#"{{"hdf5": {{"dataset": {{"permanent_filters": {list}}}}}}}"#);
    for (list, codec) in [
        (
            r#"[{"id": "shuffle"}, {"type": "zlib", "aggression": 5}]"#,
            Codec::Deflate { level: 5, shuffle: true },
        ),
        (
            r#"{"id": 32015, "flags": "mandatory", "cd_values": [7]}"#,
            Codec::Zstd { level: 7, shuffle: false },
        ),
        (r#"{"id": 32001, "cd_values": [0, 0, 0, 0, 1, 2, 5]}"#, Codec::BLOSC_ZSTD),
        (r#"{"id": 32013, "cd_values": [3, 0, 0, 1071644672]}"#, Codec::zfp(ZfpMode::Accuracy(0.5))),
    ] {
        assert_eq!(codecs("hdf5", &filters(list))?[0], Some(codec));
    }
    assert_fails!(codecs("hdf5", &filters(r#"{"id": "szip"}"#)), Error::Unsupported { reason, .. } if reason.contains("szip"));
    assert_eq!(codecs("bp5", &filters(r#"{"id": "szip"}"#))?[0], None);
    Ok(())
}

#[test]
fn mistakes_are_named() {
    for (text, message) in [
        (
            r#"{"adios2": {"dataset": {"operator": []}}}"#,
            r#"adios2.dataset.operator: there is no such key; the nearest is "operators""#,
        ),
        ("adios2.engine.parameters.NumAgregators = 2", r#"the nearest is "NumAggregators""#),
        ("adios2.dataset.operators.typ = 'zfp'", r#"the nearest is "type""#),
        ("adios2.dataset.operators = { type = 'zfp' }", "exactly one of accuracy"),
        ("adios2.dataset.operators = { type = 'blosc', parameters.clevel = 12 }", "from 1 to 9"),
        ("iteration_encoding = 'files'", "one of file_based"),
        ("threads = 1\nTHREADS = 2", "given twice"),
        ("[[hdf5.dataset]]\nselect = 'a)|(b'\ncfg = {}", "no regular expression"),
        ("{\n\"backend\" 1}", "line 2 column 11"),
        ("\nbackend = ", "line 2"),
        (&format!("{{\"a\": {}", "[".repeat(10_000)), "recursion limit"),
        (&format!("a = {}", "[".repeat(10_000)), "line 1"),
    ] {
        let error = Options::new().with_text(text).err().expect(text).to_string();
        assert!(error.contains(message), "{error}");
    }
    assert!(Options::new().with_text("dont_warn_unused_keys = ['mine']\nmine = 1").is_ok());
}

#[test]
fn a_file_of_options_can_choose_format_and_encoding() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (file, path) = (folder.path().join("options.toml"), folder.path().join("run.json"));
    std::fs::write(&file, "backend = 'ADIOS2'\niteration_encoding = 'variable_based'")?;
    crate::write(Options::new().with_text(&format!("@{}", file.display()))?.create(&path)?, [1])?;
    let series = Series::open(&path)?;
    assert_eq!((series.format(), series.encoding()), ("bp5", Encoding::VariableBased));
    let streaming = Options::new().with_text("adios2.engine.type = 'sst'")?;
    assert_fails!(streaming.create(folder.path().join("run.bp")), Error::Unsupported { .. });
    Ok(())
}
