//! Real `mpirun`, kept on shared memory and loopback. The ranks are this test program, started again.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use openpmd::{Checkpointing, Comparison, Encoding, MpiCommunicator, Options, Series, mpi};
use openpmd_contract::team::{CHECKS, Member};

/// Set for the ranks: the folder that they write to.
const FOLDER_VARIABLE: &str = "OPENPMD_TEST_FOLDER";

const EXTENSIONS: &[&str] = &[
    "bp5",
    "bp4",
    "json",
    #[cfg(feature = "hdf5")]
    "h5",
];

fn mpirun(ranks: usize, program: &Path) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "300", "-n", &ranks.to_string()]);
    for (name, value) in
        [("pml", "ob1"), ("btl", "self,vader"), ("oob_tcp_if_include", "lo"), ("mpi_yield_when_idle", "1")]
    {
        command.env(format!("OMPI_MCA_{name}"), value);
    }
    command.arg(program);
    command
}

fn transcript(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into()
}

fn run_checks(folder: &Path) {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts");
    let communicator = MpiCommunicator::duplicate(&universe.world());
    for extension in EXTENSIONS {
        for (stem, encoding, subfiles) in
            [("run_%T", Encoding::FileBased, 0), ("run", Encoding::GroupBased, 2)]
        {
            for (name, check) in CHECKS {
                let path = folder.join(format!("{extension}-{encoding}-{name}/{stem}.{extension}"));
                let member = Member {
                    communicator: communicator.clone(),
                    options: Options::new().subfiles(subfiles),
                    path,
                    writes_in_parallel: *extension != "json",
                };
                check(&member).unwrap_or_else(|error| panic!("{}: {error}", member.path.display()));
            }
        }
    }
    std::fs::write(folder.join(format!("passed-{}", communicator.rank())), "").expect("the folder is there");
}

#[test]
fn ranks_write_together() {
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
        return run_checks(&PathBuf::from(folder));
    }
    for ranks in [1, 2, 3, 8] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = mpirun(ranks, &std::env::current_exe().unwrap());
        command.args(["--exact", "ranks_write_together", "--nocapture"]).env(FOLDER_VARIABLE, folder.path());
        let output = command.output().expect("mpirun is installed");
        let all_passed = (0..ranks).all(|rank| folder.path().join(format!("passed-{rank}")).exists());
        assert!(output.status.success() && all_passed, "on {ranks} ranks:\n{}", transcript(&output));
    }
}

#[test]
fn the_command_converts_in_parallel() -> openpmd::Result<()> {
    let (folder, source) = (tempfile::tempdir().unwrap(), Path::new("tests/data/mpi4_joined_bp5"));
    for extension in EXTENSIONS {
        let copy = folder.path().join(format!("{extension}_%T.{extension}"));
        let convert = || {
            mpirun(3, Path::new(env!("CARGO_BIN_EXE_openpmd")))
                .arg("convert")
                .args([source, &copy])
                .output()
                .unwrap()
        };
        let output = convert();
        assert!(output.status.success(), "{}", transcript(&output));
        let (source, copy) = (Series::open(source)?, Series::open(&copy)?);
        assert_eq!(Comparison::new(&source, &copy).differences()?, []);
        let chunks = copy.iteration(40)?.component("meshes/E/z")?.available_chunks();
        assert!(chunks.iter().any(|chunk| chunk.writer != chunks[0].writer), "one rank did all the work");

        let again = convert();
        assert_eq!((again.status.code(), transcript(&again).matches("already exists").count()), (Some(2), 1));
    }
    Ok(())
}

fn checkpoint_without_threads(folder: &Path) -> openpmd::Result<()> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts");
    let communicator = MpiCommunicator::duplicate(&universe.world());
    let (rank, options) = (communicator.rank(), Options::new().communicator(communicator));
    let checkpointing = Checkpointing::new(folder.join("run_%T.bp5")).options(options);
    let refusal = checkpointing.clone().overlap(0).create().unwrap_err();
    assert!(refusal.to_string().contains("Threading::Multiple"), "{refusal}");

    let checkpoints = checkpointing.create()?;
    checkpoints.begin(5, 0.0, 1.0)?.commit(&(), &rank)?;
    checkpoints.close()?;
    assert_eq!(checkpointing.restart()?.0.rank_state::<usize>()?, rank);
    Ok(())
}

#[test]
fn only_overlapping_checkpoints_need_threads() -> openpmd::Result<()> {
    if let Some(folder) = std::env::var_os(FOLDER_VARIABLE) {
        return checkpoint_without_threads(&PathBuf::from(folder));
    }
    let (folder, mut command) = (tempfile::tempdir().unwrap(), mpirun(2, &std::env::current_exe().unwrap()));
    command
        .args(["--exact", "only_overlapping_checkpoints_need_threads"])
        .env(FOLDER_VARIABLE, folder.path());
    let output = command.output().expect("mpirun is installed");
    assert!(output.status.success(), "{}", transcript(&output));
    assert_eq!(Checkpointing::new(folder.path().join("run_%T.bp5")).newest()?.writers(), 2);
    Ok(())
}
