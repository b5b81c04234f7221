//! The log of the tasks that ran while profiling was on.

use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::sync::lock;
use crate::{TaskId, TaskKind};

/// The most tasks in one log, which is then some 500 MB. Later ones are left out.
const MAX_RECORDS: usize = 1 << 22;

/// One task that ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskRecord {
    /// Its type.
    pub kind: TaskKind,
    /// The name of its kernel or operator; empty for other tasks.
    pub name: String,
    /// Its stream, and its number there.
    pub id: TaskId,
    /// Its place among all tasks that were queued on the device.
    pub serial: u64,
    /// For a wait for an event: the record that it waits for.
    pub waits_for: Option<TaskId>,
    /// The line that queued it, unless a raw call did.
    pub origin: Option<&'static Location<'static>>,
    /// When it started, counted from the start of profiling.
    pub start: Duration,
    /// How long it ran.
    pub duration: Duration,
}

#[derive(Default)]
pub(crate) struct Profiler {
    is_on: AtomicBool,
    log: Mutex<(Option<Instant>, Vec<TaskRecord>)>,
}

impl Profiler {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    pub(crate) fn switch(&self, on: bool) {
        if on {
            *lock(&self.log) = (Some(Instant::now()), Vec::new());
        }
        self.is_on.store(on, Relaxed);
    }

    /// Logs a task that began at `start`, and has just ended.
    pub(crate) fn add(
        &self,
        start: Instant,
        record: impl FnOnce(Duration, Duration) -> TaskRecord,
    ) {
        let duration = start.elapsed();
        if let (Some(epoch), records) = &mut *lock(&self.log)
            && records.len() < MAX_RECORDS
        {
            records.push(record(start.saturating_duration_since(*epoch), duration));
        }
    }

    pub(super) fn take(&self) -> Vec<TaskRecord> {
        std::mem::take(&mut *lock(&self.log)).1
    }
}
