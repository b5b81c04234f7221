//! The tasks that record a notify and wait for one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::audit::Clock;
use crate::device::Waiting;
use crate::scheduler::{Blocker, Gate, Point};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation};
use crate::{Device, Fault, FaultKind, TaskKind, pool};

/// A notify's one bit.
pub(crate) struct Signal {
    pub(crate) id: u32,
    pub(crate) device: i32,
    pub(crate) gate: Arc<Gate>,
    pub(crate) is_set: AtomicBool,
    pub(crate) is_destroyed: AtomicBool,
    /// Whether another device has dropped a record of it.
    pub(crate) is_lost: AtomicBool,
    /// The records that may not have run yet.
    pub(crate) records: Mutex<Vec<Point<Entry>>>,
    /// For the audit: the tasks before the records so far.
    pub(crate) clock: Mutex<Clock>,
}

impl Signal {
    fn check(&self) -> Result<(), Fault> {
        if self.is_destroyed.load(Ordering::Relaxed) {
            let why = format!(
                "notify {} was destroyed while a task that uses it was queued",
                self.id
            );
            return Err(Fault::new(FaultKind::Wait, why));
        }
        if self.is_lost.load(Ordering::Relaxed) {
            let why = "another device was aborted, stopped or lost before it recorded the notify, \
                       so on a card a stream would wait for ever";
            return Err(Fault::new(FaultKind::Aborted, why));
        }
        Ok(())
    }
}

/// Tells the watchdog, for as long as it lives, that there is a wait which might never end.
pub(crate) struct OpenGate(pub(super) Arc<Device>);

impl OpenGate {
    pub(crate) fn new(device: &Arc<Device>) -> Self {
        device.watchdog.gates.fetch_add(1, Ordering::Relaxed);
        Self(device.clone())
    }
}

impl Drop for OpenGate {
    fn drop(&mut self) {
        self.0.watchdog.gates.fetch_sub(1, Ordering::Relaxed);
    }
}

pub(crate) struct NotifyRecord(pub(crate) Arc<Signal>);

/// Waits for the bit, and clears it.
pub(crate) struct NotifyWait {
    pub(crate) signal: Arc<Signal>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) since: Mutex<Option<Instant>>,
    pub(crate) _open: OpenGate,
}

impl Operation for NotifyRecord {
    fn kind(&self) -> TaskKind {
        TaskKind::NotifyRecord
    }

    fn run(&self, stream: &StreamState, position: u64) -> Result<(), Fault> {
        lock(&self.0.clock).follow(stream, position);
        self.0.is_set.store(true, Ordering::Release);
        self.0.gate.turn(pool::global());
        // A model with several waits is parked here.
        stream.device.memory_gate.turn(pool::global());
        self.0.check()
    }

    fn cancel(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        if stream.device.id() != self.0.device {
            self.0.is_lost.store(true, Ordering::Relaxed);
            self.0.gate.turn(pool::global());
        }
        None
    }
}

impl Operation for NotifyWait {
    fn kind(&self) -> TaskKind {
        TaskKind::NotifyWait
    }

    fn blocker(&self, _: &StreamState) -> Option<Blocker<Entry>> {
        lock(&self.since).get_or_insert_with(Instant::now);
        // Of several streams that wait, one gets the bit. So looking takes it.
        let takes_it = || self.signal.is_set.swap(false, Ordering::Acquire);
        self.signal
            .gate
            .unless(|| takes_it() || self.signal.check().is_err())
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        // In a model, it runs again.
        *lock(&self.since) = None;
        self.signal.check()
    }

    fn waiting(&self, _: &StreamState) -> Option<Waiting> {
        let waited = lock(&self.since).get_or_insert_with(Instant::now).elapsed();
        let signal = &self.signal;
        let records = lock(&signal.records);
        (!signal.is_set.load(Ordering::Relaxed)).then(|| Waiting {
            what: format!("notify {}", signal.id),
            providers: records
                .iter()
                .filter(|point| !point.is_reached())
                .cloned()
                .collect(),
            is_on_memory: false,
            has_timed_out: self.timeout.is_some_and(|timeout| waited >= timeout),
        })
    }

    fn follows(&self, _: &StreamState, clock: &mut Clock) {
        clock.join(&lock(&self.signal.clock));
    }
}
