//! Events: points in a stream that the host and other streams can wait for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::device::Share;
use crate::engine::{EventRecord, EventWait};
use crate::model::{CapturedRecord, Model};
use crate::sync::lock;
use crate::{CaptureError, Device, Error, Result, Stream};

/// A wait for a record, and the place for its time.
type Latest = (EventWait, Option<Arc<OnceLock<Instant>>>);

/// An event of the kind that CUDA has: each record replaces the one before, and a wait binds to the
/// latest. One that was never recorded counts as complete.
pub struct Event {
    device: Arc<Device>,
    /// Whether streams may wait for it, and not the host alone.
    orders_streams: bool,
    is_timed: bool,
    latest: Mutex<Option<Latest>>,
    /// A later record in a capture. Most events never have one, and so take no lock for it.
    captured: OnceLock<Mutex<CapturedRecord>>,
    _share: Share,
}

impl Event {
    /// Makes an event. Streams can wait for it only if `orders_streams`.
    pub fn new(device: &Arc<Device>, orders_streams: bool, is_timed: bool) -> Result<Self> {
        let share = device.events.take(1);
        Ok(Self {
            device: device.clone(),
            orders_streams,
            is_timed,
            latest: Mutex::new(None),
            captured: OnceLock::new(),
            _share: share.ok_or(Error::OutOfEvents(device.events.limit))?,
        })
    }

    /// Captures what `stream` holds so far.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        stream.refuse_if_bound("record this kind of event", Error::Unsupported)?;
        if let Some(record) = stream.capture_record()? {
            let place = self.captured.get_or_init(|| Mutex::new(record.clone()));
            *lock(place) = record;
            *lock(&self.latest) = None;
            return Ok(());
        }
        self.check_not_captured()?;
        let time = self.is_timed.then(Arc::default);
        let point = stream.point(stream.place(EventRecord(time.clone()).into())?);
        *lock(&self.latest) = Some((EventWait { point }, time));
        self.device.counters.records.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Makes the later tasks of `stream` wait for the latest record.
    pub fn order_before(&self, stream: &Stream) -> Result<()> {
        self.check_device(stream)?;
        if !self.orders_streams {
            let why = "the event was made without the flag that lets streams wait for it";
            return Err(Error::Unsupported(why.into()));
        }
        stream.refuse_if_bound("wait for this kind of event", Error::Unsupported)?;
        if let Some((model, record)) = self.open_capture() {
            return stream.capture_wait(&model, &record);
        }
        let Some(wait) = self.latest() else {
            return stream.check_context();
        };
        if stream.capture().is_some() {
            let why =
                "a captured stream cannot wait for an event that was recorded outside its capture";
            return Err(CaptureError::Dependency.because(why));
        }
        stream.submit(wait.into())?;
        self.device.counters.waits.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Waits for the latest record. As on a card, it reports no fault of the tasks before it.
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        crate::engine::refuse_in_callback()?;
        self.check_not_captured()?;
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        match self.latest() {
            Some(wait) if !self.device.wait(&wait.point, deadline) => Err(Error::EventTimeout),
            Some(wait) => Ok(wait.check()?),
            None => Ok(()),
        }
    }

    /// Whether the latest record has been reached.
    pub fn is_complete(&self) -> bool {
        self.latest()
            .is_none_or(|wait| self.device.poll(&wait.point))
    }

    /// The milliseconds from `start`'s latest record to this event's; negative if that came later.
    pub fn milliseconds_since(&self, start: &Event) -> Result<f32> {
        let (from, to) = (start.time()?, self.time()?);
        Ok((to.saturating_duration_since(from).as_secs_f32()
            - from.saturating_duration_since(to).as_secs_f32())
            * 1e3)
    }

    /// Fails while the latest record is part of an open capture, and so cannot be reached.
    pub fn check_not_captured(&self) -> Result<()> {
        let why = "the event was recorded in a capture that has not ended";
        self.open_capture()
            .map_or(Ok(()), |_| Err(CaptureError::EventCaptured.because(why)))
    }

    fn open_capture(&self) -> Option<(Arc<Model>, CapturedRecord)> {
        let record = lock(self.captured.get()?);
        Some((record.open_model()?, record.clone()))
    }

    fn time(&self) -> Result<Instant> {
        self.check_not_captured()?;
        let time = lock(&self.latest)
            .as_ref()
            .and_then(|(_, time)| time.as_ref()?.get().copied());
        match time {
            Some(time) => Ok(time),
            _ if self.is_timed => Err(Error::NotReached),
            _ => Err(Error::NoTimestamp),
        }
    }

    fn latest(&self) -> Option<EventWait> {
        lock(&self.latest).as_ref().map(|(wait, _)| wait.clone())
    }

    fn check_device(&self, stream: &Stream) -> Result<()> {
        let (ours, theirs) = (self.device.id(), stream.device().id());
        if ours != theirs {
            let why = format!(
                "an event of device {ours} cannot be used on device {theirs}, where a card fails or \
                 does not wait at all; order the two devices by a notify, or wait on the host"
            );
            return Err(Error::Invalid(why));
        }
        Ok(())
    }
}
