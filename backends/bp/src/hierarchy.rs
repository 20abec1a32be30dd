//! Steps of flat names, presented as a tree.

mod assembly;
mod inheritance;
mod merge;
mod survey;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use openpmd_core::engine::lock;
use openpmd_core::{Attribute, Context, Error, Node, Probe, Reader, Result};

use self::assembly::Assembly;
use self::inheritance::Inheritance;
use self::survey::Survey;
use crate::conventions::SCHEMA;
use crate::legacy::{self, Legacy};
use crate::steps::{Listing, Steps};

pub(crate) struct Hierarchy {
    path: PathBuf,
    steps: Arc<dyn Steps>,
    /// What is wrong with the list of steps itself.
    index_damage: Option<&'static str>,
    survey: OnceLock<Arc<Survey>>,
    inheritance: Mutex<Inheritance>,
    context: Context,
}

impl Hierarchy {
    pub(crate) fn new(
        path: PathBuf,
        steps: Arc<dyn Steps>,
        index_damage: Option<&'static str>,
        context: &Context,
    ) -> Self {
        let steps =
            if is_legacy(&*steps) { Arc::new(Legacy { steps, context: context.clone() }) } else { steps };
        let context = context.clone();
        Self { path, steps, index_damage, survey: OnceLock::new(), inheritance: Mutex::default(), context }
    }
}

/// A damaged first step is reported where it is needed, not here.
pub(crate) fn is_legacy(steps: &dyn Steps) -> bool {
    let schema = (steps.count() > 0).then(|| attribute_in_step(steps, 0, SCHEMA).ok().flatten()).flatten();
    schema.and_then(|schema| schema.number()) == Some(legacy::SCHEMA)
}

fn attribute_in_step(steps: &dyn Steps, step: usize, wanted: &str) -> Result<Option<Attribute>> {
    let mut found = None;
    steps.attributes(step, &mut |name, value| {
        if name == wanted {
            found = Some(value()?);
        }
        Ok(())
    })?;
    Ok(found)
}

impl Reader for Hierarchy {
    fn root(&self) -> Result<Arc<dyn Node>> {
        if self.steps.count() <= 1 {
            return self.root_of_steps(0..self.steps.count());
        }
        Ok(self.survey.get_or_init(|| Survey::take(self.steps.clone())).root())
    }

    fn history(&self, first: usize, object: &str, name: &str) -> Result<Vec<Result<Option<Attribute>>>> {
        // A step's attributes are a few kilobytes, and take as long as copying several times that.
        const COST_OF_A_STEP: usize = 16 << 10;
        let (wanted, count) =
            (format!("{}/{name}", object.trim_end_matches('/')), self.steps.count().saturating_sub(first));
        openpmd_core::engine::map(&self.context, count, count * COST_OF_A_STEP, |_, step| {
            Ok(attribute_in_step(&*self.steps, first + step, &wanted))
        })
    }

    fn refresh(&self) -> Result<Option<Probe>> {
        self.steps.refresh()
    }

    fn root_of_steps(&self, steps: Range<usize>) -> Result<Arc<dyn Node>> {
        let mut assembly = Assembly::new(None);
        let mut inherits = steps.start > 0;
        for step in steps.start..steps.end.min(self.steps.count()) {
            inherits &= assembly.add_step(&*self.steps, step)? == Listing::Changes;
        }
        if inherits {
            let mut inheritance = lock(&self.inheritance);
            inheritance.collect(&*self.steps, steps.start);
            inheritance.bequeath(&*self.steps, steps.start, &mut assembly)?;
        }
        Ok(Arc::new(assembly.finish()))
    }

    fn damage(&self) -> Vec<Error> {
        let index = self.index_damage.map(|reason| Error::damaged(&self.path, "its index", reason));
        index.into_iter().chain(self.survey.get().into_iter().flat_map(|survey| survey.damage())).collect()
    }
}
