//! What codes and scripts rely on in openPMD-api, on every backend.

use std::path::{Path, PathBuf};

use openpmd::ndarray::{ArrayD, ArrayView1};
use openpmd::{Datatype, Encoding, Error, JOINED, ThreadCommunicator};
use openpmd_compat::{Access, Dataset, Handle, Holes, SCALAR, Series, Strided, merge_options};

fn each_name(stems: &[&str], test: impl Fn(&Path)) {
    for extension in ["bp5", "json"].into_iter().chain(cfg!(feature = "hdf5").then_some("h5")) {
        for stem in stems {
            let folder = tempfile::tempdir().unwrap();
            println!("{stem}.{extension}");
            test(&folder.path().join(format!("{stem}.{extension}")));
        }
    }
}

fn each_series(test: impl Fn(&Path)) {
    each_name(&["run", "run_%T"], test);
}

fn temporary(name: &str) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    (folder, path)
}

fn open(path: &Path, access: Access) -> Series {
    Series::open(path, access, "{}", None).unwrap()
}

fn declare(series: &Handle, index: u64, path: &str, length: usize) -> Handle {
    let component = series.iteration(index).unwrap().descend(path).unwrap();
    component.reset_dataset(&Dataset::new(Datatype::F64, &[length])).unwrap();
    component
}

fn store(component: &Handle, offset: usize, values: &[f64]) {
    component.store_chunk(&[offset], ArrayView1::from(values).into()).unwrap();
}

fn write(series: &Handle, index: u64, value: f64) -> Handle {
    let component = declare(series, index, "meshes/rho", 1);
    store(&component, 0, &[value]);
    component
}

fn values(component: &Handle) -> Vec<f64> {
    let mut array = ArrayD::<f64>::zeros(&component.shape().unwrap()[..]);
    component.load_into(&[0], Holes::Marked, array.view_mut().into()).unwrap();
    array.into_iter().collect()
}

fn read(path: &Path, index: u64, component: &str) -> Vec<f64> {
    values(&open(path, Access::ReadOnly).iteration(index).unwrap().descend(component).unwrap())
}

fn indices(path: &Path) -> Vec<u64> {
    open(path, Access::ReadOnly).indices().unwrap()
}

#[test]
fn dropping_stores_interleaved_iterations_that_were_never_closed() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let components: Vec<_> = (0..20).map(|index| declare(&series, index, "meshes/E/x", 2)).collect();
        for offset in 0..2 {
            for (index, component) in components.iter().enumerate().rev() {
                store(component, offset, &[(10 * index + offset) as f64]);
            }
        }
        components[3].set_attribute("late", 7u8.into()).unwrap();
        drop(series);
        for index in [0, 3, 19] {
            assert_eq!(read(path, index, "meshes/E/x"), [10.0 * index as f64, 10.0 * index as f64 + 1.0]);
        }
        let x = open(path, Access::ReadOnly).iteration(3).unwrap().descend("meshes/E/x").unwrap();
        assert_eq!(x.attribute_names().unwrap(), ["late", "position", "unitSI"]);
    });
}

#[test]
fn a_closed_iteration_outlives_an_abandoned_one_that_had_the_file() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let (first, second) = (write(&series, 1, 1.0), write(&series, 2, 2.0));
        second.close_iteration().unwrap();
        assert_eq!(indices(path), [2]);
        assert!(matches!(second.set_attribute("a", 1.into()), Err(Error::Closed { .. })));
        first.abandon_iteration().unwrap();
        assert!(first.close_iteration().is_err());
        series.close().unwrap();
        assert_eq!((indices(path), values(&second)), (vec![2], vec![2.0]));
    });
}

#[test]
fn a_closed_iteration_is_stored_while_others_are_open() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let components = [1, 2].map(|index| declare(&series, index, "meshes/rho", 1));
        store(&components[0], 0, &[1.0]);
        store(&components[1], 0, &[2.0]);
        components[1].close_iteration().unwrap();
        assert_eq!(indices(path), [2]);
        components[0].close_iteration().unwrap();

        let empty = declare(&series, 3, "meshes/rho", 1);
        store(&empty, 0, &[]);
        write(&series, 4, 4.0).close_iteration().unwrap();
        assert_eq!(indices(path), [1, 2, 4]);
        store(&empty, 0, &[3.0]);
        series.close().unwrap();
        assert_eq!([1, 2, 3, 4].map(|index| read(path, index, "meshes/rho")), [[1.0], [2.0], [3.0], [4.0]]);
    });
}

#[test]
fn ranks_store_a_closed_iteration_while_another_has_values() {
    each_series(|path| {
        ThreadCommunicator::run(2, |communicator| {
            let rank = communicator.rank();
            let series = Series::open(path, Access::Create, "", Some(communicator)).unwrap();
            let first = declare(&series, 1, "meshes/rho", 2);
            if rank == 1 {
                store(&first, 1, &[1.0]);
            }
            write(&series, 2, 2.0).close_iteration().unwrap();
            assert_eq!(series.stored_series().unwrap().indices(), [2]);
            store(&first, 0, &[0.0]);
            series.close().unwrap();
        });
        assert_eq!((read(path, 1, "meshes/rho"), read(path, 2, "meshes/rho")), (vec![0.0, 1.0], vec![2.0]));
    });
}

#[test]
fn a_rank_that_gives_up_meets_one_that_closes_another_iteration() {
    let (_folder, path) = temporary("run.bp5");
    ThreadCommunicator::run(2, |communicator| {
        let rank = communicator.rank();
        let series = Series::open(&path, Access::Create, "", Some(communicator)).unwrap();
        let [first, second] = [1, 2].map(|index| write(&series, index, 1.0));
        if rank == 0 {
            assert!(matches!(second.close_iteration(), Err(Error::Collective { .. })));
        } else {
            first.abandon_iteration().unwrap();
        }
        assert!(series.abandon().is_err());
    });
}

#[test]
fn linear_writing_goes_on_beside_an_open_iteration() {
    each_name(&["run"], |path| {
        let series = open(path, Access::Create);
        write(&series, 0, 0.0);
        for index in [1, 2] {
            series.write_iteration(index).unwrap();
            write(&series, index, 1.0).close_iteration().unwrap();
        }
        assert_eq!(indices(path), [1, 2]);
        series.close().unwrap();
        assert_eq!((indices(path), read(path, 0, "meshes/rho")), (vec![0, 1, 2], vec![0.0]));
    });
}

#[test]
fn dropping_finishes_constants_and_attributes_while_handles_live() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let mass = declare(&series, 1, "particles/e/mass", 1);
        mass.make_constant(5.0.into()).unwrap();
        drop(series);
        assert_eq!(read(path, 1, "particles/e/mass"), [5.0]);

        let series = open(path, Access::Append);
        let iteration = series.iteration(2).unwrap();
        iteration.set_attribute("time", 2.0.into()).unwrap();
        drop(series);
        assert_eq!(indices(path), [1, 2]);
    });
}

#[test]
fn reading_back_opens_the_files_once_and_never_gives_an_old_run() {
    each_series(|path| {
        write(&open(path, Access::Create), 2, 0.0);
        for (is_resumed, value) in [(false, 1.0), (true, 2.0)] {
            let series = if is_resumed {
                Series::resume(path, 1, "", None).unwrap()
            } else {
                open(path, Access::Create)
            };
            for index in [1, 2] {
                let component = write(&series, index, value);
                component.close_iteration().unwrap();
                assert_eq!(values(&component), [value]);
            }
            series.close().unwrap();
        }
    });
    let (_folder, path) = temporary("run.json");
    let series = open(&path, Access::Create);
    let component = write(&series, 1, 1.0);
    component.close_iteration().unwrap();
    for _ in ["open", "closed"] {
        assert_eq!(values(&component), [1.0]);
        let moved = path.with_extension("moved");
        std::fs::rename(&path, &moved).unwrap();
        assert_eq!(values(&component), [1.0]);
        std::fs::rename(&moved, &path).unwrap();
        series.close().unwrap();
    }
}

#[test]
fn attributes_of_an_iteration_need_no_series() {
    let (folder, path) = temporary("run.bp5");
    write(&open(&path, Access::Create), 1, 1.0);
    let iteration = openpmd::Series::open(&path).unwrap().iteration(1).unwrap();
    let handle = Handle::of_iteration(iteration, &folder.path().join("moved.bp5"));
    assert_eq!(handle.descend("meshes/rho").unwrap().blurred_attribute("axisLabels").unwrap(), "x".into());
}

#[test]
fn ranks_that_store_nothing_leave_the_old_file() {
    let endings: [fn(Series); 3] = [
        drop,
        |series| series.iteration(2).and_then(|_| series.abandon()).unwrap(),
        |series| series.set_encoding(Encoding::VariableBased).unwrap(),
    ];
    let (_folder, path) = temporary("run.bp5");
    write(&open(&path, Access::Create), 1, 1.0);
    for end in endings {
        ThreadCommunicator::run(
            2,
            |ranks| end(Series::open(&path, Access::Create, "", Some(ranks)).unwrap()),
        );
        assert_eq!(read(&path, 1, "meshes/rho"), [1.0]);
    }
}

#[test]
fn ranks_may_differ_in_date_and_machine_only() {
    each_series(|path| {
        ThreadCommunicator::run(2, |communicator| {
            let own = communicator.rank().to_string();
            let series = Series::open(path, Access::Create, "", Some(communicator)).unwrap();
            series.set_attribute("date", format!("2026-01-01 00:00:0{own} +0000").into()).unwrap();
            series.set_attribute("machine", own.as_str().into()).unwrap();
            write(&series, 1, 1.0).close_iteration().unwrap();
            series.set_attribute("author", own.into()).unwrap();
            assert!(write(&series, 2, 1.0).close_iteration().is_err());
        });
        let series = open(path, Access::ReadOnly);
        assert_eq!(series.attribute("machine").unwrap(), "0".into());
        assert_eq!(series.attribute("date").unwrap(), "2026-01-01 00:00:00 +0000".into());
    });
}

#[test]
fn datasets_grow_and_constants_follow() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let x = declare(&series, 0, "particles/e/position/x", 0);
        for length in 1..=3 {
            x.reset_dataset(&Dataset { datatype: None, shape: &[length], options: "resizable = true" })
                .unwrap();
            store(&x, length - 1, &[length as f64]);
            declare(&series, 0, "particles/e/mass", length).make_constant(5.0.into()).unwrap();
        }
        assert!(x.reset_dataset(&Dataset::new(Datatype::F64, &[2])).is_err());
        assert!(x.reset_dataset(&Dataset::new(Datatype::F32, &[3])).is_err());
        assert!(x.make_constant(1.0.into()).is_err());
        series.iteration(0).unwrap().descend("particles/e/typo/x").unwrap();
        series.close().unwrap();
        assert_eq!(read(path, 0, "particles/e/position/x"), [1.0, 2.0, 3.0]);
        let species = open(path, Access::ReadOnly).iteration(0).unwrap().descend("particles/e").unwrap();
        assert_eq!(species.keys().unwrap(), ["mass", "position"]);
        assert_eq!(values(&species.child("mass").unwrap().child(SCALAR).unwrap()), [5.0; 3]);
    });
}

#[test]
fn spans_keep_their_place_among_joined_stores() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let x = declare(&series, 0, "particles/e/position/x", JOINED);
        let span = x.store_span(Datatype::F64, &[], &[1]).unwrap();
        store(&x, 0, &[2.0]);
        // SAFETY: the span has room for one value, and no flush is running.
        unsafe { span.as_mut_ptr().copy_from(1f64.to_le_bytes().as_ptr(), 8) };
        series.flush("adios2.engine.preferred_flush_target = 'disk'").unwrap();
        assert!(series.flush("adios3 = 1").is_err());
        store(&x, 0, &[3.0]);
        drop(series);
        assert_eq!(read(path, 0, "particles/e/position/x"), [1.0, 2.0, 3.0]);
    });
}

#[test]
fn spans_that_share_memory_start_as_zeros_and_stay_apart() {
    let (_folder, path) = &temporary("run.bp5");
    let (series, lengths) = (open(path, Access::Create), [5001, 3, 500_001].repeat(6));
    let x = declare(&series, 0, "meshes/rho", lengths.iter().sum());
    let mut expected = Vec::new();
    for (number, &length) in lengths.iter().enumerate() {
        let span = x.store_span(Datatype::F64, &[expected.len()], &[length]).unwrap();
        // SAFETY: the span has room for these values, and no flush is running.
        let values = unsafe { std::slice::from_raw_parts_mut(span.as_mut_ptr().cast::<[u8; 8]>(), length) };
        values[1..].fill((number as f64).to_le_bytes());
        expected.extend([0.0].into_iter().chain(std::iter::repeat_n(number as f64, length - 1)));
        if number == 7 {
            series.flush("").unwrap();
        }
    }
    drop(series);
    assert!(read(path, 0, "meshes/rho") == expected);
}

#[test]
fn create_replaces_only_what_it_writes() {
    each_name(&["run_%T"], |path| {
        for (index, value) in [(1, 1.0), (2, 2.0), (1, 3.0)] {
            write(&open(path, Access::Create), index, value);
        }
        assert_eq!([read(path, 1, "meshes/rho"), read(path, 2, "meshes/rho")], [[3.0], [2.0]]);
    });
    each_name(&["run"], |path| {
        write(&open(path, Access::Create), 1, 1.0);
        drop(open(path, Access::Create));
        let series = open(path, Access::Create);
        write(&series, 2, 2.0);
        series.abandon().unwrap();
        assert_eq!(indices(path), [1]);
        write(&open(path, Access::Create), 3, 3.0);
        assert_eq!(indices(path), [3]);
    });
}

#[test]
fn a_run_that_comes_to_nothing_removes_nothing() {
    let endings: [fn(Series); 4] = [
        drop,
        |series| series.abandon().unwrap(),
        |series| {
            write(&series, 2, 0.0).abandon_iteration().unwrap();
            series.close().unwrap();
        },
        |series| {
            let species = series.iteration(2).unwrap().descend("particles/e").unwrap();
            species.append_rows(&[("position/x", ArrayView1::from(&[1.0]).into())]).unwrap();
            store(&declare(&series, 2, "particles/e/weighting", JOINED), 0, &[1.0, 2.0]);
            assert!(series.close().is_err());
        },
    ];
    each_series(|path| {
        for index in [1, 2] {
            write(&open(path, Access::Append), index, 1.0);
        }
        for end in endings {
            end(open(path, Access::Create));
            end(Series::resume(path, 2, "", None).unwrap());
            ThreadCommunicator::run(2, |ranks| end(Series::resume(path, 0, "", Some(ranks)).unwrap()));
            assert_eq!((indices(path), read(path, 2, "meshes/rho")), (vec![1, 2], vec![1.0]));
        }
        Series::resume(path, 2, "", None).unwrap().close().unwrap();
        assert_eq!(indices(path), [1]);
    });
}

#[test]
fn stored_iterations_are_added_to_but_never_changed() {
    each_series(|path| {
        write(&open(path, Access::Append), 1, 1.0);
        for (access, index) in [(Access::Append, 2), (Access::ReadWrite, 3)] {
            let series = open(path, access);
            assert!(series.iteration(1).unwrap().set_attribute("time", 1.0.into()).is_err());
            write(&series, index, 2.0);
            series.close().unwrap();
        }
        assert_eq!((indices(path), read(path, 1, "meshes/rho")), (vec![1, 2, 3], vec![1.0]));
        assert!(open(path, Access::ReadOnly).iteration(4).is_err());
    });
}

#[test]
fn linear_writing_closes_the_previous_iteration_and_late_attributes_are_stored() {
    each_series(|path| {
        let series = open(path, Access::CreateLinear);
        let (first, second) = (series.write_iteration(1).unwrap(), series.write_iteration(2).unwrap());
        assert!(first.is_closed() && !second.is_closed());
        write(&series, 2, 2.0).close_iteration().unwrap();
        series.set_attribute("author", "late".into()).unwrap();
        series.close().unwrap();
        assert_eq!(open(path, Access::ReadOnly).attribute("author").unwrap(), "late".into());
        assert_eq!((indices(path), read(path, 2, "meshes/rho")), (vec![1, 2], vec![2.0]));
    });
}

#[test]
fn the_encoding_can_be_set_after_opening() {
    let (_folder, path) = temporary("run.bp5");
    let series = open(&path, Access::Create);
    series.set_attribute("author", "me".into()).unwrap();
    assert!(series.set_encoding(Encoding::FileBased).is_err());
    series.set_encoding(Encoding::VariableBased).unwrap();
    write(&series, 5, 1.0);
    write(&series, 6, 2.0);
    drop(series);
    let series = open(&path, Access::ReadLinear);
    assert_eq!((series.encoding().unwrap(), series.backend().unwrap()), (Encoding::VariableBased, "ADIOS2"));
    assert_eq!((series.attribute("author").unwrap(), read(&path, 6, "meshes/rho")), ("me".into(), vec![2.0]));
}

#[test]
fn appended_rows_get_offsets_and_patches() {
    each_series(|path| {
        let series = open(path, Access::Create);
        let species = series.iteration(0).unwrap().descend("particles/e").unwrap();
        let append = |name, x: &[f64]| species.append_rows(&[(name, ArrayView1::from(x).into())]);
        append("position/x", &[1.0, 2.0]).and(append("position/x", &[3.0])).unwrap();
        assert!(matches!(append("position/y", &[3.0]), Err(Error::ChangedColumns { .. })));
        declare(&series, 0, "particles/e/mass", JOINED).make_constant(5.0.into()).unwrap();
        series.close().unwrap();
        assert_eq!(read(path, 0, "particles/e/mass"), [5.0; 3]);
        assert_eq!(read(path, 0, "particles/e/positionOffset/x"), [0.0; 3]);
        assert_eq!(read(path, 0, "particles/e/particlePatches/numParticles"), [2.0, 1.0]);
    });
}

#[test]
fn reversed_buffers_and_holes() {
    let (_folder, path) = temporary("run.bp5");
    let series = open(&path, Access::Create);
    let mut buffer = [1.0, 2.0];
    let last = buffer.as_mut_ptr().wrapping_add(1).cast();
    // SAFETY: these are the two cells of `buffer`.
    let reversed = unsafe { Strided::new(last, Datatype::F64, &[2], Some(&[-8])) }.unwrap();
    declare(&series, 0, "meshes/rho", 3).store_chunk(&[0], reversed.view()).unwrap();
    drop(series);
    let found = read(&path, 0, "meshes/rho");
    assert!(found[..2] == [2.0, 1.0] && found[2].is_nan());
}

#[test]
fn ranks_agree_on_turns_whatever_each_stores() {
    each_series(|path| {
        ThreadCommunicator::run(2, |communicator| {
            let rank = communicator.rank();
            let series = Series::open(path, Access::Create, "", Some(communicator)).unwrap();
            let components = [1, 2].map(|index| declare(&series, index, "meshes/rho", 1));
            store(&components[1 - rank], 0, &[rank as f64]);
            components[1].close_iteration().unwrap();
            series.close().unwrap();
        });
        assert_eq!([read(path, 1, "meshes/rho"), read(path, 2, "meshes/rho")], [[1.0], [0.0]]);
    });
}

#[test]
fn option_strings_merge() {
    let merged = merge_options("a.b = 1\na.c = 2\nd = 3", r#"{"a": {"b": [4]}, "d": null}"#).unwrap();
    assert_eq!(merged, r#"{"a":{"b":[4],"c":2}}"#);
}
