//! The messages of staging. A send may wait for its receiver, so a long message goes only to one who is waiting.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::parallel::{Tag, encode};
use crate::read::Table;
use crate::{Attributes, Communicator, Result};

/// A [`Request`], to the server of a writer.
pub(super) const REQUEST: Tag = 2;
/// A [`Notice`], in answer to [`Request::Next`].
pub(super) const NOTICE: Tag = 3;
/// The bytes that were asked for; none if they are not there.
pub(super) const REPLY: Tag = 4;

/// Counts the iterations that were begun, alike on all writers.
pub(super) type Serial = u64;

#[derive(BorshSerialize, BorshDeserialize)]
pub(super) enum Request {
    /// From a reader to any writer.
    Bytes {
        serial: Serial,
        offset: u64,
        length: u64,
    },
    /// From a reader to rank 0, as are the next three. It is answered when there is something to tell.
    Next,
    /// The iteration's [`Object`]s.
    Objects(Serial),
    Release(Serial),
    Leave,
    /// From rank 0 to the other writers, as are the rest: of the shelves before `end`, only these are needed.
    Keep {
        end: Serial,
        needed: Vec<Serial>,
    },
    Dropped(u64),
    Stop,
}

impl Request {
    pub(super) fn send(&self, link: &dyn Communicator, to: usize) -> Result<()> {
        link.send(to, REQUEST, &encode(self)?)
    }
}

#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub(super) enum Notice {
    Iteration { index: u64, serial: Serial },
    Dropped(u64),
    End,
}

/// The path, attributes and blocks of an object. The source of a block is a writer's rank.
pub(super) type Object = (String, Attributes, Option<Table>);
