//! The attributes that a step takes over from earlier ones, since ADIOS2 writes only what changes.

use std::collections::{BTreeMap, BTreeSet};

use openpmd_core::{Attribute, Result};

use super::assembly::Assembly;
use crate::conventions::Meaning;
use crate::steps::Steps;

/// The steps at which an attribute changed, and its values from then on.
type Changes = Vec<(usize, Attribute)>;

#[derive(Default)]
pub(super) struct Inheritance {
    objects: BTreeMap<String, BTreeMap<String, Changes>>,
    booleans: BTreeSet<String>,
    /// The number of steps taken in.
    collected: usize,
    /// Nothing is known of the attributes from this step on.
    first_damaged: Option<usize>,
}

impl Inheritance {
    /// Takes in the steps before `end` that it has not seen yet.
    pub(super) fn collect(&mut self, steps: &dyn Steps, end: usize) {
        if self.first_damaged.is_some() || end <= self.collected {
            return;
        }
        let _span = tracing::debug_span!("collect attributes", end).entered();
        self.first_damaged = (std::mem::replace(&mut self.collected, end)..end).find(|&step| {
            let outcome = steps.attributes(step, &mut |name, value| {
                match Meaning::of(name) {
                    Meaning::Attribute { object, name } => {
                        let changes =
                            self.objects.entry(object.into()).or_default().entry(name.into()).or_default();
                        let value = value()?;
                        if changes.last().is_none_or(|(_, last)| *last != value) {
                            changes.push((step, value));
                        }
                    }
                    Meaning::Boolean(path) => self.booleans.extend([path.into()]),
                    Meaning::Group(_) | Meaning::Internal => {}
                }
                Ok(())
            });
            outcome.is_err()
        });
    }

    /// Adds what the steps before `step` set to the objects of an assembly that lack it.
    pub(super) fn bequeath(&self, steps: &dyn Steps, step: usize, assembly: &mut Assembly<'_>) -> Result<()> {
        if let Some(damaged) = self.first_damaged.filter(|&damaged| damaged < step) {
            steps.attributes(damaged, &mut |_, value| value().map(drop))?;
        }
        for (object, attributes) in &self.objects {
            let mut inherited = attributes
                .iter()
                .filter_map(|(name, changes)| {
                    let (_, value) = changes[..changes.partition_point(|&(since, _)| since < step)].last()?;
                    Some((name, value))
                })
                .peekable();
            // Attributes outlive their objects, and only a group table tells which are left.
            let node = if assembly.has_group_table || inherited.peek().is_none() {
                assembly.tree.get_mut(object)
            } else {
                Some(assembly.tree.insert(object)?)
            };
            if let Some(node) = node {
                for (name, value) in inherited {
                    node.attributes.entry(name.clone().into()).or_insert_with(|| value.clone());
                }
            }
        }
        assembly.booleans.extend(self.booleans.iter().cloned());
        Ok(())
    }
}
