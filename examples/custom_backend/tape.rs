//! The format, and reading it.
//!
//! After a signature come the commits. Each has two lengths, a header and the values. One that the file ends
//! within does not count.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use openpmd::backend::{
    Backend, Block, Commits, Context, DataFile, Dataset, Node, Probe, Reader, Storage, Tree, Writer,
};
use openpmd::{Chunk, Error, Result};

use crate::header::{self, Array, Object};
use crate::writer::TapeWriter;

pub(crate) const SIGNATURE: &[u8] = b"openPMD tape 1\n";

pub(crate) struct Tape;

impl Backend for Tape {
    fn name(&self) -> &'static str {
        "tape"
    }

    fn extensions(&self) -> &'static [&'static str] {
        &["tape"]
    }

    fn probe(&self, path: &Path) -> Result<Probe> {
        let (file, length) = (DataFile::new(path.into(), &Context::default()), SIGNATURE.len() as u64);
        if !path.is_file() || file.length()? < length || file.read_vec(0, length)? != SIGNATURE {
            return Ok(Probe::Foreign);
        }
        Ok(if commit_at(&file, length)?.is_some() { Probe::Ready } else { Probe::Unfinished })
    }

    fn open(&self, path: &Path, context: &Context) -> Result<Arc<dyn Reader>> {
        let (file, mut root) = (Arc::new(DataFile::new(path.into(), context)), Tree::default());
        for Commit { header, values } in commits(&file)? {
            let objects: Vec<Object> =
                serde_json::from_slice(&file.read_vec(header.start, header.end - header.start)?)
                    .map_err(|error| Error::damaged(path, "a header", error))?;
            for Object { path: name, attributes, array } in objects {
                let node = root.insert(&name)?;
                node.attributes = (attributes.into_iter())
                    .map(|(name, value)| Some((name.into(), value.into_attribute()?)))
                    .collect::<Option<_>>()
                    .ok_or_else(|| Error::damaged(path, &name, "an attribute does not match its type"))?;
                if let Some(array) = array {
                    let file = file.clone();
                    node.dataset = Some(Arc::new(move || table(&name, &array, &file, values.start)));
                }
            }
        }
        Ok(Arc::new(TapeReader(Arc::new(root))))
    }

    fn create(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(TapeWriter::open(path, true, commits, context)?))
    }

    fn append(&self, path: &Path, commits: Commits, context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(TapeWriter::open(path, false, commits, context)?))
    }
}

struct TapeReader(Arc<Tree>);

impl Reader for TapeReader {
    fn root(&self) -> Result<Arc<dyn Node>> {
        Ok(self.0.clone())
    }
}

/// Positions in the file.
pub(crate) struct Commit {
    header: Range<u64>,
    pub(crate) values: Range<u64>,
}

fn commit_at(file: &DataFile, position: u64) -> Result<Option<Commit>> {
    let (mut lengths, start) = ([[0; 8]; 2], position + 16);
    if start > file.length()? {
        return Ok(None);
    }
    file.read_at(position, lengths.as_flattened_mut())?;
    let middle = start.saturating_add(u64::from_le_bytes(lengths[0]));
    let end = middle.saturating_add(u64::from_le_bytes(lengths[1]));
    Ok((end <= file.length()?).then_some(Commit { header: start..middle, values: middle..end }))
}

pub(crate) fn commits(file: &DataFile) -> Result<Vec<Commit>> {
    let mut commits = Vec::<Commit>::new();
    while let Some(next) =
        commit_at(file, commits.last().map_or(SIGNATURE.len() as u64, |last| last.values.end))?
    {
        commits.push(next);
    }
    Ok(commits)
}

/// This is all that a backend does to read values: the engine takes it from here.
fn table(path: &str, array: &Array, file: &Arc<DataFile>, start: u64) -> Result<Dataset> {
    let datatype = header::datatype(&array.datatype)
        .ok_or_else(|| Error::damaged(file.path(), path, "its type is unknown"))?;
    let blocks = array.blocks.iter().map(|block| Block {
        chunk: Chunk {
            region: block
                .sides
                .iter()
                .map(|&(offset, extent)| offset..offset.saturating_add(extent))
                .collect(),
            writer: Some(block.writer),
            range: block.range(),
        },
        storage: file.clone(),
        offset: start.saturating_add(block.position),
        length: block.length,
        decoder: None,
        checksum: block.checksum,
    });
    Dataset::new(path.into(), datatype, array.shape.as_slice().into(), blocks.collect())
}
