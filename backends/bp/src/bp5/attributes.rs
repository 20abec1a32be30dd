//! Attribute blocks.

use std::sync::LazyLock;

use openpmd_core::{Attribute, Datatype, Error, Result, Scalar, Values};

use super::ffs::{self, Description, DescriptionBuilder, Field, Record, RecordBuilder, Struct, offset_of};
use super::types::{self, STRING};
use crate::bytes::{Bytes, Malformed, Parsed};
use crate::flatten::FlatAttributes;
use crate::steps::AttributeVisitor;

/// The first character of a name is this plus the type code, plus `ARRAY` for a list.
const TYPE_BASE: u8 = b'0';
const ARRAY: u8 = 18;

const UNKNOWN_TYPE: Malformed = Malformed("an attribute has an unknown type");

/// The two encodings of ADIOS2.
pub(super) enum AttributeFormat {
    /// The default: a list of numeric attributes and one of strings.
    Lists([List; 2]),
    /// With `UseOneTimeAttributes=false`: a field for each attribute.
    Fields { fields: Vec<(String, InlineValue)>, flat_size: Option<usize> },
}

/// The offsets of a list's length and pointer, then the size of an item and the offsets in it.
pub(super) struct List {
    count: usize,
    items: usize,
    item_size: usize,
    name: usize,
    length: usize,
    values: usize,
}

/// A value that is a field of a record, or a list that such a field points to.
pub(super) struct InlineValue {
    /// None for text.
    datatype: Option<Datatype>,
    offset: usize,
    /// For a list, the offset of its length.
    count: Option<usize>,
}

impl InlineValue {
    /// None for a type that no attribute can have.
    pub(super) fn single(field: &Field<'_>) -> Option<Self> {
        let element = field.type_name.split('[').next()?;
        let datatype = if element == "string" { None } else { Some(types::of_ffs(element, field.size)?) };
        Some(Self { datatype, offset: field.offset, count: None })
    }

    pub(super) fn read(&self, record: Record<'_>) -> Parsed<Attribute> {
        match (self.datatype, self.count) {
            (None, None) => Ok(Attribute::Text(record.string(self.offset)?.into())),
            (None, Some(count)) => strings(record, self.offset, record.word(count)?).map(Attribute::Texts),
            (Some(datatype), None) => numeric(datatype, record.0.part(self.offset, datatype.size())?, false),
            (Some(datatype), Some(count)) => {
                numeric(datatype, record.items(self.offset, record.word(count)?, datatype.size())?, true)
            }
        }
    }
}

impl AttributeFormat {
    pub(super) fn parse(description: &[u8]) -> Parsed<Self> {
        let structs = ffs::structs(description)?;
        let (top, fields) = (structs[0], structs[0].fields()?);
        if top.name()? != "GenericAttributes" {
            return Self::parse_fields(top, &fields);
        }
        let list = |item: &str, [count, items, length]: [&str; 3]| {
            let item = structs
                .iter()
                .find(|other| other.name().is_ok_and(|name| name == item))
                .ok_or(UNKNOWN_TYPE)?;
            let item_fields = item.fields()?;
            Ok(List {
                count: offset_of(&fields, count)?,
                items: offset_of(&fields, items)?,
                item_size: item.size()?.max(1),
                name: offset_of(&item_fields, "name")?,
                length: offset_of(&item_fields, length)?,
                values: offset_of(&item_fields, "Values")?,
            })
        };
        Ok(Self::Lists([
            list("PrimAttr", ["PrimAttrCount", "PrimAttrs", "TotalElementSize"])?,
            list("StrAttr", ["StrAttrCount", "StrAttrs", "ElementCount"])?,
        ]))
    }

    fn parse_fields(top: Struct<'_>, all: &[Field<'_>]) -> Parsed<Self> {
        let (mut fields, mut rest) = (Vec::new(), all.iter());
        while let Some(field) = rest.next() {
            let attribute = if let Some(typed) = field.name.strip_prefix("BPg_") {
                let mut parts = typed.splitn(3, '_').skip(1);
                let datatype = parts.next().and_then(|code| types::datatype(code.parse().ok()?));
                parts.next().zip(InlineValue::single(field).map(|value| InlineValue { datatype, ..value }))
            } else {
                rest.next().and_then(|list| {
                    let value = InlineValue { count: Some(field.offset), ..InlineValue::single(list)? };
                    Some((list.name.strip_prefix("BPG_")?, value))
                })
            };
            fields.push(attribute.map(|(name, value)| (name.to_owned(), value)).ok_or(UNKNOWN_TYPE)?);
        }
        let is_flat = fields.iter().all(|(_, value)| value.datatype.is_some() && value.count.is_none());
        Ok(Self::Fields { fields, flat_size: is_flat.then_some(top.size()?) })
    }

    pub(super) fn visit(
        &self,
        block: &[u8],
        damaged: &dyn Fn(Malformed) -> Error,
        visit: AttributeVisitor<'_>,
    ) -> Result<()> {
        match self {
            Self::Lists(lists) => {
                let record = Record::new(block).map_err(damaged)?;
                lists.iter().try_for_each(|list| list.visit(record, damaged, visit))
            }
            Self::Fields { fields, flat_size } => {
                let record = flat_size
                    .map_or_else(|| Record::new(block), |size| Record::without_pointers(block, size));
                let record = record.map_err(damaged)?;
                fields
                    .iter()
                    .try_for_each(|(name, value)| visit(name, &|| value.read(record).map_err(damaged)))
            }
        }
    }
}

impl List {
    fn visit(
        &self,
        record: Record<'_>,
        damaged: &dyn Fn(Malformed) -> Error,
        visit: AttributeVisitor<'_>,
    ) -> Result<()> {
        let count = record.word(self.count).map_err(damaged)?;
        let first = record.follow(self.items, count, self.item_size).map_err(damaged)?;
        for item in (0..count).map(|number| first + number * self.item_size) {
            let typed_name = record.string(item + self.name).map_err(damaged)?;
            let (code, name) = typed_name.split_at_checked(1).ok_or_else(|| damaged(UNKNOWN_TYPE))?;
            visit(name, &|| {
                self.value(record, item, code.as_bytes()[0].wrapping_sub(TYPE_BASE)).map_err(damaged)
            })?;
        }
        Ok(())
    }

    fn value(&self, record: Record<'_>, item: usize, code: u8) -> Parsed<Attribute> {
        let (is_list, length) = (code >= ARRAY, record.word(item + self.length)?);
        let code = if is_list { code - ARRAY } else { code };
        if code != STRING {
            return numeric(
                types::datatype(code).ok_or(UNKNOWN_TYPE)?,
                record.items(item + self.values, length, 1)?,
                is_list,
            );
        }
        let mut texts = strings(record, item + self.values, length)?;
        Ok(if is_list { Attribute::Texts(texts) } else { Attribute::Text(texts.pop().unwrap_or_default()) })
    }
}

fn numeric(datatype: Datatype, bytes: &[u8], is_list: bool) -> Parsed<Attribute> {
    if !is_list && bytes.len() == datatype.size() {
        return Ok(Scalar::from_bytes(datatype, bytes).into());
    }
    Values::from_bytes(datatype, bytes.to_vec())
        .map(Attribute::Array)
        .ok_or(Malformed("an attribute has the wrong size"))
}

fn strings(record: Record<'_>, pointer: usize, count: usize) -> Parsed<Vec<String>> {
    let first = record.follow(pointer, count, 8)?;
    // Pointers could all name one long string, and so claim far more memory than the file has bytes.
    let mut budget = record.0.len();
    let string = |number| {
        let text = record.string(first + 8 * number)?;
        budget =
            budget.checked_sub(text.chars().count()).ok_or(Malformed("the strings of a list overlap"))?;
        Ok(text.into())
    };
    (0..count).map(string).collect()
}

const ITEM_SIZE: usize = 24;

/// The format of the blocks that we write: ADIOS2's default.
pub(super) static DESCRIPTION: LazyLock<Description> = LazyLock::new(|| {
    let mut description = DescriptionBuilder::new();
    let lists = [
        Field::new("PrimAttrCount", "integer", 8, 0),
        Field::new("PrimAttrs", "PrimAttr[PrimAttrCount]", ITEM_SIZE, 8),
        Field::new("StrAttrCount", "integer", 8, 16),
        Field::new("StrAttrs", "StrAttr[StrAttrCount]", ITEM_SIZE, 24),
    ];
    description.add("GenericAttributes", 32, &lists);
    for (name, length, values, size) in [
        ("StrAttr", "ElementCount", "string[ElementCount]", 8),
        ("PrimAttr", "TotalElementSize", "char[TotalElementSize]", 1),
    ] {
        let fields = [
            Field::new("name", "string", 8, 0),
            Field::new(length, "integer", 8, 8),
            Field::new("Values", values, size, 16),
        ];
        description.add(name, ITEM_SIZE, &fields);
    }
    description.finish()
});

pub(super) fn encode(attributes: &FlatAttributes<'_>, out: &mut Vec<u8>) {
    let mut record = RecordBuilder::new(out, DESCRIPTION.id, 32);
    for (list, holds_text) in [(0, false), (16, true)] {
        let members = || attributes.list.iter().filter(|(_, value)| value.texts().is_some() == holds_text);
        let count = members().count();
        record.set(list, count);
        let first = record.point_with(list + 8, |out| out.resize(out.len() + count * ITEM_SIZE, 0));
        for ((name, value), item) in members().zip((first..).step_by(ITEM_SIZE)) {
            let is_list = matches!(**value, Attribute::Array(_) | Attribute::Texts(_));
            let code =
                TYPE_BASE + value.datatype().map_or(STRING, types::code) + if is_list { ARRAY } else { 0 };
            record.point_to_string(
                item,
                [&*char::from(code).encode_utf8(&mut [0; 4])].into_iter().chain(*name),
            );
            if let Some((_, bytes)) = value.raw() {
                record.set(item + 8, bytes.len());
                record.point_with(item + 16, |out| out.extend_from_slice(bytes));
            } else if let Some(texts) = value.texts() {
                record.set(item + 8, texts.len());
                let pointers = record.point(item + 16, texts.iter().map(|_| 0u64));
                for (text, pointer) in texts.iter().zip((pointers..).step_by(8)) {
                    record.point_to_string(pointer, [text.as_str()]);
                }
            }
        }
    }
    record.finish();
}
