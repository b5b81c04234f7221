//! Waiting for a stream, calling back from it, and aborting it.

use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::time::{Duration, Instant};

use super::life::key_of;
use crate::driver::{drop_callbacks, panic_message};
use crate::hazard::{Hold, Patience};
use crate::trace::Label;
use crate::{Error, Result, Stream};

const SYNCHRONIZE: Label<'_> = Label::Wait("synchronize stream");

/// Runs a wait that gives `false` if its patience ends, and turns that into an error.
pub(crate) fn within(timeout: Duration, wait: impl FnOnce(Patience) -> Result<bool>) -> Result<()> {
    let patience = Instant::now()
        .checked_add(timeout)
        .map_or(Patience::Forever, Patience::Until);
    wait(patience)?
        .then_some(())
        .ok_or(Error::Timeout { after: timeout })
}

impl Stream {
    /// Blocks until the work queued so far has finished.
    ///
    /// CANN tells of a fault only when its own stream is synchronised. So if this stream has used
    /// another's results since that was last synchronised, the call waits for the other stream too,
    /// though not past a notify, a value or a callback there.
    ///
    /// # Errors
    ///
    /// [`Error::Fault`], once, if some of that work failed, or some that it depends on. What the
    /// stream wrote since its last good synchronise is then poisoned; the stream itself still
    /// works. [`Error::CallbackPanicked`], once, if one of its callbacks did.
    #[doc(alias = "aclrtSynchronizeStream", alias = "cudaStreamSynchronize")]
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        let _call = self.device.0.probe.blocking(SYNCHRONIZE);
        self.device.0.tracker.synchronize(self.lane())
    }

    /// As [`synchronize`](Self::synchronize), but blocks for at most `timeout`.
    ///
    /// # Errors
    ///
    /// [`Error::Timeout`] if the work has not finished by then. It goes on. Also as for
    /// [`synchronize`](Self::synchronize).
    #[doc(alias = "aclrtSynchronizeStreamWithTimeout")]
    #[track_caller]
    pub fn synchronize_timeout(&self, timeout: Duration) -> Result<()> {
        let _call = self.device.0.probe.blocking(SYNCHRONIZE);
        let (tracker, lane) = (&self.device.0.tracker, self.lane());
        within(timeout, |patience| {
            tracker.verify(lane, &lane.checkpoint(), patience)
        })?;
        lane.take_unreported()
    }

    /// Whether the work queued so far has finished. Does not block, and reports no fault.
    ///
    /// # Errors
    ///
    /// As for [any call](crate#errors).
    #[doc(alias = "aclrtStreamQuery", alias = "cudaStreamQuery")]
    pub fn is_idle(&self) -> Result<bool> {
        self.lane().is_idle()
    }

    /// Queues a call of `function` on the host, on a thread of CANN's. The stream's later work waits
    /// for it to return. It runs even if earlier work has failed.
    ///
    /// Inside, calls that would reach the device give [`Error::InCallback`], and dropping anything is
    /// safe. A panic comes back from the stream's next synchronise. If the stream is aborted first,
    /// `function` is dropped without being called.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [any queuing call](crate::Stream#errors).
    ///
    /// # Examples
    ///
    /// ```
    /// # use ascend::prelude::*;
    /// # let stream = Device::mock()?.stream()?;
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// stream.callback(move || sender.send("reached").unwrap())?;
    /// stream.synchronize()?;
    /// assert_eq!(receiver.try_recv(), Ok("reached"));
    /// # ascend::Result::<()>::Ok(())
    /// ```
    #[doc(alias = "aclrtLaunchHostFunc", alias = "cudaLaunchHostFunc")]
    #[track_caller]
    pub fn callback(&self, function: impl FnOnce() + Send + 'static) -> Result<()> {
        let (lane, queued_at) = (self.lane().clone(), Location::caller());
        let job = Box::new(move || {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(function)) {
                let message = panic_message(&*payload).into();
                lane.report(Error::CallbackPanicked { message, queued_at });
                resume_unwind(payload);
            }
        });
        self.submit_from(
            Label::Callback,
            queued_at,
            [],
            Some(Hold::Callback),
            |raw| raw.call_back(key_of(self.lane()), job),
        )
    }

    /// Stops the running task and drops the queued ones, and blocks until that is done. Streams that
    /// wait for some of that work, by an event or through a buffer, would wait for ever, so they are
    /// aborted too.
    ///
    /// It counts as a fault: what these streams wrote since their last good synchronise is poisoned.
    /// This stream can be used again at once. Each of the others reports the abort, once.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] on the 310P, the 310B and the 910A, which cannot abort a stream.
    #[doc(alias = "aclrtStreamAbort")]
    pub fn abort(&self) -> Result<()> {
        let (device, mut aborted) = (&self.device.0, Vec::new());
        if self.device.chip().is_none_or(|chip| chip.has_stream_abort) {
            device.built.abort_on(self.lane(), false)?;
        }
        let dropped = device.tracker.abort(self.lane(), &mut |lane| {
            drop_callbacks(key_of(lane));
            aborted.push(key_of(lane));
        });
        let lanes = device.tracker.all_lanes().into_iter();
        let mut lanes = lanes.filter(|lane| aborted.contains(&key_of(lane)));
        dropped.and(lanes.try_for_each(|lane| device.built.abort_on(&lane, true)))?;
        // The caller knows.
        drop(self.lane().take_unreported());
        Ok(())
    }
}
