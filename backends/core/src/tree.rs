//! A tree of nodes in memory, for backends that parse their metadata in one go.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use crate::{Attributes, Dataset, Error, Node, Result};

/// The deepest that objects may be nested.
pub const MAX_DEPTH: usize = 64;

/// Builds a block table when somebody first needs it.
pub type LazyDataset = Arc<dyn Fn() -> Result<Dataset> + Send + Sync>;

/// A [`Node`] with everything below it.
#[derive(Clone, Default)]
pub struct Tree {
    /// The attributes of this node.
    pub attributes: Attributes,
    /// Set if this node is a dataset.
    pub dataset: Option<LazyDataset>,
    children: BTreeMap<String, Arc<Tree>>,
    table: OnceLock<Arc<Dataset>>,
}

impl Tree {
    /// The node at a `/`-separated path, which is made a group if it is missing.
    pub fn insert(&mut self, path: &str) -> Result<&mut Self> {
        let mut node = self;
        for (depth, name) in names(path).enumerate() {
            if depth == MAX_DEPTH {
                return Err(Error::too_deep(path));
            }
            node = Arc::make_mut(node.children.entry(name.into()).or_default());
        }
        Ok(node)
    }

    /// The node at a `/`-separated path, if there is one.
    pub fn get_mut(&mut self, path: &str) -> Option<&mut Self> {
        names(path).try_fold(self, |node, name| node.children.get_mut(name).map(Arc::make_mut))
    }
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}

impl Node for Tree {
    fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    fn children(&self) -> Result<Vec<String>> {
        Ok(self.children.keys().cloned().collect())
    }

    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>> {
        Ok(self.children.get(name).map(|child| child.clone() as Arc<dyn Node>))
    }

    fn is_dataset(&self) -> bool {
        self.dataset.is_some()
    }

    fn dataset(&self) -> Result<Option<Arc<Dataset>>> {
        let Some(build) = &self.dataset else { return Ok(None) };
        if self.table.get().is_none() {
            let _ = self.table.set(Arc::new(build()?));
        }
        Ok(self.table.get().cloned())
    }
}
