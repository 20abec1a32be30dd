//! The header of a commit: its objects, as JSON.

use openpmd::{Attribute, Datatype, Scalar, ValueRange, Values};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Object {
    pub(crate) path: String,
    pub(crate) attributes: Vec<(String, Value)>,
    pub(crate) array: Option<Array>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Array {
    pub(crate) datatype: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Block {
    /// The offset and the extent along each axis.
    pub(crate) sides: Vec<(usize, usize)>,
    pub(crate) writer: u32,
    /// Within the commit's values.
    pub(crate) position: u64,
    pub(crate) length: u64,
    pub(crate) range: Option<[Value; 2]>,
    pub(crate) checksum: Option<u32>,
}

/// Numbers are kept as their type's name and their bytes, so that every bit survives.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Value {
    Scalar(String, Vec<u8>),
    Array(String, Vec<u8>),
    Text(String),
    Texts(Vec<String>),
}

pub(crate) fn datatype(name: &str) -> Option<Datatype> {
    Datatype::ALL.iter().copied().find(|datatype| datatype.name() == name)
}

impl Block {
    pub(crate) fn range(&self) -> Option<ValueRange> {
        let [min, max] = self.range.clone()?.map(|bound| bound.into_attribute()?.scalar());
        ValueRange::new(min?, max?)
    }
}

impl Value {
    pub(crate) fn new(attribute: &Attribute) -> Self {
        let (name, bytes) =
            attribute.raw().map(|(datatype, bytes)| (datatype.name(), bytes)).unwrap_or_default();
        match attribute {
            Attribute::Scalar(_) => Self::Scalar(name.into(), bytes.into()),
            Attribute::Array(_) => Self::Array(name.into(), bytes.into()),
            Attribute::Text(text) => Self::Text(text.clone()),
            Attribute::Texts(texts) => Self::Texts(texts.clone()),
        }
    }

    /// None if the file is damaged.
    pub(crate) fn into_attribute(self) -> Option<Attribute> {
        Some(match self {
            Self::Scalar(name, bytes) => {
                Scalar::from_bytes(datatype(&name).filter(|datatype| datatype.size() == bytes.len())?, &bytes)
                    .into()
            }
            Self::Array(name, bytes) => Attribute::Array(Values::from_bytes(datatype(&name)?, bytes)?),
            Self::Text(text) => text.into(),
            Self::Texts(texts) => texts.into(),
        })
    }
}
