//! Who waits for a stream to reach a position.
//!
//! A waiter adds itself and then looks at the stream again; the stream moves and then looks at the
//! list. A full fence on each side means that one of the two sees the other.

use std::sync::Arc;

use crate::pool::{Job, Pool};
use crate::sync::{AtomicU64, Mutex, Ordering, fence, lock, thread};

pub(super) enum Waiter {
    /// A parked host thread.
    Host(thread::Thread),
    /// The job of a stream whose next task is a wait.
    Stream(Arc<dyn Job>),
}

pub(super) struct Waiters {
    list: Mutex<Vec<(u64, Waiter)>>,
    /// At most the least position in `list`, or `NOBODY`.
    earliest: AtomicU64,
}

const NOBODY: u64 = u64::MAX;

impl Waiters {
    pub(super) fn new() -> Self {
        Self {
            list: Mutex::new(Vec::new()),
            earliest: AtomicU64::new(NOBODY),
        }
    }

    /// Adds a waiter. The caller must then look at the stream again.
    pub(super) fn add(&self, position: u64, waiter: Waiter) {
        let mut list = lock(&self.list);
        list.push((position, waiter));
        self.earliest.fetch_min(position, Ordering::Relaxed);
        drop(list);
        fence(Ordering::SeqCst);
    }

    /// Takes this thread off the list, after a sleep that may have ended by itself.
    pub(super) fn remove_current(&self) {
        let me = thread::current().id();
        let is_me = |waiter: &Waiter| matches!(waiter, Waiter::Host(thread) if thread.id() == me);
        lock(&self.list).retain(|(_, waiter)| !is_me(waiter));
    }

    /// Wakes those who wait for `head` or less.
    #[inline]
    pub(super) fn wake_up_to(&self, head: u64, pool: &Pool) {
        fence(Ordering::SeqCst);
        if self.earliest.load(Ordering::Relaxed) <= head {
            self.wake(pool, |position, _| position <= head);
        }
    }

    /// Wakes the host threads, since nobody is running the stream now and they may.
    pub(super) fn wake_hosts(&self, pool: &Pool) {
        fence(Ordering::SeqCst);
        if self.earliest.load(Ordering::Relaxed) != NOBODY {
            self.wake(pool, |_, waiter| matches!(waiter, Waiter::Host(_)));
        }
    }

    fn wake(&self, pool: &Pool, due: impl Fn(u64, &Waiter) -> bool) {
        let mut list = lock(&self.list);
        for (_, waiter) in list.extract_if(.., |(position, waiter)| due(*position, waiter)) {
            match waiter {
                Waiter::Host(thread) => thread.unpark(),
                Waiter::Stream(job) => pool.spawn(job),
            }
        }
        let earliest = list.iter().map(|(position, _)| *position).min();
        self.earliest
            .store(earliest.unwrap_or(NOBODY), Ordering::Relaxed);
    }
}
