//! Accesses of one kind that some pipe does not yet know to have ended.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::Site;
use super::super::footprint::Footprint;

/// Fewer entries than this are not worth a tidying.
const SHORT: usize = 32;
/// An empty log keeps room for at most this many.
const LONG: usize = 4096;
/// Indexing one run costs about as much as passing this many entries.
const INDEXING_COST: u64 = 16;
/// The bytes of the largest element.
const ELEMENT: u64 = 8;

/// When an access was made, and by which line.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub time: u64,
    pub site: Site,
}

struct Entry {
    start: u64,
    end: u64,
    /// Its runs, if it has more than one.
    strided: Option<Footprint>,
    stamp: Stamp,
}

impl Entry {
    fn footprint(&self) -> Footprint {
        self.strided
            .unwrap_or(Footprint::bytes(self.end - self.start).at(self.start))
    }

    #[inline(always)]
    fn is_near(&self, start: u64, end: u64) -> bool {
        self.start < end && start < self.end
    }
}

/// In a pipelined kernel all but the last few entries have ended, so a search is a short walk back.
/// Once long walks have cost as much as an index would, the entries move into one.
#[derive(Default)]
pub struct Log {
    /// Oldest first.
    entries: Vec<Entry>,
    /// How many entries the last tidying left.
    kept: usize,
    /// The number of runs in `entries`.
    runs: u64,
    /// The entries that long walks have passed.
    walked: u64,
    /// Disjoint runs that are older than all `entries`: by start, the end and the last access.
    index: BTreeMap<u64, (u64, Stamp)>,
    /// The time of the last access in the index.
    indexed: u64,
    /// The time of the last access.
    last: u64,
    /// What the last search for an element has shown. A scalar loop's next is mostly near by.
    clearing: Clearing,
    /// Room for [`Self::drop_repeats`].
    seen: Vec<usize>,
}

/// Bytes that no access in some span of time has touched.
#[derive(Default)]
struct Clearing {
    bytes: Range<u64>,
    after: u64,
    until: u64,
}

impl Log {
    /// Adds an access that is not empty. `settled` gives the time up to which no search will look.
    #[inline(always)]
    pub fn push(
        &mut self,
        footprint: Footprint,
        end: u64,
        stamp: Stamp,
        settled: impl FnOnce() -> u64,
    ) {
        if self.entries.len() >= SHORT + 2 * self.kept {
            self.tidy(settled());
        }
        self.runs += footprint.count();
        self.last = stamp.time;
        self.entries.push(Entry {
            start: footprint.start,
            end,
            strided: (footprint.count() > 1).then_some(footprint),
            stamp,
        });
    }

    /// Whether there is any access after the time `known`.
    #[inline(always)]
    pub fn has_after(&self, known: u64) -> bool {
        self.last > known
    }

    /// As [`Self::find`], for a caller with many logs, most of them empty.
    #[inline(never)]
    pub fn find_out_of_line(
        &mut self,
        footprint: Footprint,
        end: u64,
        known: u64,
    ) -> Option<Stamp> {
        self.find(footprint, end, known)
    }

    /// The last access after the time `known` that shares a byte with `footprint`, which ends at `end`.
    #[inline(always)]
    pub fn find(&mut self, footprint: Footprint, end: u64, known: u64) -> Option<Stamp> {
        if !self.has_after(known) {
            return None;
        }
        if footprint.len <= ELEMENT && footprint.count() == 1 {
            return match self.is_cleared(footprint.start..end, known) {
                true => None,
                false => self.find_element(footprint.start, end, known),
            };
        }
        // The usual cases: a few accesses are pending, and each is far away or has no gaps.
        let mut pending = self
            .entries
            .iter()
            .rev()
            .take_while(|entry| entry.stamp.time > known);
        for _ in 0..SHORT {
            match pending.next() {
                None if self.indexed <= known => return None,
                Some(entry) if !entry.is_near(footprint.start, end) => {}
                Some(entry) if entry.strided.is_none() && footprint.count() == 1 => {
                    return Some(entry.stamp);
                }
                _ => break,
            }
        }
        self.search(footprint, end, known)
    }

    /// Whether it is plain without a search that no access after the time `known` has touched `element`.
    #[inline(always)]
    pub fn spares(&self, element: Range<u64>, known: u64) -> bool {
        !self.has_after(known) || self.is_cleared(element, known)
    }

    #[inline(always)]
    fn is_cleared(&self, element: Range<u64>, known: u64) -> bool {
        let Clearing {
            bytes,
            after,
            until,
        } = &self.clearing;
        let is_inside = bytes.start <= element.start && element.end <= bytes.end;
        *until == self.last && *after <= known && is_inside
    }

    #[inline(never)]
    fn find_element(&mut self, start: u64, end: u64, known: u64) -> Option<Stamp> {
        let mut bytes = 0..u64::MAX;
        let mut pending = self
            .entries
            .iter()
            .rev()
            .take_while(|entry| entry.stamp.time > known);
        for _ in 0..4 * SHORT {
            match pending.next() {
                None if self.indexed <= known => {
                    self.clearing = Clearing {
                        bytes,
                        after: known,
                        until: self.last,
                    };
                    return None;
                }
                Some(entry) if entry.end <= start => bytes.start = bytes.start.max(entry.end),
                Some(entry) if end <= entry.start => bytes.end = bytes.end.min(entry.start),
                Some(entry) if entry.strided.is_none() => return Some(entry.stamp),
                _ => break,
            }
        }
        self.search(Footprint::bytes(end - start).at(start), end, known)
    }

    #[inline(never)]
    fn search(&mut self, footprint: Footprint, end: u64, known: u64) -> Option<Stamp> {
        let mut walked = 0;
        let pending = self.entries.iter().rev();
        let found = pending
            .take_while(|entry| entry.stamp.time > known)
            .find(|entry| {
                walked += 1;
                entry.is_near(footprint.start, end) && entry.footprint().overlaps(&footprint)
            });
        let found = found.map(|entry| entry.stamp);
        if walked > SHORT {
            self.walked += walked as u64;
            if self.walked > INDEXING_COST * self.runs {
                self.build_index();
            }
        }
        if found.is_some() || self.indexed <= known {
            return found;
        }
        self.look_up(footprint).filter(|stamp| stamp.time > known)
    }

    #[cold]
    fn look_up(&self, footprint: Footprint) -> Option<Stamp> {
        let within = |run: Range<u64>| {
            let before = self.index.range(..run.end).rev();
            before.map_while(move |(_, &(end, stamp))| (end > run.start).then_some(stamp))
        };
        footprint
            .runs()
            .flat_map(within)
            .max_by_key(|stamp| stamp.time)
    }

    #[cold]
    fn build_index(&mut self) {
        for entry in self.entries.drain(..) {
            for run in entry.footprint().runs() {
                // Older runs keep only their parts outside this one.
                while let Some((&start, old)) = self.index.range_mut(..run.end).next_back()
                    && old.0 > run.start
                {
                    let whole = *old;
                    old.0 = run.start;
                    if start >= run.start {
                        self.index.remove(&start);
                    }
                    if whole.0 > run.end {
                        self.index.insert(run.end, whole);
                    }
                }
                self.index.insert(run.start, (run.end, entry.stamp));
            }
        }
        (self.indexed, self.kept, self.runs, self.walked) = (self.last, 0, 0, 0);
    }

    #[inline(never)]
    fn tidy(&mut self, settled: u64) {
        let ended = self
            .entries
            .partition_point(|entry| entry.stamp.time <= settled);
        self.entries.drain(..ended);
        if self.indexed <= settled {
            self.index.clear();
        }
        if self.entries.len() >= SHORT {
            self.drop_repeats();
        }
        self.kept = self.entries.len();
        self.runs = self
            .entries
            .iter()
            .map(|entry| entry.footprint().count())
            .sum();
    }

    /// Keeps only the last of the accesses that have one footprint, as those of a loop do.
    fn drop_repeats(&mut self) {
        const EMPTY: usize = usize::MAX;
        const MIX: u64 = 0x9e37_79b9_7f4a_7c15;
        let (entries, seen) = (&mut self.entries, &mut self.seen);
        // A hash table of the entries that stay, which gather at the end.
        let bits = entries.len().ilog2() + 2;
        seen.clear();
        seen.resize(1 << bits, EMPTY);
        let mut first = entries.len();
        for at in (0..entries.len()).rev() {
            let Entry {
                start,
                end,
                strided,
                ..
            } = &entries[at];
            let hash = (start.wrapping_mul(MIX).rotate_left(32) ^ end).wrapping_mul(MIX);
            let differs = |it: &Entry| (it.start, it.end, &it.strided) != (*start, *end, strided);
            let mut slot = (hash >> (u64::BITS - bits)) as usize;
            while entries.get(seen[slot]).is_some_and(differs) {
                slot = (slot + 1) & (seen.len() - 1);
            }
            if seen[slot] == EMPTY {
                first -= 1;
                entries.swap(at, first);
                seen[slot] = first;
            }
        }
        entries.drain(..first);
    }

    /// Forgets every access, and keeps little memory.
    #[inline]
    pub fn clear(&mut self) {
        self.entries.clear();
        if self.entries.capacity() > LONG {
            (self.entries, self.seen) = Default::default();
        }
        self.clearing.until = 0;
        if self.indexed != 0 {
            self.index.clear();
        }
        (self.kept, self.runs, self.walked, self.indexed, self.last) = (0, 0, 0, 0, 0);
    }
}
