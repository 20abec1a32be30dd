//! Listing, opening and closing iterations.

use std::sync::Arc;

use openpmd::backend::engine::lock;
use openpmd::{Error, Result};

use super::{Handle, Node, Place};
use crate::writing::{ROOT, State};
use crate::{Access, Kind};

impl Handle {
    /// The group of all iterations of this handle's series.
    #[must_use]
    pub fn iterations(&self) -> Self {
        self.at(Kind::Iterations, Node::Root)
    }

    /// The numbers of the series' iterations, ascending. A new series lists only its own.
    pub fn indices(&self) -> Result<Vec<u64>> {
        self.shared.check_open()?;
        let written = self.shared.active_writing().map(|writing| writing.indices());
        written.map_or_else(|| self.shared.read(|reading| Ok(reading.series.indices().into())), Ok)
    }

    /// The length of [`indices`](Self::indices).
    pub fn iteration_count(&self) -> Result<usize> {
        if !self.access().is_read_only() {
            return self.indices().map(|indices| indices.len());
        }
        self.shared.check_open()?;
        self.shared.read(|reading| Ok(reading.series.indices().len()))
    }

    /// Whether a number is among the [`indices`](Self::indices).
    pub fn has_iteration(&self, index: u64) -> Result<bool> {
        self.shared.check_open()?;
        let written = self.shared.active_writing().map(|writing| writing.has(index));
        written.map_or_else(|| self.shared.read(|reading| Ok(reading.has(index))), Ok)
    }

    /// The iteration of that number. When writing, a missing one is created, and any number can be open. A stored one
    /// is not opened until it is used, and cannot be changed.
    pub fn iteration(&self, index: u64) -> Result<Self> {
        let access = self.access();
        let open = if access.is_read_only() || access == Access::ReadWrite || self.shared.is_inherited() {
            match (self.has_iteration(index)?, access) {
                (true, _) => {
                    self.shared.active_writing().map(|mut it| it.iteration(index)).transpose()?.flatten()
                }
                (false, _) if !access.is_read_only() => self.shared.writing()?.iteration(index)?,
                (false, _) => {
                    let known = self.indices()?.iter().map(u64::to_string).collect();
                    return Err(self.iterations().unknown("iteration", &index.to_string(), known));
                }
            }
        } else {
            self.shared.writing()?.iteration(index)?
        };
        let node = open.map_or_else(|| Node::Unopened(index, Arc::default()), |tree| Node::Draft(tree, ROOT));
        Ok(self.at(Kind::Iteration, node))
    }

    /// As [`iteration`](Self::iteration), after closing the one that the previous call gave, if that is another.
    pub fn write_iteration(&self, index: u64) -> Result<Self> {
        let mut writing = self.shared.writing()?;
        if let Some(previous) = writing.current.filter(|&previous| previous != index) {
            writing.close_iteration(previous)?;
        }
        writing.current = Some(index);
        drop(writing);
        self.iteration(index)
    }

    /// The iteration that [`write_iteration`](Self::write_iteration) gave last, if it is still open.
    pub fn current_iteration(&self) -> Result<Option<Self>> {
        let current = self.shared.active_writing().and_then(|it| it.current.filter(|&index| it.has(index)));
        Ok(current.map(|index| self.iteration(index)).transpose()?.filter(|iteration| !iteration.is_closed()))
    }

    /// Opens a stored iteration now, so that any error comes now.
    pub fn open(&self) -> Result<()> {
        self.place().map(drop)
    }

    /// Whether [`open`](Self::open) has nothing left to do.
    pub fn is_opened(&self) -> bool {
        !matches!(&self.node, Node::Unopened(_, opened) if opened.get().is_none())
    }

    /// Closes the iteration that this is or lies in. Closing again does nothing.
    ///
    /// A new one is stored and becomes visible, whole, whichever others are open. Its handles stay usable.
    pub fn close_iteration(&self) -> Result<()> {
        let Some(index) = self.index() else { return Ok(()) };
        let Node::Draft(tree, _) = &self.node else {
            self.shared.forget_iteration(index);
            return Ok(());
        };
        let mut writing = self.shared.active_writing();
        let state = lock(tree).state.clone();
        match (state, &mut writing) {
            (State::Stored, _) => Ok(()),
            (_, Some(writing)) if writing.is_open(index, tree) => {
                self.shared.check_process().and_then(|()| writing.close_iteration(index))
            }
            _ => lock(tree).check_open(),
        }
    }

    /// Gives up the open iteration that this is or lies in. Nothing of it is stored, and its number can be used again.
    pub fn abandon_iteration(&self) -> Result<()> {
        if self.shared.is_inherited() {
            return Ok(());
        }
        if let (Some(index), Node::Draft(tree, _)) = (self.index(), &self.node)
            && let Some(mut writing) = self.shared.active_writing()
            && writing.is_open(index, tree)
        {
            writing.abandon_iteration(index);
        }
        Ok(())
    }

    /// Whether the series is closed, or this belongs to an iteration that was written and takes no more changes.
    pub fn is_closed(&self) -> bool {
        match &self.node {
            Node::Draft(tree, _) => lock(tree).state != State::Open,
            Node::Unopened(..) if self.access() != Access::ReadWrite && !self.access().is_read_only() => true,
            _ => self.shared.is_closed(),
        }
    }

    /// The iteration that this is or lies in, as it is stored, for what goes beyond openPMD-api.
    pub fn stored_iteration(&self) -> Result<openpmd::Iteration> {
        match self.as_stored()?.place()? {
            Place::Stored(stored) => Ok(openpmd::Iteration::clone(&stored.iteration)),
            _ => Err(Error::invalid_use(self, "it is no part of an iteration")),
        }
    }

    /// The same object as it is read from the file. Values cannot be read back until their iteration is stored.
    pub(crate) fn as_stored(&self) -> Result<Self> {
        let Node::Draft(tree, _) = &self.node else { return Ok(self.clone()) };
        let (index, is_stored) = {
            let tree = lock(tree);
            (tree.index, tree.state == State::Stored)
        };
        if !is_stored {
            return Err(Error::unsupported(self, "its values can be read once its iteration is closed"));
        }
        self.at(Kind::Iteration, Node::Unopened(index, Arc::default())).descend(&self.path())
    }
}
