//! The few ways in which writing JSON and TOML differs. An inline table is an object with `=` for `:`.

use openpmd_core::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Json,
    Toml,
}

impl Syntax {
    /// Fails if a file of this many bytes is too large. A file is read into memory, and TOML's parser needs
    /// many times its size.
    pub(crate) fn check_size(self, object: impl std::fmt::Display, bytes: u64) -> Result<()> {
        let (limit, name) = match self {
            Self::Json => (4 << 30, "a JSON file holds at most 4 GiB"),
            Self::Toml => (64 << 20, "a TOML file holds at most 64 MiB"),
        };
        if bytes <= limit {
            return Ok(());
        }
        Err(Error::unsupported(object, format_args!("{name}; use BP or HDF5 for this much data")))
    }

    /// A name, as a key or as part of a table's header.
    pub(crate) fn name(self, name: &str, out: &mut String) {
        let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        if self == Self::Toml && !name.is_empty() && name.bytes().all(is_bare) {
            out.push_str(name);
        } else {
            string(name, out);
        }
    }

    /// What comes before a member's value.
    pub(crate) fn key(self, name: &str, out: &mut String) {
        self.name(name, out);
        out.push_str(if self == Self::Json { ":" } else { " = " });
    }

    /// An object on one line, from the names of its members and the text of their values.
    pub(crate) fn object(self, members: &[(&str, &str)]) -> String {
        let mut out = String::from("{");
        for (position, (name, value)) in members.iter().enumerate() {
            if position > 0 {
                out.push(',');
            }
            self.key(name, &mut out);
            out.push_str(value);
        }
        out + "}"
    }
}

pub(crate) fn string(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f)) {
        // TOML takes JSON's escapes, and wants one for DEL too.
        out.push_str(&serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f"));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::new();
    string(text, &mut out);
    out
}

/// An array, from the text of its items.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(","))
}
