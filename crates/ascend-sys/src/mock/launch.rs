//! Kernel launches.

use std::ffi::c_void;
use std::sync::Arc;

use ascend_core::{Error, Kernel, Stream, Task};

use super::{status, with_stream};
use crate::*;

/// What an `aclrtFuncHandle` of the mock points at.
pub(crate) type Function = Arc<dyn Kernel>;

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
        if !config.is_null() || placeholder_count > 0 {
            let why = "the mock takes no launch options and no placeholders";
            return Err(Error::Unsupported(why.into()));
        }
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
