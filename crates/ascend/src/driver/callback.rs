//! Functions that a stream calls on the host, and what they may not do.
//!
//! CANN gets a number and no pointer, so a callback that it never runs can still be dropped.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{LazyLock, Mutex};

use super::{RawStream, call};
use crate::sync::lock;
use crate::{Error, Result};

type Job = Box<dyn FnOnce() + Send>;
/// The key of a callback's owner, and the callback.
type Owned = (usize, Job);

/// The last number given out, and each callback that has not run.
static PENDING: Mutex<(usize, BTreeMap<usize, Owned>)> = Mutex::new((0, BTreeMap::new()));

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    /// What the running callback has dropped, and could not finish with.
    static PUT_OFF: RefCell<Vec<Job>> = const { RefCell::new(Vec::new()) };
}

/// Whether this thread is running a callback.
#[inline]
pub(crate) fn is_in_callback() -> bool {
    IS_INSIDE.get()
}

/// Fails inside a callback, where CANN forbids nearly every call.
#[inline]
pub(crate) fn refuse_in_callback() -> Result<()> {
    match is_in_callback() {
        true => Err(Error::InCallback),
        false => Ok(()),
    }
}

/// Does a destructor's work: now, or on another thread after the callback that this one is running.
pub(crate) fn outside_callbacks(job: impl FnOnce() + Send + 'static) {
    match is_in_callback() {
        true => PUT_OFF.with_borrow_mut(|jobs| jobs.push(Box::new(job))),
        false => job(),
    }
}

/// Drops the callbacks of `owner` that have not run, and now never will.
pub(crate) fn drop_callbacks(owner: usize) {
    let mut pending = lock(&PENDING);
    let numbers: Vec<_> = pending
        .1
        .iter()
        .filter(|(_, (key, _))| *key == owner)
        .map(|(number, _)| *number)
        .collect();
    let gone: Vec<_> = numbers
        .iter()
        .filter_map(|number| pending.1.remove(number))
        .collect();
    drop(pending);
    // Their destructors are users' code, and may do anything.
    if !gone.is_empty() {
        hand_over(Box::new(move || drop(gone)));
    }
}

impl RawStream {
    /// Queues a call of `job`. On failure the job is dropped on another thread, as the caller holds locks.
    pub(crate) fn call_back(&self, owner: usize, job: Job) -> Result<()> {
        let mut pending = lock(&PENDING);
        pending.0 += 1;
        let number = pending.0;
        pending.1.insert(number, (owner, job));
        drop(pending);
        let argument = std::ptr::without_provenance_mut(number);
        // SAFETY: the stream is live, and `enter` takes any argument.
        let queued = unsafe {
            call!(
                self.context,
                aclrtLaunchHostFunc(self.handle, Some(enter), argument)
            )
        };
        if queued.is_err() {
            let job = lock(&PENDING).1.remove(&number);
            hand_over(Box::new(move || drop(job)));
        }
        queued
    }
}

extern "C" fn enter(number: *mut c_void) {
    let job = lock(&PENDING).1.remove(&number.addr());
    if let Some((_, job)) = job {
        as_callback(|| run_to_its_end(job));
    }
}

/// Runs users' code that a stream waits for, under the rules of a callback. It must not unwind.
pub(crate) fn as_callback<T>(job: impl FnOnce() -> T) -> T {
    IS_INSIDE.set(true);
    let result = job();
    IS_INSIDE.set(false);
    PUT_OFF.take().into_iter().for_each(hand_over);
    result
}

/// The text that some code panicked with.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    (text.or(payload.downcast_ref::<&str>().copied())).unwrap_or("no message")
}

fn run_to_its_end(job: Job) {
    // The payload's destructor could panic in turn.
    std::mem::forget(catch_unwind(AssertUnwindSafe(job)));
}

/// Gives a job to the one thread that finishes what callbacks have put off.
fn hand_over(job: Job) {
    static JANITOR: LazyLock<Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = channel();
        let work = || jobs.into_iter().for_each(run_to_its_end);
        let _ = std::thread::Builder::new()
            .name("ascend-janitor".into())
            .spawn(work);
        sender
    });
    // Without that thread, the job is leaked: running it here could deadlock.
    std::mem::forget(JANITOR.send(job));
}
