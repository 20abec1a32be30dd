//! What a writer rank keeps for the readers, and the thread that serves it while the simulation goes on.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use openpmd_core::engine::lock;

use super::protocol::{NOTICE, Notice, REPLY, REQUEST, Request, Serial};
use super::queue::Queue;
use super::{NAME, Terms, WhenFull};
use crate::parallel::{decode, encode};
use crate::{Communicator, Error, Result};

pub(super) struct Server {
    pub(super) depot: Arc<Depot>,
    thread: Option<JoinHandle<()>>,
}

pub(super) struct Depot {
    link: Arc<dyn Communicator>,
    terms: Terms,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// This rank's values of each iteration.
    shelves: BTreeMap<Serial, Arc<Vec<u8>>>,
    /// The number of iterations begun.
    begun: Serial,
    dropped: Vec<u64>,
    /// Why the thread has stopped early.
    failure: Option<String>,
    /// Only rank 0 uses this and the rest.
    queue: Queue,
    /// The number of iterations that are known to be published or given up.
    settled: Serial,
    /// What the writers were last told to keep.
    kept: (Serial, Vec<Serial>),
}

impl Server {
    pub(super) fn start(link: Arc<dyn Communicator>, terms: Terms) -> Self {
        let state = State { queue: Queue::new(terms.writers..link.size()), ..State::default() };
        let depot = Arc::new(Depot { link, terms, state: Mutex::new(state), changed: Condvar::new() });
        let served = depot.clone();
        let thread = std::thread::spawn(move || {
            if let Err(error) = served.serve() {
                lock(&served.state).failure = Some(error.to_string());
                served.changed.notify_all();
            }
        });
        Self { depot, thread: Some(thread) }
    }

    /// Ends the stream, and waits until the readers have left.
    pub(super) fn stop(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        let outcome = if self.depot.link.is_root() { self.depot.end() } else { Ok(()) };
        // A panic of the thread has been printed already.
        let _ = thread.join();
        outcome
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::warn!("staging did not end cleanly: {error}");
        }
    }
}

impl Depot {
    pub(super) fn dropped(&self) -> Vec<u64> {
        lock(&self.state).dropped.clone()
    }

    /// Begins the next iteration. The one before is over, and if it has failed its shelves go.
    pub(super) fn begin(&self) -> Result<Serial> {
        let mut state = lock(&self.state);
        state.settled = state.begun;
        state.begun += 1;
        if self.link.is_root() {
            self.tell(&mut state)?;
        }
        Ok(state.settled)
    }

    /// Lends the shelf of the iteration in progress.
    pub(super) fn with_shelf<T>(&self, serial: Serial, work: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let values = lock(&self.state).shelves.remove(&serial);
        let mut values = values.map(Arc::unwrap_or_clone).unwrap_or_default();
        let outcome = work(&mut values);
        lock(&self.state).shelves.insert(serial, values.into());
        outcome
    }

    /// The iteration in progress.
    pub(super) fn current(&self) -> Serial {
        lock(&self.state).begun.saturating_sub(1)
    }

    /// On rank 0, hands the iteration in progress to the readers, or drops it.
    pub(super) fn publish(&self, index: u64, objects: Vec<u8>) -> Result<()> {
        let is_full = |queue: &Queue| queue.serials().len() >= self.terms.capacity;
        let (serial, waits) = (self.current(), self.terms.when_full == WhenFull::Wait);
        let mut state = self.wait_while(|queue| waits && is_full(queue))?;
        state.settled = serial + 1;
        if state.queue.has_readers() && !is_full(&state.queue) {
            state.queue.push(index, serial, objects);
        } else if waits {
            return Err(Error::invalid_use(
                NAME,
                format_args!("all readers have left, so none gets iteration {index}"),
            ));
        } else {
            tracing::warn!("iteration {index} is dropped, since no reader is ready for it");
            state.queue.announce(Notice::Dropped(index));
            state.dropped.push(index);
            self.tell_writers(&Request::Dropped(index))?;
        }
        self.tell(&mut state)
    }

    /// On rank 0, ends the stream, and stops all servers once the readers have left.
    fn end(&self) -> Result<()> {
        let mut state = lock(&self.state);
        state.queue.announce(Notice::End);
        let told = self.tell(&mut state);
        drop(state);
        let waited = told.and_then(|()| self.wait_while(Queue::has_readers).map(drop));
        let stopped = self.tell_writers(&Request::Stop);
        Request::Stop.send(&*self.link, 0).and(stopped).and(waited)
    }

    fn wait_while(&self, condition: impl Fn(&Queue) -> bool) -> Result<MutexGuard<'_, State>> {
        let waits = |state: &mut State| state.failure.is_none() && condition(&state.queue);
        let state = self.changed.wait_while(lock(&self.state), waits).unwrap_or_else(PoisonError::into_inner);
        match &state.failure {
            Some(reason) => Err(Error::Collective { reason: reason.clone() }),
            None => Ok(state),
        }
    }

    /// On rank 0, sends what follows from a change of the queue.
    fn tell(&self, state: &mut State) -> Result<()> {
        self.changed.notify_all();
        for (reader, notice) in state.queue.take_answers() {
            self.link.send(reader, NOTICE, &encode(&notice)?)?;
        }
        let (end, needed) = (state.settled, state.queue.serials().collect::<Vec<_>>());
        let (told, kept) = std::mem::replace(&mut state.kept, (end, needed.clone()));
        if kept.into_iter().chain(told..end).all(|serial| needed.contains(&serial)) {
            return Ok(());
        }
        state.keep(end, &needed);
        self.tell_writers(&Request::Keep { end, needed })
    }

    fn tell_writers(&self, request: &Request) -> Result<()> {
        (1..self.terms.writers).try_for_each(|writer| request.send(&*self.link, writer))
    }

    fn serve(&self) -> Result<()> {
        let change = |change: &dyn Fn(&mut Queue)| {
            let mut state = lock(&self.state);
            change(&mut state.queue);
            self.tell(&mut state)
        };
        loop {
            let Some((from, message)) = self.link.receive_any(REQUEST, Duration::MAX)? else { continue };
            match decode(&message)? {
                Request::Bytes { serial, offset, length } => {
                    let values = lock(&self.state).shelves.get(&serial).cloned().unwrap_or_default();
                    let bytes = values.get(offset as usize..offset.saturating_add(length) as usize);
                    self.link.send(from, REPLY, bytes.unwrap_or_default())?;
                }
                Request::Objects(serial) => {
                    let objects = lock(&self.state).queue.objects(serial);
                    self.link.send(from, REPLY, &objects.unwrap_or_default())?;
                }
                Request::Next => change(&|queue| queue.ask(from))?,
                Request::Release(serial) => change(&|queue| queue.release(from, serial..=serial))?,
                Request::Leave => change(&|queue| queue.leave(from))?,
                Request::Keep { end, needed } => lock(&self.state).keep(end, &needed),
                Request::Dropped(index) => lock(&self.state).dropped.push(index),
                Request::Stop => return Ok(()),
            }
        }
    }
}

impl State {
    fn keep(&mut self, end: Serial, needed: &[Serial]) {
        self.shelves.retain(|serial, _| *serial >= end || needed.contains(serial));
    }
}
