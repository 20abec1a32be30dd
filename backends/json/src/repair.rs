//! Making a plain document of what a killed writer left.
//!
//! One of ours leaves a commit half done. openPMD-api writes the whole file anew each time, and leaves its start.

use std::fmt;
use std::fs::File;
use std::path::Path;

use openpmd_core::disk::Mender;
use openpmd_core::{Context, Error, IoContext, Probe, Repair, RepairMode, Result};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::document::{Document, Member, Object};
use crate::file::Tail;
use crate::keys;
use crate::syntax::Syntax;

pub(crate) fn repair(path: &Path, syntax: Syntax, mode: RepairMode, context: &Context) -> Result<Repair> {
    let mut mender = Mender::new(mode, context);
    mender.lock(path)?;
    let file = File::open(path).at(path)?;
    let length = file.metadata().at(path)?.len();
    let last_tail = Tail::read(&file, length, syntax);
    if let Some(tail) = last_tail.as_ref().filter(|tail| tail.end() == length) {
        match tail.state() {
            Probe::Unfinished => return Err(no_iteration(path)),
            Probe::Active => {
                mender.report.changes.push(CLOSE.into());
                let (position, flag) = tail.closing_flag();
                mender.set_flag(path, position, flag)?;
            }
            _ => drop(Document::parse(
                path,
                syntax,
                crate::file::read_committed(&file, path, syntax, context)?,
            )?),
        }
        return Ok(mender.report);
    }

    // A commit under way is the old document, the addition and two tails.
    syntax.check_size(path.display(), length / 3)?;
    let mut bytes = std::fs::read(path).at(path)?;
    // The copy of a tail follows a NUL byte. A tail just before that is of the old commit or of the whole new one.
    let end_of_text = memchr::memchr(0, &bytes).unwrap_or(bytes.len());
    if let Some(tail) = Tail::read(&file, end_of_text as u64, syntax).or(last_tail) {
        if tail.state() == Probe::Unfinished {
            return Err(no_iteration(path));
        }
        mender.report.changes.extend(["remove what its writer's last commit left over".into(), CLOSE.into()]);
        tail.close_document(&mut bytes);
    } else {
        let salvaged = (syntax == Syntax::Json).then(|| Salvage::of_cut(&bytes[..end_of_text])).flatten();
        match salvaged {
            _ if bytes.iter().all(|&byte| byte == 0) => return Err(no_iteration(path)),
            None => {
                let root = Document::parse(path, syntax, bytes)?.root;
                return if is_skeleton(&root) { Err(no_iteration(path)) } else { Ok(mender.report) };
            }
            Some(Salvage { iterations: 0, .. }) => return Err(no_iteration(path)),
            Some(Salvage { has_attributes: false, .. }) => {
                let reason = "it is cut short, before the attributes of the series";
                return Err(Error::damaged(path, "its end", reason));
            }
            Some(Salvage { iterations, end, depth, .. }) => {
                mender
                    .report
                    .changes
                    .push(format!("end the cut text after its {iterations} whole iteration(s)"));
                if depth > 1 {
                    mender.report.losses.push("the iterations that came later in the text".into());
                }
                mender
                    .report
                    .doubts
                    .push("openPMD-api writes open iterations too, which may have holes".into());
                bytes.truncate(end);
                bytes.extend(std::iter::repeat_n(b'}', depth).chain(*b"\n"));
            }
        }
    }
    Document::parse(path, syntax, bytes.clone())?;
    mender.replace(path, &bytes)?;
    Ok(mender.report)
}

const CLOSE: &str = "mark it as closed, which its writer never did";

/// What openPMD-api writes first: no attributes, and iterations with nothing in them.
fn is_skeleton(root: &Object) -> bool {
    let is_empty = |member: &Member| matches!(member, Member::Object(object) if object.0.is_empty());
    !root.0.contains_key(keys::ATTRIBUTES)
        && root.object(keys::DATA).is_none_or(|base| base.0.values().all(is_empty))
}

fn no_iteration(path: &Path) -> Error {
    Error::NoSeries { path: path.into(), reason: "it holds no whole iteration".into() }
}

/// The whole members of the root and of `/data` in a text that ends early.
#[derive(Default)]
struct Salvage {
    has_attributes: bool,
    iterations: usize,
    /// That of the last whole member, and the number of objects that are open there.
    end: usize,
    depth: usize,
}

impl Salvage {
    /// None if the text is whole, or has some other fault.
    fn of_cut(text: &[u8]) -> Option<Self> {
        // A number that lacks its last digits would count as another fault.
        let text = &text[..=text.iter().rposition(|byte| !b".eE+-".contains(byte))?];
        let mut found = Self::default();
        let members = Members { text, depth: 1, found: &mut found };
        let outcome = members.deserialize(&mut serde_json::Deserializer::from_slice(text));
        outcome.is_err_and(|error| error.is_eof()).then_some(found)
    }
}

struct Members<'a> {
    text: &'a [u8],
    depth: usize,
    found: &'a mut Salvage,
}

impl<'de> DeserializeSeed<'de> for Members<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Members<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let Self { text, depth, found } = self;
        while let Some(key) = members.next_key::<String>()? {
            if depth == 1 && key == keys::DATA {
                members.next_value_seed(Members { text, depth: 2, found })?;
                if let Some(brace) = memchr::memchr(b'}', &text[found.end..]).filter(|_| found.depth == 2) {
                    (found.end, found.depth) = (found.end + brace + 1, 1);
                }
                continue;
            }
            let value = members.next_value::<&RawValue>()?.get();
            (found.end, found.depth) = (value.as_ptr().addr() - text.as_ptr().addr() + value.len(), depth);
            match (depth, key == keys::ATTRIBUTES) {
                (1, true) => found.has_attributes = true,
                (2, false) => found.iterations += 1,
                _ => {}
            }
        }
        Ok(())
    }
}
