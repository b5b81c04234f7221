//! A task in a ring: the steps that every type goes through.

use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::{Kind, Operation, Origin, Task, TaskId, TaskKind};
use crate::audit::{Held, Trace};
use crate::device::Waiting;
use crate::ops::Plan;
use crate::scheduler::{Blocker, Point, Work};
use crate::stream::StreamState;
use crate::sync::prepare_to_write;
use crate::{Device, Fault, FaultKind, Result, TaskRecord, pool};

pub(crate) struct Entry {
    pub(super) task: Task,
    pub(crate) origin: Option<&'static Location<'static>>,
    pub(crate) serial: u64,
    pub(super) trace: Option<Box<Trace>>,
}

impl Entry {
    /// Checks a task against the chip. Also gives the entries of the ring that it takes.
    #[inline]
    pub(crate) fn encode(task: Task, origin: Origin, device: &Device) -> Result<(Self, u64)> {
        let chip = device.config().chip;
        let entries = task.operation().encode(chip)?.min(chip.stream_depth as u64);
        let entry = Self {
            trace: device.audit.trace(task.operation(), origin)?,
            serial: device.counters.tasks.fetch_add(1, Relaxed),
            origin: origin.line,
            task,
        };
        Ok((entry, entries))
    }

    #[inline]
    pub(crate) fn kind(&self) -> TaskKind {
        self.task.operation().kind()
    }

    #[inline]
    pub(crate) fn held(&self) -> Option<Held> {
        self.trace.as_ref().map(|trace| trace.held())
    }

    pub(crate) fn waiting(&self, stream: &StreamState) -> Option<Waiting> {
        self.task.operation().waiting(stream)
    }

    pub(crate) fn waits_for(&self) -> Option<&Point<Entry>> {
        self.task.operation().waits_for()
    }

    #[inline]
    fn run(&self, stream: &StreamState, position: u64) -> std::result::Result<(), Box<Fault>> {
        let operation = self.task.operation();
        let audited = match &self.trace {
            Some(trace) => trace.check(operation, stream, position).map_err(Box::new),
            None => Ok(()),
        };
        // The task runs even so, as it would on a card.
        run_guarded(operation, stream, position).and(audited)
    }

    #[cold]
    fn fail(&self, mut fault: Fault, stream: &StreamState, position: u64) {
        if let Some(origin) = self.origin {
            fault.message += &format!("\n  queued at {}:{}", origin.file(), origin.line());
        }
        fault.message += &format!(
            "\n  as {}, serial {}",
            TaskId::new(stream.id, position),
            self.serial
        );
        stream.report(fault);
    }

    #[cold]
    pub(super) fn log(&self, start: Instant, stream: &StreamState, position: u64) {
        stream
            .device
            .profiler
            .add(start, |start, duration| TaskRecord {
                kind: self.kind(),
                name: self.task.operation().name().into(),
                id: TaskId::new(stream.id, position),
                serial: self.serial,
                waits_for: self
                    .waits_for()
                    .map(|point| TaskId::new(point.queue.shared.id, point.position)),
                origin: self.origin,
                start,
                duration,
            });
    }
}

/// Runs a task, and makes a fault of its panic. Boxed, the outcome is one word: copying a whole result
/// out takes longer than an empty kernel.
#[inline]
pub(super) fn run_guarded(
    operation: &dyn Operation,
    stream: &StreamState,
    position: u64,
) -> std::result::Result<(), Box<Fault>> {
    let run = || operation.run(stream, position).map_err(Box::new);
    catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| Err(Fault::new(FaultKind::AiCore, "the task panicked").into()))
}

impl Work for Entry {
    type Shared = StreamState;

    #[inline]
    fn prepare_to_drop(&self) {
        if let Kind::OperatorCall(call) = &self.task.0 {
            prepare_to_write::<Plan>(&*call.0);
        }
    }

    fn execute(
        &self,
        stream: &StreamState,
        position: u64,
    ) -> std::result::Result<(), Blocker<Self>> {
        let (operation, device) = (self.task.operation(), &stream.device);
        if stream.drops_tasks() {
            tracing::trace!(stream = stream.id, position, "dropped");
            stream.note_dropped(position);
            return operation.cancel(stream).map_or(Ok(()), Err);
        }
        let start = device.profiler.is_on().then(Instant::now);
        let outcome = if let Some(fault) = stream.take_interrupt(position) {
            operation.give_up(&fault);
            Err(Box::new(fault))
        } else if let Some(blocker) = operation.start(stream, position) {
            tracing::trace!(stream = stream.id, position, "waiting");
            return Err(blocker);
        } else {
            self.run(stream, position)
        };
        tracing::trace!(stream = stream.id, position, "finished");
        if let Some(start) = start {
            self.log(start, stream, position);
        }
        if let Err(fault) = outcome {
            self.fail(*fault, stream, position);
        }
        if device.value_writes.is_awaited() {
            device.memory_gate.turn(pool::global());
        }
        Ok(())
    }
}
