//! The event engine.
//!
//! A record has nothing to compute: finishing it moves the stream's head, which is what wakes its
//! waiters. A wait holds up its own stream, and no thread: the scheduler parks the stream at the
//! point until that is reached.

use crate::scheduler::Point;
use crate::task::Entry;

/// A task that finishes once another stream reaches a point.
pub(crate) struct Wait(pub(crate) Point<Entry>);
