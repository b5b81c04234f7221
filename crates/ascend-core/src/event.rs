//! Events: points in a stream that the host and other streams can wait for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use crate::device::Share;
use crate::engine::Wait;
use crate::scheduler::Point;
use crate::sync::lock;
use crate::task::{Entry, Kind};
use crate::{Device, Error, Result, Stream, Task};

/// An event of the kind that CUDA has: each record replaces the one before, and a wait binds to the
/// latest. One that was never recorded counts as complete.
pub struct Event {
    device: i32,
    /// Whether streams may wait for it, and not the host alone.
    orders_streams: bool,
    latest: Mutex<Option<Point<Entry>>>,
    _share: Share,
}

impl Event {
    /// Makes an event. Streams can wait for it only if `orders_streams`.
    pub fn new(device: &Arc<Device>, orders_streams: bool) -> Result<Self> {
        let share = device.events.take(1);
        Ok(Self {
            device: device.id(),
            orders_streams,
            latest: Mutex::new(None),
            _share: share.ok_or(Error::OutOfEvents(device.events.limit))?,
        })
    }

    /// Captures what `stream` holds so far.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        stream.submit(Task(Kind::Record))?;
        *lock(&self.latest) = Some(stream.end());
        stream.device().records.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Makes the later tasks of `stream` wait for the latest record.
    pub fn order_before(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        if !self.orders_streams {
            let why = "the event was made without the flag that lets streams wait for it";
            return Err(Error::Unsupported(why.into()));
        }
        let Some(point) = self.latest() else {
            return stream.check_context();
        };
        stream.submit(Task(Kind::Wait(Wait(point))))?;
        stream.device().waits.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Waits for the latest record. As on a card, it reports no fault of the tasks before it.
    pub fn synchronize(&self) {
        if let Some(point) = self.latest() {
            point.queue.wait_for(point.position);
        }
    }

    /// Whether the latest record has been reached.
    pub fn is_complete(&self) -> bool {
        self.latest()
            .is_none_or(|point| point.queue.poll(point.position))
    }

    fn latest(&self) -> Option<Point<Entry>> {
        lock(&self.latest).clone()
    }

    fn check_device(&self, stream: &Stream) -> Result<()> {
        let (ours, theirs) = (self.device, stream.device().id());
        if ours != theirs {
            let why = format!("an event of device {ours} cannot be used on device {theirs}");
            return Err(Error::Invalid(why));
        }
        Ok(())
    }
}
