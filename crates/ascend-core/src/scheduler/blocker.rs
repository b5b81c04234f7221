//! What a task can wait for.

use std::sync::Arc;

use super::waiters::{Waiter, Waiters};
use super::{Queue, Work};
use crate::pool::{Job, Pool};
use crate::sync::{AtomicU64, Ordering};

/// Why a task cannot run yet.
pub(crate) enum Blocker<W: Work> {
    /// Another queue has not reached this point.
    Point(Point<W>),
    /// Something else, which is worth another look once the gate has turned more often than this.
    Gate(Arc<Gate>, u64),
}

impl<W: Work> Blocker<W> {
    /// Gives `job` back to the pool when the blocker may have gone.
    pub(super) fn park(self, job: Arc<dyn Job>, pool: &Pool) {
        match self {
            Self::Point(Point { queue, position }) => {
                queue.waiters.add(position, Waiter::Stream(job));
                queue.waiters.wake_up_to(queue.head(), pool);
            }
            Self::Gate(gate, turns) => {
                gate.waiters.add(turns + 1, Waiter::Stream(job));
                gate.waiters.wake_up_to(gate.turns(), pool);
            }
        }
    }
}

/// A position in a queue: reached once that many of its tasks have finished.
pub(crate) struct Point<W: Work> {
    pub(crate) queue: Arc<Queue<W>>,
    pub(crate) position: u64,
}

impl<W: Work> Point<W> {
    pub(crate) fn is_reached(&self) -> bool {
        self.queue.head() >= self.position
    }
}

impl<W: Work> Clone for Point<W> {
    fn clone(&self) -> Self {
        Self {
            queue: self.queue.clone(),
            position: self.position,
        }
    }
}

/// Stands for any condition. Whoever may have made it true turns the gate.
pub(crate) struct Gate {
    turns: AtomicU64,
    waiters: Waiters,
}

impl Gate {
    pub(crate) fn new() -> Arc<Self> {
        let (turns, waiters) = (AtomicU64::new(0), Waiters::new());
        Arc::new(Self { turns, waiters })
    }

    pub(crate) fn turn(&self, pool: &Pool) {
        let turns = self.turns.fetch_add(1, Ordering::AcqRel) + 1;
        self.waiters.wake_up_to(turns, pool);
    }

    /// Blocks a task unless its condition holds.
    pub(crate) fn unless<W: Work>(
        self: &Arc<Self>,
        holds: impl FnOnce() -> bool,
    ) -> Option<Blocker<W>> {
        // Counted first, so that a turn after the look is not missed.
        let turns = self.turns();
        (!holds()).then(|| Blocker::Gate(self.clone(), turns))
    }

    fn turns(&self) -> u64 {
        self.turns.load(Ordering::Acquire)
    }
}
