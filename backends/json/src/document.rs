//! A file in memory, with an outline of its objects.
//!
//! One pass checks the syntax and notes where attributes and arrays lie; they are parsed when asked for. TOML
//! is turned into JSON first.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{Error, MAX_DEPTH, Result};
use serde::Deserialize;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cells::NON_FINITE;
use crate::keys;
use crate::syntax::{self, Syntax};

pub(crate) struct Document {
    pub(crate) path: PathBuf,
    pub(crate) syntax: Syntax,
    pub(crate) has_narrow_long: bool,
    pub(crate) root: Arc<Object>,
    json: String,
}

#[derive(Default)]
pub(crate) struct Object(pub(crate) BTreeMap<String, Member>);

pub(crate) enum Member {
    Object(Arc<Object>),
    /// Not parsed yet: a range of the document's JSON.
    Text(Range<usize>),
    Value(Value),
}

impl Object {
    pub(crate) fn object(&self, key: &str) -> Option<&Arc<Self>> {
        if let Member::Object(object) = self.0.get(key)? { Some(object) } else { None }
    }

    pub(crate) fn value(&self, key: &str) -> Option<&Value> {
        if let Member::Value(value) = self.0.get(key)? { Some(value) } else { None }
    }
}

impl Document {
    pub(crate) fn parse(path: &Path, syntax: Syntax, bytes: Vec<u8>) -> Result<Self> {
        let mut json = decode(path, bytes)?;
        if syntax == Syntax::Toml {
            let table = toml::Value::Table(parse_toml(path, &json)?);
            json.clear();
            toml_to_json(&table, &mut json);
        }
        let root = match (Outliner { document: &json, depth: 0 }).outline(&json) {
            Ok(Member::Object(root)) => root,
            Ok(_) => return Err(Error::damaged(path, "its start", "it holds no object")),
            Err(error) if syntax == Syntax::Json => return Err(json_error(path, &error)),
            Err(error) => return Err(Error::damaged(path, "its tables", without_place(&error))),
        };
        let long = root.object(keys::WIDTHS).and_then(|widths| widths.value("LONG")?.as_u64());
        Ok(Self { path: path.into(), syntax, has_narrow_long: long == Some(4), root, json })
    }

    /// The JSON of a member that is not parsed yet.
    pub(crate) fn text_of(&self, object: &Object, key: &str) -> Option<&str> {
        if let Member::Text(range) = object.0.get(key)? { Some(&self.json[range.clone()]) } else { None }
    }

    /// For a message: where the byte `position` of `text`, a part of this document, is in the file.
    pub(crate) fn place_of(&self, text: &str, position: usize) -> String {
        match self.syntax {
            Syntax::Json => {
                format!(" ({})", place(self.json.as_bytes(), range_in(&self.json, text).start + position))
            }
            Syntax::Toml => String::new(),
        }
    }
}

fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

fn place(text: &[u8], position: usize) -> String {
    let before = &text[..position.min(text.len())];
    let line_start = memchr::memrchr(b'\n', before).map_or(0, |end| end + 1);
    format!(
        "line {}, column {}",
        memchr::memchr_iter(b'\n', before).count() + 1,
        before.len() - line_start + 1
    )
}

/// The text of a file, without a byte order mark.
pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let place = place(error.as_bytes(), error.utf8_error().valid_up_to());
        Error::damaged(path, place, "this is not UTF-8; save the file in that encoding")
    })?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

pub(crate) fn json_error(path: &Path, error: &serde_json::Error) -> Error {
    let remedy = if error.is_eof() { "; if it was cut short, `openpmd repair` may save a part" } else { "" };
    Error::damaged(
        path,
        format_args!("line {}, column {}", error.line(), error.column()),
        without_place(error) + remedy,
    )
}

fn without_place(error: &serde_json::Error) -> String {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason).into()
}

pub(crate) fn parse_toml(path: &Path, text: &str) -> Result<toml::Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let place =
            error.span().map_or_else(|| "its tables".into(), |span| place(text.as_bytes(), span.start));
        Error::damaged(path, place, error.message())
    })
}

/// The parser has bounded the depth.
fn toml_to_json(value: &toml::Value, out: &mut String) {
    match value {
        toml::Value::String(text) => syntax::string(text, out),
        toml::Value::Datetime(date) => syntax::string(&date.to_string(), out),
        toml::Value::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
        toml::Value::Integer(value) => out.push_str(itoa::Buffer::new().format(*value)),
        toml::Value::Float(value) if value.is_finite() => out.push_str(zmij::Buffer::new().format(*value)),
        toml::Value::Float(value) => {
            out.push_str(NON_FINITE.iter().find(|(_, named)| named == value).unwrap_or(&NON_FINITE[0]).0)
        }
        toml::Value::Array(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                toml_to_json(item, out);
            }
            out.push(']');
        }
        toml::Value::Table(members) => {
            out.push('{');
            for (position, (name, member)) in members.iter().enumerate() {
                out.extend((position > 0).then_some(','));
                Syntax::Json.key(name, out);
                toml_to_json(member, out);
            }
            out.push('}');
        }
    }
}

#[derive(Clone, Copy)]
struct Outliner<'a> {
    document: &'a str,
    depth: usize,
}

impl<'a> Outliner<'a> {
    fn outline(self, json: &'a str) -> serde_json::Result<Member> {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        let member = self.deserialize(&mut deserializer)?;
        deserializer.end().map(|()| member)
    }
}

impl<'a> DeserializeSeed<'a> for Outliner<'a> {
    type Value = Member;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Member, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! plain_values {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Member, E> {
            Ok(Member::Value(value.into()))
        }
    )*};
}

impl<'a> Visitor<'a> for Outliner<'a> {
    type Value = Member;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    plain_values!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Member, E> {
        // openPMD-api leaves `null` for a group that it has put nothing in.
        Ok(Member::Object(Arc::default()))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, items: A) -> Result<Member, A::Error> {
        Value::deserialize(SeqAccessDeserializer::new(items)).map(Member::Value)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut members: A) -> Result<Member, A::Error> {
        if self.depth > MAX_DEPTH {
            return Err(de::Error::custom(format_args!("objects are nested more than {MAX_DEPTH} deep")));
        }
        let (mut object, inner) = (Object::default(), Self { depth: self.depth + 1, ..self });
        while let Some(key) = members.next_key::<String>()? {
            if object.0.contains_key(&key) {
                return Err(de::Error::custom(format_args!("the key {key:?} appears twice")));
            }
            let is_data = key == keys::DATA && self.depth > 0;
            let member = if is_data || key == keys::ATTRIBUTES || key == keys::EXACT {
                let text = members.next_value::<&RawValue>()?.get();
                if is_data && text.starts_with('{') {
                    inner.outline(text).map_err(|error| de::Error::custom(without_place(&error)))?
                } else {
                    Member::Text(range_in(self.document, text))
                }
            } else {
                members.next_value_seed(inner)?
            };
            object.0.insert(key, member);
        }
        Ok(Member::Object(Arc::new(object)))
    }
}
