//! The device that the C++ code on this thread works for.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::Arc;

use ascend_core::Origin;
use ascend_sys::ACL_SUCCESS;

use crate::driver::{Context, RawStream};
use crate::executor::{Call, Program};
use crate::sync::Mutex;
use crate::{Device, Error, Result};

/// What a graph keeps of the Rust operators that C++ has queued in it.
pub(super) type Kept = Arc<Mutex<Vec<Program>>>;

pub(super) struct Scope {
    pub(super) device: Device,
    /// The line whose work C++ is queuing, while this thread holds a stream's lock for it.
    pub(super) origin: Option<&'static Location<'static>>,
    /// Set if that work is being stored in a graph of the SDK's.
    pub(super) graph: Option<Kept>,
    /// A task's fault that CANN has told to C++, and will not tell again.
    pub(super) fault: Option<Error>,
}

thread_local! {
    static SCOPE: RefCell<Option<Scope>> = const { RefCell::new(None) };
}

/// Gives `None` unless Rust has called the C++ code that is running.
pub(super) fn current<R>(read: impl FnOnce(&mut Scope) -> R) -> Option<R> {
    let found = SCOPE.try_with(|scope| scope.borrow_mut().as_mut().map(read));
    found.ok().flatten()
}

/// Whether C++ is queuing on a stream whose lock this thread holds.
pub(crate) fn is_queuing() -> bool {
    current(|scope| scope.origin.is_some()).unwrap_or(false)
}

/// Calls `body` so that the C++ code in it works on `device`, which may be a private mock.
///
/// The device's context is current, CANN's functions reach its back end, and exported operators use
/// it. Elsewhere, C++ gets the back end of [`Device::new`], and makes a context current by itself.
///
/// # Errors
///
/// [`Error::Cann`] if the context cannot be made current, and [`Error::InCallback`] in a callback.
/// `body` is not called then.
///
/// # Panics
///
/// If `body` does.
pub fn with_device<R>(device: &Device, body: impl FnOnce() -> R) -> Result<R> {
    enter(device, &device.0.context, None, None, body).map(|(result, _)| result)
}

/// As [`with_device`], for C++ code that queues the work of `call` on `stream`. A fault that it
/// comes upon is the result, even if it carries on.
pub(super) fn queuing<R>(
    call: Call<'_>,
    stream: &RawStream,
    graph: Option<Kept>,
    body: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let (result, fault) = enter(
        call.device(),
        &stream.context,
        Some(call.origin),
        graph,
        body,
    )?;
    fault.map_or(result, Err)
}

fn enter<R>(
    device: &Device,
    context: &Context,
    origin: Option<&'static Location<'static>>,
    graph: Option<Kept>,
    body: impl FnOnce() -> R,
) -> Result<(R, Option<Error>)> {
    let mut outcome = None;
    context.call("aclrtSetCurrentContext", |_| {
        let outer = SCOPE.replace(Some(Scope {
            device: device.clone(),
            origin: origin.or(current(|outer| outer.origin).flatten()),
            graph: graph.or(current(|outer| outer.graph.clone()).flatten()),
            fault: None,
        }));
        let result = catch_unwind(AssertUnwindSafe(body));
        let fault = SCOPE.replace(outer).and_then(|scope| scope.fault);
        if let Some(fault) = &fault {
            note_fault(fault);
        }
        Origin::take();
        outcome = Some((result, fault));
        ACL_SUCCESS
    })?;
    let (result, fault) = outcome.expect("the call has run");
    Ok((result.unwrap_or_else(|panic| resume_unwind(panic)), fault))
}

/// Keeps `error` for the Rust caller, if it is a task's fault.
pub(super) fn note_fault(error: &Error) {
    if let Error::Fault { .. } = error {
        current(|scope| scope.fault = scope.fault.take().or(Some(error.clone())));
    }
}
