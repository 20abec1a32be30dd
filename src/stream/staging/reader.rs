//! A reader's side of staging.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use openpmd_core::engine::lock;
use openpmd_core::{Context, LazyDataset, Storage, Tree};

use super::protocol::{self, NOTICE, Notice, REPLY, Request, Serial};
use super::{NAME, Terms, WhenFull};
use crate::parallel::decode;
use crate::stream::Source;
use crate::{Arrival, Communicator, Encoding, Error, Iteration, Object, Result};

pub(super) struct StagingReader {
    connection: Arc<Connection>,
    terms: Terms,
}

/// The stream and each iteration hold it. The reader leaves when the last of them is dropped.
struct Connection {
    link: Arc<dyn Communicator>,
    context: Context,
    /// For each writer, held from a request until its reply, so that threads do not take each other's.
    turns: Vec<Mutex<()>>,
    /// Whether a notice has been asked for, and not received.
    is_asking: AtomicBool,
}

/// Keeps an iteration in the writers' memory.
struct Hold {
    connection: Arc<Connection>,
    serial: Serial,
}

/// One writer's values of an iteration.
struct Shelf {
    hold: Arc<Hold>,
    writer: usize,
}

impl StagingReader {
    pub(super) fn new(link: Arc<dyn Communicator>, terms: Terms, context: &Context) -> Self {
        let turns = (0..terms.writers).map(|_| Mutex::default()).collect();
        Self {
            connection: Connection { link, context: context.clone(), turns, is_asking: false.into() }.into(),
            terms,
        }
    }

    fn iteration(&self, index: u64, serial: Serial) -> Result<Iteration> {
        let hold = Arc::new(Hold { connection: self.connection.clone(), serial });
        let objects: Vec<protocol::Object> = decode(&self.connection.call(0, &Request::Objects(serial))?)?;
        let shelves: Arc<[Arc<dyn Storage>]> = (0..self.terms.writers)
            .map(|writer| Arc::new(Shelf { hold: hold.clone(), writer }) as _)
            .collect();
        let mut tree = Tree::default();
        for (path, attributes, table) in objects {
            let (node, shelves) = (tree.insert(&path)?, shelves.clone());
            node.attributes = attributes;
            node.dataset = table.map(|table| Arc::new(move || table.dataset(&shelves)) as LazyDataset);
        }
        let root = Object::root(Arc::new(tree), &self.connection.context);
        let object = root.child("data")?.child(&index.to_string())?;
        Ok(Iteration::new(index, object, root, Encoding::GroupBased, super::NAME))
    }
}

impl Source for StagingReader {
    fn wait(&mut self, timeout: Duration) -> Result<Option<Arrival>> {
        /// How long a reader that holds the whole queue is given to let go, from another thread, or to see the end.
        const GRACE: Duration = Duration::from_secs(2);
        let Connection { link, is_asking, .. } = &*self.connection;
        if !is_asking.swap(true, SeqCst) {
            Request::Next.send(&**link, 0)?;
        }
        let held = || Arc::strong_count(&self.connection) - 1;
        let blocks_writers = || self.terms.when_full == WhenFull::Wait && held() >= self.terms.capacity;
        let mut message = link.receive_any(NOTICE, timeout.min(GRACE))?;
        if message.is_none() && timeout > GRACE {
            if blocks_writers() {
                let reason = format!(
                    "no iteration can arrive while this reader holds {}, which fill the queue",
                    held()
                );
                return Err(Error::invalid_use(NAME, reason));
            }
            message = link.receive_any(NOTICE, timeout.saturating_sub(GRACE))?;
        }
        let Some((_, message)) = message else { return Ok(Some(Arrival::TimedOut)) };
        is_asking.store(false, SeqCst);
        Ok(match decode(&message)? {
            Notice::Iteration { index, serial } => Some(Arrival::Iteration(self.iteration(index, serial)?)),
            Notice::Dropped(index) => Some(Arrival::Dropped(index)),
            Notice::End => None,
        })
    }
}

impl Connection {
    fn call(&self, writer: usize, request: &Request) -> Result<Vec<u8>> {
        let _turn = lock(&self.turns[writer]);
        request.send(&*self.link, writer)?;
        self.link.receive(writer, REPLY).inspect(|reply| self.context.count_read(reply.len()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // If rank 0 cannot be reached, there is nobody left to tell.
        if Request::Leave.send(&*self.link, 0).is_ok() && *self.is_asking.get_mut() {
            let _ = self.link.receive(0, NOTICE);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        // As above.
        let _ = Request::Release(self.serial).send(&*self.connection.link, 0);
    }
}

impl Storage for Shelf {
    fn path(&self) -> &Path {
        NAME.as_ref()
    }

    /// The writers built the table from the shelves themselves.
    fn require(&self, _: u64) -> Result<()> {
        Ok(())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let request = Request::Bytes { serial: self.hold.serial, offset, length: buffer.len() as u64 };
        let reply = self.hold.connection.call(self.writer, &request)?;
        if reply.len() != buffer.len() {
            return Err(Error::damaged(
                NAME,
                format_args!("rank {}", self.writer),
                "it does not have the values",
            ));
        }
        buffer.copy_from_slice(&reply);
        Ok(())
    }
}
