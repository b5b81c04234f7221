//! The event engine.
//!
//! Finishing a record moves its stream's head, which is what wakes its waiters. A wait holds up its
//! own stream, and no thread: the scheduler parks the stream at the point until that is reached.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::audit::Clock;
use crate::device::Waiting;
use crate::scheduler::{Blocker, Point};
use crate::stream::StreamState;
use crate::task::{Entry, Operation};
use crate::{Fault, FaultKind, TaskId, TaskKind};

/// A timed event's record has a place for the time.
pub(crate) struct EventRecord(pub(crate) Option<Arc<OnceLock<Instant>>>);

#[derive(Clone)]
pub(crate) struct EventWait {
    pub(crate) point: Point<Entry>,
}

impl Operation for EventRecord {
    fn kind(&self) -> TaskKind {
        TaskKind::EventRecord
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        self.0.iter().for_each(|time| _ = time.set(Instant::now()));
        Ok(())
    }
}

impl EventWait {
    /// Fails if the record, which has been reached, never ran.
    pub(crate) fn check(&self) -> Result<(), Fault> {
        let why = "the event's record was dropped when its stream was aborted or stopped, \
                   so on a card a stream would wait for it for ever";
        match self.point.queue.shared.has_dropped(self.point.position) {
            true => Err(Fault::new(FaultKind::Aborted, why)),
            false => Ok(()),
        }
    }
}

impl Operation for EventWait {
    fn kind(&self) -> TaskKind {
        TaskKind::EventWait
    }

    fn blocker(&self, _: &StreamState) -> Option<Blocker<Entry>> {
        (!self.point.is_reached()).then(|| Blocker::Point(self.point.clone()))
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        self.check()
    }

    fn waiting(&self, _: &StreamState) -> Option<Waiting> {
        let record = TaskId::new(self.point.queue.shared.id, self.point.position);
        (!self.point.is_reached()).then(|| Waiting {
            what: format!("the event that is {record}"),
            providers: vec![self.point.clone()],
            is_on_memory: false,
            has_timed_out: false,
        })
    }

    fn waits_for(&self) -> Option<&Point<Entry>> {
        Some(&self.point)
    }

    fn follows(&self, _: &StreamState, clock: &mut Clock) {
        clock.follow(&self.point.queue.shared, self.point.position);
    }
}
