//! The tasks that write a 64-bit value in device memory, and wait for one.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::OpenGate;
use crate::audit::{Clock, Touch};
use crate::device::Waiting;
use crate::memory::{Place, Region};
use crate::scheduler::{Blocker, Point};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation};
use crate::{Chip, Error, Fault, FaultKind, Origin, Result, Stream, TaskKind, pool};

/// A wait is a short loop on the device, and takes several entries of the ring.
const WAIT_ENTRIES: u64 = 4;

/// What a stream waits for a value to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// To reach this number. Their difference counts as signed, so a counter may wrap.
    AtLeast(u64),
    /// To equal this number.
    Equal(u64),
    /// To have any of these bits set.
    AnySet(u64),
    /// To have a bit clear that is clear in this number too.
    AnyClearOutside(u64),
}

impl Condition {
    /// Whether a wait ends at this value.
    pub fn holds(self, value: u64) -> bool {
        match self {
            Self::AtLeast(wanted) => value.wrapping_sub(wanted).cast_signed() >= 0,
            Self::Equal(wanted) => value == wanted,
            Self::AnySet(bits) => value & bits != 0,
            Self::AnyClearOutside(bits) => !(value | bits) != 0,
        }
    }
}

/// A device's value tasks that may not have run yet.
#[derive(Default)]
pub(crate) struct ValueWrites {
    /// Each write's address, value and place.
    queued: Mutex<Vec<(usize, u64, Point<Entry>)>>,
    waits: AtomicUsize,
}

impl ValueWrites {
    /// Whether a stream may be waiting for what some task writes.
    #[inline]
    pub(crate) fn is_awaited(&self) -> bool {
        self.waits.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn prune(&self) {
        lock(&self.queued).retain(|(.., point)| !point.is_reached());
    }
}

/// Eight aligned bytes of the stream's device.
struct Word(Region);

impl Word {
    fn new(region: Region, stream: &Stream) -> Result<Self> {
        let is_ours = region.place() == Place::Device(stream.device().id());
        if !is_ours || region.len() != 8 || !region.address().is_multiple_of(8) {
            return Err(Error::Invalid(
                "a value is 8 aligned bytes of the stream's device".into(),
            ));
        }
        Ok(Self(region))
    }

    fn get(&self) -> &AtomicU64 {
        // SAFETY: the region keeps the aligned bytes mapped. The DMA engine copies a single word
        // atomically, and whoever made the region keeps any other access from racing.
        unsafe { AtomicU64::from_ptr(self.0.as_ptr().cast()) }
    }

    fn check(&self) -> std::result::Result<(), Fault> {
        let why = "a value was freed while a task that uses it was queued";
        (!self.0.is_freed())
            .then_some(())
            .ok_or_else(|| Fault::new(FaultKind::Wait, why))
    }
}

pub(crate) struct ValueWrite(Word, u64);

pub(crate) struct ValueWait(Word, Condition, OpenGate);

impl Stream {
    /// Queues the write of a value.
    pub fn write_value(&self, region: Region, value: u64) -> Result<()> {
        let (address, writes) = (region.address(), &self.device().value_writes);
        let position = self.place(ValueWrite(Word::new(region, self)?, value).into())?;
        writes.prune();
        lock(&writes.queued).push((address, value, self.point(position)));
        Ok(())
    }

    /// Makes the stream's later tasks wait until a value meets `condition`.
    pub fn wait_value(&self, region: Region, condition: Condition) -> Result<()> {
        let (word, device) = (Word::new(region, self)?, self.device());
        device.value_writes.waits.fetch_add(1, Ordering::Relaxed);
        self.submit(ValueWait(word, condition, OpenGate::new(device)).into())
    }
}

impl Operation for ValueWrite {
    fn kind(&self) -> TaskKind {
        TaskKind::ValueWrite
    }

    fn encode(&self, chip: &Chip) -> Result<u64> {
        chip.require(chip.has_value_wait, "write a value from a stream")
            .map(|()| 1)
    }

    fn run(&self, stream: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        self.0.get().store(self.1, Ordering::Release);
        stream.device.memory_gate.turn(pool::global());
        self.0.check()
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        visit(&self.0.0, Touch::Somewhere);
    }
}

impl ValueWait {
    fn is_over(&self) -> bool {
        self.1.holds(self.0.get().load(Ordering::Acquire)) || self.0.check().is_err()
    }
}

impl Operation for ValueWait {
    fn kind(&self) -> TaskKind {
        TaskKind::ValueWait
    }

    fn encode(&self, chip: &Chip) -> Result<u64> {
        chip.require(chip.has_value_wait, "wait for a value")
            .map(|()| WAIT_ENTRIES)
    }

    fn blocker(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        stream.device.memory_gate.unless(|| self.is_over())
    }

    fn run(&self, _: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        self.0.check()
    }

    fn waiting(&self, stream: &StreamState) -> Option<Waiting> {
        let (address, queued) = (self.0.0.address(), lock(&stream.device.value_writes.queued));
        let helpful = queued.iter().filter(|(at, value, point)| {
            *at == address && self.1.holds(*value) && !point.is_reached()
        });
        (!self.is_over()).then(|| Waiting {
            what: format!("the value at {address:#x} to be {:?}", self.1),
            providers: helpful.map(|(.., point)| point.clone()).collect(),
            is_on_memory: true,
            has_timed_out: false,
        })
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        visit(&self.0.0, Touch::Somewhere);
    }

    /// Any task that has started may have written the value, and so may the host.
    fn follows(&self, stream: &StreamState, clock: &mut Clock) {
        for queue in lock(&stream.device.queues).iter() {
            clock.follow(&queue.shared, queue.head() + 1);
        }
        clock.join(&stream.device.audit.seen_by_host());
    }
}

impl Drop for ValueWait {
    fn drop(&mut self) {
        self.2.0.value_writes.waits.fetch_sub(1, Ordering::Relaxed);
    }
}
