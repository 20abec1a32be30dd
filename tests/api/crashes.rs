//! Failures, deaths and losses of power at each call, and real kills, in every format.

use openpmd::Options;
use openpmd_contract::{Format, crash_tests};

mod bp5 {
    use super::*;
    crash_tests!(Format::new(Options::new(), "bp5").with_parallel_writes().with_steps());
}

mod bp4 {
    use super::*;
    crash_tests!(Format::new(Options::new(), "bp4").with_parallel_writes().with_steps());
}

mod json {
    use super::*;
    crash_tests!(Format::new(Options::new(), "json"));
}

mod toml {
    use super::*;
    crash_tests!(Format::new(Options::new(), "toml"));
}

#[cfg(feature = "hdf5")]
mod h5 {
    use super::*;
    crash_tests!(Format::new(Options::new(), "h5").with_parallel_writes());
}
