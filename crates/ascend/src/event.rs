//! Events.

use std::fmt;
use std::sync::Arc;

use crate::hazard::{Lane, Mark};
use crate::{Device, Result};

/// A point in a stream's work, made by [`Stream::record`](crate::Stream::record).
///
/// Buffers order their own uses, so events are for the host to follow progress, and for orders that
/// no buffer implies. An event may outlive its stream, and may be dropped at any time.
#[doc(alias = "aclrtEvent", alias = "cudaEvent_t")]
pub struct Event {
    pub(crate) mark: Mark,
    pub(crate) lane: Arc<Lane>,
    pub(crate) device: Device,
}

impl Event {
    /// Blocks until the work before the event has finished, and waits for nothing newer.
    ///
    /// CANN does not tell here whether that work failed. [`Stream::synchronize`] does, and so does
    /// each read of its results.
    ///
    /// [`Stream::synchronize`]: crate::Stream::synchronize
    #[doc(alias = "aclrtSynchronizeEvent", alias = "cudaEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.device.0.tracker.wait_for_mark(&self.lane, &self.mark)
    }

    /// Whether the work before the event has finished. Does not block.
    #[doc(alias = "aclrtQueryEventStatus", alias = "cudaEventQuery")]
    pub fn is_complete(&self) -> Result<bool> {
        self.lane.is_reached(&self.mark)
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "event on {}", self.device.0.name)
    }
}
