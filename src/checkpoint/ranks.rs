//! The ranks that share the checkpoints. A single one keeps the types of its errors.

use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use crate::parallel::{Tag, decode, encode};
use crate::read::deref_to;
use crate::{Communicator, Error, Options, Result, ThreadCommunicator};

/// What [`Ranks::exchange`] sends.
const PARCEL: Tag = 5;

#[derive(Clone)]
pub(super) struct Ranks {
    all: Arc<dyn Communicator>,
}

deref_to!(Ranks, all: Arc<dyn Communicator>);

impl Ranks {
    pub(super) fn of(options: &Options) -> Self {
        let alone = || Arc::new(ThreadCommunicator::group(1).remove(0)) as _;
        Self { all: options.communicator.clone().unwrap_or_else(alone) }
    }

    pub(super) fn on_root<T: BorshSerialize + BorshDeserialize>(
        &self,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.size() == 1 { work() } else { self.all.on_root(work) }
    }

    pub(super) fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.size() == 1 { outcome } else { self.all.agree(outcome) }
    }

    /// Fails on all ranks unless they have the same `arguments`.
    pub(super) fn check_alike(&self, arguments: &impl BorshSerialize) -> Result<()> {
        let all = self.gather(encode(arguments)?)?;
        self.on_root(|| match all.iter().position(|other| *other != all[0]) {
            Some(rank) => Err(Error::invalid_use(
                format_args!("rank {rank}"),
                "it asks for other checkpoints, settings or records than rank 0",
            )),
            None => Ok(()),
        })
    }

    /// Sends each parcel to its rank, and gives those for this one in the order of their senders. Only the
    /// addresses pass through rank 0.
    pub(super) fn exchange<T: BorshSerialize + BorshDeserialize>(
        &self,
        mut parcels: std::collections::BTreeMap<usize, T>,
    ) -> Result<Vec<T>> {
        let mut senders = vec![Vec::new(); if self.is_root() { self.size() } else { 0 }];
        for (sender, receivers) in
            self.gather::<Vec<usize>>(parcels.keys().copied().collect())?.iter().enumerate()
        {
            for &receiver in receivers {
                senders[receiver].push(sender);
            }
        }
        let (own, senders) = (self.rank(), self.scatter(senders)?);
        let receive = |&sender: &usize| decode(&self.receive(sender, PARCEL)?);
        // A send may wait for its receiver. As all ranks go through the senders in one order, none waits in a circle.
        let mut received: Vec<T> =
            senders.iter().filter(|&&sender| sender < own).map(receive).collect::<Result<_>>()?;
        received.extend(parcels.remove(&own));
        for (receiver, parcel) in parcels {
            self.send(receiver, PARCEL, &encode(&parcel)?)?;
        }
        for sender in senders.iter().filter(|&&sender| sender > own) {
            received.push(receive(sender)?);
        }
        Ok(received)
    }
}
