//! Parts of a recording that may be skipped, or run again.

use std::collections::BTreeMap;
use std::ops::Range;

use super::program::Use;
use super::{Executor, Slot};
use crate::hazard::Mode;

impl Executor {
    /// The index of the next slot.
    pub(crate) fn slots(&self) -> usize {
        self.program.borrow().slots.len()
    }

    /// Refuses the stand-ins of these slots from now on, since the steps that fill them may be skipped.
    pub(crate) fn close(&self, slots: Range<usize>) {
        let mut closed = self.closed.borrow_mut();
        closed.resize(self.slots(), false);
        closed[slots].fill(true);
    }

    /// Makes the last step one that jumps back to `first_step`. It counts as a use of each temporary
    /// that is older than `first_slot` and that the loop uses, so that none gives up its memory early.
    pub(crate) fn close_loop(&self, first_step: usize, first_slot: usize) {
        let program = &mut *self.program.borrow_mut();
        let uses = program.steps[first_step..]
            .iter()
            .flat_map(|step| &step.uses);
        let is_outer = |used: &&Use| {
            used.slot < first_slot && matches!(program.slots[used.slot], Slot::Temporary { .. })
        };
        let read = |used: &Use| {
            (
                used.slot,
                Use {
                    mode: Mode::Read,
                    ..*used
                },
            )
        };
        let outer: BTreeMap<_, _> = uses.filter(is_outer).map(read).collect();
        (program.steps.last_mut().expect("the jump").uses).extend(outer.into_values());
    }
}
