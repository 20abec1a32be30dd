//! BP3: a file that ends in one set of indices for all steps, with its data in `<name>.dir` or before them.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openpmd_core::{
    Backend, Commits, Context, DataFile, Error, IoContext, Probe, Reader, Result, Storage, Writer,
};

use super::characteristics::{Characteristics, Owner};
use super::cursor::Cursor;
use super::entries::{self, entries};
use super::header::Release;
use super::variables::{Listed, Metadata, operator_of};
use crate::bytes::{Bytes, Malformed, Parsed};
use crate::hierarchy::Hierarchy;
use crate::steps::{AttributeVisitor, Listing, Steps, Variable};
use crate::subfiles::Subfiles;

const FOOTER_LENGTH: usize = 56;
const RELEASE: usize = 24;
const INDEX_POSITIONS: usize = 28;
const BYTE_ORDER: usize = 52;
const HAS_SUBFILES: usize = 54;
const VERSION: usize = 55;

/// The BP3 format of ADIOS2, for reading.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bp3;

impl Backend for Bp3 {
    fn name(&self) -> &'static str {
        "bp3"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        let length = path.metadata().ok().filter(std::fs::Metadata::is_file).map(|metadata| metadata.len());
        let Some(position) = length.and_then(|length| length.checked_sub(FOOTER_LENGTH as u64)) else {
            return Ok(Probe::Foreign);
        };
        let mut footer = [0; FOOTER_LENGTH];
        File::open(path).and_then(|file| file.read_exact_at(&mut footer, position)).at(path)?;
        Ok(if footer.starts_with(b"ADIOS-BP") && footer[VERSION] == 3 {
            Probe::Ready
        } else {
            Probe::Foreign
        })
    }

    fn companions(&self, path: &Path) -> Vec<PathBuf> {
        vec![data_folder(path)]
    }

    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
        Ok(Arc::new(Hierarchy::new(path.into(), Arc::new(Bp3Reader::open(path, context)?), None, context)))
    }

    fn create(&self, path: &Path, _: Commits, _: &Context) -> Result<Box<dyn Writer>> {
        Err(Error::unsupported(
            path.display(),
            "BP3 is read, but not written; convert it to .bp4 or .bp5 first",
        ))
    }

    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        self.create(path, commits, context)
    }
}

fn data_folder(path: &Path) -> PathBuf {
    with_ending(path.as_os_str(), ".dir")
}

fn with_ending(name: &std::ffi::OsStr, ending: &str) -> PathBuf {
    let mut name = name.to_owned();
    name.push(ending);
    name.into()
}

struct Bp3Reader {
    metadata: Arc<Metadata>,
    steps: Vec<Step>,
}

#[derive(Default)]
struct Step {
    variables: Vec<Listed>,
    attributes: Vec<Listed>,
}

impl Bp3Reader {
    fn open(path: &Path, context: &Context) -> Result<Self> {
        let damaged = |reason: Malformed| reason.at(path, "its index");
        let file = DataFile::new(path.into(), context);
        let end = file.length()?.saturating_sub(FOOTER_LENGTH as u64);
        let footer = file.read_vec(end, FOOTER_LENGTH as u64)?;
        if footer[BYTE_ORDER] != 0 {
            return Err(Error::unsupported(path.display(), "big-endian BP3 files cannot be read"));
        }
        let [groups, variables, attributes]: [u64; 3] = footer.number(INDEX_POSITIONS).map_err(damaged)?;
        if ![groups, variables, attributes, end].is_sorted() {
            return Err(damaged(Malformed("its parts are out of order")));
        }
        let bytes = file.read_vec(groups, end - groups)?;
        let [variables, attributes] = [variables, attributes].map(|position| (position - groups) as usize);

        let mut steps = BTreeMap::new();
        sort_into_steps(&bytes, variables..attributes, Owner::Variable, &mut steps).map_err(damaged)?;
        sort_into_steps(&bytes, attributes..bytes.len(), Owner::Attribute, &mut steps).map_err(damaged)?;

        let (path, has_subfiles) = (path.to_owned(), footer[HAS_SUBFILES] == 3);
        let subfile = move |number| match path.file_name().filter(|_| has_subfiles) {
            Some(name) => data_folder(&path).join(with_ending(name, &format!(".{number}"))),
            None => path.clone(),
        };
        let metadata = Metadata {
            is_column_major: entries::is_column_major(&bytes).map_err(damaged)?,
            bytes,
            operator: operator_of(Release::parse(&footer[RELEASE..]), context),
            files: Subfiles::new(file, subfile),
            table: None,
        };
        Ok(Self { metadata: Arc::new(metadata), steps: steps.into_values().collect() })
    }
}

/// An entry holds the sets of all steps.
fn sort_into_steps(
    bytes: &[u8],
    index: Range<usize>,
    owner: Owner,
    steps: &mut BTreeMap<u32, Step>,
) -> Parsed<()> {
    // Each step gets its own copy of a name, which a damaged file could make far larger than itself.
    let mut budget = bytes.len().saturating_mul(32);
    for entry in entries(bytes, index)? {
        let entry = entry?;
        let mut sets = Cursor::new(&bytes[entry.sets.clone()]);
        while !sets.is_done() {
            let start = entry.sets.start + sets.position;
            let step = steps.entry(Characteristics::parse(&mut sets, entry.kind, owner)?.step).or_default();
            let set = start..entry.sets.start + sets.position;
            let list = if owner == Owner::Variable { &mut step.variables } else { &mut step.attributes };
            if let Some(listed) = list.last_mut().filter(|listed| entry.sets.contains(&listed.sets[0].start))
            {
                listed.sets.push(set);
                continue;
            }
            budget = budget.checked_sub(entry.name.len()).ok_or(Malformed("its names are too long"))?;
            list.push(Listed {
                name: entry.name.to_string(),
                kind: entry.kind,
                sets: vec![set],
                first_row: 0,
            });
        }
    }
    Ok(())
}

impl Steps for Bp3Reader {
    fn count(&self) -> usize {
        self.steps.len()
    }

    fn attributes(&self, step: usize, visit: AttributeVisitor<'_>) -> Result<Listing> {
        for Listed { name, kind, sets, .. } in &self.steps[step].attributes {
            let value = || {
                entries::value(&self.metadata.bytes[sets[0].clone()], *kind, Owner::Attribute)
                    .map_err(|reason| reason.at(self.metadata.files.path(), name))
            };
            visit(name, &value)?;
        }
        Ok(Listing::Changes)
    }

    fn variables(&self, step: usize) -> Result<Vec<Variable>> {
        let variable = |listed: &Listed| {
            let damaged = |reason: Malformed| reason.at(self.metadata.files.path(), &listed.name);
            self.metadata.variable(listed.clone()).map_err(damaged).transpose()
        };
        self.steps[step].variables.iter().filter_map(variable).collect()
    }
}
