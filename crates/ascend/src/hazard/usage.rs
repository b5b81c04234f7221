//! What an allocation remembers of the work that uses it.
//!
//! This takes no lock. A lane's entry is written under that lane's lock, or by someone who has the
//! whole allocation to themselves. Threads that use one allocation at the same time only read it, or
//! have disjoint parts of it, so they need not see each other's entries; whoever comes after them
//! got its borrow through them, and so sees both.

use std::sync::Arc;

use super::Lane;
use crate::Result;
use crate::sync::{AtomicU32, AtomicU64, OnceLock, Ordering::Relaxed};

/// After an allocation is rewritten across streams, this many uses of it are marked at once.
const EAGER_USES: u32 = 32;

/// What a piece of work does to an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    /// It may read, and may write any part.
    Update,
    /// It surely writes all of it and reads none of it, and has it to itself. This cures poison.
    Overwrite,
}

/// One allocation that a piece of work uses.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub(crate) usage: &'a Usage,
    pub(crate) mode: Mode,
}

impl Access<'_> {
    /// Fails if the work would see data that a fault may have reached.
    pub(super) fn check_poison(self) -> Result<()> {
        match self.mode {
            Mode::Overwrite => Ok(()),
            Mode::Read | Mode::Update => self.usage.check_poison(),
        }
    }
}

pub(crate) struct Usage {
    /// The name of the allocation's device. Its address tells the device from others of that name.
    pub(crate) owner: Arc<str>,
    first: OnceLock<Entry>,
    /// How many more uses are followed at once by a mark. A mark made later would make its waiter
    /// wait for newer work too.
    eager: AtomicU32,
}

/// The last uses on one lane; 0 is none. Lanes are reused, so the list stays as short as the most
/// streams that the device has had at once.
pub(super) struct Entry {
    pub(super) lane: Arc<Lane>,
    pub(super) read: AtomicU64,
    pub(super) write: AtomicU64,
    next: OnceLock<Box<Entry>>,
}

impl Entry {
    fn new(lane: &Arc<Lane>) -> Self {
        Self {
            lane: lane.clone(),
            read: AtomicU64::new(0),
            write: AtomicU64::new(0),
            next: OnceLock::new(),
        }
    }

    /// The last work here that an access in this mode must come after.
    #[inline]
    pub(super) fn conflict(&self, mode: Mode) -> u64 {
        let write = self.write.load(Relaxed);
        match mode {
            Mode::Read => write,
            Mode::Update | Mode::Overwrite => write.max(self.read.load(Relaxed)),
        }
    }
}

impl Usage {
    pub(crate) fn new(owner: Arc<str>) -> Self {
        Self {
            owner,
            first: OnceLock::new(),
            eager: AtomicU32::new(0),
        }
    }

    #[inline]
    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.first.get(), |entry| {
            entry.next.get().map(|next| &**next)
        })
    }

    /// Whether no other lane has ever used the allocation.
    #[inline]
    pub(super) fn is_only_on(&self, lane: &Arc<Lane>) -> bool {
        let alone = |first: &Entry| Arc::ptr_eq(&first.lane, lane) && first.next.get().is_none();
        self.first.get().is_none_or(alone)
    }

    /// Whether all uses are known to have finished, leaving aside those on the lane `except`.
    pub(crate) fn is_idle(&self, except: Option<&Lane>) -> bool {
        self.entries().all(|entry| {
            except.is_some_and(|lane| std::ptr::eq(lane, &*entry.lane))
                || entry.lane.has_finished(entry.conflict(Mode::Update))
        })
    }

    /// Asks the device how far the streams that use the allocation have come, without waiting.
    pub(crate) fn poll(&self) -> Result<()> {
        let poll = |entry: &Entry| entry.lane.poll(entry.conflict(Mode::Update)).map(drop);
        self.entries().try_for_each(poll)
    }

    /// Whether a wait for the uses might last until the program does something more.
    pub(crate) fn may_be_held_up(&self) -> bool {
        let is_held = |entry: &Entry| {
            !entry.lane.has_finished(entry.conflict(Mode::Update)) && entry.lane.hold().is_some()
        };
        self.entries().any(is_held)
    }

    /// Fails if a fault that is known by now may have reached the contents.
    pub(super) fn check_poison(&self) -> Result<()> {
        let check = |entry: &Entry| entry.lane.check_poison(entry.write.load(Relaxed));
        self.entries().try_for_each(check)
    }

    /// Notes a use. The caller holds the lane's lock.
    #[inline]
    pub(super) fn stamp(&self, lane: &Arc<Lane>, number: u64, mode: Mode) {
        if mode == Mode::Overwrite {
            self.clear();
        }
        let mut entry = self.first.get_or_init(|| Entry::new(lane));
        while !Arc::ptr_eq(&entry.lane, lane) {
            entry = entry.next.get_or_init(|| Box::new(Entry::new(lane)));
        }
        match mode {
            Mode::Read => entry.read.store(number, Relaxed),
            Mode::Update | Mode::Overwrite => entry.write.store(number, Relaxed),
        }
    }

    /// Forgets all uses, for a caller that has the allocation to itself and comes after them.
    #[inline]
    pub(crate) fn clear(&self) {
        for entry in self.entries() {
            entry.read.store(0, Relaxed);
            entry.write.store(0, Relaxed);
        }
    }

    pub(super) fn make_eager(&self) {
        self.eager.store(EAGER_USES, Relaxed);
    }

    pub(super) fn mark_next_use(&self) {
        self.eager.fetch_max(1, Relaxed);
    }

    /// Whether this use should be marked at once. A count lost in a race costs one event at most.
    #[inline]
    pub(super) fn take_eager(&self) -> bool {
        let left = self.eager.load(Relaxed);
        if left > 0 {
            self.eager.store(left - 1, Relaxed);
        }
        left > 0
    }
}
