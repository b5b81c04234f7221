//! Failures that a test asks for.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::{Context, Error, Result};

/// What a planted failure strikes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plant {
    /// An allocation of global memory finds none left.
    Allocation,
    /// A kernel or an operator faults in place of running.
    Kernel,
    /// A call to CANN fails, and does nothing.
    Call,
    /// The device is lost at a call: its queued work is gone, and from then on each call fails,
    /// except those that free something.
    DeviceLoss,
}

/// How many devices have a failure planted at a call. While none has, calls need not look.
static WATCHED: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
pub(crate) struct Plants {
    /// For each kind, which of its next occasions fails; 0 is none.
    countdowns: [AtomicU64; 4],
    is_lost: AtomicBool,
    is_watched: AtomicBool,
}

impl Plants {
    pub(super) fn set(&self, plant: Plant, nth: u64) {
        self.countdowns[plant as usize].store(nth, Relaxed);
        if matches!(plant, Plant::Call | Plant::DeviceLoss) && !self.is_watched.swap(true, Relaxed)
        {
            WATCHED.fetch_add(1, Relaxed);
        }
    }

    pub(super) fn left(&self, plant: Plant) -> u64 {
        self.countdowns[plant as usize].load(Relaxed)
    }

    /// Counts an occasion, and tells whether it is the one that fails.
    #[inline]
    pub(crate) fn is_due(&self, plant: Plant) -> bool {
        let countdown = &self.countdowns[plant as usize];
        countdown.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) == Ok(1)
    }

    #[inline]
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost.load(Relaxed)
    }
}

impl Plant {
    /// Counts a call on this thread's current device, and fails if a test asked for that.
    /// `frees` tells that the call only frees something.
    #[inline]
    pub fn at_call(frees: bool) -> Result<()> {
        match WATCHED.load(Relaxed) {
            0 => Ok(()),
            _ => Self::at_watched_call(frees),
        }
    }

    #[cold]
    fn at_watched_call(frees: bool) -> Result<()> {
        let Ok(context) = Context::get(Context::current_id()) else {
            return Ok(());
        };
        let (device, plants) = (context.device(), &context.device().plants);
        if plants.is_due(Self::DeviceLoss) {
            plants.is_lost.store(true, Relaxed);
            device.prod_streams();
        }
        match plants.is_due(Self::Call) {
            true => Err(Error::Planted),
            false if plants.is_lost() && !frees => Err(Error::DeviceLost),
            false => Ok(()),
        }
    }
}

impl Drop for Plants {
    fn drop(&mut self) {
        if *self.is_watched.get_mut() {
            WATCHED.fetch_sub(1, Relaxed);
        }
    }
}
