//! Laying a plan's temporaries out by their lifetimes.

use std::ops::Range;

use super::plan::{Program, Slot};

/// What CANN aligns the parts of its own workspaces to.
const ALIGNMENT: usize = 512;

/// Gives each temporary the lowest offset that is free from its first use to its last, and returns the
/// size of the workspace. A size too large to count is `usize::MAX`, which no allocation grants.
pub(super) fn lay_out(Program { slots, steps, .. }: &mut Program) -> usize {
    let mut last_use = vec![None; slots.len()];
    for (now, step) in steps.iter().enumerate() {
        for used in &step.uses {
            last_use[used.slot] = Some(now);
        }
    }

    // The bytes and the last use of each live temporary, by offset.
    let mut live: Vec<(Range<usize>, usize)> = Vec::new();
    let mut size = 0;
    for (now, step) in steps.iter().enumerate() {
        live.retain(|(_, until)| *until >= now);
        for used in &step.uses {
            let (Slot::Temporary { offset, bytes }, Some(until)) =
                (&mut slots[used.slot], last_use[used.slot].take())
            else {
                continue;
            };
            let needed = bytes.next_multiple_of(ALIGNMENT);
            let (mut start, mut place) = (0, 0);
            while let Some((taken, _)) = live
                .get(place)
                .filter(|(taken, _)| taken.start - start < needed)
            {
                (start, place) = (taken.end, place + 1);
            }
            let end = start.saturating_add(needed);
            live.insert(place, (start..end, until));
            (*offset, size) = (start, size.max(end));
        }
    }
    size
}
