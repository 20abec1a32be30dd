//! Which checkpoints stay, and which one a restart takes.

use std::fs;

use openpmd::{Checkpointing, Codec, DatasetOptions, Error, Options, Series, Severity, Validation, ZfpMode};

use super::{Outcome, Place, assert_fails, checked, files_of, fill, in_each_format, name, run, save};

#[test]
fn the_last_few_are_kept_across_restarts_and_are_valid_openpmd() -> Outcome {
    in_each_format(|place| {
        let checkpointing = place.checkpointing().keep(3);
        run(&checkpointing, &[1, 2, 3, 4])?;
        assert_eq!(place.names(), ["run_2", "run_3", "run_4"]);
        let (restart, checkpoints) = checkpointing.restart()?;
        assert_eq!((checked(&restart, 0)?, restart.skipped(), checkpoints.wait()?), (4, &[][..], Some(4)));
        assert_fails(checkpoints.begin(4, 0.0, 1.0), "have to rise");
        checkpoints.set_attribute("author", "a test")?;
        save(&checkpoints, &[5])?;
        checkpoints.close()?;
        assert_eq!(place.names(), ["run_3", "run_4", "run_5"]);

        let series = Series::open(place.folder.path())?;
        assert_eq!((series.indices(), series.author()), (&[3, 4, 5][..], Some("a test")));
        let findings = Validation::new(&series).findings();
        let faults =
            findings.filter(|found| found.severity == Severity::Error || found.object.contains("checkpoint"));
        assert_eq!(faults.collect::<Vec<_>>(), []);
        Ok(())
    })
}

#[test]
fn a_fresh_start_has_to_be_asked_for_and_spares_the_old_run_until_it_has_a_checkpoint() -> Outcome {
    in_each_format(|place| {
        assert!(matches!(place.checkpointing().restart(), Err(Error::NoSeries { .. })));
        run(&place.checkpointing(), &[1, 9])?;
        let careless = place.checkpointing().options(Options::new().overwrite(true));
        assert!(matches!(careless.create(), Err(Error::AlreadyExists { .. })));

        let afresh = place.checkpointing().overwrite(true);
        run(&afresh, &[])?;
        drop(fill(&afresh.create()?, 1, (0, 1))?);
        assert_eq!(place.names(), ["run_1", "run_9"]);
        run(&afresh, &[1])?;
        assert_eq!((place.names(), checked(&afresh.newest()?, 0)?), (vec!["run_1".into()], 1));
        Ok(())
    })
}

#[test]
fn a_damaged_one_is_reported_passed_over_and_written_again() -> Outcome {
    in_each_format(|place| {
        let unchecked = Options::new().checksums(false);
        run(&place.checkpointing().keep(3).options(unchecked.clone()), &[10, 20, 30])?;
        place.damage(30, 0)?;
        place.damage(20, 0)?;
        let (restart, checkpoints) = place.checkpointing().options(unchecked).restart()?;
        let skipped: Vec<_> = restart.skipped().iter().map(|skipped| skipped.path.clone()).collect();
        assert_eq!((checked(&restart, 0)?, skipped), (10, vec![place.file(30), place.file(20)]));
        assert!(restart.skipped()[0].reason.contains("checksum"), "{restart:?}");

        save(&checkpoints, &[15])?;
        assert_eq!(place.names(), ["run_10", "run_15", "run_20.damaged", "run_30.damaged"]);
        save(&checkpoints, &[20])?;
        checkpoints.close()?;
        let restart = place.checkpointing().newest()?;
        assert_eq!((checked(&restart, 0)?, restart.skipped()), (20, &[][..]));

        place.damage(20, 0)?;
        save(&place.checkpointing().restart()?.1, &[20])?;
        assert_eq!(
            place.names(),
            ["run_15", "run_20", "run_20.damaged", "run_20.damaged1", "run_30.damaged"]
        );

        place.damage(20, 0)?;
        place.damage(15, 0)?;
        assert!(matches!(place.checkpointing().restart(), Err(Error::Damaged { .. })));
        assert!(matches!(place.checkpointing().create(), Err(Error::AlreadyExists { .. })));
        Ok(())
    })
}

#[test]
fn no_flip_cut_or_missing_file_gives_wrong_values_or_costs_the_older_one() -> Outcome {
    in_each_format(|place| {
        run(&place.checkpointing(), &[1, 2])?;
        let (mut random, mut fallbacks) = (fastrand::Rng::with_seed(6), 0);
        for file in files_of(&place.file(2)) {
            let whole = fs::read(&file)?;
            for attempt in 0..40 {
                // Metadata lies at the ends of a large file.
                let from_end = random.usize(..whole.len().min(8000));
                let position = if random.bool() { from_end } else { whole.len() - 1 - from_end };
                let mut bytes = whole.clone();
                match attempt {
                    0 => bytes.clear(),
                    1..8 => bytes.truncate(position),
                    _ => bytes[position] ^= 1 << random.u8(..8),
                }
                fs::write(&file, bytes)?;
                let restart = place.checkpointing().newest();
                let restart = restart.map_err(|error| format!("{} at {position}: {error}", name(&file)))?;
                assert_eq!(checked(&restart, 0)? as usize, 2 - restart.skipped().len());
                fallbacks += restart.skipped().len();
            }
            fs::remove_file(&file)?;
            assert_eq!(checked(&place.checkpointing().newest()?, 0)?, 1, "without {}", name(&file));
            fs::write(&file, whole)?;
        }
        assert!(fallbacks > 10);
        Ok(())
    })
}

#[test]
fn a_file_that_cannot_be_opened_is_not_damaged() -> Outcome {
    in_each_format(|place| {
        run(&place.checkpointing(), &[1, 2])?;
        for file in files_of(&place.file(2)) {
            // Unlike permissions, a loop of links stops root too.
            let aside = place.folder.path().join("aside");
            fs::rename(&file, &aside)?;
            std::os::unix::fs::symlink(&file, &file)?;
            let outcome = place.checkpointing().restart();
            assert!(matches!(outcome, Err(Error::Io { .. })), "{}: {outcome:?}", name(&file));
            fs::rename(&aside, &file)?;
        }
        assert_eq!(checked(&place.checkpointing().restart()?.0, 0)?, 2);
        Ok(())
    })
}

#[test]
fn only_checkpoints_of_this_run_are_deleted() -> Outcome {
    in_each_format(|place| {
        let other = Place::new(place.extension)?;
        run(&other.checkpointing(), &[3])?;
        run(&place.checkpointing(), &[5])?;
        fs::rename(other.file(3), place.file(3))?;
        crate::write(Series::create(other.file("%T"))?, [1, 9])?;
        fs::rename(other.file(1), place.file(1))?;
        fs::rename(other.file(9), place.file(9))?;
        fs::write(place.file(2), "notes")?;
        fs::write(place.file("04"), "another series")?;
        fs::write(
            place.folder.path().join(format!(".run_6.{}.1-2-3.partial", place.extension)),
            "unfinished",
        )?;

        let (restart, checkpoints) = place.checkpointing().keep(1).restart()?;
        assert_eq!((restart.index(), restart.skipped().len()), (5, 1));
        save(&checkpoints, &[6, 7])?;
        assert_fails(save(&checkpoints, &[9]), "already exists");
        assert_eq!(place.names(), ["run_04", "run_1", "run_2", "run_3", "run_7", "run_9"]);
        Ok(())
    })
}

#[test]
fn what_would_not_be_a_safe_checkpoint_is_refused() -> Outcome {
    in_each_format(|place| {
        let lossy = DatasetOptions::new().codec(Codec::zfp(ZfpMode::Accuracy(1e-3)));
        let options = Options::new().datasets_matching("meshes/.*", lossy.clone())?;
        assert_fails(place.checkpointing().options(options).create(), "lossy");
        assert_fails(place.checkpointing().keep(0).create(), "at least one");
        assert_fails(Checkpointing::new(place.file("all")).create(), "%T");
        assert_fails(Checkpointing::new(place.file("%T").with_extension("json")).create(), "BP5 or HDF5");

        let lossless = Options::new().datasets(DatasetOptions::new().codec(Codec::BLOSC_LZ4));
        let checkpoints = place.checkpointing().options(lossless).create()?;
        assert_fails(place.checkpointing().restart(), "another writer");
        let checkpoint = fill(&checkpoints, 1, (0, 1))?;
        assert_fails(checkpoint.species("beam")?.column::<f64>("weighting")?.set_options(lossy), "lossy");
        assert_fails(checkpoint.close(), "ends with commit");
        assert_fails(checkpoints.begin(2, 0.0, 1.0), "not been committed");
        drop(checkpoint);
        save(&checkpoints, &[2])?;
        assert!(matches!(checkpoints.close(), Err(Error::Unclosed { iterations }) if iterations == [1]));
        assert_eq!((place.names(), checked(&place.checkpointing().newest()?, 0)?), (vec!["run_2".into()], 2));
        Ok(())
    })
}
