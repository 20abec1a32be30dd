//! openPMD in JSON and TOML, laid out as openPMD-api does it.
//!
//! What that layout cannot say (which boxes were written, NaN in JSON, the last bits of a long double) goes
//! into side keys. Other readers ignore them, and they count only while the values beside them are unchanged.

mod attribute;
mod cells;
mod comments;
mod dataset;
mod document;
mod file;
mod keys;
mod layout;
mod probe;
mod reader;
mod repair;
mod syntax;
mod types;
mod writer;

use std::path::Path;
use std::sync::Arc;

use openpmd_core::{Backend, Commits, Context, Probe, Reader, Repair, RepairMode, Result, Writer};

use self::reader::TextReader;
use self::syntax::Syntax;
use self::writer::TextWriter;

/// How attributes are written. Either form is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AttributeMode {
    /// With their types: `{"datatype": "FLOAT", "value": 0.5}`.
    #[default]
    Long,
    /// As bare values, which read back as 64-bit numbers. One that needs its type stays long.
    Short,
}

macro_rules! backend {
    ($(#[$doc:meta])* $name:ident, $extension:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name {
            attributes: AttributeMode,
        }

        impl $name {
            /// The backend that writes attributes in this form. The default is the long one.
            pub const fn new(attributes: AttributeMode) -> Self {
                Self { attributes }
            }
        }

        impl Backend for $name {
            fn name(&self) -> &'static str {
                $extension
            }

            fn extensions(&self) -> &'static [&'static str] {
                &[$extension]
            }

            fn probe(&self, path: &Path) -> Result<Probe> {
                probe::probe(path, Syntax::$name, $extension)
            }

            fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
                Ok(Arc::new(TextReader::open(path, Syntax::$name, context)?))
            }

            fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
                Ok(Box::new(TextWriter::create(path, Syntax::$name, self.attributes, commits, context)?))
            }

            fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
                Ok(Box::new(TextWriter::append(path, Syntax::$name, self.attributes, commits, context)?))
            }

            fn check_name(&self, name: &str) -> Result<()> {
                keys::check_name(name)
            }

            fn repair(&self, path: &Path, mode: RepairMode, context: &Context) -> Result<Repair> {
                repair::repair(path, Syntax::$name, mode, context)
            }
        }
    };
}

backend! {
    /// The JSON format.
    Json, "json"
}

backend! {
    /// The TOML format.
    Toml, "toml"
}
