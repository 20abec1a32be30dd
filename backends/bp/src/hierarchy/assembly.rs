//! Building the tree of one or a few steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use openpmd_core::{Attribute, Datatype, Result, Tree};

use super::merge::{self, Installment};
use crate::conventions::{self, Meaning};
use crate::steps::{Content, Listing, Steps};

pub(super) struct Assembly<'a> {
    /// The only subtree to keep, if not all are wanted.
    subtree: Option<&'a str>,
    pub(super) tree: Tree,
    /// The attributes and datasets that are bools.
    pub(super) booleans: Vec<String>,
    /// Whether the steps list their groups.
    pub(super) has_group_table: bool,
    arrays: BTreeMap<String, (Datatype, Vec<Installment>)>,
}

impl<'a> Assembly<'a> {
    pub(super) fn new(subtree: Option<&'a str>) -> Self {
        Self {
            subtree,
            tree: Tree::default(),
            booleans: Vec::new(),
            has_group_table: false,
            arrays: BTreeMap::new(),
        }
    }

    pub(super) fn add_step(&mut self, steps: &dyn Steps, step: usize) -> Result<Listing> {
        let subtree = self.subtree;
        let is_wanted = |path: &str| subtree.is_none() || conventions::subtree(path) == subtree;
        let mut redeclared = Vec::new();
        // Attributes come object by object, so each run of them costs one walk down the tree.
        let (mut owner, mut run) = (String::new(), Vec::new());
        let listing = steps.attributes(step, &mut |name, value| {
            match Meaning::of(name) {
                Meaning::Attribute { object, name } if is_wanted(object) => {
                    if object != owner {
                        self.attach(&owner, &mut run, &mut redeclared)?;
                        object.clone_into(&mut owner);
                    }
                    run.push((name.to_owned(), value()?));
                }
                Meaning::Group(path) if is_wanted(path) => {
                    self.has_group_table = true;
                    self.tree.insert(path)?;
                }
                Meaning::Boolean(path) => self.booleans.push(path.into()),
                _ => {}
            }
            Ok(())
        })?;
        self.attach(&owner, &mut run, &mut redeclared)?;
        redeclared.sort_unstable();

        for variable in steps.variables(step)?.into_iter().filter(|variable| is_wanted(&variable.name)) {
            let (datatype, array) = match variable.content {
                Content::Array(kind, array) => (kind.datatype, array),
                Content::Value(value) => match value.scalar() {
                    Some(scalar) => (scalar.datatype(), merge::single_value(scalar)),
                    None => continue,
                },
            };
            self.tree.insert(&variable.name)?;
            let is_redeclared = redeclared.binary_search(&variable.name).is_ok();
            let (known_type, installments) =
                self.arrays.entry(variable.name).or_insert((datatype, Vec::new()));
            if std::mem::replace(known_type, datatype) != datatype {
                installments.clear();
            }
            installments.push(Installment { array, is_redeclared });
        }
        Ok(listing)
    }

    /// Moves a run of attributes to their object, noting datasets whose attributes are written a second time.
    fn attach(
        &mut self,
        object: &str,
        run: &mut Vec<(String, Attribute)>,
        redeclared: &mut Vec<String>,
    ) -> Result<()> {
        let node = self.tree.insert(object)?;
        for (name, value) in run.drain(..) {
            if name == "shape" {
                // A constant takes the place of what earlier steps stored.
                self.arrays.remove(object);
            }
            if node.attributes.insert(name.into(), value).is_some() && self.arrays.contains_key(object) {
                redeclared.push(object.into());
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Tree {
        for path in &self.booleans {
            let (object, name) = conventions::split(path);
            if let Some((datatype @ Datatype::U8, _)) = self.arrays.get_mut(path) {
                *datatype = Datatype::Bool;
            } else if let Some(value) =
                self.tree.get_mut(object).and_then(|node| node.attributes.get_mut(name))
            {
                mark_boolean(value);
            }
        }
        for (path, (datatype, installments)) in self.arrays {
            if let Some(node) = self.tree.get_mut(&path) {
                node.dataset = Some(Arc::new(move || merge::dataset(&path, datatype, &installments)));
            }
        }
        self.tree
    }
}

pub(super) fn mark_boolean(value: &mut Attribute) {
    if let Some((Datatype::U8, bytes)) = value.raw() {
        let flags: Vec<bool> = bytes.iter().map(|&byte| byte != 0).collect();
        *value = if matches!(value, Attribute::Scalar(_)) { flags[0].into() } else { flags.into() };
    }
}
