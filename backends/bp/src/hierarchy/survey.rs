//! The top of a file with many steps: the root, its children, and which steps hold each subtree below them.
//! A subtree is assembled when somebody enters it, and freed when they leave.

use std::collections::BTreeMap;
use std::sync::Arc;

use openpmd_core::{Attribute, Attributes, Dataset, Error, Node, Result};

use super::assembly::{Assembly, mark_boolean};
use crate::conventions::{self, Meaning};
use crate::steps::{Listing, Steps};

pub(super) struct Survey {
    steps: Arc<dyn Steps>,
    /// By path; the root's is empty.
    groups: BTreeMap<String, Group>,
    damaged_steps: Vec<usize>,
}

#[derive(Default)]
struct Group {
    attributes: Attributes,
    /// The steps that wrote each subtree.
    subtrees: BTreeMap<String, Vec<usize>>,
}

/// What one step adds to the survey.
#[derive(Default)]
struct Findings {
    attributes: Vec<(String, Attribute)>,
    booleans: Vec<String>,
    subtrees: Vec<String>,
    is_whole: bool,
}

impl Findings {
    fn of(steps: &dyn Steps, step: usize) -> Result<Self> {
        let (mut found, mut has_group_table) = (Self::default(), false);
        let listing = steps.attributes(step, &mut |full_name, value| {
            match Meaning::of(full_name) {
                Meaning::Attribute { object, .. } if !found.note(object) => {
                    found.attributes.push((full_name.into(), value()?))
                }
                Meaning::Group(path) => {
                    has_group_table = true;
                    found.note(path);
                }
                Meaning::Boolean(path) => found.booleans.push(path.into()),
                _ => {}
            }
            Ok(())
        })?;
        found.is_whole = listing == Listing::Whole;
        if !has_group_table && !found.is_whole {
            // The step may add blocks to a subtree without touching its attributes.
            for variable in steps.variables(step)? {
                found.note(&variable.name);
            }
        }
        Ok(found)
    }

    /// Notes the subtree that a path lies in, if it lies in one.
    fn note(&mut self, path: &str) -> bool {
        let Some(subtree) = conventions::subtree(path) else { return false };
        if self.subtrees.last().is_none_or(|last| last != subtree) {
            self.subtrees.push(subtree.into());
        }
        true
    }
}

impl Survey {
    pub(super) fn take(steps: Arc<dyn Steps>) -> Arc<Self> {
        let _span = tracing::debug_span!("survey steps", steps = steps.count()).entered();
        let mut survey =
            Self { steps, groups: [(String::new(), Group::default())].into(), damaged_steps: Vec::new() };
        let mut booleans = std::collections::BTreeSet::new();
        for step in 0..survey.steps.count() {
            let Ok(found) = Findings::of(&*survey.steps, step) else {
                survey.damaged_steps.push(step);
                continue;
            };
            booleans.extend(
                found
                    .booleans
                    .into_iter()
                    .filter(|path| conventions::subtree(conventions::split(path).0).is_none()),
            );
            for (path, mut value) in found.attributes {
                if booleans.contains(&path) {
                    mark_boolean(&mut value);
                }
                let (object, name) = conventions::split(&path);
                survey
                    .groups
                    .entry(object.into())
                    .or_default()
                    .attributes
                    .insert(name.to_owned().into(), value);
            }
            for path in found.subtrees {
                let (parent, name) = conventions::split(&path);
                let steps =
                    survey.groups.entry(parent.into()).or_default().subtrees.entry(name.into()).or_default();
                if found.is_whole {
                    steps.clear();
                }
                if steps.last() != Some(&step) {
                    steps.push(step);
                }
            }
        }
        Arc::new(survey)
    }

    pub(super) fn root(self: &Arc<Self>) -> Arc<dyn Node> {
        Arc::new(TopNode { survey: self.clone(), path: String::new() })
    }

    pub(super) fn damage(&self) -> impl Iterator<Item = Error> {
        self.damaged_steps.iter().filter_map(|&step| Findings::of(&*self.steps, step).err())
    }
}

/// The root or one of its children.
struct TopNode {
    survey: Arc<Survey>,
    path: String,
}

impl TopNode {
    fn group(&self) -> &Group {
        &self.survey.groups[&self.path]
    }
}

impl Node for TopNode {
    fn attributes(&self) -> &Attributes {
        &self.group().attributes
    }

    fn children(&self) -> Result<Vec<String>> {
        Ok(if self.path.is_empty() {
            self.survey.groups.keys().filter_map(|path| path.strip_prefix('/')).map(String::from).collect()
        } else {
            self.group().subtrees.keys().cloned().collect()
        })
    }

    fn child(&self, name: &str) -> Result<Option<Arc<dyn Node>>> {
        let path = format!("{}/{name}", self.path);
        if self.path.is_empty() {
            let exists = self.survey.groups.contains_key(&path);
            return Ok(exists.then(|| Arc::new(Self { survey: self.survey.clone(), path }) as Arc<dyn Node>));
        }
        let Some(steps) = self.group().subtrees.get(name) else { return Ok(None) };
        let mut assembly = Assembly::new(Some(&path));
        for &step in steps {
            assembly.add_step(&*self.survey.steps, step)?;
        }
        (Arc::new(assembly.finish()) as Arc<dyn Node>).descend(&path)
    }

    fn is_dataset(&self) -> bool {
        false
    }

    fn dataset(&self) -> Result<Option<Arc<Dataset>>> {
        Ok(None)
    }
}
