//! `openpmd convert`: copying a series.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use openpmd::{Conversion, Encoding, Error, Options};

use crate::command::input::Input;
use crate::command::iterations::{self, Pick};
use crate::command::{launcher, terminal};

#[derive(clap::Args)]
pub(crate) struct Convert {
    /// A file, a %T pattern, a folder or a .pmd file
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The new series; its extension selects the format, and %T gives each iteration a file
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Replace an existing series, all of it
    #[arg(long)]
    overwrite: bool,
    /// How to store the iterations [default: file-based if OUT has %T, else group-based]
    #[arg(long)]
    encoding: Option<EncodingName>,
    /// Copy only these iterations, such as 0,100-200,last
    #[arg(long, short, alias = "iteration", value_name = "LIST", value_delimiter = ',')]
    iterations: Vec<Pick>,
    /// Copy only what lies at or below these paths, such as meshes/E,particles/electrons
    #[arg(long, alias = "record", value_name = "PATHS", value_delimiter = ',')]
    records: Vec<String>,
    /// How to write, as an option string of openPMD-api: JSON, TOML, or @ and the path of a file
    #[arg(long, value_name = "TEXT")]
    options: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EncodingName {
    #[value(name = "file-based", aliases = ["file", "fileBased"])]
    File,
    #[value(name = "group-based", aliases = ["group", "groupBased"])]
    Group,
    #[value(name = "variable-based", aliases = ["variable", "variableBased"])]
    Variable,
}

impl From<EncodingName> for Encoding {
    fn from(name: EncodingName) -> Self {
        match name {
            EncodingName::File => Self::FileBased,
            EncodingName::Group => Self::GroupBased,
            EncodingName::Variable => Self::VariableBased,
        }
    }
}

impl Convert {
    pub(crate) fn run(&self, options: &Options) -> Result<ExitCode> {
        launcher::together(options, |options, is_first| self.copy(options, is_first))
            .map(|()| ExitCode::SUCCESS)
    }

    fn copy(&self, options: &Options, is_first: bool) -> Result<()> {
        let source = if is_first {
            Input::open(&self.input, options)?
        } else {
            Input::open_quietly(&self.input, options)?
        };
        let indices = if self.iterations.is_empty() {
            source.indices().to_vec()
        } else {
            iterations::resolve(&self.iterations, &source)?
        };
        let mut options = options.clone();
        if let Some(text) = &self.options {
            options = options.with_text(text)?;
        }
        if let Some(encoding) = self.encoding {
            options = options.encoding(encoding.into());
        }
        let mut conversion = Conversion::new(&source);
        if !self.records.is_empty() {
            conversion = conversion.records(self.records.iter().map(|path| path.trim()));
        }
        let left_out = write(conversion, indices, &self.output, options, self.overwrite)?;
        for path in left_out.iter().filter(|_| is_first) {
            terminal::note("warning", format_args!("{path} belongs to no iteration, and was not copied"));
        }
        Ok(())
    }
}

/// Copies these iterations into a new series, showing progress, and gives the objects that belong to none.
pub(crate) fn write(
    conversion: Conversion<'_>,
    indices: Vec<u64>,
    output: &Path,
    options: Options,
    overwrite: bool,
) -> Result<Vec<String>> {
    let target = options.overwrite(overwrite).create(output).map_err(|error| match error {
        Error::AlreadyExists { object, .. } if !overwrite => {
            anyhow!("{object} already exists; pass --overwrite to replace the series")
        }
        other => other.into(),
    })?;
    let (total, progress) = (indices.len(), terminal::progress(indices.len(), "iterations"));
    let bar = progress.clone();
    conversion.iterations(indices).on_progress(move |_| bar.inc(1)).write_to(target).map_err(|error| {
        match progress.position() {
            0 => error.into(),
            copied => {
                let message = format!("{} holds {copied} of the {total} iterations", output.display());
                anyhow::Error::from(error).context(message)
            }
        }
    })
}
