//! The layout of openPMD-api 0.15's variable-based series, in which attributes are variables.

use std::sync::Arc;

use openpmd_core::engine::{Plan, ViewMut};
use openpmd_core::{Attribute, Context, Dataset, Datatype, Error, Region, Result, Values};

use crate::steps::{AttributeVisitor, Content, LazyArray, Listing, Steps, Variable};

/// The value of the schema attribute that announces the layout.
pub(crate) const SCHEMA: u64 = 20_210_209;

const DATA_SUFFIX: &str = "/__data__";

/// Presents such steps as ordinary ones.
pub(crate) struct Legacy {
    pub(crate) steps: Arc<dyn Steps>,
    pub(crate) context: Context,
}

impl Steps for Legacy {
    fn count(&self) -> usize {
        self.steps.count()
    }

    fn attributes(&self, step: usize, visit: AttributeVisitor<'_>) -> Result<Listing> {
        self.steps.attributes(step, visit)?;
        for Variable { name, content } in self.steps.variables(step)? {
            match content {
                _ if name.ends_with(DATA_SUFFIX) => {}
                Content::Value(value) => visit(&name, &|| Ok(value.clone()))?,
                Content::Array(kind, array) => {
                    visit(&name, &|| self.read_list(&name, kind.datatype, &array))?
                }
            }
        }
        Ok(Listing::Whole)
    }

    fn variables(&self, step: usize) -> Result<Vec<Variable>> {
        let rename = |Variable { name, content }| {
            Some(Variable { name: name.strip_suffix(DATA_SUFFIX)?.into(), content })
        };
        Ok(self.steps.variables(step)?.into_iter().filter_map(rename).collect())
    }
}

impl Legacy {
    /// A list of numbers is a 1-D array, and a list of strings a 2-D array of NUL-padded rows.
    fn read_list(&self, name: &str, datatype: Datatype, array: &LazyArray) -> Result<Attribute> {
        let invalid = || Error::unsupported(name, "this array is not a whole attribute");
        let array = array()?;
        let dataset = Dataset::new(name.into(), datatype, array.shape, array.blocks)?;
        let whole = Region::whole(dataset.shape());
        let plan = Plan::new(&dataset, whole.clone())?;
        if !plan.holes().is_empty() || dataset.blocks().iter().any(|block| block.decoder.is_some()) {
            return Err(invalid());
        }
        let mut bytes = vec![0; whole.volume() * datatype.size()];
        plan.run(&self.context, &mut ViewMut::from_bytes(&mut bytes, datatype, dataset.shape()), 1.0, None)?;
        match *dataset.shape() {
            [_, width] if datatype.size() == 1 => {
                let text = |row: &[u8]| String::from_utf8_lossy(row).trim_end_matches('\0').into();
                Ok(Attribute::Texts(bytes.chunks(width.max(1)).map(text).collect()))
            }
            _ => Values::from_bytes(datatype, bytes).map(Attribute::Array).ok_or_else(invalid),
        }
    }
}
