//! Attributes: small named values on any object.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::{Datatype, Element, Scalar};

/// The attributes of one object, by name. Standard names are static, so they cost no allocation.
pub type Attributes = BTreeMap<Cow<'static, str>, Attribute>;

/// The value of an attribute.
///
/// Formats blur the line between a single value and a list of one, so the accessors take either.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, borsh::BorshSerialize, borsh::BorshDeserialize)]
#[serde(untagged)]
pub enum Attribute {
    /// One number.
    Scalar(Scalar),
    /// A list of numbers of one type.
    Array(Values),
    /// One string.
    Text(String),
    /// A list of strings.
    Texts(Vec<String>),
}

impl Attribute {
    /// The element type; none for text.
    pub fn datatype(&self) -> Option<Datatype> {
        self.raw().map(|(datatype, _)| datatype)
    }

    /// The element type and little-endian bytes of the numbers; none for text.
    pub fn raw(&self) -> Option<(Datatype, &[u8])> {
        match self {
            Self::Scalar(scalar) => Some((scalar.datatype(), scalar.as_bytes())),
            Self::Array(values) => Some((values.datatype, &values.bytes)),
            Self::Text(_) | Self::Texts(_) => None,
        }
    }

    /// The numbers, each with its stored type; none for text.
    pub fn scalars(&self) -> Option<impl ExactSizeIterator<Item = Scalar>> {
        self.raw().map(|(datatype, bytes)| scalars(datatype, bytes))
    }

    /// The one number that this holds, with its stored type.
    pub fn scalar(&self) -> Option<Scalar> {
        self.scalars().filter(|scalars| scalars.len() == 1)?.next()
    }

    /// The one number that this holds, if it fits in a `T`.
    pub fn number<T: Element>(&self) -> Option<T> {
        self.scalar()?.to()
    }

    /// The numbers, if they all fit in a `T`.
    pub fn numbers<T: Element>(&self) -> Option<Vec<T>> {
        self.scalars()?.map(|scalar| scalar.to()).collect()
    }

    /// The one string that this holds.
    pub fn text(&self) -> Option<&str> {
        match self.texts()? {
            [text] => Some(text),
            _ => None,
        }
    }

    /// The strings; none for numbers.
    pub fn texts(&self) -> Option<&[String]> {
        match self {
            Self::Text(text) => Some(std::slice::from_ref(text)),
            Self::Texts(texts) => Some(texts),
            Self::Scalar(_) | Self::Array(_) => None,
        }
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Array(values) => {
                let items: Vec<String> = values.iter().map(|scalar| scalar.to_string()).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Texts(texts) => write!(f, "{texts:?}"),
        }
    }
}

/// A list of numbers whose type is known at run time.
#[derive(Clone, Eq, borsh::BorshSerialize, borsh::BorshDeserialize)]
pub struct Values {
    datatype: Datatype,
    bytes: Vec<u8>,
}

impl Values {
    /// None unless `bytes` holds whole elements.
    pub fn from_bytes(datatype: Datatype, bytes: Vec<u8>) -> Option<Self> {
        bytes.len().is_multiple_of(datatype.size()).then_some(Self { datatype, bytes })
    }

    /// The numbers, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Scalar> {
        scalars(self.datatype, &self.bytes)
    }
}

fn scalars(datatype: Datatype, bytes: &[u8]) -> impl ExactSizeIterator<Item = Scalar> {
    bytes.chunks_exact(datatype.size()).map(move |element| Scalar::from_bytes(datatype, element))
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        // Equal long doubles may differ in their padding bytes.
        self.datatype == other.datatype && (self.bytes == other.bytes || self.iter().eq(other.iter()))
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<T: Element> From<T> for Attribute {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}

impl<T: Element> From<&[T]> for Attribute {
    fn from(values: &[T]) -> Self {
        Self::Array(Values { datatype: T::DATATYPE, bytes: bytemuck::cast_slice(values).to_vec() })
    }
}

impl<T: Element> From<Vec<T>> for Attribute {
    fn from(values: Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Attribute {
    fn from(values: [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl From<Scalar> for Attribute {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}

impl From<&str> for Attribute {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Attribute {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<Vec<String>> for Attribute {
    fn from(texts: Vec<String>) -> Self {
        Self::Texts(texts)
    }
}

impl<const N: usize> From<[&str; N]> for Attribute {
    fn from(texts: [&str; N]) -> Self {
        Self::Texts(texts.map(String::from).into())
    }
}
