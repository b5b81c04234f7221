//! The block scheduler: runs the blocks of a launch, each on a core of its own.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::abi::TABLE;
use super::check::{Touch, find_race};
use super::team::{self, Failure, Roster};
use super::{Block, Core, CoreType, Entry, KernelType, Settings, opaque};
use crate::sync::{Mutex, lock};
use crate::{Chip, Fault, FaultKind, Kernel, Unit, pool};

/// Less work than this is done sooner by one thread than by several.
const WORTH_THREADS: Duration = Duration::from_micros(10);
/// Less work than this says little about the rest, since the first blocks often have it all.
const WORTH_JUDGING: Duration = Duration::from_micros(2);
/// Blocks go to the threads in at most this many runs.
const MAX_RUNS: u32 = 256;

thread_local! {
    /// An idle core, kept so that a launch allocates nothing. A block takes it away while it runs.
    static SPARE: Cell<Option<Box<Core>>> = const { Cell::new(None) };
}

/// A kernel that is a native function.
pub struct NativeKernel {
    name: String,
    /// For each type of core.
    pub(super) entries: [Entry; 2],
    pub(super) kernel_type: KernelType,
    /// Whether the last launch was worth threads, and so the next is likely to be.
    long: AtomicBool,
}

/// One launch.
struct Launch<'a> {
    kernel: &'a NativeKernel,
    chip: &'static Chip,
    blocks: u32,
    args: &'a [u8],
    stop: &'a AtomicBool,
    /// What the blocks that have ended did in global memory.
    touches: Mutex<Vec<Touch>>,
}

impl NativeKernel {
    /// A kernel that faults call `name`.
    ///
    /// # Safety
    ///
    /// `entry` must keep the contract of the [`Table`](super::Table), on any thread, with the
    /// arguments of each launch.
    pub unsafe fn new(name: String, entry: Entry, kernel_type: KernelType) -> Self {
        let long = AtomicBool::new(true);
        Self {
            name,
            entries: [entry; 2],
            kernel_type,
            long,
        }
    }

    /// Gives its cube cores code of their own.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new).
    pub unsafe fn set_cube_half(&mut self, entry: Entry) {
        self.entries[CoreType::Cube as usize] = entry;
    }
}

impl Kernel for NativeKernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn unit(&self) -> Unit {
        match self.kernel_type.cores() {
            (0, _) => Unit::VectorCore,
            _ => Unit::AiCore,
        }
    }

    fn on_ai_core(&self) -> Option<&NativeKernel> {
        Some(self)
    }

    fn run(
        &self,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &AtomicBool,
    ) -> Result<(), Fault> {
        let launch = Launch {
            kernel: self,
            chip,
            blocks,
            args,
            stop,
            touches: Mutex::default(),
        };
        let result = match self.kernel_type.is_cooperative() {
            true => launch.together(),
            false => launch.apart(),
        };
        // An abort ends a block as a fault does.
        result.or_else(|fault| {
            if stop.load(Relaxed) {
                Ok(())
            } else {
                Err(fault)
            }
        })
    }
}

impl Launch<'_> {
    /// Runs each block to its end, in any order.
    #[inline]
    fn apart(&self) -> Result<(), Fault> {
        match self.blocks {
            1 => self.in_turn(0..1),
            _ => self.spread().and_then(|()| self.look_for_race()),
        }
    }

    /// Runs all blocks at once, so that they can wait for each other.
    #[inline(never)]
    fn together(&self) -> Result<(), Fault> {
        let (kernel_type, chip, blocks) = (self.kernel.kernel_type, self.chip, self.blocks);
        let most = kernel_type.max_blocks_of(chip);
        if kernel_type.is_mixed() && (blocks as usize > most || !chip.is_split()) {
            return Err(self.failure(&format!(
                "with {blocks} blocks of cube and vector cores: the {} runs {} of those at once, \
                 so a card would hang",
                chip.model(),
                if chip.is_split() { most } else { 0 }
            )));
        }
        // A card runs these in rounds, and hangs only if they do wait.
        if blocks as usize > most {
            return self.apart();
        }
        let roster = Roster::new(kernel_type, blocks);
        let body = |core: &mut Core, number| {
            (core.stop, core.traffic.block) = (self.stop, None);
            self.enter(core, roster.block(number) as u32, roster.place(number))
        };
        match team::run(roster, chip, &body) {
            None => Ok(()),
            Some(Failure::Core(core, rest)) => {
                let name = roster.name(core);
                Err(self.failure(&format!("{name} of {blocks}{rest}")))
            }
            Some(Failure::Deadlock(cores)) => Err(self.failure(&format!(
                "with {blocks} blocks: deadlock. No core can go on, so a card would hang. Each core \
                 must reach each `sync_all`, and each wait needs a signal that comes first:{cores}"
            ))),
        }
    }

    /// Works alone for as long as the rest looks short, and looks less and less often.
    fn spread(&self) -> Result<(), Fault> {
        let (blocks, long) = (self.blocks, &self.kernel.long);
        let (start, mut done) = (Instant::now(), 0);
        while !long.load(Relaxed) {
            let next = (done * 4 + 1).min(blocks);
            self.in_turn(done..next)?;
            done = next;
            if done == blocks {
                return Ok(());
            }
            let spent = start.elapsed();
            if spent > WORTH_JUDGING && spent * (blocks - done) > WORTH_THREADS * done {
                break;
            }
        }
        let result = self.in_parallel(done..blocks);
        long.store(start.elapsed() > WORTH_THREADS, Relaxed);
        result
    }

    fn look_for_race(&self) -> Result<(), Fault> {
        find_race(&mut lock(&self.touches)).map_or(Ok(()), |(block, site, problem)| {
            Err(self.fault(block, &format!(", at {site}: {problem}")))
        })
    }

    /// Runs start in order, and only those after a failed one are skipped. So the fault is that of
    /// the lowest block that has one, however the threads interleave.
    fn in_parallel(&self, blocks: Range<u32>) -> Result<(), Fault> {
        let per_run = (blocks.len() as u32).div_ceil(MAX_RUNS);
        let runs = (blocks.len() as u32).div_ceil(per_run);
        let first_failed = AtomicU32::new(u32::MAX);
        let outcome = Mutex::new(Ok(()));
        pool::for_each(runs as usize, |run| {
            let first = blocks.start + run as u32 * per_run;
            if first_failed.load(Relaxed) < first {
                return;
            }
            if let Err(fault) = self.in_turn(first..blocks.end.min(first + per_run)) {
                let mut outcome = lock(&outcome);
                if first < first_failed.fetch_min(first, Relaxed) {
                    *outcome = Err(fault);
                }
            }
        });
        lock(&outcome).clone()
    }

    fn in_turn(&self, blocks: Range<u32>) -> Result<(), Fault> {
        let spare = SPARE.try_with(Cell::take).ok().flatten();
        let spare = spare.filter(|core| std::ptr::eq(core.chip, self.chip));
        let mut core = spare.map_or_else(|| self.new_core(), Ok)?;
        core.stop = self.stop;
        let mut blocks = blocks.take_while(|_| !self.stop.load(Relaxed));
        let result = blocks.try_for_each(|index| self.block(&mut core, index));
        opaque::publish();
        if core.traffic.has_touches() {
            core.traffic.drain_into(&mut lock(&self.touches));
        }
        // A thread that is ending keeps no spare.
        let _ = SPARE.try_with(|spare| spare.set(Some(core)));
        result
    }

    #[cold]
    fn new_core(&self) -> Result<Box<Core>, Fault> {
        let settings =
            Settings::get().map_err(|problem| Fault::new(FaultKind::VectorCore, problem))?;
        Ok(Box::new(Core::new(self.chip, settings)))
    }

    fn block(&self, core: &mut Core, index: u32) -> Result<(), Fault> {
        core.traffic.block = (self.blocks > 1).then_some(index);
        let core_type = match self.kernel.kernel_type.cores() {
            (0, _) => CoreType::Vector,
            _ => CoreType::Cube,
        };
        self.enter(core, index, (core_type, 0, 1))
            .map_or(Ok(()), |fault| Err(self.fault(index, &fault)))
    }

    /// Runs one core of a block, and gives its fault. `place` is as from [`Roster::place`].
    #[inline(always)]
    fn enter(
        &self,
        core: &mut Core,
        block: u32,
        place: (CoreType, usize, usize),
    ) -> Option<String> {
        let (core_type, sub_index, ratio) = (place.0, place.1 as u32, place.2 as u32);
        core.open(core_type, self.kernel.kernel_type.is_mixed());
        let block = Block {
            table: &TABLE,
            core,
            args: self.args.as_ptr(),
            args_len: self.args.len(),
            index: block * ratio + sub_index,
            count: self.blocks,
            core_type,
            sub_index,
            ratio,
        };
        // SAFETY: the promise of `NativeKernel::new`. Nothing else uses the core meanwhile.
        unsafe { (self.kernel.entries[core_type as usize])(&block) };
        core.close()
    }

    #[cold]
    fn fault(&self, block: u32, rest: &str) -> Fault {
        self.failure(&format!("block {block} of {}{rest}", self.blocks))
    }

    #[cold]
    fn failure(&self, rest: &str) -> Fault {
        let message = format!("kernel `{}`, {rest}", self.kernel.name);
        match self.kernel.unit() {
            Unit::VectorCore => Fault::new(FaultKind::VectorCore, message),
            _ => Fault::new(FaultKind::AiCore, message),
        }
    }
}
