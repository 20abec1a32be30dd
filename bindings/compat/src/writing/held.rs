//! Values that wait for their iteration's turn, in bounded memory and then in scratch files.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use openpmd::Result;
use openpmd::backend::Dims;
use openpmd::backend::engine::{Spool, lock};

use super::{Chunk, Id};

/// Iterations share spools, so that thousands of them need few descriptors. A spool is freed when all of its
/// iterations are stored, and each of them has to list all that it holds, so it must not grow without end either.
const CHUNKS_PER_SPOOL: usize = 4096;

/// Hands out room in spools.
pub(super) struct Shelf {
    folder: PathBuf,
    spool: Weak<Mutex<Spool>>,
}

/// The chunks of one iteration, in the order of storing.
#[derive(Default)]
pub(super) struct Held(Vec<Run>);

struct Run {
    spool: Arc<Mutex<Spool>>,
    /// The number in the spool, the component and the offset.
    chunks: Vec<(usize, Id, Dims)>,
}

impl Shelf {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, spool: Weak::new() }
    }
}

impl Held {
    pub(super) fn push(&mut self, room: &mut Shelf, chunk: &Chunk<'_>) -> Result<()> {
        if chunk.values.extent().contains(&0) {
            return Ok(());
        }
        let spool =
            room.spool.upgrade().unwrap_or_else(|| Arc::new(Mutex::new(Spool::new(room.folder.clone()))));
        let number = lock(&spool).push(&chunk.values)?;
        room.spool = if number + 1 < CHUNKS_PER_SPOOL { Arc::downgrade(&spool) } else { Weak::new() };
        let entry = (number, chunk.id, chunk.offset.into());
        match self.0.last_mut() {
            Some(run) if Arc::ptr_eq(&run.spool, &spool) => run.chunks.push(entry),
            _ => self.0.push(Run { spool, chunks: vec![entry] }),
        }
        Ok(())
    }

    pub(super) fn replay(&self, mut consume: impl FnMut(&[Chunk<'_>]) -> Result<()>) -> Result<()> {
        self.0.iter().try_for_each(|Run { spool, chunks }| {
            let mut spool = lock(spool);
            let views = spool.views()?;
            let chunks = chunks.iter().map(|(number, id, offset)| Chunk {
                id: *id,
                offset,
                values: views[*number].clone(),
            });
            consume(&chunks.collect::<Vec<_>>())
        })
    }
}
