//! The caching pool.
//!
//! A block keeps its [`Usage`] from one owner to the next, so the next owner's first write is ordered
//! after the last owner's work like any other hazard. Which block is handed out is therefore only a
//! matter of speed. What matters for safety is that a block is freed only once it is unused.

use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::Location;

use ascend_sys::{ACL_ERROR_BAD_ALLOC, ACL_ERROR_RT_DEVICE_OOM, ACL_ERROR_RT_MEMORY_ALLOCATION};

use crate::device::Shared;
use crate::driver::{Place, RawMemory, outside_callbacks};
use crate::hazard::{Lane, Usage};
use crate::sync::{Mutex, lock};
use crate::{Device, Error, Result};

const MIN_BLOCK: usize = 512;
/// The size of CANN's huge pages, and the most that a size is rounded up by.
const MAX_STEP: usize = 2 << 20;
/// With this many blocks of one size still in use by other streams, the oldest is taken all the
/// same, so that a host that runs far ahead of the device does not fill the memory.
const MAX_PENDING: usize = 8;
/// The pool holds at most twice what was ever live at once, plus this.
const SLACK: usize = 64 << 20;

/// One allocation from CANN.
pub(crate) struct Block {
    pub(crate) memory: RawMemory,
    pub(crate) usage: Usage,
    /// What keeps adopted memory alive. Such a block never enters the pool.
    owner: Option<Box<dyn Send + Sync>>,
}

/// What a device's pool holds, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatistics {
    /// In buffers and tensors that exist, rounded up.
    pub live: usize,
    /// Kept for later ones.
    pub cached: usize,
    /// The most that was ever live.
    pub peak: usize,
}

pub(crate) struct Pool {
    place: Place,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By size, then oldest first. A list that has run empty stays, for the block's return.
    cache: BTreeMap<usize, VecDeque<Box<Block>>>,
    cached: usize,
    live: usize,
    peak: usize,
}

/// A block with an owner. It returns to the pool on drop.
pub(crate) struct Lease {
    block: ManuallyDrop<Box<Block>>,
    pub(crate) device: Device,
}

impl Lease {
    /// Takes a block for `len` elements of `element` bytes, with any contents. `lane` is the stream
    /// that will write it first; `None` is the host.
    #[track_caller]
    pub(crate) fn new(
        device: &Device,
        place: Place,
        (len, element): (usize, usize),
        lane: Option<&Lane>,
    ) -> Result<Self> {
        let pool = device.0.pool(place);
        let bytes = len
            .checked_mul(element)
            .filter(|bytes| *bytes <= isize::MAX as usize);
        let block = match bytes {
            Some(bytes) => pool.take(&device.0, bytes, lane)?,
            None => None,
        };
        let at = Location::caller();
        let block = block.ok_or_else(|| Error::OutOfMemory {
            kind: if place == Place::Device {
                "device"
            } else {
                "pinned"
            },
            requested: len as u128 * element as u128,
            live: pool.statistics().live,
            cached: pool.statistics().cached,
            at,
        })?;
        Ok(Self {
            block: ManuallyDrop::new(block),
            device: device.clone(),
        })
    }

    /// Wraps memory that `owner` keeps alive.
    pub(crate) fn adopt(device: &Device, memory: RawMemory, owner: Box<dyn Send + Sync>) -> Self {
        let (usage, owner) = (Usage::new(device.0.name.clone()), Some(owner));
        Self {
            block: ManuallyDrop::new(Box::new(Block {
                memory,
                usage,
                owner,
            })),
            device: device.clone(),
        }
    }
}

impl Deref for Lease {
    type Target = Block;

    #[inline]
    fn deref(&self) -> &Block {
        &self.block
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let block = unsafe { ManuallyDrop::take(&mut self.block) };
        if block.owner.is_none() {
            let mut state = lock(&self.device.0.pool(block.memory.place).state);
            return state.shelf_for(&block).push_back(block);
        }
        let device = self.device.clone();
        outside_callbacks(move || {
            if let Err(error) = device.0.tracker.wait_until_unused(&block.usage) {
                // It may still be in use, so its owner must not free it.
                std::mem::forget(block);
                device
                    .0
                    .context
                    .defer(|| "an adopted buffer".into(), Err(error));
            }
        });
    }
}

impl State {
    /// Takes the block at the index that `pick` chooses, from the best-fitting list where it does.
    fn take(
        &mut self,
        size: usize,
        pick: impl Fn(&VecDeque<Box<Block>>) -> Option<usize>,
    ) -> Option<Box<Block>> {
        let mut fitting = self.cache.range_mut(size..=size + size / 8);
        let (&size, list, index) =
            fitting.find_map(|(size, list)| pick(list).map(|index| (size, list, index)))?;
        let block = list.remove(index)?;
        self.cached -= size;
        self.note_live(size);
        Some(block)
    }

    /// Counts a block as cached, and gives the list that the caller must put it in.
    fn shelf_for(&mut self, block: &Block) -> &mut VecDeque<Box<Block>> {
        self.live -= block.memory.size;
        self.cached += block.memory.size;
        self.cache.entry(block.memory.size).or_default()
    }

    fn note_live(&mut self, size: usize) {
        self.live += size;
        self.peak = self.peak.max(self.live);
    }
}

impl Pool {
    pub(crate) fn new(place: Place) -> Self {
        let state = Mutex::default();
        Self { place, state }
    }

    /// Gives `None` if memory has run out.
    fn take(
        &self,
        device: &Shared,
        bytes: usize,
        lane: Option<&Lane>,
    ) -> Result<Option<Box<Block>>> {
        let size = size_class(bytes);
        let ready = |list: &VecDeque<Box<Block>>| {
            let newest = (0..list.len()).rev().take(MAX_PENDING);
            let mut idle = newest.filter(|&index| list[index].usage.is_idle(lane));
            // Waiting for work that is held up could close a cycle.
            let is_overdue = || list.len() >= MAX_PENDING && !may_be_held_up(&list[0].usage);
            idle.next().or_else(|| is_overdue().then_some(0))
        };
        let mut state = lock(&self.state);
        if let Some(block) = state.take(size, ready) {
            return Ok(Some(block));
        }
        let oldest = state.take(size, |list| list.front().map(|_| 0));
        let too_full = state.live + state.cached > 2 * state.peak + SLACK;
        drop(state);

        if let Some(block) = oldest {
            // A query that fails tells nothing, and the block counts as in use.
            if block.usage.poll().is_ok() && block.usage.is_idle(lane) {
                return Ok(Some(block));
            }
            lock(&self.state).shelf_for(&block).push_front(block);
        }
        if too_full {
            self.trim(device)?;
        }
        if let Some(block) = self.allocate(device, size)? {
            return Ok(Some(block));
        }
        // Neither the cache nor rounding up may be the reason for running out.
        let (freed, exact) = (self.trim(device)?, bytes.max(1).next_multiple_of(MIN_BLOCK));
        let may_fit_exactly = || {
            device
                .context
                .memory_info()
                .map(|(free, _)| (exact..size + MIN_BLOCK).contains(&free))
        };
        match freed > 0 || may_fit_exactly()? {
            true => self.allocate(device, exact),
            false => Ok(None),
        }
    }

    pub(crate) fn statistics(&self) -> PoolStatistics {
        let State {
            live, cached, peak, ..
        } = *lock(&self.state);
        PoolStatistics { live, cached, peak }
    }

    fn allocate(&self, device: &Shared, size: usize) -> Result<Option<Box<Block>>> {
        const EXHAUSTED: [Option<i32>; 3] = [
            Some(ACL_ERROR_RT_MEMORY_ALLOCATION),
            Some(ACL_ERROR_RT_DEVICE_OOM),
            Some(ACL_ERROR_BAD_ALLOC),
        ];
        let memory = match RawMemory::new(&device.context, self.place, size) {
            Err(error) if EXHAUSTED.contains(&error.code()) => return Ok(None),
            result => result?,
        };
        lock(&self.state).note_live(size);
        let usage = Usage::new(device.name.clone());
        Ok(Some(Box::new(Block {
            memory,
            usage,
            owner: None,
        })))
    }

    /// Waits for the work that uses the cached blocks, and frees them. Keeps those whose work may be
    /// held up. Gives the bytes freed.
    pub(crate) fn trim(&self, device: &Shared) -> Result<usize> {
        let mut state = lock(&self.state);
        let cache = std::mem::take(&mut state.cache);
        state.cached = 0;
        drop(state);
        let free = |block: Box<Block>| {
            let (usage, size) = (&block.usage, block.memory.size);
            let is_held_up =
                may_be_held_up(usage) && (usage.poll().is_err() || may_be_held_up(usage));
            let waited = if is_held_up {
                Ok(())
            } else {
                device.tracker.wait_until_unused(usage)
            };
            if is_held_up || waited.is_err() {
                let mut state = lock(&self.state);
                state.cached += size;
                state.cache.entry(size).or_default().push_back(block);
                return waited.map(|()| 0);
            }
            // SAFETY: its work has finished, and it has no owner to queue more.
            unsafe { block.memory.free() }.map(|()| size)
        };
        // One failure must not keep the other blocks from being freed.
        let results: Vec<_> = cache.into_values().flatten().map(free).collect();
        results.into_iter().sum()
    }
}

/// Whether a wait for a block's work might never end.
fn may_be_held_up(usage: &Usage) -> bool {
    // The wait could need the lock of the stream that this thread has lent to C++.
    #[cfg(feature = "cxx")]
    if crate::bridge::is_queuing() {
        return !usage.is_idle(None);
    }
    usage.may_be_held_up()
}

/// Rounds a size up by an eighth at most, so that blocks serve again as sizes drift.
fn size_class(bytes: usize) -> usize {
    let step = (bytes.next_power_of_two() / 16).clamp(MIN_BLOCK, MAX_STEP);
    bytes.max(1).next_multiple_of(step)
}
