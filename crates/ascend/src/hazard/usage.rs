//! What an allocation remembers of the work that uses it.
//!
//! Most allocations are used on one lane, their *home*, and that takes no lock: the home's numbers are
//! written under its lane's lock, or by someone who has the whole allocation to themselves. Only such
//! a one moves the home. Threads that use one allocation at the same time only read it, or have
//! disjoint parts of it, so they need not see each other's numbers; whoever comes after them got its
//! borrow through them, and so sees both.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Lane;
use crate::Result;
use crate::sync::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Mutex, Ordering::Relaxed, lock};

/// After an allocation is rewritten across streams, this many uses of it are marked at once.
const EAGER_USES: u32 = 32;
const NO_HOME: usize = usize::MAX;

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
    /// The index of the home lane, and the last read and write there.
    home: AtomicUsize,
    read: AtomicU64,
    write: AtomicU64,
    has_visitors: AtomicBool,
    /// Whether any visitor may have written. It is used under the lock of `lanes`.
    visitors_write: AtomicBool,
    /// The home lane, whose numbers here are not used, and then by index the others that still matter.
    lanes: Mutex<SmallVec<[Entry; 1]>>,
    /// How many more uses are followed at once by a mark. A mark made later would make its waiter
    /// wait for newer work too.
    eager: AtomicU32,
}

/// The last uses on one lane; 0 is none.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) lane: Arc<Lane>,
    read: u64,
    pub(super) write: u64,
}

impl Entry {
    /// The last work here that an access in this mode must come after.
    pub(super) fn conflict(&self, mode: Mode) -> u64 {
        match mode {
            Mode::Read => self.write,
            Mode::Update | Mode::Overwrite => self.write.max(self.read),
        }
    }

    /// Whether all there is to know of these uses is known, and is good.
    fn is_settled(&self) -> bool {
        let lane = &self.lane;
        lane.has_finished(self.read)
            && lane.is_verified(self.write)
            && lane.check_poison(self.write).is_ok()
    }
}

impl Usage {
    pub(crate) fn new(owner: Arc<str>) -> Self {
        Self {
            owner,
            home: AtomicUsize::new(NO_HOME),
            read: AtomicU64::new(0),
            write: AtomicU64::new(0),
            has_visitors: AtomicBool::new(false),
            visitors_write: AtomicBool::new(false),
            lanes: Mutex::new(SmallVec::new()),
            eager: AtomicU32::new(0),
        }
    }

    /// The lanes that have work which an access in this mode must come after.
    pub(super) fn conflicts(&self, mode: Mode) -> SmallVec<[Entry; 4]> {
        let mut lanes = lock(&self.lanes);
        if let Some(home) = lanes.first_mut() {
            (home.read, home.write) = (self.read.load(Relaxed), self.write.load(Relaxed));
        }
        // Many streams may read one table, and need not look at each other.
        let is_home_alone = mode == Mode::Read && !self.visitors_write.load(Relaxed);
        lanes
            .iter()
            .take(if is_home_alone { 1 } else { usize::MAX })
            .filter(|entry| entry.conflict(mode) > 0)
            .cloned()
            .collect()
    }

    /// Whether no other lane has a use to reckon with.
    #[inline]
    pub(super) fn is_only_on(&self, lane: &Lane) -> bool {
        let home = self.home.load(Relaxed);
        (home == lane.index || home == NO_HOME) && !self.has_visitors.load(Relaxed)
    }

    /// Whether all uses are known to have finished, leaving aside those on the lane `except`.
    #[inline]
    pub(crate) fn is_idle(&self, except: Option<&Lane>) -> bool {
        except.is_some_and(|lane| self.is_only_on(lane))
            || self
                .unfinished()
                .all(|entry| except.is_some_and(|lane| lane.index == entry.lane.index))
    }

    /// Asks the device how far the streams that use the allocation have come, without waiting.
    pub(crate) fn poll(&self) -> Result<()> {
        self.unfinished()
            .try_for_each(|entry| entry.lane.poll(entry.conflict(Mode::Update)).map(drop))
    }

    /// Whether a wait for the uses might last until the program does something more.
    pub(crate) fn may_be_held_up(&self) -> bool {
        self.unfinished().any(|entry| entry.lane.hold().is_some())
    }

    fn unfinished(&self) -> impl Iterator<Item = Entry> {
        let entries = self.conflicts(Mode::Update).into_iter();
        entries.filter(|entry| !entry.lane.has_finished(entry.conflict(Mode::Update)))
    }

    /// Fails if a fault that is known by now may have reached the contents.
    pub(crate) fn check_poison(&self) -> Result<()> {
        let writers = self.conflicts(Mode::Read);
        writers
            .iter()
            .try_for_each(|entry| entry.lane.check_poison(entry.write))
    }

    /// Notes a use. The caller holds the lane's lock.
    #[inline]
    pub(super) fn stamp(&self, lane: &Arc<Lane>, number: u64, mode: Mode) {
        let is_home = self.home.load(Relaxed) == lane.index;
        match mode {
            Mode::Read if is_home => self.read.store(number, Relaxed),
            Mode::Update if is_home => self.write.store(number, Relaxed),
            Mode::Overwrite if is_home && self.is_only_on(lane) => {
                self.write.store(number, Relaxed)
            }
            _ => self.stamp_away(lane, number, mode),
        }
    }

    #[inline(never)]
    fn stamp_away(&self, lane: &Arc<Lane>, number: u64, mode: Mode) {
        let mut lanes = lock(&self.lanes);
        let entry = || Entry {
            lane: lane.clone(),
            read: 0,
            write: 0,
        };
        if mode == Mode::Overwrite || lanes.is_empty() {
            *lanes = SmallVec::from_buf([entry()]);
            self.home.store(lane.index, Relaxed);
            self.has_visitors.store(false, Relaxed);
            self.visitors_write.store(false, Relaxed);
            self.read
                .store(if mode == Mode::Read { number } else { 0 }, Relaxed);
            return self
                .write
                .store(if mode == Mode::Read { 0 } else { number }, Relaxed);
        }
        let find = |lanes: &[Entry]| {
            let visitor = lanes[1..].binary_search_by_key(&lane.index, |entry| entry.lane.index);
            visitor.map(|at| at + 1).map_err(|at| at + 1)
        };
        let index = find(&lanes).unwrap_or_else(|_| {
            // A newcomer makes room, so that the list stays as short as the work in flight.
            if lanes.len() == lanes.capacity() {
                let home = lanes[0].lane.index;
                lanes.retain(|entry| entry.lane.index == home || !entry.is_settled());
                let left = lanes.len();
                lanes.reserve(left);
            }
            let (Ok(index) | Err(index)) = find(&lanes);
            lanes.insert(index, entry());
            index
        });
        if mode != Mode::Read {
            self.visitors_write.store(true, Relaxed);
        }
        match mode {
            Mode::Read => lanes[index].read = number,
            Mode::Update | Mode::Overwrite => lanes[index].write = number,
        }
        self.has_visitors.store(true, Relaxed);
    }

    /// Forgets all uses, for a caller that has the allocation to itself and comes after them.
    pub(crate) fn clear(&self) {
        lock(&self.lanes).clear();
        self.home.store(NO_HOME, Relaxed);
        self.has_visitors.store(false, Relaxed);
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
