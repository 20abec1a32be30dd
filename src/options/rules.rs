//! Which options each dataset gets.

use regex_lite::Regex;

use crate::standard::names;
use crate::{Codec, DatasetOptions, Datatype, Error, Result};

/// Options by dataset path. The first match wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    selected: Vec<(Regex, DatasetOptions)>,
    pub(crate) default: Option<DatasetOptions>,
}

impl Rules {
    pub(super) fn select(&mut self, expression: &str, options: DatasetOptions) -> Result<()> {
        // Compiled alone first, so that `a)|(b` cannot slip out of the anchors.
        let whole_path = Regex::new(expression).and_then(|_| Regex::new(&format!("^(?:{expression})$")));
        let invalid = |error| {
            Error::invalid_option("select", format_args!("{expression:?} is no regular expression: {error}"))
        };
        self.selected.push((whole_path.map_err(invalid)?, options));
        Ok(())
    }

    /// These rules, then `others`.
    pub(super) fn before(mut self, others: &Self) -> Self {
        self.selected.extend_from_slice(&others.selected);
        self.default = self.default.or_else(|| others.default.clone());
        self
    }

    /// The same with a lossless codec in the place of each lossy one, for values that have had their loss.
    pub(crate) fn lossless(&self) -> Self {
        let mut rules = self.clone();
        for options in rules.selected.iter_mut().map(|(_, options)| options).chain(&mut rules.default) {
            options.codec =
                options.codec.take().map(|codec| if codec.is_lossy() { Codec::BLOSC_LZ4 } else { codec });
        }
        rules
    }

    pub(super) fn check(&self) -> Result<()> {
        self.all().try_for_each(check)
    }

    pub(crate) fn check_exact(&self) -> Result<()> {
        self.all().try_for_each(check_exact)
    }

    fn all(&self) -> impl Iterator<Item = &DatasetOptions> {
        self.selected.iter().map(|(_, options)| options).chain(&self.default)
    }

    /// The options of the dataset at `path`, in the iteration at `iteration`. `own` are the component's.
    pub(crate) fn resolve(
        &self,
        iteration: &str,
        path: &str,
        datatype: Datatype,
        own: Option<&DatasetOptions>,
    ) -> DatasetOptions {
        let inner = path.strip_prefix(iteration).unwrap_or(path).trim_start_matches('/');
        let selected =
            || self.selected.iter().find(|(regex, _)| regex.is_match(inner) || regex.is_match(path));
        let chosen = own.or_else(|| selected().map(|(_, options)| options)).or(self.default.as_ref());
        let mut options = chosen.cloned().unwrap_or_default();
        // An approximate id or row count is a wrong one, and a patch has to bound its particles.
        let must_be_exact = || {
            !(datatype.is_float() || datatype.is_complex())
                || inner.split('/').any(|name| name == names::PARTICLE_PATCHES)
        };
        options.codec.take_if(|codec| codec.is_lossy() && must_be_exact());
        options
    }
}

pub(crate) fn check(options: &DatasetOptions) -> Result<()> {
    if matches!(&options.chunking, crate::Chunking::Shape(shape) if shape.contains(&0)) {
        return Err(Error::invalid_option("chunks", "a chunk cannot be empty"));
    }
    options
        .codec
        .as_ref()
        .and_then(Codec::fault)
        .map_or(Ok(()), |rule| Err(Error::invalid_option("codec", rule)))
}

pub(crate) fn check_exact(options: &DatasetOptions) -> Result<()> {
    if options.codec.as_ref().is_some_and(Codec::is_lossy) {
        return Err(Error::invalid_option("codec", "a checkpoint has to be exact, and this codec is lossy"));
    }
    Ok(())
}
