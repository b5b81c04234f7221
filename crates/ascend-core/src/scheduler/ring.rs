//! A stream's ring of tasks.
//!
//! Three positions only ever grow: `reclaimed <= head <= tail`. They split the slots among owners.
//!
//! | Slots | Hold | Owner |
//! | --- | --- | --- |
//! | `reclaimed..head` | finished tasks | whoever holds the `host` lock, who drops them |
//! | `head..tail` | unfinished tasks | the one [`Consumer`] |
//! | the rest | nothing | whoever holds the `host` lock, who fills them |
//!
//! A slot changes hands by a release store to `tail` or `head`, which its next owner acquires.

use std::mem::MaybeUninit;

use crossbeam_utils::CachePadded;

use super::{Work, raise};
use crate::sync::{AtomicBool, AtomicU64, Mutex, Ordering, UnsafeCell, lock, prepare_to_write};

/// Finished tasks are dropped at least this often.
const RECLAIM_EVERY: u64 = 64;

/// Another core has read the finished tasks, so their memory is fetched this many tasks ahead.
const DROP_AHEAD: u64 = 4;

/// A task, and the entries that it takes.
type Slot<T> = UnsafeCell<MaybeUninit<(T, u64)>>;

pub(crate) struct Ring<T: Work> {
    slots: Box<[Slot<T>]>,
    host: CachePadded<Mutex<Host>>,
    tail: CachePadded<AtomicU64>,
    device: CachePadded<DeviceSide>,
}

/// The host's own copy of `tail` spares it a cache line that the device polls.
struct Host {
    reclaimed: u64,
    tail: u64,
    /// The entries that are free.
    credit: u64,
}

struct DeviceSide {
    head: AtomicU64,
    claimed: AtomicBool,
}

// SAFETY: each slot has one owner at a time (see the module's header), so tasks move between threads
// but are never shared.
unsafe impl<T: Work> Sync for Ring<T> {}

impl<T: Work> Ring<T> {
    pub(crate) fn new(depth: usize) -> Self {
        let empty = |_| UnsafeCell::new(MaybeUninit::uninit());
        Self {
            slots: (0..depth.next_power_of_two()).map(empty).collect(),
            host: CachePadded::new(Mutex::new(Host {
                reclaimed: 0,
                tail: 0,
                credit: depth as u64,
            })),
            tail: CachePadded::new(AtomicU64::new(0)),
            device: CachePadded::new(DeviceSide {
                head: AtomicU64::new(0),
                claimed: AtomicBool::new(false),
            }),
        }
    }

    /// How many tasks have finished.
    pub(crate) fn head(&self) -> u64 {
        self.device.head.load(Ordering::Acquire)
    }

    /// How many tasks have been pushed.
    pub(crate) fn tail(&self) -> u64 {
        self.tail.load(Ordering::Acquire)
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.device.claimed.load(Ordering::Relaxed)
    }

    /// Adds a task that takes from 1 to `depth` entries, and returns the position that the head has
    /// once the task is finished. While the ring is full, it has `wait` wait for a position.
    #[inline]
    pub(crate) fn push(&self, task: T, entries: u64, mut wait: impl FnMut(u64)) -> u64 {
        let mut host = lock(&self.host);
        while host.credit < entries || host.tail.is_multiple_of(RECLAIM_EVERY) {
            self.drop_finished(&mut host);
            if host.credit >= entries {
                break;
            }
            let oldest = host.reclaimed + 1;
            drop(host);
            wait(oldest);
            host = lock(&self.host);
        }
        // SAFETY: there is credit, so the slot is empty, and we hold the lock that owns it.
        self.slot(host.tail)
            .with_mut(|slot| unsafe { slot.write(MaybeUninit::new((task, entries))) });
        host.credit -= entries;
        host.tail += 1;
        self.tail.store(host.tail, Ordering::Release);
        prepare_to_write(self.slot(host.tail + 1));
        host.tail
    }

    /// Drops the finished tasks, and with them what they kept alive.
    pub(crate) fn reclaim(&self) {
        self.drop_finished(&mut lock(&self.host));
    }

    /// As `reclaim`, for the device's side: it gives way to a host that is pushing.
    pub(crate) fn try_reclaim(&self) {
        if let Ok(mut host) = self.host.try_lock() {
            self.drop_finished(&mut host);
        }
    }

    /// Takes the right to run tasks, unless another thread has it.
    pub(crate) fn claim(&self) -> Option<Consumer<'_, T>> {
        raise(&self.device.claimed).then(|| Consumer {
            ring: self,
            head: self.head(),
            tail: self.tail(),
        })
    }

    fn drop_finished(&self, host: &mut Host) {
        let head = self.head();
        for position in host.reclaimed..head {
            if position + DROP_AHEAD < head {
                // SAFETY: the slot holds a finished task, and `host` shows that we own it.
                self.slot(position + DROP_AHEAD)
                    .with(|slot| unsafe { (*slot).assume_init_ref().0.prepare_to_drop() });
            }
            host.reclaimed = position + 1;
            // SAFETY: the slot holds a finished task, `host` shows that we own it, and `reclaimed`
            // has moved past it, so it is dropped once even if its destructor panics.
            self.slot(position).with_mut(|slot| unsafe {
                host.credit += (*slot).assume_init_ref().1;
                (*slot).assume_init_drop();
            });
        }
    }

    fn slot(&self, position: u64) -> &Slot<T> {
        &self.slots[position as usize & (self.slots.len() - 1)]
    }
}

impl<T: Work> Drop for Ring<T> {
    fn drop(&mut self) {
        self.device.head.store(self.tail(), Ordering::Relaxed);
        self.reclaim();
    }
}

/// The right to run a ring's tasks: those that were there when it was taken.
pub(crate) struct Consumer<'a, T: Work> {
    ring: &'a Ring<T>,
    head: u64,
    tail: u64,
}

impl<T: Work> Consumer<'_, T> {
    pub(crate) fn head(&self) -> u64 {
        self.head
    }

    /// Shows the oldest task to `run`, and counts it as finished unless `run` refuses it.
    /// Returns `None` if there is no task.
    #[inline]
    pub(crate) fn run_next<E>(
        &mut self,
        run: impl FnOnce(&T) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        if self.head == self.tail {
            return None;
        }
        // SAFETY: the slot lies in `head..tail`, so it holds a task, and we are the one consumer.
        let ran = self
            .ring
            .slot(self.head)
            .with(|slot| run(unsafe { &(*slot).assume_init_ref().0 }));
        if ran.is_ok() {
            self.head += 1;
            self.ring.device.head.store(self.head, Ordering::Release);
        }
        Some(ran)
    }
}

impl<T: Work> Drop for Consumer<'_, T> {
    fn drop(&mut self) {
        self.ring.device.claimed.store(false, Ordering::Release);
    }
}
