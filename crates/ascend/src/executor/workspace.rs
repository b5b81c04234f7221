//! Laying a program's temporaries out by their lifetimes.

use std::ops::Range;

use smallvec::SmallVec;

use super::program::{Program, Slot};

/// What CANN aligns the parts of its own workspaces to.
const ALIGNMENT: usize = 512;

/// How a program's steps run. The defaults are those of one stream.
pub(crate) trait Order {
    /// The stream of a step, counted from 0.
    fn stream(&self, _step: usize) -> usize {
        0
    }

    /// Whether the step `earlier` is sure to have ended when `later` starts.
    fn is_before(&self, earlier: usize, later: usize) -> bool {
        earlier < later
    }
}

pub(crate) struct InTurn;

impl Order for InTurn {}

/// The part of the workspace for the temporaries that one stream writes first.
#[derive(Default)]
struct Arena {
    /// The bytes and the slot of each live temporary, by offset.
    live: Vec<(Range<usize>, usize)>,
    slots: Vec<usize>,
    size: usize,
}

/// Gives each temporary the lowest offset that is free from its first use to its last, and returns the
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

    let (mut arenas, mut is_placed) = (Vec::new(), vec![false; slots.len()]);
    for (now, step) in steps.iter().enumerate() {
        arenas.resize_with(arenas.len().max(order.stream(now) + 1), Arena::default);
        let arena = &mut arenas[order.stream(now)];
        let is_over = |slot: usize| {
            last_uses[slot]
                .iter()
                .all(|&last| order.is_before(last, now))
        };
        arena.live.retain(|(_, slot)| !is_over(*slot));
        for used in &step.uses {
            if let Slot::Temporary { offset, bytes } = &mut slots[used.slot]
                && !std::mem::replace(&mut is_placed[used.slot], true)
            {
                *offset = arena.place(used.slot, bytes.next_multiple_of(ALIGNMENT));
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
    fn place(&mut self, slot: usize, needed: usize) -> usize {
        let (mut start, mut place) = (0, 0);
        while let Some((taken, _)) = self.live.get(place)
            && taken.start - start < needed
        {
            (start, place) = (taken.end, place + 1);
        }
        let end = start.saturating_add(needed);
        self.live.insert(place, (start..end, slot));
        self.slots.push(slot);
        self.size = self.size.max(end);
        start
    }
}
