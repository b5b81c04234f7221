//! A task in a model, which runs any number of times.

use std::time::Instant;

use super::{Entry, Operation, Origin, Task, TaskKind};
use crate::audit::Touch;
use crate::memory::Region;
use crate::scheduler::Blocker;
use crate::stream::StreamState;
use crate::{Device, Fault, Result, pool};

pub(crate) struct Recorded {
    entry: Entry,
    pub(crate) origin: Origin,
}

/// Why a recorded task did not finish.
pub(crate) enum Stop {
    Blocked(Blocker<Entry>),
    Failed(Box<Fault>),
}

impl Recorded {
    /// Checks a task as if it were queued.
    pub(crate) fn encode(task: Task, origin: Origin, device: &Device) -> Result<Self> {
        let (mut entry, _) = Entry::encode(task, origin, device)?;
        // Each run is audited by itself.
        entry.trace = None;
        Ok(Self { entry, origin })
    }

    #[inline]
    pub(crate) fn operation(&self) -> &dyn Operation {
        self.entry.task.operation()
    }

    pub(crate) fn kind(&self) -> TaskKind {
        self.entry.kind()
    }

    pub(crate) fn regions(&self, visit: &mut dyn FnMut(&Region, Touch)) {
        self.operation().regions(self.origin, visit);
    }

    /// Runs it as a part of the task at `position` of `stream`.
    #[inline]
    pub(crate) fn replay(
        &self,
        stream: &StreamState,
        position: u64,
    ) -> std::result::Result<(), Stop> {
        let (operation, device) = (self.operation(), &stream.device);
        if let Some(blocker) = operation.blocker(stream) {
            return Err(Stop::Blocked(blocker));
        }
        let start = device.profiler.is_on().then(Instant::now);
        let ran = super::entry::run_guarded(operation, stream, position);
        if let Some(start) = start {
            self.entry.log(start, stream, position);
        }
        if device.value_writes.is_awaited() {
            device.memory_gate.turn(pool::global());
        }
        ran.map_err(|fault| self.failed(fault))
    }

    #[cold]
    fn failed(&self, mut fault: Box<Fault>) -> Stop {
        if let Some(origin) = self.origin.line {
            fault.message += &format!("\n  captured at {}:{}", origin.file(), origin.line());
        }
        Stop::Failed(fault)
    }
}
