//! Which threads may make blocking copies while a capture is open.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, ThreadId};

use super::Model;
use crate::sync::lock;
use crate::{CaptureError, Context, Result};

/// Who is kept from blocking copies by a capture; or, for a thread, which captures it heeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaptureMode {
    /// All threads in the context.
    Global,
    /// The thread that began it.
    ThreadLocal,
    /// Nobody.
    Relaxed,
}

/// A capture that is not relaxed.
struct Strict {
    model: Weak<Model>,
    mode: CaptureMode,
    context: usize,
    thread: ThreadId,
}

static OPEN: Mutex<Vec<Strict>> = Mutex::new(Vec::new());
static IS_ANY_OPEN: AtomicBool = AtomicBool::new(false);

thread_local! {
    static HEEDED: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Makes this the thread's mode, and gives the one before.
    pub fn exchange(self) -> Self {
        HEEDED.replace(self)
    }

    /// Fails with `refusal` if a capture keeps this thread from blocking copies.
    #[inline]
    pub fn check_blocking_copy(refusal: CaptureError) -> Result<()> {
        let heeded = HEEDED.get();
        let forbids = |capture: &Strict| {
            let is_global = heeded == Self::Global && capture.mode == Self::Global;
            capture.context == Context::current_id()
                && (is_global || capture.thread == thread::current().id())
        };
        if IS_ANY_OPEN.load(Relaxed) && heeded != Self::Relaxed && lock(&OPEN).iter().any(forbids) {
            return Err(refusal.because(
                "a copy that blocks is not allowed during a capture, unless its mode or the thread's is relaxed",
            ));
        }
        Ok(())
    }
}

pub(super) fn enter(model: &Arc<Model>, mode: CaptureMode) {
    if mode != CaptureMode::Relaxed {
        let mut open = lock(&OPEN);
        open.push(Strict {
            model: Arc::downgrade(model),
            mode,
            context: Context::current_id(),
            thread: thread::current().id(),
        });
        IS_ANY_OPEN.store(true, Relaxed);
    }
}

/// Fails if the capture had to be ended by another thread. It is over even so.
pub(super) fn leave(model: &Arc<Model>) -> Result<()> {
    let mut open = lock(&OPEN);
    let is_ours = |capture: &Strict| capture.model.as_ptr() == Arc::as_ptr(model);
    let ours = open.iter().position(is_ours).map(|at| open.swap_remove(at));
    IS_ANY_OPEN.store(!open.is_empty(), Relaxed);
    match ours {
        Some(capture) if capture.thread != thread::current().id() => Err(CaptureError::WrongThread
            .because("a capture that is not relaxed must be ended by the thread that began it")),
        _ => Ok(()),
    }
}
