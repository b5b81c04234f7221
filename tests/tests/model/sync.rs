//! The primitives, as the model checker's.

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::atomic::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};

pub(crate) const LOOK_EVERY: u32 = 1;

/// Where a thread runs changes no outcome.
pub(crate) struct HostCore;

impl HostCore {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn leave(&self) {}
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

/// One look: more would add orders, but no new outcome.
pub(crate) fn spin_until(_pauses: u32, mut ready: impl FnMut() -> bool) -> bool {
    ready()
}

/// Parking with a token of its own: `loom`'s `unpark` also wakes a thread that waits for a lock.
pub(crate) mod thread {
    use std::sync::Arc;

    use super::{Condvar, Mutex, lock};

    #[derive(Clone, Default)]
    pub(crate) struct Thread(Arc<(Mutex<bool>, Condvar)>);

    loom::thread_local!(static CURRENT: Thread = Thread::default());

    pub(crate) fn current() -> Thread {
        CURRENT.with(Thread::clone)
    }

    /// The time never runs out, so that a lost wake-up shows.
    pub(crate) fn park_timeout(_: std::time::Duration) {
        park();
    }

    /// Any thread may be overtaken anywhere as it is.
    pub(crate) fn yield_now() {}

    pub(crate) fn park() {
        let (token, bell) = &*current().0;
        let mut token = lock(token);
        while !std::mem::take(&mut *token) {
            token = bell.wait(token).unwrap();
        }
    }

    impl Thread {
        pub(crate) fn id(&self) -> usize {
            Arc::as_ptr(&self.0).addr()
        }

        pub(crate) fn unpark(&self) {
            *lock(&self.0.0) = true;
            self.0.1.notify_one();
        }
    }
}

/// The nap ends by itself, after whatever the other threads do while the lock is free.
pub(crate) fn nap<'a, T>(
    _: &Condvar,
    mutex: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
) -> MutexGuard<'a, T> {
    drop(guard);
    lock(mutex)
}

pub(crate) fn prepare_to_write<T>(_: *const T) {}
