//! The task scheduler: each stream's ring, and the protocol that gets its tasks run.

mod blocker;
mod queue;
mod ring;
mod waiters;

pub(crate) use blocker::{Blocker, Gate, Point};
pub(crate) use queue::{Queue, Work};

use crate::sync::{AtomicBool, Ordering};

/// Sets a flag, and returns whether this call was the one that did. A flag that is up is only read,
/// so that its cache line stays shared.
#[inline]
fn raise(flag: &AtomicBool) -> bool {
    let (acquire, relaxed) = (Ordering::Acquire, Ordering::Relaxed);
    !flag.load(relaxed) && flag.compare_exchange(false, true, acquire, relaxed).is_ok()
}
