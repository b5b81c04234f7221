//! CANN's profiler, of which a process has one.

use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Arc;

use ascend_sys::{ACL_AICORE_NONE, ACL_PROF_TASK_TIME, aclprofConfig};

use super::{Context, call};
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

/// For CANN and for the mock: the profiler's folder, and the devices that use it.
static USERS: Mutex<[(Option<PathBuf>, Vec<i32>); 2]> =
    Mutex::new([const { (None, Vec::new()) }; 2]);

/// Profiling that is on for one device.
pub(crate) struct RawProfile {
    config: *mut aclprofConfig,
    context: Arc<Context>,
}

// SAFETY: the configuration is only handed to CANN, which any thread may do.
unsafe impl Send for RawProfile {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawProfile {}

impl RawProfile {
    pub(crate) fn start(context: &Arc<Context>, folder: &Path) -> Result<Self> {
        let (is_mock, mut users) = (context.backend.is_mock(), lock(&USERS));
        let (in_use, devices) = &mut users[usize::from(is_mock)];
        if devices.contains(&context.device) {
            return Err(Error::Invalid(
                "the device is being profiled already".into(),
            ));
        } else if devices.is_empty() {
            let text = std::ffi::CString::new(folder.as_os_str().as_encoded_bytes());
            let text = text.map_err(|_| {
                Error::Invalid(format!("the folder {folder:?} has a NUL in its name"))
            })?;
            // SAFETY: the name has this length.
            unsafe { call!(context, aclprofInit(text.as_ptr(), text.count_bytes())) }?;
            *in_use = Some(folder.into());
        } else if let Some(in_use) = in_use
            .as_ref()
            .filter(|in_use| *in_use != folder && !is_mock)
        {
            return Err(Error::Invalid(format!(
                "CANN profiles all devices to one folder, which is now {in_use:?}"
            )));
        }
        devices.push(context.device);
        drop(users);

        let mut id = context.device as u32;
        // SAFETY: the list has one entry. A null configuration is refused by the start.
        let config = unsafe {
            context.backend.api.aclprofCreateConfig(
                &mut id,
                1,
                ACL_AICORE_NONE,
                ptr::null(),
                ACL_PROF_TASK_TIME,
            )
        };
        let profile = Self {
            config,
            context: context.clone(),
        };
        // SAFETY: the configuration is null or live.
        match unsafe { call!(context, aclprofStart(config)) } {
            Ok(()) => Ok(profile),
            // The failure to start is the one worth telling.
            Err(error) => Err::<Self, _>(error).inspect_err(|_| drop(profile.release())),
        }
    }

    pub(crate) fn stop(self) -> Result<()> {
        // SAFETY: the configuration is live.
        let stopped = unsafe { call!(self.context, aclprofStop(self.config)) };
        stopped.and(self.release())
    }

    fn release(self) -> Result<()> {
        let (context, mut users) = (&self.context, lock(&USERS));
        let (_, devices) = &mut users[usize::from(context.backend.is_mock())];
        devices.retain(|id| *id != context.device);
        // SAFETY: the configuration is null or live, and is not used again.
        unsafe {
            let destroyed = call!(context, aclprofDestroyConfig(self.config));
            destroyed.and(if devices.is_empty() {
                call!(context, aclprofFinalize())
            } else {
                Ok(())
            })
        }
    }
}
