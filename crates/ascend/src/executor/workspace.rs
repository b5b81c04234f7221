//! Laying a program's temporaries out by their lifetimes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use smallvec::SmallVec;

use super::program::{Program, Slot, Use};

/// What CANN aligns the parts of its own workspaces to.
const ALIGNMENT: usize = 512;

/// How a program's steps run. The defaults are those of one stream.
pub(crate) trait Order {
    /// The stream of a step, counted from 0.
    fn stream(&self, _step: usize) -> usize {
        0
    }

    /// Whether the step `earlier` is sure to have ended when `later` starts. It then holds for the
    /// steps before the one on its stream too, and for those after the other.
    fn is_before(&self, earlier: usize, later: usize) -> bool {
        earlier < later
    }
}

pub(crate) struct InTurn;

impl Order for InTurn {}

/// The part of the workspace for the temporaries that one stream writes first.
#[derive(Default)]
struct Arena {
    /// The start and the end of each gap below `size`. No two touch.
    gaps: BTreeMap<usize, usize>,
    /// The length and the start of each.
    by_length: BTreeSet<(usize, usize)>,
    /// For each stream: the live temporaries whose last use there may not be over, with that use.
    waiting: Vec<BinaryHeap<Reverse<(usize, usize)>>>,
    slots: Vec<usize>,
    size: usize,
}

/// Gives each temporary the smallest gap that is free from its first use to its last, and returns the
/// size of the workspace. A size too large to count is `usize::MAX`, which no allocation grants.
pub(super) fn lay_out(Program { slots, steps, .. }: &mut Program, order: &impl Order) -> usize {
    // For each slot, its last use on each stream.
    let mut last_uses = vec![SmallVec::<[usize; 2]>::new(); slots.len()];
    for (now, step) in steps.iter().enumerate() {
        for used in &step.uses {
            last_uses[used.slot].retain(|last| order.stream(*last) != order.stream(now));
            last_uses[used.slot].push(now);
        }
    }

    let (mut arenas, mut places) = (Vec::new(), vec![None; slots.len()]);
    for (now, step) in steps.iter().enumerate() {
        arenas.resize_with(arenas.len().max(order.stream(now) + 1), Arena::default);
        let arena = &mut arenas[order.stream(now)];
        // A temporary waits for its last uses one at a time.
        while let Some(slot) = arena.next_over(|last| order.is_before(last, now)) {
            match last_uses[slot].pop() {
                Some(last) => arena.wait(slot, order.stream(last), last),
                None => arena.free(places[slot].clone().expect("it was placed")),
            }
        }
        for &Use { slot, .. } in &step.uses {
            if let Slot::Temporary { offset, bytes } = &mut slots[slot]
                && places[slot].is_none()
            {
                // An empty one has an address of its own too, since a kernel may be given that.
                let place = arena.place(slot, (*bytes).max(1).next_multiple_of(ALIGNMENT));
                (*offset, places[slot]) = (place.start, Some(place));
                let last = last_uses[slot].pop().expect("this is a use");
                arena.wait(slot, order.stream(last), last);
            }
        }
    }

    arenas.iter().fold(0, |base: usize, arena| {
        for &slot in &arena.slots {
            if let Slot::Temporary { offset, .. } = &mut slots[slot] {
                *offset = offset.saturating_add(base);
            }
        }
        base.saturating_add(arena.size)
    })
}

impl Arena {
    fn place(&mut self, slot: usize, needed: usize) -> Range<usize> {
        let fitting = self.by_length.range((needed, 0)..).next();
        // If none fits, the arena grows, from the gap at its end if it has one.
        let last = || self.gaps.last_key_value().filter(|gap| *gap.1 == self.size);
        let start = fitting
            .map(|gap| gap.1)
            .or_else(|| last().map(|gap| *gap.0));
        let start = start.unwrap_or(self.size);
        let (end, gap_end) = (start.saturating_add(needed), self.take(start));
        self.free(end..gap_end);
        self.slots.push(slot);
        self.size = self.size.max(end);
        start..end
    }

    /// Removes the gap that starts here, and gives its end. With no gap, that is `start`.
    fn take(&mut self, start: usize) -> usize {
        let end = self.gaps.remove(&start).unwrap_or(start);
        self.by_length.remove(&(end - start, start));
        end
    }

    fn free(&mut self, bytes: Range<usize>) {
        if bytes.is_empty() {
            return;
        }
        let before = self.gaps.range(..bytes.start).next_back();
        let start = before
            .filter(|gap| *gap.1 == bytes.start)
            .map_or(bytes.start, |gap| *gap.0);
        self.take(start);
        let end = self.take(bytes.end);
        self.gaps.insert(start, end);
        self.by_length.insert((end - start, start));
    }

    fn wait(&mut self, slot: usize, stream: usize, last: usize) {
        (self.waiting).resize_with(self.waiting.len().max(stream + 1), BinaryHeap::new);
        self.waiting[stream].push(Reverse((last, slot)));
    }

    /// Takes a temporary whose awaited use is over.
    fn next_over(&mut self, is_over: impl Fn(usize) -> bool) -> Option<usize> {
        let mut streams = self.waiting.iter_mut();
        let due = streams.find(|it| it.peek().is_some_and(|&Reverse((last, _))| is_over(last)))?;
        due.pop().map(|Reverse((_, slot))| slot)
    }
}
