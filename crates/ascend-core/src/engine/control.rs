//! The tasks that manage the device itself.

use crate::scheduler::Blocker;
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation};
use crate::{Fault, Task, TaskKind};

/// The last task of a stream: it takes the stream off the device.
pub(crate) struct Maintenance;

/// Turns profiling on or off.
pub(crate) struct Profiling(bool);

impl Task {
    pub(crate) fn maintenance() -> Self {
        Maintenance.into()
    }

    pub(crate) fn profiling(on: bool) -> Self {
        Profiling(on).into()
    }
}

impl Operation for Maintenance {
    fn kind(&self) -> TaskKind {
        TaskKind::Maintenance
    }

    fn run(&self, stream: &StreamState, _: u64) -> Result<(), Fault> {
        lock(&stream.device.queues).retain(|queue| queue.shared.id != stream.id);
        Ok(())
    }

    fn cancel(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        // A stream that has failed must still go.
        self.run(stream, 0).ok().and(None)
    }
}

impl Operation for Profiling {
    fn kind(&self) -> TaskKind {
        TaskKind::Profiling
    }

    fn run(&self, stream: &StreamState, _: u64) -> Result<(), Fault> {
        stream.device.profiler.switch(self.0);
        Ok(())
    }
}
