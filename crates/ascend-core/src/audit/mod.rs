//! Finds the mistakes of raw and `unsafe` callers: use after free, a free with work queued, and
//! memory that two streams use with no order between them.
//!
//! It goes by the orders that the program has established, not by how the tasks happened to run, so
//! it finds a mistake on the runs that get away with it too. The safe API's tasks cannot make these
//! mistakes, so a device starts to audit at its first task from anyone else. A seeded one always does.

mod clock;
mod model;

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use crate::memory::{Allocation, Region};
use crate::scheduler::{Point, Queue};
use crate::stream::StreamState;
use crate::sync::lock;
use crate::task::{Entry, Operation};
use crate::{Error, Fault, FaultKind, Origin, Result, TaskId, TaskKind};
pub(crate) use clock::{Clock, Ending};

/// The most uses that an allocation remembers, and the most frees that a device does.
const MAX_USES: usize = 64;
const MAX_FREES: usize = 256;

/// What a task does to a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    /// It reads all of it.
    Read,
    /// It writes all of it.
    Write,
    /// It needs the memory to stay, but may share the region with another stream.
    Somewhere,
}

pub(crate) struct Audit {
    is_on: AtomicBool,
    /// The tasks that some host thread has seen finish.
    host: Mutex<Arc<Clock>>,
    freed: Mutex<VecDeque<Range<usize>>>,
}

/// What an allocation remembers.
#[derive(Default)]
pub(crate) struct History {
    /// The last task of each stream that was queued to use it.
    queued: Vec<(Weak<Queue<Entry>>, u64)>,
    /// The latest uses that have run, oldest first.
    uses: VecDeque<Use>,
}

struct Use {
    bytes: Range<usize>,
    writes: bool,
    stream: u32,
    /// Unless the stream is a lane of a model.
    ending: Option<Ending>,
    position: u64,
    origin: Option<&'static Location<'static>>,
}

/// What an audited task carries. Its regions keep their memory mapped.
pub(crate) struct Trace {
    regions: Vec<(Region, Touch)>,
    /// What the host had seen finish when it queued the task.
    after: Arc<Clock>,
    origin: Option<&'static Location<'static>>,
}

/// The allocations of a task that is about to be queued.
pub(crate) struct Held(Vec<Arc<Allocation>>);

impl Audit {
    pub(crate) fn new(is_on: bool) -> Self {
        Self {
            is_on: AtomicBool::new(is_on),
            host: Mutex::default(),
            freed: Mutex::default(),
        }
    }

    /// Prepares a task's audit, if there is to be one. Fails if the task names freed memory.
    #[inline]
    pub(crate) fn trace(
        &self,
        operation: &dyn Operation,
        origin: Origin,
    ) -> Result<Option<Box<Trace>>> {
        if origin.is_tracked && !self.is_on.load(Relaxed) {
            return Ok(None);
        }
        let mut regions = Vec::new();
        operation.regions(origin, &mut |region, touch| {
            regions.push((region.clone(), touch))
        });
        if regions.is_empty() && !self.is_on.load(Relaxed) {
            return Ok(None);
        }
        self.is_on.store(true, Relaxed);
        // A copy may use any host memory, and a scalar of the safe API may look like an address.
        if !origin.is_tracked && operation.kind() != TaskKind::Copy {
            let mut unknown = regions
                .iter()
                .filter(|(region, _)| region.allocation.is_none());
            unknown.try_for_each(|(region, _)| self.check_not_freed(region.address()))?;
        }
        let (after, origin) = (self.seen_by_host(), origin.line);
        Ok(Some(Box::new(Trace {
            regions,
            after,
            origin,
        })))
    }

    /// Fails if `address`, which is in no live allocation, was in one that was freed lately.
    pub(crate) fn check_not_freed(&self, address: usize) -> Result<()> {
        match lock(&self.freed)
            .iter()
            .find(|range| range.contains(&address))
        {
            Some(range) => Err(Error::Invalid(format!(
                "use after free: {address:#x} lies in an allocation of {} bytes that has been freed",
                range.len()
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn seen_by_host(&self) -> Arc<Clock> {
        lock(&self.host).clone()
    }

    /// Notes that a host thread has seen `point` reached.
    #[inline]
    pub(crate) fn note_seen(&self, point: &Point<Entry>) {
        if self.is_on.load(Relaxed) {
            Arc::make_mut(&mut lock(&self.host)).follow(&point.queue.shared, point.position);
        }
    }

    /// As `note_seen`, for all that an audited stream has run.
    pub(crate) fn note_seen_so_far(&self, stream: &StreamState) {
        let clock = lock(&stream.clock).clone();
        Arc::make_mut(&mut lock(&self.host)).join(&clock);
    }

    /// Notes that a stream is gone, if the host has seen its last task at `end` finish.
    pub(crate) fn note_ended(&self, stream: &StreamState, end: u64) {
        let mut host = lock(&self.host);
        if host.covers_task(stream.id, None, end) {
            Arc::make_mut(&mut host).outlive(stream);
        }
    }

    /// Reports a free on each stream that the host has not seen finish with the memory.
    pub(crate) fn note_free(&self, allocation: &Allocation, start: usize) {
        let mut freed = lock(&self.freed);
        if freed.len() == MAX_FREES {
            freed.pop_front();
        }
        freed.push_back(start..start + allocation.len);
        drop(freed);

        let (seen, queued) = (
            self.seen_by_host(),
            std::mem::take(&mut lock(&allocation.history).queued),
        );
        let users = queued
            .iter()
            .filter_map(|(queue, position)| Some((queue.upgrade()?, *position)));
        for (queue, position) in users.filter(|(queue, position)| {
            !seen.covers_task(queue.shared.id, Some(&queue.shared.ending), *position)
        }) {
            let why = format!(
                "an allocation of {} bytes was freed while {} was queued to use it: \
                 freeing does not wait, so synchronise the stream first",
                allocation.len,
                TaskId::new(queue.shared.id, position)
            );
            queue.shared.report(Fault::new(FaultKind::Dma, why));
        }
    }
}

impl Held {
    pub(crate) fn note_queued(self, point: &Point<Entry>) {
        let ours = Arc::downgrade(&point.queue);
        for allocation in self.0 {
            let queued = &mut lock(&allocation.history).queued;
            queued.retain(|(queue, _)| !queue.ptr_eq(&ours) && queue.strong_count() > 0);
            queued.push((ours.clone(), point.position));
        }
    }
}

impl Trace {
    pub(crate) fn held(&self) -> Held {
        let allocations = self
            .regions
            .iter()
            .filter_map(|(region, _)| region.allocation.clone());
        Held(allocations.collect())
    }

    /// Notes the task's uses just before it runs. Fails if one races with an earlier one.
    pub(crate) fn check(
        &self,
        operation: &dyn Operation,
        stream: &StreamState,
        position: u64,
    ) -> std::result::Result<(), Fault> {
        let mut clock = lock(&stream.clock).clone();
        clock.join(&self.after);
        operation.follows(stream, &mut clock);
        clock.raise_to(stream.id, Some(&stream.ending), position);

        let mut outcome = Ok(());
        for (region, touch) in self
            .regions
            .iter()
            .filter(|(_, touch)| *touch != Touch::Somewhere)
        {
            let Some(allocation) = &region.allocation else {
                continue;
            };
            let ours = Use {
                bytes: region.address()..region.address() + region.len(),
                writes: *touch == Touch::Write,
                stream: stream.id,
                ending: Some(stream.ending.clone()),
                position,
                origin: self.origin,
            };
            outcome = outcome.and(lock(&allocation.history).add(ours, &clock));
        }
        *lock(&stream.clock) = clock;
        outcome
    }
}

impl History {
    fn add(&mut self, ours: Use, clock: &Clock) -> std::result::Result<(), Fault> {
        let races = |theirs: &&Use| {
            (ours.writes || theirs.writes)
                && ours.bytes.start < theirs.bytes.end
                && theirs.bytes.start < ours.bytes.end
                && !clock.covers_task(theirs.stream, theirs.ending.as_ref(), theirs.position)
        };
        let outcome = self
            .uses
            .iter()
            .find(races)
            .map_or(Ok(()), |theirs| Err(ours.race_with(theirs)));
        self.uses.retain(|theirs| {
            let is_inside =
                ours.bytes.start <= theirs.bytes.start && theirs.bytes.end <= ours.bytes.end;
            !(is_inside && (ours.writes || (!theirs.writes && theirs.stream == ours.stream)))
        });
        if self.uses.len() == MAX_USES {
            self.uses.pop_front();
        }
        self.uses.push_back(ours);
        outcome
    }
}

impl Use {
    fn race_with(&self, theirs: &Use) -> Fault {
        let verb = |it: &Use| if it.writes { "writes" } else { "reads" };
        let why = format!(
            "race: this task {} the memory at {:#x}, which {}{} {}, with no order between the two; \
             make one stream wait for an event of the other",
            verb(self),
            self.bytes.start.max(theirs.bytes.start),
            TaskId::new(theirs.stream, theirs.position),
            theirs
                .origin
                .map(|at| format!(" (queued at {at})"))
                .unwrap_or_default(),
            verb(theirs),
        );
        Fault::new(FaultKind::Dma, why)
    }
}
