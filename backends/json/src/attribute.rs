//! Attributes, in the long and the short form.

use std::borrow::Cow;
use std::collections::BTreeMap;

use openpmd_core::{Attribute, Attributes, Datatype, Dims, Scalar, Values};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::cells::{Cells, NON_FINITE};
use crate::document::Document;
use crate::syntax::{Syntax, list, quoted};
use crate::{AttributeMode, keys, types};

const STRING: &str = "STRING";
const LIST: &str = "VEC_";
const SEVEN_DOUBLES: &str = "ARR_DBL_7";

#[derive(Deserialize)]
struct Long<'a> {
    #[serde(borrow)]
    datatype: Cow<'a, str>,
    value: &'a RawValue,
    #[serde(rename = "__openpmd_exact")]
    exact: Option<&'a RawValue>,
}

/// The numbers of an attribute that the file can only approximate.
#[derive(Deserialize)]
struct Exact {
    element: String,
    list: bool,
    #[serde(with = "hex")]
    bytes: Vec<u8>,
}

/// What other readers get of an attribute; none if that is the attribute itself.
fn approximation(attribute: &Attribute, syntax: Syntax) -> Option<Attribute> {
    let (datatype, bytes) = attribute.raw()?;
    let is_list = matches!(attribute, Attribute::Array(_));
    let stored = if is_list && datatype == Datatype::Bool { Datatype::U8 } else { types::stored(datatype) };
    let (mut cells, inexact) = cells_of(attribute, syntax)?;
    if inexact.is_empty() && stored == datatype {
        return None;
    }
    if cells.is_present.contains(&false) {
        // A `null` makes openPMD-api give up on the iteration, and any number would be a lie.
        let mut text = String::new();
        Cells::of(datatype, cells.shape, bytes, Syntax::Toml).0.print(Syntax::Json, &mut text);
        return Some(text.into());
    }
    cells.datatype = stored;
    numbers(stored, is_list, cells.to_bytes().ok()?)
}

fn cells_of(attribute: &Attribute, syntax: Syntax) -> Option<(Cells, Vec<usize>)> {
    let (datatype, bytes) = attribute.raw()?;
    let length = matches!(attribute, Attribute::Array(_)).then_some(bytes.len() / datatype.size());
    Some(Cells::of(datatype, length.into_iter().collect::<Dims>(), bytes, syntax))
}

fn numbers(datatype: Datatype, is_list: bool, bytes: Vec<u8>) -> Option<Attribute> {
    if is_list {
        return Values::from_bytes(datatype, bytes).map(Attribute::Array);
    }
    (bytes.len() == datatype.size()).then(|| Scalar::from_bytes(datatype, &bytes).into())
}

/// Prints the value of the member that holds an attribute.
pub(crate) fn print(
    name: &str,
    attribute: &Attribute,
    syntax: Syntax,
    mode: AttributeMode,
    out: &mut String,
) {
    let approximation = approximation(attribute, syntax);
    let shown = approximation.as_ref().unwrap_or(attribute);
    if mode == AttributeMode::Short && approximation.is_none() && !needs_type(name, shown, syntax) {
        return print_value(shown, syntax, out);
    }
    out.push('{');
    syntax.key(keys::DATATYPE, out);
    let element = shown.datatype().map_or(STRING, types::name);
    out.extend(match shown {
        // openPMD-api has a type of its own for this one.
        Attribute::Array(values)
            if name == "unitDimension" && element == "DOUBLE" && values.iter().len() == 7 =>
        {
            ["\"", SEVEN_DOUBLES, "", "\","]
        }
        Attribute::Array(_) | Attribute::Texts(_) => ["\"", LIST, element, "\","],
        Attribute::Scalar(_) | Attribute::Text(_) => ["\"", element, "", "\","],
    });
    syntax.key(keys::VALUE, out);
    print_value(shown, syntax, out);
    if let Some((datatype, bytes)) = attribute.raw().filter(|_| approximation.is_some()) {
        out.push(',');
        syntax.key(keys::EXACT, out);
        out.push_str(&syntax.object(&[
            ("element", &quoted(datatype.name())),
            ("list", &matches!(attribute, Attribute::Array(_)).to_string()),
            ("bytes", &quoted(&hex::encode(bytes))),
        ]));
    }
    out.push('}');
}

/// Whether the bare value would be read as another value, or change the type of a constant component.
fn needs_type(name: &str, attribute: &Attribute, syntax: Syntax) -> bool {
    let Some((datatype, bytes)) = attribute.raw() else {
        return attribute.texts().is_some_and(<[_]>::is_empty);
    };
    let wraps = syntax == Syntax::Toml && datatype == Datatype::U64 && attribute.numbers::<i64>().is_none();
    name == keys::VALUE || datatype.is_complex() || bytes.is_empty() || wraps
}

fn print_value(attribute: &Attribute, syntax: Syntax, out: &mut String) {
    match attribute {
        Attribute::Text(text) => crate::syntax::string(text, out),
        Attribute::Texts(texts) => out.push_str(&list(texts.iter().map(|text| quoted(text)))),
        _ => cells_of(attribute, syntax).into_iter().for_each(|(cells, _)| cells.print(syntax, out)),
    }
}

/// Reads the value of an `attributes` member.
pub(crate) fn parse_all(text: &str, document: &Document) -> Result<Attributes, String> {
    let members: Option<BTreeMap<String, &RawValue>> =
        serde_json::from_str(text).map_err(|_| "its attributes are not an object")?;
    let attributes = members.into_iter().flatten().map(|(name, value)| match parse(value.get(), document) {
        Ok(attribute) => Ok((name.into(), attribute)),
        Err(reason) => Err(format!("attribute {name:?}{}: {reason}", document.place_of(value.get(), 0))),
    });
    attributes.collect()
}

fn parse(text: &str, document: &Document) -> Result<Attribute, String> {
    let syntax = document.syntax;
    if !text.starts_with('{') {
        return parse_short(text, syntax);
    }
    let Long { datatype, value, exact } =
        serde_json::from_str(text).map_err(|_| "an object here needs one datatype and one value")?;
    let (element, is_list) = match datatype.strip_prefix(LIST) {
        Some(element) => (element, true),
        None if datatype == SEVEN_DOUBLES => ("DOUBLE", true),
        None => (&*datatype, false),
    };
    // This is how openPMD-api writes an empty list.
    let value = if is_list && value.get() == "null" { "[]" } else { value.get() };
    let shown = if element == STRING {
        parse_strings(value).ok_or("its value is no string")?
    } else {
        parse_numbers(value, types::parse(element, document.has_narrow_long)?, syntax)?
    };
    let exact = exact.and_then(|exact| {
        let Exact { element, list, bytes } = serde_json::from_str(exact.get()).ok()?;
        numbers(Datatype::from_name(&element)?, list, bytes)
    });
    Ok(exact.filter(|exact| approximation(exact, syntax).as_ref() == Some(&shown)).unwrap_or(shown))
}

fn parse_short(text: &str, syntax: Syntax) -> Result<Attribute, String> {
    let is_non_finite = syntax == Syntax::Toml && NON_FINITE.iter().any(|(name, _)| text.contains(name));
    let datatype = match text.trim_start_matches(['[', ' ', '\n', '\r', '\t']).chars().next() {
        Some('"') if !is_non_finite => {
            return parse_strings(text).ok_or("it mixes strings and numbers".into());
        }
        Some('t' | 'f') => Datatype::Bool,
        Some(']') => Datatype::F64,
        _ if text.contains(['.', 'e', 'E', 'n']) => Datatype::F64,
        _ if text.contains('-') || syntax == Syntax::Toml => Datatype::I64,
        _ => Datatype::U64,
    };
    // A list of pairs can only be complex.
    parse_numbers(text, if text.matches('[').count() > 1 { Datatype::ComplexF64 } else { datatype }, syntax)
}

fn parse_strings(text: &str) -> Option<Attribute> {
    if text.starts_with('[') {
        serde_json::from_str(text).ok().map(Attribute::Texts)
    } else {
        serde_json::from_str(text).ok().map(Attribute::Text)
    }
}

fn parse_numbers(text: &str, datatype: Datatype, syntax: Syntax) -> Result<Attribute, String> {
    // openPMD-api writes any float that is not finite as `null`.
    let is_float = datatype.is_float() || datatype.is_complex();
    let cells = if is_float && text.contains("null") {
        Cells::parse(&text.replace("null", NON_FINITE[0].0), datatype, Syntax::Toml)
    } else {
        Cells::parse(text, datatype, syntax)
    };
    let cells = cells.map_err(|fault| fault.reason)?;
    let bytes =
        cells.to_bytes().ok().filter(|_| cells.shape.len() <= 1 && !cells.is_present.contains(&false));
    bytes
        .and_then(|bytes| numbers(datatype, !cells.shape.is_empty(), bytes))
        .ok_or_else(|| format!("its value is no {datatype}, nor a list of them"))
}
