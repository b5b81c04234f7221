//! The memory of finished plans, kept for this thread's next ones.
//!
//! Tasks are reclaimed in batches that overflow the allocator's own cache, and another core has read
//! each plan. Knowing the next plan's place lets the host take its cache lines back ahead of time.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;

use super::Plan;
use crate::sync::prepare_to_write;

/// The most that a thread keeps.
const MOST: usize = 256;

thread_local! {
    #[expect(clippy::vec_box, reason = "the allocations are what is kept")]
    static SPARES: RefCell<Vec<Box<MaybeUninit<Plan>>>> = const { RefCell::new(Vec::new()) };
}

/// Room for a plan.
#[inline]
pub(super) fn take() -> Box<MaybeUninit<Plan>> {
    let spare = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        let spare = spares.pop();
        if let Some(next) = spares.last() {
            prepare_to_write(next.as_ptr());
        }
        spare
    });
    spare.ok().flatten().unwrap_or_else(Box::new_uninit)
}

/// A plan in a task, whose memory becomes a spare.
pub(crate) struct Queued(ManuallyDrop<Box<Plan>>);

impl Queued {
    pub(super) fn new(plan: Box<Plan>) -> Self {
        Self(ManuallyDrop::new(plan))
    }
}

impl Deref for Queued {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        // SAFETY: the field is not used again. The box owns the same memory once the plan is gone.
        let room = unsafe {
            let plan = Box::into_raw(ManuallyDrop::take(&mut self.0));
            plan.drop_in_place();
            Box::from_raw(plan.cast::<MaybeUninit<Plan>>())
        };
        // A thread that is ending frees it instead.
        let _ = SPARES.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if spares.len() < MOST {
                spares.push(room);
            }
        });
    }
}
