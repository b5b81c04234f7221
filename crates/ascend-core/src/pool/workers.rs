//! How workers find work, sleep and wake.
//!
//! All decisions are made under one lock, and [`Pool::rouse`] restores one rule after each change:
//! while work is on offer and a worker sleeps, enough others are on their way to take it.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::fork::Fork;
use crate::sync::{AtomicBool, Condvar, LOOK_EVERY, Mutex, MutexGuard, Ordering, lock, spin_until};

/// Work for one thread, that nobody joins.
pub(crate) trait Job: Send + Sync {
    fn run(self: Arc<Self>);

    /// Among jobs that wait for a thread, the least number goes first.
    fn priority(&self) -> u32;
}

pub(crate) struct Pool {
    state: Mutex<State>,
    bell: Condvar,
    /// Whether `state` has work on offer, for spinning workers to watch without the lock.
    has_work: CachePadded<AtomicBool>,
    cores: usize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Arc<dyn Job>>,
    /// One entry for each further thread that a fork can use.
    seats: Vec<Arc<Fork>>,
    /// Workers that are running a job or a fork.
    busy: usize,
    /// Workers that are watching `has_work`.
    spinning: usize,
    /// Workers that sleep and have not been called.
    sleeping: usize,
    /// Calls that no sleeper has answered yet.
    called: usize,
    /// Set by tests alone, whose workers must end.
    closed: bool,
}

impl Pool {
    pub(crate) fn new(cores: usize) -> Self {
        Self {
            state: Mutex::new(State::default()),
            bell: Condvar::new(),
            has_work: CachePadded::new(AtomicBool::new(false)),
            cores,
        }
    }

    pub(crate) fn cores(&self) -> usize {
        self.cores
    }

    pub(crate) fn spawn(&self, job: Arc<dyn Job>) {
        let mut state = lock(&self.state);
        let place = state
            .jobs
            .partition_point(|other| other.priority() <= job.priority());
        state.jobs.insert(place, job);
        self.rouse(state);
    }

    pub(crate) fn for_each(&self, count: usize, body: &(dyn Fn(usize) + Sync)) {
        let offer = |fork: &Arc<Fork>| {
            let helpers = count.min(self.cores).saturating_sub(1);
            let mut state = lock(&self.state);
            state.seats.extend((0..helpers).map(|_| fork.clone()));
            self.rouse(state);
        };
        let withdraw = |fork: &Arc<Fork>| {
            // A stale `false` leaves a seat behind, at a fork where its taker finds nothing to do.
            if self.has_work() {
                let mut state = lock(&self.state);
                state.seats.retain(|seat| !Arc::ptr_eq(seat, fork));
                self.rouse(state);
            }
        };
        Fork::run(count, body, offer, withdraw);
    }

    /// Whether work is waiting for a thread. A long job takes this as its cue to step aside.
    pub(crate) fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }

    /// Lets a job that has run dry wait a moment for more, which spares the host a wake-up.
    /// Returns `false` if `ready` stays false, or if the thread or its core has better use.
    pub(crate) fn linger(&self, mut ready: impl FnMut() -> bool) -> bool {
        let mut state = lock(&self.state);
        if self.has_work() || state.busy + state.spinning >= self.cores {
            return false;
        }
        state.busy -= 1;
        state.spinning += 1;
        drop(state);

        let (mut polls, mut is_ready) = (0u32, false);
        spin_until(1, || {
            polls += 1;
            is_ready = polls.is_multiple_of(LOOK_EVERY) && ready();
            is_ready || self.has_work()
        });

        let mut state = lock(&self.state);
        state.busy += 1;
        state.spinning -= 1;
        if is_ready {
            // Work that counted on this thread needs another. If not ready, this thread takes it.
            self.rouse(state);
        }
        is_ready
    }

    /// The life of a worker thread.
    pub(crate) fn work(&self) {
        // One fork is usually followed by another, but a job has done its own lingering.
        let mut expects_more = false;
        let mut state = lock(&self.state);
        loop {
            if let Some(fork) = state.seats.pop() {
                state = self.while_busy(state, move || fork.help());
                expects_more = true;
            } else if let Some(job) = state.jobs.pop_front() {
                state = self.while_busy(state, move || job.run());
                expects_more = state.busy > 0;
            } else if state.closed {
                return;
            } else if expects_more {
                state.spinning += 1;
                drop(state);
                expects_more = spin_until(1, || self.has_work());
                state = lock(&self.state);
                state.spinning -= 1;
            } else {
                state.sleeping += 1;
                while state.called == 0 && !state.closed {
                    state = self.bell.wait(state).unwrap_or_else(|e| e.into_inner());
                }
                state.called = state.called.saturating_sub(1);
                expects_more = true;
            }
        }
    }

    /// Lets the workers end once they have nothing to do.
    #[cfg(test)]
    pub(crate) fn close(&self) {
        lock(&self.state).closed = true;
        self.bell.notify_all();
    }

    fn while_busy<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        work: impl FnOnce(),
    ) -> MutexGuard<'a, State> {
        state.busy += 1;
        self.rouse(state);
        work();
        let mut state = lock(&self.state);
        state.busy -= 1;
        state
    }

    /// Publishes what is on offer, unlocks, and calls as many sleepers as it needs.
    fn rouse(&self, mut state: MutexGuard<'_, State>) {
        let offered = state.jobs.len() + state.seats.len();
        if self.has_work() != (offered > 0) {
            self.has_work.store(offered > 0, Ordering::Relaxed);
        }
        let calls = offered.saturating_sub(state.spinning + state.called);
        let calls = calls.min(state.sleeping);
        state.sleeping -= calls;
        state.called += calls;
        drop(state);
        for _ in 0..calls {
            self.bell.notify_one();
        }
    }
}
