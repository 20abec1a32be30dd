//! The public API, in one binary so that it links once.

mod bp5 {
    use openpmd::{Datatype, Options};
    use openpmd_contract::{Format, contract_tests};

    contract_tests!(
        Format::new(Options::new(), "bp5")
            .with_steps()
            .without(&[Datatype::F16, Datatype::ComplexLongDouble])
    );
}

mod json {
    use openpmd::Options;
    use openpmd_contract::{Format, contract_tests};

    contract_tests!(Format::new(Options::new(), "json"));
}

mod toml {
    use openpmd::Options;
    use openpmd_contract::{Format, contract_tests};

    contract_tests!(Format::new(Options::new(), "toml"));
}
