//! Gets a ring's tasks run, in order, by a worker or by a host thread that waits for them.
//!
//! `scheduled` is true while the queue has a job: in the pool, running, or parked at the point that
//! its next task waits for. The doorbell starts a job only if there is none, so a busy stream costs
//! the host no wake-ups. Whoever stops attending to the queue (a job that retires, a host thread
//! that gives up its claim) fences and then looks for work left over, so none is stranded.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::raise;
use super::ring::Ring;
use super::waiters::{Waiter, Waiters};
use crate::pool::{Job, Pool};
use crate::sync::{AtomicBool, Ordering, fence, spin_until, thread};

/// A task, as the scheduler sees it.
pub(crate) trait Work: Send + Sized + 'static {
    /// What the tasks of one queue share.
    type Shared: Send + Sync;

    /// The point of another queue that must be reached before this task can run.
    fn dependency(&self) -> Option<&Point<Self>>;

    /// Runs the task. It must not panic.
    fn execute(&self, shared: &Self::Shared);
}

/// A position in a queue: reached once that many of its tasks have finished.
pub(crate) struct Point<W: Work> {
    pub(crate) queue: Arc<Queue<W>>,
    pub(crate) position: u64,
}

impl<W: Work> Clone for Point<W> {
    fn clone(&self) -> Self {
        Self {
            queue: self.queue.clone(),
            position: self.position,
        }
    }
}

pub(crate) struct Queue<W: Work> {
    ring: Ring<W>,
    waiters: CachePadded<Waiters>,
    scheduled: CachePadded<AtomicBool>,
    /// No job ever runs this queue: a task runs only when a host thread waits for it.
    on_demand: bool,
    pool: &'static Pool,
    pub(crate) shared: W::Shared,
}

/// Why a thread stopped running a queue.
enum Stop<W: Work> {
    /// It ran what it was asked to, or all that there was.
    Done,
    /// Another thread is running the queue.
    Taken,
    /// The next task waits for this point.
    Blocked(Point<W>),
}

impl<W: Work> Queue<W> {
    pub(crate) fn new(
        pool: &'static Pool,
        depth: usize,
        on_demand: bool,
        shared: W::Shared,
    ) -> Self {
        Self {
            ring: Ring::new(depth),
            waiters: CachePadded::new(Waiters::new()),
            scheduled: CachePadded::new(AtomicBool::new(on_demand)),
            on_demand,
            pool,
            shared,
        }
    }

    /// Queues a task and returns its position. Waits for credit if the ring is full.
    #[inline]
    pub(crate) fn submit(self: &Arc<Self>, mut task: W) -> u64 {
        loop {
            match self.ring.push(task) {
                Ok(position) => {
                    fence(Ordering::SeqCst);
                    self.ring_doorbell();
                    return position;
                }
                Err(full) => {
                    task = full.task;
                    self.wait_for(full.retry_at);
                }
            }
        }
    }

    /// The position of the last task queued so far.
    pub(crate) fn end(&self) -> u64 {
        self.ring.tail()
    }

    pub(crate) fn has_reached(&self, position: u64) -> bool {
        self.ring.head() >= position
    }

    /// Answers a host's query. Asking counts as a little demand, so that a polling loop ends.
    pub(crate) fn poll(self: &Arc<Self>, position: u64) -> bool {
        let reached = self.has_reached(position);
        if !reached
            && self.on_demand
            && let Stop::Blocked(point) = self.run_until(self.ring.head() + 1)
        {
            point.queue.poll(point.position);
        }
        reached
    }

    /// Blocks until `position` is reached, and meanwhile runs what stands in the way.
    pub(crate) fn wait_for(self: &Arc<Self>, position: u64) {
        while !self.has_reached(position) {
            let stop = self.run_until(position);
            if self.is_unattended() {
                self.ring_doorbell();
            }
            match stop {
                Stop::Done => {}
                Stop::Blocked(point) => point.queue.wait_for(point.position),
                Stop::Taken => self.wait_for_runner(position),
            }
        }
    }

    pub(crate) fn reclaim(&self) {
        self.ring.reclaim();
    }

    /// Returns once the thread that runs the queue reaches `position` or stops, or sooner.
    fn wait_for_runner(&self, position: u64) {
        let changed = || self.has_reached(position) || !self.ring.is_claimed();
        if !spin_until(8, changed) {
            self.waiters.add(position, Waiter::Host(thread::current()));
            if !changed() {
                thread::park();
            }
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
        self.ring.head() < self.ring.tail() && !self.ring.is_claimed()
    }

    fn run_until(&self, position: u64) -> Stop<W> {
        let Some(mut consumer) = self.ring.claim() else {
            return Stop::Taken;
        };
        let run = |task: &W| match task.dependency() {
            Some(point) if !point.queue.has_reached(point.position) => Err(point.clone()),
            _ => {
                task.execute(&self.shared);
                Ok(())
            }
        };
        let stop = loop {
            let next = (consumer.head() < position).then(|| consumer.run_next(run));
            match next.flatten() {
                None => break Stop::Done,
                Some(Err(point)) => break Stop::Blocked(point),
                Some(Ok(())) => self.waiters.wake_up_to(consumer.head(), self.pool),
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
            if let Stop::Blocked(Point { queue, position }) = self.run_until(u64::MAX) {
                queue.waiters.add(position, Waiter::Stream(self));
                return queue.waiters.wake_up_to(queue.ring.head(), pool);
            }
            if pool.linger(|| self.end() != end) {
                continue;
            }
            self.scheduled.store(false, Ordering::Release);
            fence(Ordering::SeqCst);
            if !self.is_unattended() || !raise(&self.scheduled) {
                return;
            }
            if pool.has_work() {
                // Take turns with the other streams.
                return pool.spawn(self);
            }
        }
    }
}
