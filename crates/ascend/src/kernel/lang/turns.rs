//! How a loop in a kernel counts its turns, so that the core can end an endless or aborted one.

use std::cell::Cell;

use super::native::Handle;

/// A loop tells the core of its turns this many at a time.
const BATCH: u32 = 256;
/// Short loops leave this many turns to the loop around them, which is the likelier to be endless.
const MAX_UNTOLD: u64 = 1 << 24;

thread_local! {
    /// The block that this thread is running. A helper function has no other way to it.
    static RUNNING: Cell<Option<Handle>> = const { Cell::new(None) };
    /// The turns of loops that have ended in the middle of a batch.
    static UNTOLD: Cell<u64> = const { Cell::new(0) };
}

/// Runs `block`, which does not unwind, with its loops counted by `handle`.
#[inline]
pub(super) fn counting<R>(handle: Handle, block: impl FnOnce() -> R) -> R {
    RUNNING.set(Some(handle));
    UNTOLD.set(0);
    let result = block();
    RUNNING.set(None);
    result
}

/// While a core waits, others use its thread. This keeps its count on its own stack meanwhile.
pub(super) struct Aside(Option<Handle>, u64);

impl Aside {
    pub(super) fn new() -> Self {
        Self(RUNNING.take(), UNTOLD.take())
    }
}

impl Drop for Aside {
    fn drop(&mut self) {
        RUNNING.set(self.0);
        UNTOLD.set(self.1);
    }
}

/// The turns of one loop since it last told the core.
pub struct Turns(u32);

impl Turns {
    /// Starts a loop. Short loops, however deeply nested, tell the core in the end.
    #[inline]
    #[track_caller]
    pub fn start() -> Self {
        if UNTOLD.get() >= MAX_UNTOLD {
            tell(0);
        }
        Self(0)
    }

    /// Starts a turn.
    #[inline(always)]
    #[track_caller]
    pub fn turn(&mut self) {
        self.0 = self.0.wrapping_add(1);
        if self.0 == BATCH {
            self.0 = 0;
            tell(BATCH);
        }
    }
}

impl Drop for Turns {
    #[inline]
    fn drop(&mut self) {
        UNTOLD.set(UNTOLD.get().wrapping_add(self.0.into()));
    }
}

#[cold]
#[track_caller]
fn tell(turns: u32) {
    let turns = UNTOLD.take() + u64::from(turns);
    // The host may call a helper function too.
    if let Some(handle) = RUNNING.get() {
        let _aside = Aside::new();
        handle.turns(turns);
    }
}
