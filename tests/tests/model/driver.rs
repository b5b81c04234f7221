//! A stand-in for CANN that runs nothing, and keeps which tasks are sure to come before which.

use std::cell::Cell;
use std::time::Duration;

use ascend::{Error, Result};

use crate::sync::{Mutex, lock};

/// A set of tasks, each one bit.
pub(crate) type Tasks = u32;

/// Stands for an abort of a stream. Whoever has seen it has seen dropped work end.
pub(crate) const ABORT: Tasks = 1 << 29;

loom::thread_local! {
    /// The tasks that this thread has waited for.
    pub(crate) static SEEN: Cell<Tasks> = Cell::new(0);
}

#[derive(Default)]
pub(crate) struct RawStream(Mutex<State>);

#[derive(Default)]
struct State {
    before_next: Tasks,
    /// As in CANN, one synchronise takes it.
    has_fault: bool,
}

pub(crate) struct RawEvent(Tasks);

pub(crate) fn refuse_in_callback() -> Result<()> {
    Ok(())
}

fn see(tasks: Tasks) {
    SEEN.with(|seen| seen.set(seen.get() | tasks));
}

impl RawStream {
    /// Queues a task, and gives those that are sure to end before it starts.
    pub(crate) fn run(&self, task: Tasks, fails: bool) -> Tasks {
        let mut state = lock(&self.0);
        state.has_fault |= fails;
        state.before_next |= task;
        state.before_next & !task
    }

    pub(crate) fn record(&self, _is_timed: bool) -> Result<RawEvent> {
        Ok(RawEvent(lock(&self.0).before_next))
    }

    pub(crate) fn wait(&self, event: &RawEvent) -> Result<()> {
        lock(&self.0).before_next |= event.0;
        Ok(())
    }

    pub(crate) fn sibling(&self) -> Option<Self> {
        Some(Self::default())
    }

    pub(crate) fn abort(&self) -> Result<()> {
        lock(&self.0).before_next |= ABORT;
        Ok(())
    }

    /// A stream is never idle by itself, so a host that only asks learns nothing.
    pub(crate) fn synchronize(&self, timeout: Option<Duration>) -> Result<bool> {
        if timeout.is_some() {
            return Ok(false);
        }
        let mut state = lock(&self.0);
        see(state.before_next);
        let (code, message) = (507035, "planted".into());
        match std::mem::take(&mut state.has_fault) {
            true => Err(Error::Fault { code, message }),
            false => Ok(true),
        }
    }

    pub(crate) fn is_idle(&self) -> Result<bool> {
        Ok(false)
    }

    pub(crate) fn events_are_exhausted(&self) -> bool {
        false
    }

    pub(crate) fn events_are_scarce(&self) -> bool {
        false
    }
}

impl RawEvent {
    pub(crate) fn is_complete(&self) -> Result<bool> {
        Ok(false)
    }

    pub(crate) fn synchronize(&self, _timeout: Option<Duration>) -> Result<bool> {
        see(self.0);
        Ok(true)
    }
}
