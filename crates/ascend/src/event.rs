//! Events.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::hazard::{Lane, Mark, Patience};
use crate::stream::within;
use crate::trace::Label;
use crate::{Device, Error, Result, Stream};

const SYNCHRONIZE: Label<'_> = Label::Wait("synchronize event");

/// A point in a stream's work, made by [`Stream::record`].
///
/// Buffers order their own uses, so events are for the host to follow progress, and for orders that
/// no buffer implies. An event may outlive its stream, and may be dropped at any time. It can be
/// awaited, as `event.await` or `(&event).await`.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let start = stream.record_timed()?;
/// stream.zeros::<f32>(1000)?;
/// let end = stream.record_timed()?;
///
/// let other = device.stream()?;
/// other.wait(&end)?; // its later work comes after the zeroing
/// other.synchronize()?;
/// assert!(end.is_complete()?);
/// println!("zeroing took {:?}", end.elapsed_since(&start)?);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtEvent", alias = "cudaEvent_t")]
pub struct Event {
    pub(crate) mark: Arc<Mark>,
    pub(crate) lane: Arc<Lane>,
    pub(crate) device: Device,
}

impl Stream {
    /// Makes an event that is reached when the work queued so far has finished.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] if the chip has no events left. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtRecordEvent", alias = "cudaEventRecord")]
    pub fn record(&self) -> Result<Event> {
        Event::new(self, false)
    }

    /// As [`record`](Self::record), for an event that notes the time: see [`Event::elapsed_since`].
    ///
    /// # Errors
    ///
    /// As for [`record`](Self::record).
    pub fn record_timed(&self) -> Result<Event> {
        Event::new(self, true)
    }

    /// Makes the stream's later work wait for `event`.
    ///
    /// Returns before the wait ends. The event may be another device's. Only then can this block
    /// until the event is reached: if the two have no [link](Device::can_access_peer), if one
    /// [stops on failure](Device::stop_on_failure), or if they cannot share a notify.
    ///
    /// # Errors
    ///
    /// As for [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtStreamWaitEvent", alias = "cudaStreamWaitEvent")]
    #[track_caller]
    pub fn wait(&self, event: &Event) -> Result<()> {
        let device = self.device();
        if *device != event.device && !device.0.machine.entangle(&event.device.0.name) {
            return event.synchronize();
        }
        let wait = || device.0.tracker.wait(self.lane(), &event.lane, &event.mark);
        if !device.0.probe.is_on() {
            return wait();
        }
        // The track must be there to see the wait, which an empty task after it then shows.
        self.submit(Label::Hidden, [], |_| Ok(()))?;
        wait()?;
        self.submit(Label::Wait("wait for event"), [], |_| Ok(()))
    }
}

impl Event {
    fn new(stream: &Stream, is_timed: bool) -> Result<Self> {
        let (device, lane) = (stream.device().clone(), stream.lane().clone());
        if device.0.probe.is_on() {
            device.0.probe.yield_events();
        }
        let mark = Arc::new(device.0.tracker.record(&lane, is_timed)?);
        Ok(Self { mark, lane, device })
    }

    /// Moves the event to the end of the work that `stream` has now. Waits that are queued already
    /// keep to the old point.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [`Stream::record`]. The event then stays where it was.
    pub fn record_again(&mut self, stream: &Stream) -> Result<()> {
        *self = Self::new(stream, self.mark.event.is_timed)?;
        Ok(())
    }

    /// Blocks until the work before the event has finished, and waits for nothing newer.
    ///
    /// CANN does not tell here whether that work failed. [`Stream::synchronize`] does, and so does
    /// each read of its results.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(alias = "aclrtSynchronizeEvent", alias = "cudaEventSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let _call = self.device.0.probe.blocking(SYNCHRONIZE);
        self.wait_for(Patience::Forever).map(drop)
    }

    /// As [`synchronize`](Self::synchronize), but blocks for at most `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::Timeout`] if the work has not finished by then. It goes on.
    #[doc(alias = "aclrtSynchronizeEventWithTimeout")]
    #[track_caller]
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        let _call = self.device.0.probe.blocking(SYNCHRONIZE);
        within(timeout, |patience| self.wait_for(patience))
    }

    /// Whether the work before the event has finished. Does not block.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(alias = "aclrtQueryEventStatus", alias = "cudaEventQuery")]
    pub fn is_complete(&self) -> Result<bool> {
        self.lane.is_reached(&self.mark)
    }

    /// The device's time from `start` to this event. Blocks until both are reached.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] unless both come from [`Stream::record_timed`] of one stream, `start`
    /// first.
    #[doc(alias = "aclrtEventElapsedTime", alias = "cudaEventElapsedTime")]
    #[track_caller]
    pub fn elapsed_since(&self, start: &Event) -> Result<Duration> {
        let are_timed = self.mark.event.is_timed && start.mark.event.is_timed;
        if !are_timed
            || !Arc::ptr_eq(&self.lane, &start.lane)
            || start.mark.number > self.mark.number
        {
            let why = "a time is measured between two events from `record_timed` of one stream, the start first";
            return Err(Error::invalid(why.into()));
        }
        let _call = self.device.0.probe.blocking(SYNCHRONIZE);
        // CANN has the time only once it has seen both events itself.
        start.mark.event.synchronize(None)?;
        self.mark.event.synchronize(None)?;
        let milliseconds = self.mark.event.milliseconds_since(&start.mark.event)?;
        Ok(Duration::try_from_secs_f32(milliseconds / 1e3).unwrap_or_default())
    }

    fn wait_for(&self, patience: Patience) -> Result<bool> {
        self.device
            .0
            .tracker
            .wait_for_mark(&self.lane, &self.mark, patience)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event on {}", self.device.0.name)
    }
}
