//! Races between the cores of a cooperative launch, which flags can order.
//!
//! Each run of global memory keeps the accesses that a later one could still race with: at most one
//! of each kind for each core. An access is checked as it is made, so nothing grows with the number
//! of accesses or of flags.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use smallvec::SmallVec;

use super::super::footprint::Footprint;
use super::super::{Global, Site, Unit};
use super::cache::LINE;
use super::{Clock, Use};
use crate::DType;
use crate::sync::lock;

/// Pages of this many bytes go to the shards in turn, so that threads seldom wait for each other.
const PAGE: u64 = 64 << 10;
const SHARDS: usize = 31;
/// The time of a store that is still in the scalar unit's cache, where no flag covers it.
pub const CACHED: u64 = u64::MAX;

/// What is kept of an access.
#[derive(Clone, Copy)]
pub struct Mark {
    pub core: usize,
    pub unit: Unit,
    pub kind: Use,
    pub time: u64,
    pub site: Site,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub mark: Mark,
    pub tensor: Global,
    pub dtype: DType,
    /// In addresses.
    pub footprint: Footprint,
}

/// Disjoint runs by their starts, each with its end and its marks.
#[derive(Default)]
struct Runs(BTreeMap<u64, (u64, SmallVec<[Mark; 2]>)>);

/// Why the flags that there are do not order two accesses.
#[derive(Clone, Copy)]
enum Gap {
    NoFlag,
    WrongPipe(Unit),
    NotFlushed,
    Stale,
}

struct Race {
    address: u64,
    /// The lower core's first.
    marks: [Mark; 2],
    gap: Gap,
    tensor: Global,
    dtype: DType,
}

// SAFETY: the text of a site or a tensor lives as long as the kernel, and addresses are only compared.
unsafe impl Send for Mark {}
// SAFETY: as for `Mark`.
unsafe impl Send for Race {}

#[derive(Default)]
pub struct Shadow {
    shards: [Mutex<Runs>; SHARDS],
    /// The lowest race of each tensor, by the tensor's address.
    races: Mutex<BTreeMap<usize, Race>>,
    excused: Mutex<Vec<Range<u64>>>,
}

impl Runs {
    /// Makes `at` an end of the run that has it.
    fn split(&mut self, at: u64) {
        if let Some((_, (end, marks))) = self.0.range_mut(..at).next_back()
            && *end > at
        {
            let rest = (std::mem::replace(end, at), marks.clone());
            self.0.insert(at, rest);
        }
    }

    /// Visits the start and the marks of each part of `range`.
    fn each(&mut self, range: Range<u64>, mut visit: impl FnMut(u64, &mut SmallVec<[Mark; 2]>)) {
        if let Some((end, marks)) = self.0.get_mut(&range.start)
            && *end == range.end
        {
            return visit(range.start, marks);
        }
        self.split(range.start);
        self.split(range.end);
        let mut at = range.start;
        while at < range.end {
            let next = self.0.range(at..range.end).next();
            let gap_end = next.map_or(range.end, |(&start, _)| start);
            let (end, marks) = self.0.entry(at).or_insert((gap_end, SmallVec::new()));
            visit(at, marks);
            at = *end;
        }
    }
}

impl Shadow {
    /// Checks an access, and keeps it. Its core knows `known`, but the bytes that it sees are as old
    /// as `seen`.
    pub fn visit(&self, access: &Access, known: &Clock, seen: &Clock) {
        let new = access.mark;
        let mut check = |address, marks: &mut SmallVec<[Mark; 2]>| {
            marks.retain(|old| {
                if old.core == new.core {
                    return new.kind != Use::Write && (old.kind, old.unit) != (new.kind, new.unit)
                        || old.kind == Use::Line && new.kind != Use::Line;
                }
                if !old.kind.conflicts_with(new.kind) {
                    return true;
                }
                let is_ordered = seen.has_seen(old.core, old.unit, old.time);
                if !is_ordered {
                    self.note(address, *old, access, known);
                }
                // What races with the old one races with a store that follows it, too.
                !is_ordered || new.kind != Use::Write
            });
            marks.push(new);
        };
        for run in access.footprint.runs() {
            for page in run.start / PAGE..run.end.div_ceil(PAGE) {
                let part = run.start.max(page * PAGE)..run.end.min((page + 1) * PAGE);
                lock(&self.shards[page as usize % SHARDS]).each(part, &mut check);
            }
        }
    }

    #[cold]
    fn note(&self, address: u64, old: Mark, access: &Access, known: &Clock) {
        let gap = if old.time == CACHED {
            Gap::NotFlushed
        } else if known.has_seen(old.core, old.unit, old.time) {
            Gap::Stale
        } else if known.has_seen(old.core, Unit::Scalar, old.time) {
            Gap::WrongPipe(old.unit)
        } else {
            Gap::NoFlag
        };
        let marks = match old.core <= access.mark.core {
            true => [old, access.mark],
            false => [access.mark, old],
        };
        let race = Race {
            address,
            marks,
            gap,
            tensor: access.tensor,
            dtype: access.dtype,
        };
        let (mut races, tensor) = (lock(&self.races), access.tensor.address.addr());
        if races.get(&tensor).is_none_or(|low| race.key() < low.key()) {
            races.insert(tensor, race);
        }
    }

    /// Lets the cores race for these addresses.
    pub fn excuse(&self, addresses: Range<u64>) {
        let mut excused = lock(&self.excused);
        if !excused.contains(&addresses) {
            excused.push(addresses);
        }
    }

    /// The race at the lowest address, if there is one: the later core, its line, and what is wrong.
    pub fn race(&self, name: impl Fn(usize) -> String) -> Option<(usize, Site, String)> {
        let (races, excused) = (lock(&self.races), lock(&self.excused));
        let counts = |race: &&Race| !excused.iter().any(|range| range.contains(&race.address));
        let race = races
            .values()
            .filter(counts)
            .min_by_key(|race| race.key())?;
        let [other, this] = race.marks;
        Some((this.core, this.site, race.problem(&name(other.core))))
    }
}

impl Race {
    fn key(&self) -> impl Ord + use<> {
        (self.address, self.marks.map(|mark| (mark.core, mark.kind)))
    }

    fn problem(&self, other_core: &str) -> String {
        let [other, this] = self.marks;
        let offset = (self.address).saturating_sub(self.tensor.address.addr() as u64);
        let mut what = format!(
            "element {} of {}",
            offset / self.dtype.size() as u64,
            self.tensor.label()
        );
        if [this.kind, other.kind].contains(&Use::Line) {
            what = format!("the {LINE}-byte cache line at {what}");
        }
        let advice = match self.gap {
            Gap::NoFlag => {
                "nothing orders them; put `sync_all` (SyncAll) between them, or signal a \
                            cross-core flag after the first and wait for it before the second"
                    .into()
            }
            Gap::WrongPipe(unit) => format!(
                "the flag between them is set on a pipe that does not wait for the first; signal it \
                 from `{unit:?}` (PIPE_{})",
                unit.name()
            ),
            Gap::NotFlushed => "the scalar store is still in its core's cache; call \
                                DataCacheCleanAndInvalid after it, before the cores meet"
                .into(),
            Gap::Stale => "the scalar unit's cache holds the line as it was before the cores met; \
                           call DataCacheCleanAndInvalid after they have"
                .into(),
        };
        format!(
            "this core {} {what}, which {other_core} {} at {}. The cores race, as {advice}",
            this.kind.verb(),
            other.kind.verb(),
            other.site
        )
    }
}
