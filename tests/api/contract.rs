//! The tests that every backend passes, on each built-in format.

use openpmd::{Codec, DatasetOptions, Datatype, Options};
use openpmd_contract::{Format, contract_tests};

fn bp(options: Options, extension: &'static str) -> Format {
    Format::new(options, extension)
        .with_parallel_writes()
        .with_steps()
        .without(&[Datatype::F16, Datatype::ComplexLongDouble])
}

fn compressed() -> Options {
    Options::new().datasets(DatasetOptions::new().codec(Codec::BLOSC_LZ4))
}

mod bp5 {
    use super::*;
    contract_tests!(bp(Options::new(), "bp5"));
}

mod bp5_compressed {
    use super::*;
    contract_tests!(bp(compressed(), "bp5"));
}

mod bp4 {
    use super::*;
    contract_tests!(bp(Options::new(), "bp4"));
}

#[cfg(feature = "hdf5")]
mod h5 {
    use super::*;
    contract_tests!(Format::new(Options::new(), "h5").with_parallel_writes().merging_char());
}

#[cfg(feature = "hdf5")]
mod h5_compressed {
    use super::*;
    contract_tests!(Format::new(compressed(), "h5").merging_char());
}

mod json {
    use super::*;
    contract_tests!(Format::new(Options::new(), "json"));
}

mod toml {
    use super::*;
    contract_tests!(Format::new(Options::new(), "toml"));
}
