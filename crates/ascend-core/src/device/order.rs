//! In which of the legal orders a device runs its streams' tasks, and how a host thread waits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Device;
use crate::scheduler::{Blocker, Point};
use crate::sync::lock;
use crate::task::Entry;

/// A host thread that waits wakes this often, to look for waits that can never end.
const NAP: Duration = Duration::from_millis(20);
/// Without workers, a host thread that finds nothing to run looks again after this long.
const POLL: Duration = Duration::from_micros(100);

/// When a mock runs its tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// On threads, beside the host and beside each other.
    #[default]
    Concurrent,
    /// As late as a card could: on a host thread, when that waits for them.
    OnDemand,
    /// On host threads, during their calls, in an order that this seed picks.
    Seeded(u64),
}

impl Device {
    /// Blocks until `point` is reached, and returns `true`; or until the deadline.
    #[inline]
    pub(crate) fn wait(&self, point: &Point<Entry>, deadline: Option<Instant>) -> bool {
        let (queue, position) = (&point.queue, point.position);
        // A wait mostly ends at the first try, which then costs no look at the clock.
        let mut is_first = true;
        while !point.is_reached() {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if !std::mem::take(&mut is_first) {
                self.watchdog.look(self);
                if left == Some(Duration::ZERO) {
                    return false;
                }
            }
            match (self.config.order, left) {
                (Order::Concurrent, None) => queue.help(position, NAP),
                // A task could outlast the deadline, so this thread runs none.
                (Order::Concurrent, Some(left)) => queue.watch(position, left.min(NAP)),
                _ if self.step_towards(point) => {}
                _ => std::thread::sleep(POLL),
            }
        }
        self.audit.note_seen(point);
        true
    }

    /// Answers a host's query. Asking counts as a little demand, so that a polling loop ends.
    pub(crate) fn poll(&self, point: &Point<Entry>) -> bool {
        if point.is_reached() {
            self.audit.note_seen(point);
            return true;
        }
        self.watchdog.look(self);
        if self.config.order != Order::Concurrent {
            self.step_towards(point);
        }
        false
    }

    /// Lets a seeded device run some tasks, as it might while the host makes a call.
    #[inline]
    pub(crate) fn meanwhile(&self) {
        if let Order::Seeded(_) = self.config.order {
            // Mostly nothing, so that work piles up and there are orders to choose from.
            let mut dice = lock(&self.dice);
            let steps = if dice.u8(..4) == 0 { dice.u8(1..7) } else { 0 };
            drop(dice);
            (0..steps).all(|_| self.step_any());
        }
    }

    /// Which of a model's lanes has the first turn.
    pub(crate) fn first_lane(&self, lanes: usize) -> usize {
        match self.config.order {
            Order::Seeded(_) if lanes > 1 => lock(&self.dice).usize(..lanes),
            _ => 0,
        }
    }

    /// Runs one task. Returns whether there was one that could run.
    fn step_towards(&self, point: &Point<Entry>) -> bool {
        if self.config.order != Order::OnDemand {
            return self.step_any();
        }
        let mut queue = Arc::clone(&point.queue);
        loop {
            match queue.step() {
                Ok(ran) => return ran,
                Err(Blocker::Point(earlier)) => queue = earlier.queue,
                // Any stream might open it.
                Err(Blocker::Gate(..)) => return self.step_any(),
            }
        }
    }

    fn step_any(&self) -> bool {
        let mut queues = self.busy_queues();
        match self.config.order {
            Order::Seeded(_) => lock(&self.dice).shuffle(&mut queues),
            _ => queues.sort_by_key(|queue| queue.shared.priority),
        }
        queues.iter().any(|queue| matches!(queue.step(), Ok(true)))
    }
}
