//! Allocation, copies and fills.

use std::ffi::c_void;

use ascend_core::memory::{self, Place, Region};
use ascend_core::{CaptureError, CaptureMode};
use ascend_core::{Context, Device, Error, Result, Rows, Stream, Transfer};

use super::{give, release, status, with_stream};
use crate::*;

pub(crate) unsafe extern "C" fn aclrtMalloc(
    address: *mut *mut c_void,
    size: usize,
    _policy: aclrtMemMallocPolicy,
) -> aclError {
    let allocate = || Ok(memory::allocate(Context::current()?.device(), size)?.cast());
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(address, allocate) }
}

pub(crate) extern "C" fn aclrtFree(address: *mut c_void) -> aclError {
    release(|| Context::current().and_then(|_| memory::free(address.cast(), false)))
}

pub(crate) unsafe extern "C" fn aclrtMallocHost(
    address: *mut *mut c_void,
    size: usize,
) -> aclError {
    let allocate = || Ok(memory::allocate_pinned(Context::current()?.device(), size)?.cast());
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(address, allocate) }
}

pub(crate) extern "C" fn aclrtFreeHost(address: *mut c_void) -> aclError {
    release(|| Context::current().and_then(|_| memory::free(address.cast(), true)))
}

pub(crate) unsafe extern "C" fn aclrtGetMemInfo(
    _attr: aclrtMemAttr,
    free: *mut usize,
    total: *mut usize,
) -> aclError {
    let size = || Ok(Context::current()?.device().config().memory as usize);
    let used = || Ok::<_, Error>(Context::current()?.device().statistics().memory as usize);
    // SAFETY: CANN's contract for the out parameters.
    unsafe {
        match give(total, size) {
            ACL_SUCCESS => give(free, || Ok(size()? - used()?)),
            code => code,
        }
    }
}

/// # Safety
///
/// As for [`Region::new`].
unsafe fn target(dst: *mut c_void, dst_max: usize, count: usize) -> Result<Region> {
    if count > dst_max {
        let why = format!("{count} bytes do not fit a destination of {dst_max}");
        return Err(Error::Invalid(why));
    }
    // SAFETY: the caller's promise.
    unsafe { Region::new(dst.cast(), count) }
}

/// Checks the sides that `kind` says are on the device. The host may have reused any other address.
fn check_not_freed(
    device: &Device,
    kind: aclrtMemcpyKind,
    to: &Region,
    from: &Region,
) -> Result<()> {
    match kind {
        ACL_MEMCPY_HOST_TO_DEVICE | ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE => device.check_not_freed(to),
        ACL_MEMCPY_DEVICE_TO_HOST => device.check_not_freed(from),
        ACL_MEMCPY_DEVICE_TO_DEVICE => device.check_not_freed(to).and(device.check_not_freed(from)),
        _ => Ok(()),
    }
}

/// Queues a copy, and waits for it if a side is pageable.
fn queue_copy(
    stream: &Stream,
    to: Region,
    from: Region,
    make: impl FnOnce(Region, Region) -> Result<Transfer>,
) -> Result<()> {
    let is_pageable = [to.place(), from.place()].contains(&Place::Pageable);
    if is_pageable {
        let only_pinned = |error| Error::Invalid(format!("{error}; use pinned memory"));
        stream
            .refuse_if_captured("copy pageable memory")
            .map_err(only_pinned)?;
        CaptureMode::check_blocking_copy(CaptureError::ModeBlocksAsync)?;
    }
    stream.submit(make(to, from)?.into())?;
    if is_pageable {
        stream.drain();
    }
    Ok(())
}

/// Checks a queued transfer's memory against its direction and its stream.
fn check_places(stream: &Stream, kind: aclrtMemcpyKind, to: &Region, from: &Region) -> Result<()> {
    check_not_freed(stream.device(), kind, to, from)?;
    let (to, from) = (to.place(), from.place());
    let is_ours = [to, from].contains(&Place::Device(stream.device().id()));
    let on_device = |place| match place {
        Place::Device(id) if !is_ours => Err(Error::Invalid(format!(
            "the memory is on device {id}, which is not the stream's"
        ))),
        Place::Device(id) => stream.device().check_reaches("memory", id).map(|()| true),
        _ => Ok(false),
    };
    match (kind, on_device(from)?, on_device(to)?) {
        (ACL_MEMCPY_HOST_TO_HOST | ACL_MEMCPY_DEFAULT, false, false) => Err(Error::Unsupported(
            "a stream cannot copy from host memory to host memory".into(),
        )),
        (ACL_MEMCPY_DEFAULT, ..)
        | (ACL_MEMCPY_HOST_TO_DEVICE | ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE, false, true)
        | (ACL_MEMCPY_DEVICE_TO_HOST, true, false)
        | (ACL_MEMCPY_DEVICE_TO_DEVICE, true, true) => Ok(()),
        _ => Err(Error::Invalid(format!(
            "a copy of kind {kind} cannot go from {from:?} to {to:?} memory"
        ))),
    }
}

pub(crate) unsafe extern "C" fn aclrtMemcpy(
    dst: *mut c_void,
    dst_max: usize,
    src: *const c_void,
    count: usize,
    kind: aclrtMemcpyKind,
) -> aclError {
    status(|| {
        let context = Context::current()?;
        if count == 0 {
            return Ok(());
        }
        CaptureMode::check_blocking_copy(CaptureError::Mode)?;
        // SAFETY: CANN's contract: both ranges are valid and free of races during the call.
        let (to, from) = unsafe { (target(dst, dst_max, count)?, Region::new(src as _, count)?) };
        check_not_freed(context.device(), kind, &to, &from)?;
        if let [Place::Device(a), Place::Device(b)] = [to.place(), from.place()] {
            let reaches = |user, owner| Device::get(user)?.check_reaches("memory", owner);
            reaches(a, b).or_else(|_| reaches(b, a))?;
        }
        Transfer::copy(to, from)?.run_now(context.device())
    })
}

pub(crate) unsafe extern "C" fn aclrtMemcpyAsync(
    dst: *mut c_void,
    dst_max: usize,
    src: *const c_void,
    count: usize,
    kind: aclrtMemcpyKind,
    stream: aclrtStream,
) -> aclError {
    let copy = |stream: &Stream| {
        if count == 0 {
            return stream.check_context();
        }
        // SAFETY: CANN's contract: nothing races with the copy, and pageable memory is valid during
        // the call, which ends only after its last use below.
        let (to, from) = unsafe { (target(dst, dst_max, count)?, Region::new(src as _, count)?) };
        check_places(stream, kind, &to, &from)?;
        if kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE {
            // SAFETY: as above; the address is not null.
            let bytes = unsafe { std::slice::from_raw_parts(src.cast(), count) };
            return stream.submit(Transfer::staged(stream.device(), to, bytes).into());
        }
        queue_copy(stream, to, from, Transfer::copy)
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, copy) })
}

pub(crate) unsafe extern "C" fn aclrtMemset(
    dst: *mut c_void,
    dst_max: usize,
    value: i32,
    count: usize,
) -> aclError {
    status(|| {
        let context = Context::current()?;
        if count == 0 {
            return Ok(());
        }
        CaptureMode::check_blocking_copy(CaptureError::Mode)?;
        // SAFETY: CANN's contract: the range is valid and free of races during the call.
        let to = unsafe { target(dst, dst_max, count) }?;
        context.device().check_not_freed(&to)?;
        Transfer::fill(to, value as u8).run_now(context.device())
    })
}

pub(crate) unsafe extern "C" fn aclrtMemsetAsync(
    dst: *mut c_void,
    dst_max: usize,
    value: i32,
    count: usize,
    stream: aclrtStream,
) -> aclError {
    let fill = |stream: &Stream| {
        if count == 0 {
            return stream.check_context();
        }
        // SAFETY: CANN's contract: nothing races with the fill. Pageable memory is refused below.
        let to = unsafe { target(dst, dst_max, count) }?;
        if to.place() != Place::Pinned && to.place() != Place::Device(stream.device().id()) {
            stream.device().check_not_freed(&to)?;
            let why = "only pinned memory and that of the stream's device can be filled";
            return Err(Error::Invalid(why.into()));
        }
        stream.submit(Transfer::fill(to, value as u8).into())
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, fill) })
}

#[allow(clippy::too_many_arguments)]
pub(crate) unsafe extern "C" fn aclrtMemcpy2dAsync(
    dst: *mut c_void,
    dst_pitch: usize,
    src: *const c_void,
    src_pitch: usize,
    width: usize,
    height: usize,
    kind: aclrtMemcpyKind,
    stream: aclrtStream,
) -> aclError {
    let copy = |stream: &Stream| {
        if !(ACL_MEMCPY_HOST_TO_DEVICE..=ACL_MEMCPY_DEVICE_TO_DEVICE).contains(&kind) {
            return Err(Error::Invalid(format!(
                "there is no 2-D copy of kind {kind}"
            )));
        }
        let pitches = [dst_pitch, src_pitch];
        let rows = Rows {
            width,
            height,
            pitches,
        };
        let [to, from] = rows.extents()?;
        // SAFETY: as in `aclrtMemcpyAsync`.
        let (to, from) = unsafe { (Region::new(dst.cast(), to)?, Region::new(src as _, from)?) };
        check_places(stream, kind, &to, &from)?;
        queue_copy(stream, to, from, |to, from| Transfer::rows(to, from, rows))
    };
    // SAFETY: CANN's contract for the handle.
    status(|| unsafe { with_stream(stream, copy) })
}
