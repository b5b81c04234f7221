//! Notifies.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::pending::Use;
use crate::driver::RawNotify;
use crate::hazard::Hold;
use crate::trace::{Label, Latch};
use crate::{Device, Result, Stream};

/// One bit that a stream sets, and that another waits for and clears.
///
/// Unlike an event's, its wait may be queued before its signal. Two signals with no wait between them
/// count as one. It may be dropped at any time.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// let (first, second, go) = (device.stream()?, device.stream()?, device.notify()?);
/// first.wait_notify(&go)?;
/// assert!(!first.is_idle()?);
/// second.signal(&go)?;
/// first.synchronize()?;
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtNotify", alias = "aclrtCreateNotify")]
pub struct Notify {
    raw: Arc<RawNotify>,
    device: Device,
}

impl Device {
    /// Makes a notify whose bit is clear.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`](crate::Error::Cann) if the chip has none left.
    pub fn notify(&self) -> Result<Notify> {
        let create = || RawNotify::new(&self.0.context);
        let raw = create().or_else(|_| {
            self.0.pending.prune();
            create()
        });
        let (raw, device) = (Arc::new(raw?), self.clone());
        Ok(Notify { raw, device })
    }
}

impl Stream {
    /// Queues the setting of a notify's bit.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::WrongDevice`](crate::Error::WrongDevice) if the notify is another device's. Also as
    /// for [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtRecordNotify")]
    #[track_caller]
    pub fn signal(&self, notify: &Notify) -> Result<()> {
        self.device().check_is("notify", &notify.device.0.name)?;
        self.submit(Label::Open(notify.latch()), [], |stream| {
            notify.raw.record(stream)
        })?;
        self.device()
            .0
            .pending
            .add(self.lane(), Use::Signal(notify.raw.clone()));
        Ok(())
    }

    /// Makes the stream's later work wait until a notify's bit is set, and clears it. Returns
    /// before the wait ends.
    ///
    /// Work on a buffer still runs in the order in which it was queued. So if the signal comes after
    /// work that conflicts with work behind this wait, the two wait for each other, and the mock reports
    /// that cycle.
    ///
    /// # Errors
    ///
    /// [`Error::WrongDevice`](crate::Error::WrongDevice) if the notify is another device's. Also as
    /// for [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclrtWaitAndResetNotify")]
    #[track_caller]
    pub fn wait_notify(&self, notify: &Notify) -> Result<()> {
        self.device().check_is("notify", &notify.device.0.name)?;
        let label = Label::WaitAt(notify.latch());
        self.submit_from(label, Location::caller(), [], Some(Hold::Gate), |stream| {
            notify.raw.wait(stream)
        })?;
        self.device()
            .0
            .pending
            .add(self.lane(), Use::Wait(notify.raw.clone()));
        Ok(())
    }
}

impl Notify {
    fn latch(&self) -> Latch {
        Latch::Notify(Arc::as_ptr(&self.raw).addr())
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "notify on {}", self.device.0.name)
    }
}
