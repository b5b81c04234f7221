//! Notifies: one bit that a stream sets, and another waits for and clears.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::chip::PeerAccess;
use crate::device::Share;
use crate::engine::{NotifyRecord, NotifyWait, OpenGate, Signal};
use crate::scheduler::Gate;
use crate::sync::lock;
use crate::{Device, Error, Result, Stream, pool};

/// Unlike an event's, its wait may be queued before its record. Two records with no wait between
/// them count as one.
pub struct Notify {
    signal: Arc<Signal>,
    device: Arc<Device>,
    is_exported: AtomicBool,
    _share: Share,
}

impl Notify {
    /// Makes a notify whose bit is clear.
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        let share = device.notifies.take(1);
        Ok(Self {
            device: device.clone(),
            is_exported: AtomicBool::new(false),
            _share: share.ok_or(Error::OutOfNotifies(device.notifies.limit))?,
            signal: Arc::new(Signal {
                id: device.counters.notifies.fetch_add(1, Relaxed) + 1,
                device: device.id(),
                gate: Gate::new(),
                is_set: AtomicBool::new(false),
                is_destroyed: AtomicBool::new(false),
                is_lost: AtomicBool::new(false),
                records: Mutex::default(),
                clock: Mutex::default(),
            }),
        })
    }

    /// Lets other devices record it.
    pub fn export(&self) -> Result<()> {
        let chip = self.device.config().chip;
        chip.require(chip.peer_access != PeerAccess::Never, "export a notify")?;
        match self.is_exported.swap(true, Relaxed) {
            true => Err(Error::Invalid("the notify is exported already".into())),
            false => Ok(()),
        }
    }

    /// Queues the setting of the bit.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let owner = self.device.id();
        if stream.device().id() != owner && !self.is_exported.load(Relaxed) {
            return Err(Error::Invalid(format!(
                "the notify is on device {owner} and is not exported, so a card would set \
                 another, of the stream's own device"
            )));
        }
        stream.device().check_reaches("notify", owner)?;
        let position = stream.place(NotifyRecord(self.signal.clone()).into())?;
        let mut records = lock(&self.signal.records);
        records.retain(|point| !point.is_reached());
        records.push(stream.point(position));
        Ok(())
    }

    /// Makes the later tasks of `stream` wait for the bit, and clears it.
    pub fn order_before(&self, stream: &Stream, timeout: Option<Duration>) -> Result<()> {
        if stream.device().id() != self.device.id() {
            let why = "only a stream of the device that made a notify can wait for it";
            return Err(Error::Invalid(why.into()));
        }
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
