//! Kernel launches.

use std::ffi::c_void;
use std::sync::Arc;

use ascend_core::aicore::SYNC_ADDRESS;
use ascend_core::{Context, Error, Kernel, Stream, Task};

use super::{give, status, with_stream};
use crate::*;

/// What an `aclrtFuncHandle` of the mock points at.
pub(crate) type Function = Arc<dyn Kernel>;

pub(crate) unsafe extern "C" fn aclrtGetHardwareSyncAddr(address: *mut *mut c_void) -> aclError {
    let find = || match Context::current()?.device().config().chip {
        chip if chip.has("asc_set_ffts_base_addr") => {
            Ok(std::ptr::without_provenance_mut(SYNC_ADDRESS as usize))
        }
        chip => Err(Error::Unsupported(format!(
            "the {} has no address for cross-core flags",
            chip.model()
        ))),
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(address, find) }
}

/// Each launch on the mock has all cores to itself, so both modes of scheduling are alike.
///
/// # Safety
///
/// The list has as many options as it says.
unsafe fn check_options(config: &aclrtLaunchKernelCfg) -> Result<(), Error> {
    (0..config.numAttrs).try_for_each(|at| {
        // SAFETY: the caller's promise.
        let option = unsafe { &*config.attrs.add(at) };
        match (option.id, option.value[0] as u8) {
            (ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, 0 | 1) => Ok(()),
            (ACL_RT_LAUNCH_KERNEL_ATTR_SCHEM_MODE, mode) => Err(Error::Invalid(format!(
                "the mode of scheduling is 0 or 1, not {mode}"
            ))),
            (id, _) => Err(Error::Unsupported(format!(
                "the mock has no launch option {id}"
            ))),
        }
    })
}

#[allow(clippy::too_many_arguments)]
pub(crate) unsafe extern "C" fn aclrtLaunchKernelWithHostArgs(
    function: aclrtFuncHandle,
    blocks: u32,
    stream: aclrtStream,
    config: *mut aclrtLaunchKernelCfg,
    args: *mut c_void,
    args_size: usize,
    _placeholders: *mut aclrtPlaceHolderInfo,
    placeholder_count: usize,
) -> aclError {
    let launch = |stream: &Stream| {
        // SAFETY: CANN's contract: the handle is null or a live function.
        let function = unsafe { function.cast::<Function>().as_ref() };
        let (Some(function), false) = (function, args.is_null()) else {
            return Err(Error::Invalid(
                "the function or its arguments are null".into(),
            ));
        };
        if placeholder_count > 0 {
            return Err(Error::Unsupported("the mock takes no placeholders".into()));
        }
        // SAFETY: CANN's contract: the list is null, or has that many options.
        unsafe { config.as_ref().map_or(Ok(()), |list| check_options(list)) }?;
        // SAFETY: CANN's contract: `args` holds that many bytes during the call.
        let args = unsafe { std::slice::from_raw_parts(args.cast(), args_size) };
        stream.submit(Task::launch(
            stream.device(),
            function.clone(),
            blocks,
            args,
        ))
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, launch) })
}
