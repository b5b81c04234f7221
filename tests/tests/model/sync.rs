//! The primitives, as the model checker's.

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::atomic::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard};

pub(crate) const LOOK_EVERY: u32 = 1;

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

/// The standard cell, with its hand-over between threads made visible to `loom`.
pub(crate) struct OnceLock<T> {
    value: std::sync::OnceLock<T>,
    is_set: AtomicBool,
    setting: Mutex<()>,
}

impl<T> OnceLock<T> {
    pub(crate) fn new() -> Self {
        Self {
            value: std::sync::OnceLock::new(),
            is_set: AtomicBool::new(false),
            setting: Mutex::new(()),
        }
    }

    pub(crate) fn get(&self) -> Option<&T> {
        let is_set = self.is_set.load(Ordering::Acquire);
        self.value.get().filter(|_| is_set)
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _setting = lock(&self.setting);
            let value = self.value.get_or_init(make);
            self.is_set.store(true, Ordering::Release);
            value
        })
    }
}
