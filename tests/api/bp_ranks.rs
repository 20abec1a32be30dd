//! What several ranks, and stores that overlap, do to BP files.

use openpmd::{
    Codec, DatasetOptions, Encoding, Error, Grid, Options, Region, Result, Series, ThreadCommunicator, Unit,
    ZfpMode,
};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::Outcome;

#[test]
fn hidden_blocks_get_the_final_values_and_keep_their_boxes() -> Outcome {
    let codecs = [Codec::BLOSC_LZ4, Codec::zfp(ZfpMode::Accuracy(0.5))];
    let choices = codecs.map(|codec| DatasetOptions::new().codec(codec));
    for datasets in choices.into_iter().chain([DatasetOptions::new()]) {
        for name in ["run.bp5", "run.bp4"] {
            let folder = tempdir()?;
            let path = folder.path().join(name);
            let series = Options::new().datasets(datasets.clone()).create(&path)?;
            let iteration = series.write_iteration(0, 0.0, 1.0)?;
            let rho = iteration.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([400_000])?;
            let stores = [(10, 100, 64.0), (0, 300_000, 8.0), (299_000, 101_000, 16.0)];
            for (start, length, value) in stores {
                rho.store_chunk([start], &vec![value; length])?;
            }
            iteration.close()?;
            series.close()?;

            let rho = Series::open(&path)?.iteration(0)?.component("meshes/rho")?;
            let expected = (0..400_000).map(|cell| if cell < 299_000 { 8.0 } else { 16.0 });
            assert!(rho.load::<f64>()?.into_iter().eq(expected), "{name}, {datasets:?}");
            for (chunk, ((start, length, _), greatest)) in
                rho.available_chunks().iter().zip(stores.into_iter().zip([8.0, 16.0, 16.0]))
            {
                assert_eq!(chunk.region, Region::new(&[start], &[length]));
                let found = chunk.range.and_then(|range| range.max().to::<f64>()).expect("a range");
                assert!((found - greatest).abs() <= 0.5, "{name}, {datasets:?}: {found}");
            }
        }
    }
    Ok(())
}

#[test]
fn ranks_cannot_stop_compressing_a_variable() -> Outcome {
    let folder = tempdir()?;
    let path = folder.path().join("run.bp5");
    let write = |index: u64, datasets: DatasetOptions| {
        let options = Options::new().encoding(Encoding::VariableBased).datasets(datasets);
        ThreadCommunicator::run(2, |communicator| {
            let rank = communicator.rank();
            let series = options.clone().communicator(communicator).append(&path)?;
            let iteration = series.write_iteration(index, 0.0, 1.0)?;
            let rho = iteration.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?.scalar([2])?;
            rho.store_chunk([rank], &[1.0])?;
            iteration.close()?;
            series.close()
        })
    };
    write(0, DatasetOptions::new().codec(Codec::BLOSC_LZ4)).into_iter().collect::<Result<()>>()?;
    for outcome in write(1, DatasetOptions::new()) {
        assert_fails!(outcome, Error::Collective { reason } if reason.contains("uncompressed, unlike earlier"));
    }
    assert_eq!(Series::open(&path)?.indices(), [0]);
    Ok(())
}
