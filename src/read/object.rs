//! What all objects of a series have: a path, attributes and children.

use std::fmt;
use std::sync::Arc;

use openpmd_core::{Context, Node};

use crate::standard::names;
use crate::{Attribute, Attributes, Element, Error, Result};

/// A group or dataset as it is stored. Every read handle dereferences to one.
#[derive(Clone)]
pub struct Object {
    pub(crate) node: Arc<dyn Node>,
    pub(crate) context: Context,
    path: Arc<str>,
}

impl Object {
    pub(crate) fn root(node: Arc<dyn Node>, context: &Context) -> Self {
        Self::at(node, "/", context)
    }

    pub(super) fn at(node: Arc<dyn Node>, path: &str, context: &Context) -> Self {
        Self { node, context: context.clone(), path: path.into() }
    }

    /// Where the object is in its file, such as `/data/100/fields/E`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// All attributes, standard ones included, as stored.
    pub fn attributes(&self) -> &Attributes {
        self.node.attributes()
    }

    /// The attribute of this name.
    pub fn attribute(&self, name: &str) -> Result<&Attribute> {
        let known = || self.attributes().keys().map(ToString::to_string).collect();
        self.attributes().get(name).ok_or_else(|| self.unknown("attribute", name, known()))
    }

    /// An attribute that is one number, in any type that fits in a `T`.
    pub fn number<T: Element>(&self, name: &str) -> Result<T> {
        self.typed(name, Attribute::number, format_args!("one {}", T::DATATYPE))
    }

    /// An attribute that is a list of numbers, or one number.
    pub fn numbers<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        self.typed(name, Attribute::numbers, format_args!("a list of {}", T::DATATYPE))
    }

    /// An attribute that is one string.
    pub fn text(&self, name: &str) -> Result<&str> {
        self.typed(name, Attribute::text, format_args!("a string"))
    }

    /// An attribute that is a list of strings, or one string.
    pub fn texts(&self, name: &str) -> Result<&[String]> {
        self.typed(name, Attribute::texts, format_args!("a list of strings"))
    }

    /// The names of the objects directly below this one, sorted, whether or not the standard knows them.
    pub fn child_names(&self) -> Result<Vec<String>> {
        self.node.children()
    }

    /// The object of that name directly below this one.
    pub fn child(&self, name: &str) -> Result<Self> {
        self.child_of_kind("object", name)
    }

    /// Whether this is an array, stored or constant, and so can be a [`RecordComponent`](crate::RecordComponent).
    pub fn is_component(&self) -> Result<bool> {
        let has = |name| self.attributes().contains_key(name);
        Ok(self.node.is_dataset()
            || (has(names::VALUE) && has(names::SHAPE) && self.child_names()?.is_empty()))
    }

    pub(crate) fn child_of_kind(&self, kind: &'static str, name: &str) -> Result<Self> {
        match self.find(name)? {
            Some(child) => Ok(child),
            None => Err(self.unknown(kind, name, self.child_names()?)),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Option<Self>> {
        let child =
            |node| Self { node, context: self.context.clone(), path: names::join(&self.path, name).into() };
        Ok(self.node.child(name)?.map(child))
    }

    /// The object at a `/`-separated path below this one.
    pub(crate) fn descend(&self, path: &str) -> Result<Option<Self>> {
        let mut names = path.split('/').filter(|name| !matches!(*name, "" | "."));
        names.try_fold(Some(self.clone()), |object, name| object.map_or(Ok(None), |object| object.find(name)))
    }

    /// For the factors and offsets that openPMD 2.0 lets a file leave out.
    pub(crate) fn number_or(&self, name: &str, default: f64) -> Result<f64> {
        if self.attributes().contains_key(name) { self.number(name) } else { Ok(default) }
    }

    pub(crate) fn unknown(&self, kind: &'static str, name: &str, known: Vec<String>) -> Error {
        Error::UnknownName { parent: self.path().into(), kind, name: name.into(), known }
    }

    fn typed<'a, T>(
        &'a self,
        name: &str,
        get: fn(&'a Attribute) -> Option<T>,
        wanted: fmt::Arguments<'_>,
    ) -> Result<T> {
        let value = self.attribute(name)?;
        get(value).ok_or_else(|| {
            Error::invalid_attribute(self.path(), name, format_args!("is {value}, not {wanted}"))
        })
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.path).finish()
    }
}
