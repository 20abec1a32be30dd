//! A file format of one's own, plugged in from outside the crate. `docs/backends.md` walks through it.
//!
//! `cargo run --example custom_backend -- run.tape` writes a series and reads it back, and
//! `cargo test --example custom_backend` holds the format to the contract of all backends.

mod header;
mod tape;
mod writer;

use openpmd::{Grid, Options, Unit};

fn options() -> Options {
    Options::new().backend(tape::Tape)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: custom_backend FILE.tape")?;
    let series = options().create(&path)?;
    let iteration = series.write_iteration(0, 0.0, 1.0)?;
    let rho = iteration.mesh("rho", &Grid::cartesian(["x"]), Unit::NONE)?;
    rho.scalar::<f64>([4])?.store_chunk([1], &[0.5, 1.5])?;
    iteration.close()?;
    series.close()?;

    let rho = options().open(&path)?.iteration(0)?.component("meshes/rho")?;
    println!("{}", rho.load_chunk_masked(.., f64::NAN)?);
    Ok(())
}

#[cfg(test)]
openpmd_contract::contract_tests!(openpmd_contract::Format::new(options(), "tape"));
