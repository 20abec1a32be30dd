//! Rows that threads append in any order, and that are stored in the order of their parts.

use openpmd_core::engine::Spool;

use super::{Draft, Id, Store};
use crate::Result;

/// The waiting rows of an iteration.
pub(super) struct Parts {
    spool: Spool,
    /// For each array in the spool: its part, and its column.
    columns: Vec<(u64, Id)>,
}

impl Draft {
    /// Checks and copies the columns of one append.
    pub(crate) fn defer(&mut self, part: u64, stores: &[Store<'_>]) -> Result<()> {
        self.check_unsettled()?;
        stores.iter().try_for_each(|store| self.check_store(store))?;
        let folder = &self.folder;
        let parts = self
            .parts
            .get_or_insert_with(|| Parts { spool: Spool::new(folder.clone()), columns: Vec::new() });
        let mut filled = stores.iter().filter(|store| !store.values.extent().contains(&0));
        let copied = filled.try_for_each(|store| {
            parts.spool.push(&store.values).map(|_| parts.columns.push((part, store.id)))
        });
        copied.inspect_err(|error| self.fail(error))
    }

    pub(super) fn store_parts(&mut self) -> Result<()> {
        let Some(Parts { mut spool, columns }) = self.parts.take() else { return Ok(()) };
        let stored = spool.views().and_then(|views| {
            let mut waiting: Vec<_> = columns.into_iter().zip(views).collect();
            waiting.sort_by_key(|&((part, _), _)| part);
            self.store(waiting.into_iter().map(|((_, id), values)| Store { id, offset: None, values }))
        });
        stored.inspect_err(|error| self.fail(error))
    }
}
