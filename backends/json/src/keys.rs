//! The keys that have a meaning in the layout.

use openpmd_core::{Error, Result};

pub(crate) const ATTRIBUTES: &str = "attributes";
/// A dataset's values. At the root, it is the group of all iterations.
pub(crate) const DATA: &str = "data";
pub(crate) const DATATYPE: &str = "datatype";
/// A template's shape.
pub(crate) const EXTENT: &str = "extent";
/// In a long attribute.
pub(crate) const VALUE: &str = "value";

/// At the root.
pub(crate) const INTERNAL: &str = "__openPMD_internal";
pub(crate) const WIDTHS: &str = "platform_byte_widths";

/// Ours, in a dataset or a long attribute.
pub(crate) const EXACT: &str = "__openpmd_exact";
/// Ours, at the end of the file.
pub(crate) const SEAL: &str = "__openpmd_seal";

/// Fails if no group or dataset can have this name.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let reason = match name {
        ATTRIBUTES | DATA | DATATYPE => {
            "JSON and TOML files reserve the names attributes, data and datatype; choose another name or format"
        }
        EXACT => "JSON and TOML files reserve it",
        _ => return Ok(()),
    };
    Err(Error::IllegalName { name: name.into(), reason })
}
