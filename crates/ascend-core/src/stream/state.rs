//! What a stream's tasks see of it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::audit::{Clock, Ending};
use crate::context::Failure;
use crate::engine::CallbackThread;
use crate::sync::lock;
use crate::{Device, Fault};

pub(crate) struct StreamState {
    /// Counts the machine's streams from 1, and is never reused.
    pub(crate) id: u32,
    pub(crate) priority: u32,
    pub(crate) device: Arc<Device>,
    pub(super) failure: Arc<Failure>,
    /// Raised during an abort. Tasks are dropped, and a running kernel should stop.
    pub(crate) is_aborting: AtomicBool,
    pub(super) aborts: AtomicU64,
    pub(crate) callbacks: CallbackThread,
    /// For the audit: the tasks of other streams that come before this one's next.
    pub(crate) clock: Mutex<Clock>,
    pub(crate) ending: Ending,
    /// The position of the last task that was dropped, and the runs of them all.
    last_dropped: AtomicU64,
    dropped: Mutex<Vec<Range<u64>>>,
    has_fault: AtomicBool,
    fault: Mutex<Option<Fault>>,
    interrupt_at: AtomicU64,
    interruption: Mutex<Option<Fault>>,
}

impl StreamState {
    pub(super) fn new(device: &Arc<Device>, failure: Arc<Failure>, priority: u32) -> Self {
        Self {
            id: device.stream_ids.fetch_add(1, Relaxed) + 1,
            priority,
            device: device.clone(),
            failure,
            is_aborting: AtomicBool::new(false),
            aborts: AtomicU64::new(0),
            callbacks: CallbackThread::default(),
            clock: Mutex::default(),
            ending: Ending::default(),
            last_dropped: AtomicU64::new(0),
            dropped: Mutex::default(),
            has_fault: AtomicBool::new(false),
            fault: Mutex::new(None),
            interrupt_at: AtomicU64::new(0),
            interruption: Mutex::new(None),
        }
    }

    /// Whether tasks are dropped in place of being run.
    #[inline]
    pub(crate) fn drops_tasks(&self) -> bool {
        self.is_aborting.load(Relaxed)
            || self.failure.stopped_by.get().is_some()
            || self.device.plants.is_lost()
    }

    pub(crate) fn note_dropped(&self, position: u64) {
        let mut dropped = lock(&self.dropped);
        match dropped.last_mut() {
            Some(run) if run.end >= position => run.end = position + 1,
            _ => dropped.push(position..position + 1),
        }
        self.last_dropped.store(position, Relaxed);
    }

    /// Whether the task at `position`, which has been reached, was dropped.
    #[inline]
    pub(crate) fn has_dropped(&self, position: u64) -> bool {
        position <= self.last_dropped.load(Relaxed)
            && lock(&self.dropped)
                .iter()
                .rev()
                .any(|run| run.contains(&position))
    }

    /// Keeps the first fault until the host asks: later ones often only follow from it.
    pub(crate) fn report(&self, fault: Fault) {
        tracing::debug!(stream = self.id, "fault: {fault}");
        if self.failure.stops.load(Relaxed) && self.failure.stopped_by.set(fault.clone()).is_ok() {
            self.device.prod_streams();
        }
        let mut kept = lock(&self.fault);
        kept.get_or_insert(fault);
        self.has_fault.store(true, Relaxed);
    }

    pub(super) fn take_fault(&self) -> Option<Fault> {
        if !self.has_fault.load(Relaxed) {
            return None;
        }
        let mut kept = lock(&self.fault);
        self.has_fault.store(false, Relaxed);
        kept.take()
    }

    /// Makes the wait at `position` fail, unless it has ended.
    pub(crate) fn interrupt(&self, position: u64, fault: Fault) {
        *lock(&self.interruption) = Some(fault);
        self.interrupt_at.store(position, Relaxed);
    }

    #[inline]
    pub(crate) fn take_interrupt(&self, position: u64) -> Option<Fault> {
        let is_due = self.interrupt_at.load(Relaxed) == position;
        is_due.then(|| lock(&self.interruption).take()).flatten()
    }
}
