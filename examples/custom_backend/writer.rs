//! Writing a tape. The values of a commit wait in memory.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use openpmd::backend::engine::Summary;
use openpmd::backend::{Commits, Context, DataFile, DatasetId, DatasetSpec, Entry, IoContext, Piece, Writer};
use openpmd::{Error, Result, ValueRange};

use crate::header::{Array, Block, Object, Value};
use crate::tape::{self, SIGNATURE};

pub(crate) struct TapeWriter {
    file: File,
    path: PathBuf,
    context: Context,
    /// Of the last whole commit.
    end: u64,
    arrays: Vec<Array>,
    values: Vec<u8>,
}

impl TapeWriter {
    pub(crate) fn open(path: &Path, is_new: bool, commits: Commits, context: &Context) -> Result<Self> {
        if commits == Commits::Steps {
            return Err(Error::unsupported(path.display(), "a tape cannot be variable-based"));
        }
        let mut file = File::options().write(true).create_new(is_new).open(path).at(path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::invalid_use(path.display(), "another writer has it open"));
        }
        if is_new {
            file.write_all(SIGNATURE).at(path)?;
        }
        let old = tape::commits(&DataFile::new(path.into(), context))?;
        let end = old.last().map_or(SIGNATURE.len() as u64, |last| last.values.end);
        Ok(Self {
            file,
            path: path.into(),
            context: context.clone(),
            end,
            arrays: Vec::new(),
            values: Vec::new(),
        })
    }
}

impl Writer for TapeWriter {
    fn declare(&mut self, spec: &DatasetSpec<'_>) -> Result<DatasetId> {
        self.arrays.push(Array {
            datatype: spec.datatype.name().into(),
            shape: spec.shape.into(),
            blocks: Vec::new(),
        });
        Ok(self.arrays.len() - 1)
    }

    fn resize(&mut self, dataset: DatasetId, shape: &[usize]) -> Result<()> {
        self.arrays[dataset].shape = shape.into();
        Ok(())
    }

    fn store(&mut self, pieces: &[Piece<'_>]) -> Result<()> {
        for Piece { dataset, offset, values, rank } in pieces {
            let position = self.values.len() as u64;
            let summary = values.with_packed(|bytes| {
                self.values.extend_from_slice(bytes);
                Ok(Summary::of(values.datatype(), bytes, self.context.checksums))
            })?;
            self.arrays[*dataset].blocks.push(Block {
                sides: offset.iter().copied().zip(values.extent().iter().copied()).collect(),
                writer: *rank,
                position,
                length: values.packed_length() as u64,
                range: summary
                    .range
                    .map(|range| [range.min(), range.max()].map(|bound| Value::new(&bound.into()))),
                checksum: summary.checksum(),
            });
        }
        Ok(())
    }

    fn ranges(&mut self, dataset: DatasetId) -> Result<Vec<Option<ValueRange>>> {
        Ok(self.arrays[dataset].blocks.iter().map(Block::range).collect())
    }

    fn commit(&mut self, entries: &[Entry<'_>]) -> Result<()> {
        let objects = entries.iter().map(|entry| Object {
            path: entry.path.into(),
            attributes: entry
                .attributes
                .iter()
                .map(|(name, value)| (name.to_string(), Value::new(value)))
                .collect(),
            array: entry.dataset.map(|dataset| self.arrays[dataset].clone()),
        });
        let header = serde_json::to_vec(&objects.collect::<Vec<_>>()).map_err(Into::into).at(&self.path)?;
        let lengths = [header.len(), self.values.len()].map(|length| (length as u64).to_le_bytes());
        let bytes = [lengths.as_flattened(), &header, &self.values].concat();

        // What a failed or killed commit left must not pass for the end of this one.
        self.file.set_len(self.end).at(&self.path)?;
        self.file.write_all_at(&bytes, self.end).at(&self.path)?;
        self.context.count_write(bytes.len());
        self.end += bytes.len() as u64;
        self.discard();
        Ok(())
    }

    fn discard(&mut self) {
        self.arrays.clear();
        self.values.clear();
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
