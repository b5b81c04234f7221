//! The task scheduler: each stream's ring, and the protocol that gets its tasks run.

mod queue;
mod ring;
mod waiters;

pub(crate) use queue::{Point, Queue, Work};
