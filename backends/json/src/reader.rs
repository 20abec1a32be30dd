//! A document as a tree of nodes.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use openpmd_core::engine::lock;
use openpmd_core::{Attributes, Context, Dataset, Error, IoContext, Node, Reader, Result};

use crate::document::{Document, Member, Object};
use crate::syntax::Syntax;
use crate::{attribute, dataset, file, keys};

/// Nodes from this depth on keep their children, and so their parsed values. That is an iteration and what it
/// holds; the nodes above live as long as the file is open.
const ITERATION_DEPTH: usize = 2;

pub(crate) struct TextReader(Arc<TextNode>);

impl TextReader {
    pub(crate) fn open(path: &Path, syntax: Syntax, context: &Context) -> Result<Self> {
        let bytes = file::read_committed(&File::open(path).at(path)?, path, syntax, context)?;
        let document = Arc::new(Document::parse(path, syntax, bytes)?);
        Ok(Self(TextNode::new(&document, &document.root, "/".into(), 0)?))
    }
}

impl Reader for TextReader {
    fn root(&self) -> Result<Arc<dyn Node>> {
        Ok(self.0.clone())
    }

    fn has_commits(&self) -> Result<bool> {
        Ok(self.0.object.0.contains_key(keys::SEAL))
    }
}

struct TextNode {
    document: Arc<Document>,
    object: Arc<Object>,
    path: String,
    depth: usize,
    attributes: Attributes,
    children: Mutex<HashMap<String, Arc<TextNode>>>,
    table: OnceLock<Arc<Dataset>>,
}

impl TextNode {
    fn new(document: &Arc<Document>, object: &Arc<Object>, path: String, depth: usize) -> Result<Arc<Self>> {
        let attributes =
            document.text_of(object, keys::ATTRIBUTES).map(|text| attribute::parse_all(text, document));
        Ok(Arc::new(Self {
            attributes: (attributes.transpose().map(Option::unwrap_or_default))
                .map_err(|reason| Error::damaged(&document.path, &path, reason))?,
            document: document.clone(),
            object: object.clone(),
            path,
            depth,
            children: Mutex::default(),
            table: OnceLock::new(),
        }))
    }

    fn member(&self, name: &str) -> Option<&Arc<Object>> {
        let is_hidden =
            self.is_dataset() || (self.depth == 0 && matches!(name, keys::INTERNAL | keys::WIDTHS));
        self.object.object(name).filter(|_| !is_hidden)
    }
}

impl Node for TextNode {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn children(&self) -> Result<Vec<String>> {
        Ok(self.object.0.keys().filter(|name| self.member(name).is_some()).cloned().collect())
    }

    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>> {
        if let Some(child) = lock(&self.children).get(name) {
            return Ok(Some(child.clone()));
        }
        let Some(object) = self.member(name) else { return Ok(None) };
        let path = format!("{}/{name}", self.path.trim_end_matches('/'));
        let child = Self::new(&self.document, object, path, self.depth + 1)?;
        if self.depth >= ITERATION_DEPTH {
            lock(&self.children).insert(name.into(), child.clone());
        }
        Ok(Some(child))
    }

    /// Either key will do, so that a dataset which lacks the other is an error and not an empty group.
    fn is_dataset(&self) -> bool {
        let has_data = matches!(self.object.0.get(keys::DATA), Some(Member::Text(_)));
        has_data || (self.depth > 0 && self.object.value(keys::DATATYPE).is_some())
    }

    fn dataset(&self) -> Result<Option<Arc<Dataset>>> {
        if self.is_dataset() && self.table.get().is_none() {
            let _ = self.table.set(Arc::new(dataset::read(&self.document, &self.object, &self.path)?));
        }
        Ok(self.table.get().cloned())
    }
}
