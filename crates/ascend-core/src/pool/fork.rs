//! One parallel loop.
//!
//! `body` borrows from the stack of the thread that made the fork. It is called only for an index
//! below `count`, and that thread does not leave [`Fork::run`] until every index is counted in
//! `done`. A helper that comes late finds no index, and never touches `body`.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::sync::{AtomicUsize, HostCore, Mutex, Ordering, lock, spin_until, thread};

type Body<'a> = dyn Fn(usize) + Sync + 'a;

pub(crate) struct Fork {
    body: *const Body<'static>,
    count: usize,
    next: AtomicUsize,
    done: AtomicUsize,
    owner: thread::Thread,
    owners_core: HostCore,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `body` is `Sync`, and is used only while it lives, as the module's header says.
unsafe impl Send for Fork {}
// SAFETY: as for `Send`.
unsafe impl Sync for Fork {}

impl Fork {
    /// Runs the loop. `offer` shows it to helpers; `withdraw` is called once no index is left.
    /// Neither may panic.
    pub(super) fn run(
        count: usize,
        body: &Body<'_>,
        offer: impl FnOnce(&Arc<Fork>),
        withdraw: impl FnOnce(&Arc<Fork>),
    ) {
        let fork = Arc::new(Fork {
            // SAFETY: only the lifetime changes; the module's header says why it is kept.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            count,
            next: AtomicUsize::new(0),
            done: AtomicUsize::new(0),
            owner: thread::current(),
            owners_core: HostCore::current(),
            panic: Mutex::new(None),
        });
        offer(&fork);
        let finished_last = fork.take_indices();
        withdraw(&fork);

        let all_done = || fork.done.load(Ordering::Acquire) == count;
        if !finished_last && !spin_until(1, all_done) {
            while !all_done() {
                thread::park();
            }
        }
        if let Some(payload) = lock(&fork.panic).take() {
            resume_unwind(payload);
        }
    }

    /// Takes part in another thread's loop.
    pub(super) fn help(&self) {
        self.owners_core.leave();
        if self.take_indices() {
            self.owner.unpark();
        }
    }

    /// Runs indices until none is left. Returns whether this thread finished the loop.
    fn take_indices(&self) -> bool {
        let mut ran = 0;
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            if index >= self.count {
                return ran > 0 && self.done.fetch_add(ran, Ordering::AcqRel) + ran == self.count;
            }
            // SAFETY: this index is not yet counted in `done`, so the owner is still waiting.
            let body = unsafe { &*self.body };
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| body(index))) {
                // A payload's destructor could panic in turn, so a second one is leaked.
                std::mem::forget(lock(&self.panic).replace(payload));
            }
            ran += 1;
        }
    }
}
