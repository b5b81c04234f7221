//! The primitives of the lock-free modules. The model checker includes those modules' source
//! beside a `sync` of its own, so they import these names from here alone.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use std::thread;

use std::time::{Duration, Instant};

pub(crate) use crate::host_core::HostCore;

/// A job that lingers looks at its ring once in this many polls. Looking seldom lets tasks gather in
/// batches, and leaves the host its cache lines.
pub(crate) const LOOK_EVERY: u32 = 64;

/// A cell with the interface that the model checker can watch.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}

/// Locks a mutex. No state here is left half-changed by a panic, so poison is ignored.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poison| poison.into_inner())
}

/// Starts to take the cache lines of a `T` from the core that last read them.
#[inline(always)]
pub(crate) fn prepare_to_write<T>(place: *const T) {
    for at in (0..size_of::<T>()).step_by(64) {
        let _line = place.wrapping_byte_add(at);
        // SAFETY: a prefetch accesses nothing.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
        }
    }
}

/// Polls `ready` for about as long as it would take to wake a sleeping thread, with `pauses`
/// processor pauses between looks. Returns whether it came true.
pub(crate) fn spin_until(pauses: u32, mut ready: impl FnMut() -> bool) -> bool {
    /// After this long, the thread that we wait for may need our core.
    const YIELD_AFTER: Duration = Duration::from_micros(8);
    const GIVE_UP_AFTER: Duration = Duration::from_micros(60);

    let start = Instant::now();
    loop {
        for _ in 0..pauses {
            std::hint::spin_loop();
        }
        if ready() {
            return true;
        }
        match start.elapsed() {
            waited if waited > GIVE_UP_AFTER => return false,
            waited if waited > YIELD_AFTER => thread::yield_now(),
            _ => {}
        }
    }
}

/// Waits on `bell` for a moment at most. The model checker needs the guard's mutex.
pub(crate) fn nap<'a, T>(
    bell: &Condvar,
    _: &'a Mutex<T>,
    guard: MutexGuard<'a, T>,
) -> MutexGuard<'a, T> {
    let woken = bell.wait_timeout(guard, Duration::from_micros(100));
    woken.unwrap_or_else(|poison| poison.into_inner()).0
}
