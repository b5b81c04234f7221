//! A task in a model, which runs any number of times.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::{Entry, Operation, Origin, Task, TaskKind};
use crate::audit::Touch;
use crate::memory::Region;
use crate::scheduler::Blocker;
use crate::stream::StreamState;
use crate::{Device, Fault, FaultKind, Result, pool};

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
        // Boxed, the outcome is one word. Copying a whole result out takes longer than an empty kernel.
        let run = || operation.run(stream, position).map_err(Box::new);
        let ran = catch_unwind(AssertUnwindSafe(run));
        if let Some(start) = start {
            self.entry.log(start, stream, position);
        }
        if device.value_writes.is_awaited() {
            device.memory_gate.turn(pool::global());
        }
        match ran {
            Ok(Ok(())) => Ok(()),
            Ok(Err(fault)) => Err(self.failed(*fault)),
            Err(_) => Err(self.failed(Fault::new(FaultKind::AiCore, "the task panicked"))),
        }
    }

    #[cold]
    fn failed(&self, mut fault: Fault) -> Stop {
        if let Some(origin) = self.origin.line {
            fault.message += &format!("\n  captured at {}:{}", origin.file(), origin.line());
        }
        Stop::Failed(Box::new(fault))
    }
}
