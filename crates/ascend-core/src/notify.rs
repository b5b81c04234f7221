//! Notifies: one bit that a stream sets, and another waits for and clears.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::device::Share;
use crate::engine::{NotifyRecord, NotifyWait, OpenGate, Signal};
use crate::scheduler::Gate;
use crate::sync::lock;
use crate::{Device, Error, Result, Stream, pool};

/// Unlike an event's, its wait may be queued before its record. Two records with no wait between
/// them count as one.
pub struct Notify {
    signal: Arc<Signal>,
    _share: Share,
}

impl Notify {
    /// Makes a notify whose bit is clear.
    pub fn new(device: &Device) -> Result<Self> {
        let share = device.notifies.take(1);
        Ok(Self {
            _share: share.ok_or(Error::OutOfNotifies(device.notifies.limit))?,
            signal: Arc::new(Signal {
                id: device.counters.notifies.fetch_add(1, Relaxed) + 1,
                gate: Gate::new(),
                is_set: AtomicBool::new(false),
                is_destroyed: AtomicBool::new(false),
                records: Mutex::default(),
                clock: Mutex::default(),
            }),
        })
    }

    /// Queues the setting of the bit.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let position = stream.place(NotifyRecord(self.signal.clone()).into())?;
        let mut records = lock(&self.signal.records);
        records.retain(|point| !point.is_reached());
        records.push(stream.point(position));
        Ok(())
    }

    /// Makes the later tasks of `stream` wait for the bit, and clears it.
    pub fn order_before(&self, stream: &Stream, timeout: Option<Duration>) -> Result<()> {
        let wait = NotifyWait {
            signal: self.signal.clone(),
            timeout,
            since: Mutex::default(),
            _open: OpenGate::new(stream.device()),
        };
        stream.submit(wait.into())
    }
}

/// As in CANN, this does not wait. Tasks that are still queued fail.
impl Drop for Notify {
    fn drop(&mut self) {
        self.signal.is_destroyed.store(true, Relaxed);
        lock(&self.signal.records).clear();
        self.signal.gate.turn(pool::global());
    }
}
