//! Profiling.

use std::path::Path;

use crate::driver::{RawProfile, outside_callbacks};
use crate::mock::TaskRecord;
use crate::{Device, Result};

/// Profiling that is on, from [`Device::profile`]. Dropping it turns profiling off.
///
/// ```
/// # use ascend::prelude::*;
/// use ascend::mock::TaskKind;
///
/// let device = Device::mock()?;
/// let stream = device.stream()?;
/// let profile = device.profile("profile")?;
/// stream.zeros::<f32>(10)?;
/// assert!(profile.finish()?.iter().any(|task| task.kind == TaskKind::Fill));
/// # ascend::Result::<()>::Ok(())
/// ```
#[must_use]
pub struct Profile {
    raw: Option<RawProfile>,
    device: Device,
}

impl Device {
    /// Turns profiling on. On a card, CANN writes its results below `folder`, for its own tools to read.
    /// The mock writes nothing, and keeps a log of up to four million tasks for [`Profile::finish`].
    ///
    /// # Errors
    ///
    /// If the device is being profiled already, or another card is, to another folder.
    #[doc(alias = "aclprofStart", alias = "cudaProfilerStart")]
    pub fn profile(&self, folder: impl AsRef<Path>) -> Result<Profile> {
        Ok(Profile {
            raw: Some(RawProfile::start(&self.0.context, folder.as_ref())?),
            device: self.clone(),
        })
    }
}

impl Profile {
    /// Blocks as [`Device::synchronize`] does, and turns profiling off. Gives the tasks that the mock ran
    /// meanwhile, in the order in which they ended; on a card, none.
    #[doc(alias = "aclprofStop", alias = "cudaProfilerStop")]
    pub fn finish(mut self) -> Result<Vec<TaskRecord>> {
        self.device.synchronize()?;
        self.raw.take().map_or(Ok(()), RawProfile::stop)?;
        Ok(self
            .device
            .as_mock()
            .map(|mock| mock.0.take_task_log())
            .unwrap_or_default())
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        if let Some(raw) = self.raw.take() {
            let device = self.device.clone();
            outside_callbacks(move || device.0.context.defer(|| "a profile".into(), raw.stop()));
        }
    }
}
