//! From what a user names to the files of one series.

use std::fs;
use std::path::Path;

use openpmd::{Error, Result, Series};
use openpmd_contract::assert_fails;
use tempfile::tempdir;

use crate::{Outcome, name, stored_index, write};

/// The iterations at a path, as their data says.
fn found(path: impl AsRef<Path>) -> Result<Vec<u64>> {
    Series::open(path)?.iterations().map(|iteration| stored_index(&iteration?)).collect()
}

#[test]
fn folders_patterns_and_files_open() -> Outcome {
    for spelling in ["run2_%06T.bp5", "run2_%T.bp5", "%T.bp", "größe [2] %03T.x1.BP5"] {
        let folder = tempdir()?;
        let diags = folder.path().join("new/diags");
        write(Series::create(diags.join(spelling))?, [5, 100, 2_000_000])?;
        fs::write(diags.join("inputs_2"), "max_step = 1")?;
        assert_eq!(found(&diags)?, [5, 100, 2_000_000]);
        assert_eq!(found(diags.join(spelling))?, [5, 100, 2_000_000]);
        assert_eq!(Series::open(&diags)?.skipped(), []);
    }
    Ok(())
}

#[test]
fn padding_and_case_do_not_matter() -> Outcome {
    let folder = tempdir()?;
    let at = |name| folder.path().join(name);
    write(Series::create(at("run_%06T.bp5"))?, [5, 100])?;
    for pattern in ["run_%T.bp5", "run_%03T.bp5", "run_%06T.BP5"] {
        assert_eq!(found(at(pattern))?, [5, 100]);
        assert_fails!(Series::create(at(pattern)), Error::AlreadyExists { .. });
    }
    assert_eq!(found(at("run_000100.bp5"))?, [100]);
    // Other readers want one padding throughout.
    write(Series::append(at("run_%T.bp5"))?, [7])?;
    write(Series::append(folder.path())?, [8])?;
    assert!(at("run_000007.bp5").exists() && at("run_000008.bp5").exists());
    Ok(())
}

#[test]
fn content_decides_the_format() -> Outcome {
    let folder = tempdir()?;
    let at = |name| folder.path().join(name);
    write(Series::create(at("run.bp5"))?, [1])?;
    fs::rename(at("run.bp5"), at("run.h5"))?;
    assert_eq!((Series::open(at("run.h5"))?.format(), found(folder.path())?), ("bp5", vec![1]));
    fs::write(at("text.bp5"), "no series")?;
    assert_fails!(Series::open(at("text.bp5")), Error::NoSeries { .. });
    assert_fails!(Series::open(at("missing.bp5")), Error::NoSeries { .. });
    assert_fails!(Series::create(at("run.txt")), error @ Error::Unsupported { .. } if error.to_string().contains(".bp5"));
    Ok(())
}

#[test]
fn pmd_files_name_a_series_however_they_were_saved() -> Outcome {
    let folder = tempdir()?;
    write(Series::create(folder.path().join("run_%06T.bp5"))?, [1, 2])?;
    let link = folder.path().join("paraview.PMD");
    for text in ["run_%06T.bp5\n", "run_%T.bp5", "\u{feff}run_%06T.bp5\r\n\r\n", " ./run_%06T.bp5 \r", ""] {
        fs::write(&link, text)?;
        assert_eq!((found(&link)?, found(folder.path())?), (vec![1, 2], vec![1, 2]), "{text:?}");
    }
    fs::write(&link, "paraview.PMD")?;
    assert_fails!(Series::open(&link), Error::NoSeries { .. });
    Ok(())
}

#[test]
fn two_series_are_both_listed() -> Outcome {
    for names in [
        ["a_%T.bp5", "b_%T.bp5"],
        ["a_%T.bp5", "b.bp5"],
        ["run1.bp5", "run2.bp5"],
        ["r1_%T.bp5", "r2_%T.bp5"],
    ] {
        let folder = tempdir()?;
        write(Series::create(folder.path().join(names[0]))?, [10, 20])?;
        write(Series::create(folder.path().join(names[1]))?, [10, 30])?;
        let lists_both = |candidates: &[String]| candidates.iter().map(|path| name(path.as_ref())).eq(names);
        assert_fails!(Series::open(folder.path()), Error::AmbiguousSeries { candidates, .. } if lists_both(&candidates));
        assert_eq!(found(folder.path().join(names[1]))?, [10, 30]);
    }
    Ok(())
}

#[test]
fn strays_and_unfinished_files_are_reported() -> Outcome {
    let folder = tempdir()?;
    let at = |name| folder.path().join(name);
    write(Series::create(at("run_%T.bp5"))?, [1, 2])?;
    fs::write(at("run_3.bp5"), "stray")?;
    // ADIOS2, killed in its first step.
    fs::create_dir(at("run_4.bp5"))?;
    for file in ["run_4.bp5/md.idx", "run_4.bp5/md.0", "run_4.bp5/mmd.0"] {
        fs::write(at(file), "")?;
    }
    let series = Series::append(at("run_%T.bp5"))?;
    assert_fails!(series.write_iteration(3, 0.0, 1.0), Error::AlreadyExists { .. });
    let _running = series.write_iteration(5, 0.0, 1.0)?;
    for path in [folder.path().into(), at("run_%T.bp5")] {
        assert_eq!(found(&path)?, [1, 2]);
        let skipped: Vec<String> = Series::open(path)?.skipped().iter().map(ToString::to_string).collect();
        assert_eq!(skipped.len(), 3, "{skipped:?}");
        for file in ["run_3.bp5", "run_4.bp5", "run_5.bp5"] {
            assert!(skipped.iter().any(|line| line.contains(file)), "{skipped:?}");
        }
    }
    Ok(())
}

#[test]
fn overwriting_spares_what_is_not_the_series() -> Outcome {
    let folder = tempdir()?;
    let at = |name| folder.path().join(name);
    write(Series::create(at("run_%T.bp5"))?, [1, 2])?;
    write(Series::create(at("run_b_%T.bp5"))?, [1])?;
    fs::rename(at("run_2.bp5"), at("run_2.bp5.old"))?;
    let overwrite = openpmd::Options::new().overwrite(true);
    write(overwrite.create(at("run_%T.bp5"))?, [9])?;
    assert_eq!(
        [found(at("run_%T.bp5"))?, found(at("run_b_%T.bp5"))?, found(at("run_2.bp5.old"))?],
        [[9], [1], [2]]
    );

    fs::create_dir(at("notes.bp5"))?;
    fs::write(at("notes.bp5/thesis.tex"), "years of work")?;
    assert_fails!(overwrite.create(at("notes.bp5")), Error::AlreadyExists { .. });
    Ok(())
}

#[test]
fn overwriting_spares_strays_and_rival_series() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, overwrite) = (|name| folder.path().join(name), openpmd::Options::new().overwrite(true));
    write(Series::create(path("s_%T.json"))?, [1, 2])?;
    std::fs::write(path("s_2024.json"), "{}")?;
    write(overwrite.create(path("s_%T.json"))?, [2])?;
    assert!(path("s_2024.json").exists() && !path("s_1.json").exists());

    assert!(overwrite.clone().with_text("backend = 'json'")?.create(path("s_%T.%E")).is_err());
    std::fs::copy(path("s_2.json"), path("s_002.json"))?;
    let error = overwrite.create(path("s_%03T.json")).expect_err("two series match");
    assert!(error.to_string().contains("two series"), "{error}");
    Ok(())
}
