//! Telling a series from other JSON and TOML by the two ends of the file.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memmem;
use openpmd_core::{Error, IoContext, Probe, Result};
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use crate::file::Tail;
use crate::keys;
use crate::syntax::Syntax;

/// The bytes looked at from each end. Only `data` is large, so the root's other keys are near one of them.
const WINDOW: u64 = 16 << 10;

pub(crate) fn probe(path: &Path, syntax: Syntax, extension: &str) -> Result<Probe> {
    let metadata = path.metadata().at(path)?;
    if !metadata.is_file() {
        return Ok(Probe::Foreign);
    }
    let (file, length) = (File::open(path).at(path)?, metadata.len());
    if let Some(tail) = Tail::read(&file, length, syntax) {
        return Ok(tail.state());
    }
    let window = |start: u64| {
        let mut bytes = vec![0; WINDOW.min(length) as usize];
        let read = file.read_at(&mut bytes, start).at(path)?;
        bytes.truncate(read);
        Ok::<_, Error>(bytes)
    };
    let head = window(0)?;
    // A writer that died in the first step of its first commit has left a part of a copy after the blank document.
    let before_copy = memchr::memchr(0, &head).and_then(|end| Tail::read(&file, end as u64, syntax));
    if let Some(tail) = before_copy {
        return Ok(tail.state());
    }
    if path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension)) {
        match head[..] {
            [] => return Ok(Probe::Unfinished),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                return Err(Error::unsupported(path.display(), "it is in UTF-16; save it as UTF-8"));
            }
            _ => {}
        }
    }
    let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
    let ends = [head, b"\n", &window(length.saturating_sub(WINDOW))?].concat();
    let is_series = match syntax {
        Syntax::Json => is_json_series(head, &ends),
        Syntax::Toml => is_toml_series(head, &ends),
    };
    Ok(if is_series { Probe::Ready } else { Probe::Foreign })
}

fn has(text: &[u8], part: &str) -> bool {
    memmem::find(text, part.as_bytes()).is_some()
}

/// A file with a syntax error passes too, so that opening it can say where that is.
fn is_json_series(head: &[u8], ends: &[u8]) -> bool {
    let mut found = Vec::new();
    let outcome = serde_json::Deserializer::from_slice(head).deserialize_map(RootKeys(&mut found));
    let has_key = |key: &str| found.iter().any(|known| known == key);
    let is_broken =
        outcome.is_err_and(|error| error.is_syntax()) && matches!(head.first(), Some(b'{' | b'/'));
    let has_layout = has_key(keys::DATA) || found == [keys::ATTRIBUTES] || is_broken;
    has_key(keys::INTERNAL)
        || has_key(keys::WIDTHS)
        || (has_layout && has(ends, "\"attributes\"") && has(ends, "\"openPMD\""))
}

fn is_toml_series(head: &[u8], ends: &[u8]) -> bool {
    let starts_line = |start: &str| {
        ends.split(|&byte| byte == b'\n').any(|line| {
            let line = line.trim_ascii_start();
            line.strip_prefix(b"[").unwrap_or(line).starts_with(start.as_bytes())
        })
    };
    // Binary formats have a NUL in their first bytes.
    let is_text = !head.starts_with(b"{") && !head.iter().take(64).any(|&byte| byte == 0);
    let has_version = starts_line(keys::ATTRIBUTES) && has(ends, "openPMD") && has(ends, "basePath");
    is_text && (starts_line(keys::INTERNAL) || starts_line(keys::WIDTHS) || has_version)
}

/// Collects the keys of an object until it ends, or the text does.
struct RootKeys<'a>(&'a mut Vec<String>);

impl<'de> Visitor<'de> for RootKeys<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(key) = members.next_key()? {
            self.0.push(key);
            members.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}
