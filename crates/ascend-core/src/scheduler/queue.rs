//! Gets a ring's tasks run, in order, by a worker or by a host thread that waits for them.
//!
//! `scheduled` is true while the queue has a job: in the pool, running, or parked at what its next
//! task waits for. The doorbell starts a job only if there is none, so a busy stream costs the host no
//! wake-ups. Whoever stops attending to the queue (a job that retires, a host thread that gives up its
//! claim) fences and then looks for work left over, so none is stranded.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::ring::Ring;
use super::waiters::{Waiter, Waiters};
use super::{Blocker, raise};
use crate::pool::{Job, Pool};
use crate::sync::{AtomicBool, Ordering, fence, spin_until, thread};

/// A task, as the scheduler sees it.
pub(crate) trait Work: Send + Sized + 'static {
    /// What the tasks of one queue share.
    type Shared: Send + Sync;

    /// Runs the task that has this position, unless it must wait. It must not panic.
    fn execute(&self, shared: &Self::Shared, position: u64) -> Result<(), Blocker<Self>>;

    /// Starts to fetch the memory that its drop will need.
    fn prepare_to_drop(&self) {}
}

pub(crate) struct Queue<W: Work> {
    ring: Ring<W>,
    pub(super) waiters: CachePadded<Waiters>,
    scheduled: CachePadded<AtomicBool>,
    /// `None` if no job ever runs this queue, so that it moves only by [`Queue::step`].
    priority: Option<u32>,
    pool: &'static Pool,
    pub(crate) shared: W::Shared,
}

/// Why a thread stopped running a queue.
enum Stop<W: Work> {
    /// It ran what it was asked to, or all that there was.
    Done,
    /// Another thread is running the queue.
    Taken,
    Blocked(Blocker<W>),
}

impl<W: Work> Queue<W> {
    pub(crate) fn new(
        pool: &'static Pool,
        depth: usize,
        priority: Option<u32>,
        shared: W::Shared,
    ) -> Self {
        Self {
            ring: Ring::new(depth),
            waiters: CachePadded::new(Waiters::new()),
            scheduled: CachePadded::new(AtomicBool::new(priority.is_none())),
            priority,
            pool,
            shared,
        }
    }

    /// As [`Ring::push`], and sees that the task gets run.
    #[inline]
    pub(crate) fn submit(self: &Arc<Self>, task: W, entries: u64, wait: impl FnMut(u64)) -> u64 {
        let position = self.ring.push(task, entries, wait);
        fence(Ordering::SeqCst);
        self.ring_doorbell();
        position
    }

    /// The position of the last task that has finished.
    pub(crate) fn head(&self) -> u64 {
        self.ring.head()
    }

    /// The position of the last task queued so far.
    pub(crate) fn end(&self) -> u64 {
        self.ring.tail()
    }

    pub(crate) fn reclaim(&self) {
        self.ring.reclaim();
    }

    /// Runs what stands before `position`, on this queue and on those that it waits for. Where it
    /// cannot, it sleeps once, for `nap` at most. The caller looks at the head, and calls again.
    pub(crate) fn help(self: &Arc<Self>, position: u64, nap: Duration) {
        match self.visit(position) {
            Stop::Done => {}
            Stop::Taken => self.sleep(position, nap, || !self.ring.is_claimed()),
            Stop::Blocked(Blocker::Point(point)) => point.queue.help(point.position, nap),
            Stop::Blocked(Blocker::Gate(..)) => self.watch(position, nap),
        }
    }

    /// Sleeps until `position` is reached, for `nap` at most. It may return sooner.
    pub(crate) fn watch(&self, position: u64, nap: Duration) {
        self.sleep(position, nap, || false);
    }

    /// Runs the next task on this thread. Returns whether it did, or else what the task waits for.
    pub(crate) fn step(self: &Arc<Self>) -> Result<bool, Blocker<W>> {
        let head = self.head();
        match self.visit(head + 1) {
            Stop::Blocked(blocker) => Err(blocker),
            Stop::Done | Stop::Taken => Ok(self.head() > head),
        }
    }

    /// Shows the next task and its position, unless a thread is running the queue or it is empty.
    pub(crate) fn peek<T>(self: &Arc<Self>, look: impl FnOnce(&W, u64) -> T) -> Option<T> {
        let mut consumer = self.ring.claim()?;
        let position = consumer.head() + 1;
        let seen = consumer.run_next(|task| Err(look(task, position)));
        drop(consumer);
        self.waiters.wake_hosts(self.pool);
        self.hand_back();
        seen?.err()
    }

    /// Has the next task looked at again, although what it is parked at has not changed.
    pub(crate) fn prod(self: &Arc<Self>) {
        if self.priority.is_some() {
            // A second job does no harm: the claim lets only one run the queue.
            self.pool.spawn(self.clone());
        }
    }

    fn sleep(&self, position: u64, nap: Duration, has_changed: impl Fn() -> bool) {
        let is_over = || self.head() >= position || has_changed();
        if !spin_until(8, is_over) {
            self.waiters.add(position, Waiter::Host(thread::current()));
            if !is_over() {
                thread::park_timeout(nap);
            }
            self.waiters.remove_current();
        }
    }

    /// Runs the queue as a host thread, which is not its job.
    fn visit(self: &Arc<Self>, position: u64) -> Stop<W> {
        let stop = self.run_until(position);
        self.hand_back();
        stop
    }

    fn hand_back(self: &Arc<Self>) {
        if self.is_unattended() {
            self.ring_doorbell();
        }
    }

    #[inline]
    fn ring_doorbell(self: &Arc<Self>) {
        if raise(&self.scheduled) {
            self.pool.spawn(self.clone());
        }
    }

    /// Whether there are tasks that no thread is running.
    fn is_unattended(&self) -> bool {
        self.head() < self.end() && !self.ring.is_claimed()
    }

    fn run_until(&self, position: u64) -> Stop<W> {
        let Some(mut consumer) = self.ring.claim() else {
            return Stop::Taken;
        };
        let stop = loop {
            let next = consumer.head() + 1;
            let ran = (next <= position)
                .then(|| consumer.run_next(|task| task.execute(&self.shared, next)));
            match ran.flatten() {
                None => break Stop::Done,
                Some(Err(blocker)) => break Stop::Blocked(blocker),
                Some(Ok(())) => self.waiters.wake_up_to(next, self.pool),
            }
        };
        drop(consumer);
        self.waiters.wake_hosts(self.pool);
        stop
    }
}

impl<W: Work> Job for Queue<W> {
    fn run(self: Arc<Self>) {
        let pool = self.pool;
        loop {
            let end = self.end();
            if let Stop::Blocked(blocker) = self.run_until(u64::MAX) {
                return blocker.park(self, pool);
            }
            if pool.linger(|| self.end() != end) {
                continue;
            }
            self.scheduled.store(false, Ordering::Release);
            fence(Ordering::SeqCst);
            if !self.is_unattended() || !raise(&self.scheduled) {
                // The host has gone quiet, so it will not reclaim for a while.
                return self.ring.try_reclaim();
            }
            if pool.has_work() {
                // Take turns with the other streams.
                return pool.spawn(self);
            }
        }
    }

    fn priority(&self) -> u32 {
        self.priority.unwrap_or_default()
    }
}
