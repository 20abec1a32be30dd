//! Setting an iteration aside, so that another can have the one file first, and taking it up again.

use openpmd_core::Aside;
use openpmd_core::engine::lock;

use super::{Draft, Id};
use crate::write::output::Sink;
use crate::write::team::Share;
use crate::{Encoding, Error, Result};

/// What is left of a [`Sink`] that does not have the file.
pub(super) enum Parked {
    Own(Aside),
    Shared(Box<Share>),
}

impl Draft {
    pub(crate) fn set_aside(&mut self) -> Result<()> {
        if self.encoding == Encoding::FileBased {
            return Ok(());
        }
        let parked = match self.sink.take() {
            None => return Ok(()),
            Some(Sink::Shared(mut share)) => {
                // The other ranks go ahead, and learn of it when the iteration ends.
                share.pause().unwrap_or_else(|error| self.fail(&error));
                Parked::Shared(share)
            }
            Some(Sink::Own(mut lease)) => {
                // Replacing an iteration may put another file in the place of the one that has these values.
                let is_replacing = lock(&self.output).replacing.is_some();
                match if is_replacing { Ok(None) } else { lease.writer.set_aside() } {
                    Ok(Some(aside)) => {
                        lock(&self.output).take_back(lease);
                        Parked::Own(aside)
                    }
                    outcome => {
                        self.sink = Some(Sink::Own(lease));
                        let Err(error) = outcome else { return Err(self.why_not_aside(is_replacing)) };
                        self.fail(&error);
                        return Ok(());
                    }
                }
            }
        };
        self.parked = Some(parked);
        lock(&self.output).holder = None;
        Ok(())
    }

    fn why_not_aside(&self, is_replacing: bool) -> Error {
        let culprit = if is_replacing { "a series that replaces iterations" } else { self.backend.name() };
        let reason = format_args!(
            "it is writing to the one file, and {culprit} cannot set it aside for another; close it first, or put \
             %T in the name"
        );
        Error::unsupported(format_args!("iteration {}", self.index), reason)
    }

    pub(crate) fn take_up(&mut self) -> Result<()> {
        if self.parked.is_none() {
            return self.check_open();
        }
        let sink = {
            let mut output = lock(&self.output);
            output.check_file_is_free()?;
            output.lend(self.index)
        };
        let outcome = match (self.parked.take(), sink) {
            (Some(Parked::Own(aside)), Ok(sink)) => {
                self.sink = Some(sink);
                self.write(|writer| writer.take_up(aside))
            }
            (Some(Parked::Shared(mut share)), Ok(Sink::Shared(fresh))) => {
                share.go_on(*fresh);
                self.sink = Some(Sink::Shared(share));
                self.announce_again()
            }
            (parked, sink) => {
                self.parked = parked;
                sink.map(drop)
            }
        };
        outcome.inspect_err(|error| self.fail(error)).and_then(|()| self.check_open())
    }

    /// Declares the datasets to a new contributor, in the order that gives them their old numbers.
    fn announce_again(&mut self) -> Result<()> {
        let arrays = self.objects.iter_mut().map(|object| object.array.as_mut()?.dataset.take());
        let mut known: Vec<(_, Id)> = arrays.zip(0..).filter(|(dataset, _)| dataset.is_some()).collect();
        known.sort_unstable();
        known.into_iter().try_for_each(|(_, id)| self.announce(id).map(drop))
    }

    /// Before the iteration is given up: a share still has to tell the other ranks.
    pub(super) fn unpark_to_end(&mut self, is_deliberate: bool) {
        match self.parked.take() {
            Some(Parked::Own(_)) => lock(&self.output).forget(self.index, is_deliberate),
            Some(Parked::Shared(share)) => self.sink = Some(Sink::Shared(share)),
            None => {}
        }
    }
}
