//! Ranks that are threads of one process.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use openpmd_core::engine::lock;

use super::{Communicator, Tag};
use crate::{Error, Result};

/// One rank of a group of threads. It runs parallel code without MPI, for tests and for measuring at scale.
///
/// ```
/// use openpmd::{Communicator, ThreadCommunicator};
///
/// let ranks = ThreadCommunicator::run(3, |communicator| communicator.rank());
/// assert_eq!(ranks, [0, 1, 2]);
/// ```
pub struct ThreadCommunicator {
    rank: usize,
    mailboxes: Arc<[Mailbox]>,
}

/// By sender and tag.
type Queues = HashMap<(usize, Tag), VecDeque<Vec<u8>>>;

#[derive(Default)]
struct Mailbox {
    messages: Mutex<Queues>,
    changed: Condvar,
    has_left: AtomicBool,
    /// The ranks that have waited for this one, and must hear if it leaves.
    listeners: Mutex<std::collections::BTreeSet<usize>>,
}

impl ThreadCommunicator {
    /// The ranks of a new group, to hand to a thread each.
    pub fn group(size: usize) -> Vec<Self> {
        let mailboxes: Arc<[Mailbox]> = (0..size).map(|_| Mailbox::default()).collect();
        (0..size).map(|rank| Self { rank, mailboxes: mailboxes.clone() }).collect()
    }

    /// Runs `work` on a thread for each rank of a new group, and gives the results in the order of the ranks.
    pub fn run<T: Send>(size: usize, work: impl Fn(Arc<dyn Communicator>) -> T + Sync) -> Vec<T> {
        std::thread::scope(|scope| {
            let work = &work;
            let threads: Vec<_> =
                Self::group(size).into_iter().map(|rank| scope.spawn(move || work(Arc::new(rank)))).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn mailbox(&self, rank: usize) -> Result<&Mailbox> {
        self.mailboxes
            .get(rank)
            .ok_or_else(|| Error::Collective { reason: format!("there is no rank {rank}") })
    }
}

impl Communicator for ThreadCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.mailboxes.len()
    }

    fn host(&self) -> String {
        String::new()
    }

    fn send(&self, to: usize, tag: Tag, message: &[u8]) -> Result<()> {
        let (mailbox, message) = (self.mailbox(to)?, message.to_vec());
        lock(&mailbox.messages).entry((self.rank, tag)).or_default().push_back(message);
        mailbox.changed.notify_all();
        Ok(())
    }

    fn receive(&self, from: usize, tag: Tag) -> Result<Vec<u8>> {
        let (own, sender) = (self.mailbox(self.rank)?, self.mailbox(from)?);
        lock(&sender.listeners).insert(self.rank);
        let mut messages = lock(&own.messages);
        loop {
            if let Some(message) = messages.get_mut(&(from, tag)).and_then(VecDeque::pop_front) {
                return Ok(message);
            }
            if sender.has_left.load(SeqCst) {
                return Err(Error::Collective { reason: format!("rank {from} has left") });
            }
            messages = own.changed.wait(messages).unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn receive_any(&self, tag: Tag, timeout: Duration) -> Result<Option<(usize, Vec<u8>)>> {
        let (own, mut found) = (self.mailbox(self.rank)?, None);
        drop(own.changed.wait_timeout_while(lock(&own.messages), timeout, |messages| {
            let mut queues = messages.iter_mut().filter(|((_, other), _)| *other == tag);
            found = queues.find_map(|(&(from, _), queue)| Some((from, queue.pop_front()?)));
            found.is_none()
        }));
        Ok(found)
    }

    fn check_threads(&self) -> Result<()> {
        Ok(())
    }
}

impl Drop for ThreadCommunicator {
    fn drop(&mut self) {
        let own = &self.mailboxes[self.rank];
        own.has_left.store(true, SeqCst);
        for listener in lock(&own.listeners).iter().map(|&rank| &self.mailboxes[rank]) {
            // Taking the lock waits out a listener that has looked at the flag and is about to sleep.
            drop(lock(&listener.messages));
            listener.changed.notify_all();
        }
    }
}
