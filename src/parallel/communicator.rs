//! What the library needs from MPI, or from anything like it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{Error, Result};

/// Tells apart the kinds of message between two ranks.
pub type Tag = u16;

const COLLECTIVE: Tag = 0;

/// A group of ranks that can send each other bytes. Messages from one rank with one tag arrive in order.
///
/// Use a communicator for one series at a time, or call the collective operations of all its series in one order.
pub trait Communicator: Send + Sync {
    /// This rank's number, from 0.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn size(&self) -> usize;

    /// The name of the machine that this rank runs on.
    fn host(&self) -> String;

    /// Sends a message to another rank. It may wait until that rank receives it.
    fn send(&self, to: usize, tag: Tag, message: &[u8]) -> Result<()>;

    /// Waits for the next message from a rank.
    fn receive(&self, from: usize, tag: Tag) -> Result<Vec<u8>>;

    /// Waits, without keeping a core busy, for a message from any rank, and gives that rank too. None after
    /// `timeout`. One thread at a time waits for a tag. Only [staging](crate::Staging) needs it.
    fn receive_any(&self, _tag: Tag, _timeout: Duration) -> Result<Option<(usize, Vec<u8>)>> {
        Err(cannot_stage())
    }

    /// Fails unless several threads can send and receive at once, and [`receive_any`](Self::receive_any) works.
    fn check_threads(&self) -> Result<()> {
        Err(cannot_stage())
    }

    /// Gives every rank the message of rank 0.
    fn broadcast(&self, message: Vec<u8>) -> Result<Vec<u8>> {
        if self.rank() != 0 {
            return self.receive(0, COLLECTIVE);
        }
        (1..self.size()).try_for_each(|rank| self.send(rank, COLLECTIVE, &message))?;
        Ok(message)
    }
}

/// Collective operations on values. All of them go through rank 0, so none is all-to-all.
impl dyn Communicator + '_ {
    pub(crate) fn is_root(&self) -> bool {
        self.rank() == 0
    }

    /// Gives rank 0 the value of each rank, and the others nothing.
    pub(crate) fn gather<T: BorshSerialize + BorshDeserialize>(&self, value: T) -> Result<Vec<T>> {
        if !self.is_root() {
            return self.send(0, COLLECTIVE, &encode(&value)?).map(|()| Vec::new());
        }
        let others = (1..self.size()).map(|rank| decode(&self.receive(rank, COLLECTIVE)?));
        [Ok(value)].into_iter().chain(others).collect()
    }

    /// Gives each rank its own of the `values` of rank 0, which has one for each.
    pub(crate) fn scatter<T: BorshSerialize + BorshDeserialize>(&self, values: Vec<T>) -> Result<T> {
        let mut values = values.into_iter();
        let Some(own) = values.next().filter(|_| self.is_root()) else {
            return decode(&self.receive(0, COLLECTIVE)?);
        };
        (1..).zip(values).try_for_each(|(rank, value)| self.send(rank, COLLECTIVE, &encode(&value)?))?;
        Ok(own)
    }

    /// Runs `work` on rank 0, and gives every rank its result, or the same error.
    pub(crate) fn on_root<T: BorshSerialize + BorshDeserialize>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let outcome = self.is_root().then(|| work().map_err(|error| reason(&error)));
        let message = self.broadcast(outcome.as_ref().map_or(Ok(Vec::new()), encode)?)?;
        outcome.map_or_else(|| decode(&message), Ok)?.map_err(|reason| Error::Collective { reason })
    }

    /// Fails on every rank if any has a fault.
    pub(crate) fn all_succeed(&self, fault: Option<&Error>) -> Result<()> {
        let faults = self.gather(fault.map(reason))?;
        self.on_root(|| first_fault(&faults))
    }

    /// Gives this rank's own outcome, unless any rank has failed.
    pub(crate) fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.all_succeed(outcome.as_ref().err()).and(outcome)
    }

    /// Checks that all ranks name one series, and gives rank 0 the host of each.
    pub(crate) fn roll_call(&self, path: &Path) -> Result<Vec<String>> {
        let (hosts, paths): (_, Vec<_>) =
            self.gather((self.host(), WirePath::from(path)))?.into_iter().unzip();
        self.on_root(|| match paths.iter().position(|other| *other != paths[0]) {
            Some(rank) => {
                Err(Error::invalid_use(path.display(), format_args!("rank {rank} names another series")))
            }
            None => Ok(()),
        })?;
        Ok(hosts)
    }

    /// A [roll call](Self::roll_call) that gives each rank the number of ranks on its machine.
    pub(crate) fn neighbours(&self, path: &Path) -> Result<usize> {
        let (hosts, mut counts) = (self.roll_call(path)?, HashMap::new());
        for host in &hosts {
            *counts.entry(host).or_default() += 1;
        }
        self.scatter(hosts.iter().map(|host| counts[host]).collect())
    }
}

fn cannot_stage() -> Error {
    Error::unsupported("staging", "this communicator cannot be used by several threads")
}

/// Fails with the fault of the lowest rank that has one.
pub(crate) fn first_fault(faults: &[Option<String>]) -> Result<()> {
    let first =
        faults.iter().enumerate().find_map(|(rank, fault)| Some(format!("rank {rank}: {}", fault.as_ref()?)));
    first.map_or(Ok(()), |reason| Err(Error::Collective { reason }))
}

#[derive(Clone, PartialEq, BorshSerialize, BorshDeserialize)]
pub(crate) struct WirePath(pub(crate) Vec<u8>);

impl From<&Path> for WirePath {
    fn from(path: &Path) -> Self {
        Self(path.as_os_str().as_encoded_bytes().into())
    }
}

impl From<WirePath> for PathBuf {
    fn from(path: WirePath) -> Self {
        OsString::from_vec(path.0).into()
    }
}

/// An error as it travels between ranks.
pub(crate) fn reason(error: &Error) -> String {
    match error {
        Error::Collective { reason } => reason.clone(),
        other => other.to_string(),
    }
}

pub(crate) fn encode(value: &impl BorshSerialize) -> Result<Vec<u8>> {
    borsh::to_vec(value)
        .map_err(|error| Error::Collective { reason: format!("a message cannot be sent: {error}") })
}

pub(crate) fn decode<T: BorshDeserialize>(message: &[u8]) -> Result<T> {
    let out_of_step =
        |_| Error::Collective { reason: "the ranks call collective operations in different orders".into() };
    borsh::from_slice(message).map_err(out_of_step)
}
