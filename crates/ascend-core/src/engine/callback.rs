//! The task that calls a function on the host.
//!
//! As in CANN, each stream that has callbacks gets a thread for them. So one that blocks holds up its
//! own stream, and no other.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use crate::scheduler::{Blocker, Gate};
use crate::stream::StreamState;
use crate::task::{Entry, Operation};
use crate::{Error, Fault, FaultKind, Task, TaskKind, pool};

type Function = Box<dyn FnOnce() + Send>;

thread_local! {
    static IS_CALLBACK_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Fails on a thread that runs callbacks.
#[inline]
pub(crate) fn refuse_in_callback() -> crate::Result<()> {
    let why = "a callback must not allocate, free, synchronise or queue work";
    match IS_CALLBACK_THREAD.get() {
        true => Err(Error::Invalid(why.into())),
        false => Ok(()),
    }
}

/// A stream's thread for callbacks. It starts with the first, and ends with the stream.
#[derive(Default)]
pub(crate) struct CallbackThread(OnceLock<Sender<Function>>);

impl CallbackThread {
    /// Returns whether the thread has taken the function.
    fn send(&self, function: Function) -> bool {
        let start = || {
            let (sender, functions) = channel::<Function>();
            // Without a thread, the receiver is dropped and each send fails.
            let _ = std::thread::Builder::new()
                .name("ascend-callback".into())
                .spawn(|| {
                    IS_CALLBACK_THREAD.set(true);
                    functions.into_iter().for_each(|function| function());
                });
            sender
        };
        self.0.get_or_init(start).send(function).is_ok()
    }
}

pub(crate) struct Callback {
    function: Arc<dyn Fn() + Send + Sync>,
    has_started: AtomicBool,
    was_lost: AtomicBool,
    has_returned: Arc<AtomicBool>,
    gate: Arc<Gate>,
}

impl Task {
    /// A call of `function`, which must not panic. The stream's later tasks wait for it to return.
    pub fn callback(function: impl Fn() + Send + Sync + 'static) -> Self {
        Self::from(Callback {
            function: Arc::new(function),
            has_started: AtomicBool::new(false),
            was_lost: AtomicBool::new(false),
            has_returned: Arc::default(),
            gate: Gate::new(),
        })
    }
}

impl Callback {
    fn unless_over(&self) -> Option<Blocker<Entry>> {
        let is_over =
            || self.has_returned.load(Ordering::Acquire) || self.was_lost.load(Ordering::Relaxed);
        self.gate.unless(is_over)
    }
}

impl Operation for Callback {
    fn kind(&self) -> TaskKind {
        TaskKind::Callback
    }

    fn blocker(&self, stream: &StreamState) -> Option<Blocker<Entry>> {
        if !self.has_started.swap(true, Ordering::Relaxed) {
            self.has_returned.store(false, Ordering::Relaxed);
            let (function, any) = (self.function.clone(), stream.device.memory_gate.clone());
            // The function may tell any host thread how far the stream has come.
            stream.device.audit.note_seen_so_far(stream);
            let (has_returned, gate) = (self.has_returned.clone(), self.gate.clone());
            let sent = stream.callbacks.send(Box::new(move || {
                function();
                has_returned.store(true, Ordering::Release);
                gate.turn(pool::global());
                any.turn(pool::global());
            }));
            self.was_lost.store(!sent, Ordering::Relaxed);
        }
        self.unless_over()
    }

    fn run(&self, _: &StreamState, _: u64) -> Result<(), Fault> {
        // In a model, it runs again.
        self.has_started.store(false, Ordering::Relaxed);
        match self.was_lost.load(Ordering::Relaxed) {
            true => Err(Fault::new(
                FaultKind::Wait,
                "the system has no thread for a callback",
            )),
            false => Ok(()),
        }
    }

    fn cancel(&self, _: &StreamState) -> Option<Blocker<Entry>> {
        let has_started = self.has_started.load(Ordering::Relaxed);
        let blocker = has_started.then(|| self.unless_over()).flatten();
        self.has_started.store(blocker.is_some(), Ordering::Relaxed);
        blocker
    }

    /// The function may have waited for a host thread.
    fn follows(&self, stream: &StreamState, clock: &mut crate::audit::Clock) {
        clock.join(&stream.device.audit.seen_by_host());
    }
}
