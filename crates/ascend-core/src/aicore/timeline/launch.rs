//! Runs a launch with one block recorded.
//!
//! The block scheduler knows nothing of this. It runs a kernel of ours, which runs the real one.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::super::abi::RECORDING;
use super::super::{Block, Checked, CoreType, NativeKernel, Settings};
use super::schedule::{AllMarks, MAX_SPANS, Schedule};
use super::{MemoryUse, Timeline, Track};
use crate::sync::lock;
use crate::{Chip, Fault, Kernel};

struct Launch<'a> {
    kernel: &'a NativeKernel,
    args: &'a [u8],
    shown: usize,
    marks: AllMarks,
    /// What the shown block's cores have left, by their numbers.
    cores: Mutex<BTreeMap<usize, Ended>>,
    is_too_long: AtomicBool,
}

type Ended = (Vec<Track>, Vec<MemoryUse>);

impl NativeKernel {
    /// As [`Kernel::run`]. It also gives the timeline of the block `shown`, or why there is none.
    pub(crate) fn run_recorded(
        &self,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &AtomicBool,
        shown: usize,
    ) -> Result<Checked<Timeline>, Fault> {
        let launch = Launch {
            kernel: self,
            args,
            shown,
            marks: AllMarks::default(),
            cores: Mutex::default(),
            is_too_long: AtomicBool::new(false),
        };
        let address = (&raw const launch).expose_provenance().to_ne_bytes();
        // SAFETY: its one launch has the arguments that `enter` needs, and `launch` outlives it.
        let wrapper = unsafe { Self::new(self.name().into(), enter, self.kernel_type) };
        wrapper.run(chip, blocks, &address, stop)?;
        Ok(match stop.load(Relaxed) {
            true => Err("its stream was aborted".into()),
            false => launch.timeline(chip, blocks),
        })
    }
}

/// # Safety
/// `block` must come from the core, and its arguments be the address of a [`Launch`].
unsafe extern "C" fn enter(block: &Block) {
    // SAFETY: the caller's promise. The threads of a launch share nothing in it that is not `Sync`.
    let launch: &Launch<'_> =
        unsafe { &*std::ptr::with_exposed_provenance(block.args.cast::<usize>().read_unaligned()) };
    // SAFETY: nothing else uses the core while the kernel's own code is not running.
    let core = unsafe { &mut *block.core };
    let is_shown = (block.index / block.ratio) as usize == launch.shown;
    let number = core.traffic.witness.as_ref().map(|witness| witness.core);
    // Any core of a cooperative launch may be one that the shown block waits for.
    let number = number.or(is_shown.then_some(0));
    core.schedule =
        number.map(|number| Box::new(Schedule::new(number, launch.marks.clone(), is_shown)));
    let real = Block {
        table: number.map_or(block.table, |_| &RECORDING),
        args: launch.args.as_ptr(),
        args_len: launch.args.len(),
        ..*block
    };
    // SAFETY: it is the block that the kernel would have had, with a table that keeps the same contract.
    unsafe { (launch.kernel.entries[block.core_type as usize])(&real) };

    // SAFETY: as above.
    let core = unsafe { &mut *block.core };
    let (Some(schedule), Some(number)) = (core.schedule.take(), number) else {
        return;
    };
    if schedule.is_too_long() {
        launch.is_too_long.store(true, Relaxed);
    } else if is_shown {
        let name = match (block.core_type, block.ratio, block.sub_index) {
            _ if !core.chip.is_split() => "AI core",
            (CoreType::Cube, ..) => "cube core",
            (_, 1, _) => "vector core",
            (_, _, 0) => "vector core 0",
            _ => "vector core 1",
        };
        let memories = schedule.memories(core, name);
        lock(&launch.cores).insert(number, (schedule.into_tracks(name), memories));
    }
}

impl Launch<'_> {
    fn timeline(&self, chip: &'static Chip, blocks: u32) -> Checked<Timeline> {
        let block = self.shown;
        if block >= blocks as usize {
            return Err(format!(
                "it has no block {block}: its launch has {blocks}, counted from 0"
            ));
        }
        if !Settings::get()?.data_flow {
            return Err(
                "the data-flow checks tell what the scalar unit waits for, and ASCEND_CHECK=rules \
                 turns them off; unset it"
                    .into(),
            );
        }
        if self.is_too_long.load(Relaxed) {
            return Err(format!(
                "one of its cores runs more than {MAX_SPANS} instructions; give it a smaller input \
                 or more blocks, since a few dozen tiles show the same pattern"
            ));
        }
        let (mut tracks, mut memories) = (Vec::new(), Vec::new());
        for core in lock(&self.cores).values_mut() {
            tracks.append(&mut core.0);
            memories.append(&mut core.1);
        }
        if tracks.is_empty() {
            return Err(format!(
                "block {block} of {blocks} runs no instruction; choose a block that has work"
            ));
        }
        Ok(Timeline {
            kernel: self.kernel.name().into(),
            chip,
            block,
            blocks,
            tracks,
            memories,
        })
    }
}
