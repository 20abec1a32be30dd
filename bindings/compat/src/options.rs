//! Option strings, and the names of formats.

use std::path::{Path, PathBuf};

use openpmd::{Result, parse_option_text};
use serde_json::Value;

/// The extensions of the files that can be read, without a dot. `h5` needs a build with HDF5.
pub const FILE_EXTENSIONS: &[&str] = if cfg!(feature = "hdf5") {
    &["json", "toml", "bp", "bp4", "bp5", "h5"]
} else {
    &["json", "toml", "bp", "bp4", "bp5"]
};

/// Lays one option string over another, and gives JSON. Tables are merged, `null` removes a key, and any other value
/// replaces the default.
pub fn merge_options(defaults: &str, overrides: &str) -> Result<String> {
    let mut merged = parse_option_text(defaults)?;
    merge(&mut merged, parse_option_text(overrides)?);
    Ok(merged.to_string())
}

fn merge(defaults: &mut Value, overrides: Value) {
    match (defaults, overrides) {
        (Value::Object(defaults), Value::Object(overrides)) => {
            for (key, value) in overrides {
                if value.is_null() {
                    defaults.remove(&key);
                } else {
                    merge(defaults.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (default, value) => *default = value,
    }
}

pub(crate) fn says_nothing(text: &str) -> bool {
    matches!(text.trim(), "" | "{}")
}

/// Whether the file name has `%T` or `%06T`.
pub(crate) fn is_pattern(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split('%').skip(1).any(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('T'))
}

/// Gives a new series whose name ends in `.%E` the extension of the backend in its options.
pub(crate) fn with_real_extension(path: PathBuf, options: &str) -> Result<PathBuf> {
    if path.extension().is_none_or(|extension| extension != "%E") {
        return Ok(path);
    }
    let backend = parse_option_text(options)?["backend"].as_str().map(str::to_lowercase);
    Ok(path.with_extension(match backend.as_deref() {
        Some("hdf5") => "h5",
        Some(text @ ("json" | "toml")) => text,
        _ => "bp5",
    }))
}

/// openPMD-api's name for the backend of a format.
pub(crate) fn backend_name(format: &str) -> &'static str {
    match format {
        "json" => "JSON",
        "toml" => "TOML",
        _ if format.starts_with("bp") => "ADIOS2",
        _ => "HDF5",
    }
}
