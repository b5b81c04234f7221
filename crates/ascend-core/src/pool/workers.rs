//! How workers find work, sleep and wake.
//!
//! All decisions are made under one lock, and [`Pool::rouse`] restores one rule after each change:
//! while work is on offer and a worker sleeps, enough others are on their way to take it.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::fork::Fork;
use crate::sync::{
    AtomicBool, Condvar, LOOK_EVERY, Mutex, MutexGuard, Ordering, lock, nap, spin_until, thread,
};

/// Work for one thread, that nobody joins.
pub(crate) trait Job: Send + Sync {
    fn run(self: Arc<Self>);

    /// Among jobs that wait for a thread, the least number goes first.
    fn priority(&self) -> u32;
}

pub(crate) struct Pool {
    state: Mutex<State>,
    bell: Condvar,
    /// Whether `state` has jobs and seats on offer, for spinning workers to watch without the lock.
    has_jobs: CachePadded<AtomicBool>,
    has_seats: CachePadded<AtomicBool>,
    cores: usize,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Arc<dyn Job>>,
    /// One entry for each further thread that a fork can use.
    seats: Vec<Arc<Fork>>,
    /// Workers that are running a job or a fork.
    busy: usize,
    /// Workers that are watching for work.
    spinning: usize,
    /// Workers that sleep and have not been called.
    sleeping: usize,
    /// Those of the sleepers that will soon wake by themselves. Jobs wait for them; forks do not.
    napping: usize,
    /// Calls that no sleeper has answered yet.
    called: usize,
    /// Set by tests alone, whose workers must end.
    closed: bool,
}

/// What a worker does when it runs out of work.
#[derive(Clone, Copy, PartialEq)]
enum Idle {
    /// One fork is usually followed by another.
    Spin,
    /// Streams that hand work back and forth are run fastest by one thread, with a core left for the
    /// host. So a worker that ends a job while the other cores are taken leaves jobs alone for a moment.
    Nap,
    Sleep,
}

impl Pool {
    pub(crate) fn new(cores: usize) -> Self {
        Self {
            state: Mutex::new(State::default()),
            bell: Condvar::new(),
            has_jobs: CachePadded::new(AtomicBool::new(false)),
            has_seats: CachePadded::new(AtomicBool::new(false)),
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
            if self.rouse(state) {
                // One that has been put on this core must run before it can leave.
                thread::yield_now();
            }
        };
        let withdraw = |fork: &Arc<Fork>| {
            // A stale `false` leaves a seat behind, at a fork where its taker finds nothing to do.
            if self.has_seats.load(Ordering::Relaxed) {
                let mut state = lock(&self.state);
                state.seats.retain(|seat| !Arc::ptr_eq(seat, fork));
                self.rouse(state);
            }
        };
        Fork::run(count, body, offer, withdraw);
    }

    /// Whether work is waiting for a thread. A long job takes this as its cue to step aside.
    pub(crate) fn has_work(&self) -> bool {
        self.has_jobs.load(Ordering::Relaxed) || self.has_seats.load(Ordering::Relaxed)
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
            let looks = polls.is_multiple_of(LOOK_EVERY);
            is_ready = looks && ready();
            is_ready || self.has_seats.load(Ordering::Relaxed) || (looks && self.has_work())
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
        let mut then = Idle::Sleep;
        let mut state = lock(&self.state);
        loop {
            if let Some(fork) = state.seats.pop() {
                state = self.while_busy(state, move || fork.help());
                then = Idle::Spin;
            } else if then != Idle::Nap
                && let Some(job) = state.jobs.pop_front()
            {
                state = self.while_busy(state, move || job.run());
                let others = state.busy + state.spinning;
                then = if self.cores == 1 || (others > 0 && others + 1 >= self.cores) {
                    Idle::Nap
                } else {
                    Idle::Sleep
                };
            } else if state.closed && state.jobs.is_empty() {
                return;
            } else if then == Idle::Spin {
                state.spinning += 1;
                drop(state);
                then = if spin_until(1, || self.has_work()) {
                    Idle::Spin
                } else {
                    Idle::Sleep
                };
                state = lock(&self.state);
                state.spinning -= 1;
            } else {
                state = self.sleep(state, then == Idle::Nap);
                then = if state.seats.is_empty() {
                    Idle::Sleep
                } else {
                    Idle::Spin
                };
            }
        }
    }

    fn sleep<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        is_nap: bool,
    ) -> MutexGuard<'a, State> {
        state.sleeping += 1;
        if is_nap {
            state.napping += 1;
            state = nap(&self.bell, &self.state, state);
            state.napping -= 1;
        } else {
            while state.called == 0 && !state.closed {
                state = self.bell.wait(state).unwrap_or_else(|e| e.into_inner());
            }
        }
        match state.called.checked_sub(1) {
            Some(left) => state.called = left,
            None => state.sleeping -= 1,
        }
        state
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

    /// Publishes what is on offer, unlocks, and calls as many sleepers as it needs. Returns whether it called any.
    fn rouse(&self, mut state: MutexGuard<'_, State>) -> bool {
        for (flag, count) in [
            (&self.has_jobs, state.jobs.len()),
            (&self.has_seats, state.seats.len()),
        ] {
            if flag.load(Ordering::Relaxed) != (count > 0) {
                flag.store(count > 0, Ordering::Relaxed);
            }
        }
        let urgent = state.seats.len()
            + if state.napping > 0 {
                0
            } else {
                state.jobs.len()
            };
        let calls = urgent.saturating_sub(state.spinning + state.called);
        let calls = calls.min(state.sleeping);
        state.sleeping -= calls;
        state.called += calls;
        drop(state);
        for _ in 0..calls {
            self.bell.notify_one();
        }
        calls > 0
    }
}
