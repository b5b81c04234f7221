//! Living with other CANN code in the process.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::Arc;

use ascend::Result;
use ascend::prelude::*;
use ascend::raw::Loan;
use ascend::raw::sys::{ACL_MEMCPY_DEVICE_TO_DEVICE, Api, aclrtStream};
use ascend_tests::{assert_error, lazy_device};

/// A stream and four bytes that other code has made, with their filling queued.
fn theirs(device: &Device) -> (aclrtStream, *mut c_void) {
    let (api, mut stream, mut memory) = (device.api(), null_mut(), null_mut());
    // SAFETY: the context is live, the out parameters are valid, and the fill is in bounds.
    let codes = unsafe {
        [
            api.aclrtSetCurrentContext(device.raw_context()),
            api.aclrtCreateStream(&mut stream),
            api.aclrtMalloc(&mut memory, 4, 0),
            api.aclrtMemsetAsync(memory, 4, 9, 4, stream),
        ]
    };
    assert_eq!(codes, [0; 4]);
    (stream, memory)
}

#[test]
fn lent_buffers_are_ordered_before_and_after_the_raw_work() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let (source, mut target) = (first.upload(&[1u8, 2, 3])?, first.zeros::<u8>(4)?);
    let mut part = target.slice_mut(1..)?;
    // SAFETY: the copy uses the loans as they allow, on the lent stream.
    unsafe {
        second.lend(
            "copy",
            [Loan::read(&source), Loan::write(&mut part)],
            |api, stream, [from, to]| {
                api.aclrtMemcpyAsync(to, 3, from, 3, ACL_MEMCPY_DEVICE_TO_DEVICE, stream)
            },
        )?;
    }
    assert_eq!(first.download(&target)?, [0, 1, 2, 3]);
    Ok(())
}

#[test]
fn raw_work_that_fails_or_panics_half_way_is_still_tracked() -> Result<()> {
    let device = lazy_device();
    let (stream, reader) = (device.stream()?, device.stream()?);
    for (value, panics) in [(1, false), (2, true)] {
        let mut buffer = reader.zeros::<u8>(2)?;
        let fill_and_fail = |api: &Api, stream, [to]: [_; 1]| {
            // SAFETY: the fill is within the loan.
            unsafe { api.aclrtMemsetAsync(to, 2, value, 2, stream) };
            if panics {
                resume_unwind(Box::new(()))
            } else {
                100000
            }
        };
        // SAFETY: as above.
        let lend =
            || unsafe { stream.lend("myOperator", [Loan::write(&mut buffer)], fill_and_fail) };
        match catch_unwind(AssertUnwindSafe(lend)) {
            Ok(result) => assert_error(result, &["myOperator failed", "100000"]),
            Err(_) => assert!(panics),
        }
        assert_eq!(reader.download(&buffer)?, [value as u8; 2]);
    }
    Ok(())
}

#[test]
fn an_adopted_stream_and_buffer_work_and_go_back_to_their_owner() -> Result<()> {
    let device = lazy_device();
    let ((raw_stream, memory), owner) = (theirs(&device), Arc::new(()));
    // SAFETY: both are of this context, and are freed only below.
    let (adopted, buffer) = unsafe {
        let stream = Stream::adopt(&device, raw_stream);
        assert_error(
            DeviceBuffer::<u8>::adopt(&stream, memory.byte_add(1).cast(), 1, ()),
            &["32 bytes"],
        );
        let buffer = DeviceBuffer::<u8>::adopt(&stream, memory.cast(), 4, owner.clone())?;
        (stream, buffer)
    };
    let ours = device.stream()?;
    let copy = ours.upload(&buffer)?;
    drop((buffer, adopted));
    assert_eq!(Arc::strong_count(&owner), 1);
    // SAFETY: the SDK has let go of both.
    let codes = unsafe {
        [
            device.api().aclrtFree(memory),
            device.api().aclrtDestroyStream(raw_stream),
        ]
    };
    assert_eq!((codes, ours.download(&copy)?), ([0; 2], vec![9; 4]));
    Ok(())
}

#[test]
fn a_context_that_is_changed_behind_our_back_is_used_around_and_left_current() -> Result<()> {
    let device = Device::new(0)?;
    let (api, stream) = (device.api(), device.stream()?);
    let (mut theirs, mut current) = (null_mut(), null_mut());
    // SAFETY: the out parameters are valid, and the adopted device goes before its context.
    unsafe {
        assert_eq!(api.aclrtCreateContext(&mut theirs, 0), 0);
        assert_eq!(stream.download(&stream.upload(&[1])?)?, [1]);
        assert_eq!(
            (api.aclrtGetCurrentContext(&mut current), current),
            (0, theirs)
        );

        let in_theirs = Device::adopt(0, theirs)?.stream()?;
        assert_eq!(in_theirs.download(&in_theirs.upload(&[2])?)?, [2]);
        drop(in_theirs);
        assert_eq!(api.aclrtDestroyContext(theirs), 0);
    }
    stream.synchronize()
}
