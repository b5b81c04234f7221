//! The AI Core model: what one block of a kernel sees, and the rules that it must keep.
//!
//! A kernel is native code, from Rust or C++. It is handed a [`Block`], and does all that a core
//! does through the [`Table`] in it. The first broken rule ends the launch with a fault that names
//! the kernel, the block and the source line.

mod abi;
mod atomic;
mod blocks;
mod bursts;
mod check;
mod copy;
mod cube;
mod deferred;
mod dump;
mod element;
mod flow;
mod footprint;
mod global;
mod kernel_type;
mod library;
mod local;
mod memories;
mod opaque;
mod operand;
mod order;
mod pipe;
mod raw;
mod settings;
mod team;
mod timeline;
mod unit;
mod vector;

pub use abi::{Block, Entry, Global, Local, Site, Table, Text, Usage};
pub use atomic::Atomic;
pub use blocks::NativeKernel;
pub use bursts::{Bursts, Padding};
pub use cube::{FRACTAL, Fixpipe, FractalLoad, Mmad, NdToNz, NzToNd, Start, Transpose, Unfold};
pub use kernel_type::{CoreType, KernelType};
pub use library::{Cell, Rows};
pub use memories::Memory;
pub use pipe::Position;
pub use team::{Reach, SYNC_ADDRESS};
pub use timeline::{MemoryUse, Route, Span, Timeline, Track, Work};
pub use unit::{Event, Unit};
pub use vector::{A310B, A310P, A910, ElementSet, Form, Instruction, Issue, Repeats, can_cast};

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use local::Access;
use settings::Settings;
use unit::UNITS;

use crate::{Chip, DType};

/// Whether a rule was kept. If not: what went wrong, and what to do.
type Checked<T = ()> = Result<T, String>;

/// The unit in which a core addresses its unified buffer, in bytes.
pub const DATA_BLOCK: usize = 32;

/// The state of one core. It belongs to the block that runs on it, whatever the thread.
pub struct Core {
    chip: &'static Chip,
    memory: local::UnifiedBuffer,
    pipe: pipe::Pipe,
    traffic: check::Traffic,
    /// What copies to global memory do, if they do not overwrite.
    atomic: Option<(Atomic, DType)>,
    settings: Settings,
    /// The running launch's flag for an abort.
    stop: *const AtomicBool,
    /// Its place in a cooperative launch.
    member: Option<team::Member>,
    /// The first broken rule, with its line.
    fault: Option<String>,
    /// What its block has done, if that is recorded.
    schedule: Option<Box<timeline::Schedule>>,
}

impl Core {
    fn new(chip: &'static Chip, settings: Settings) -> Self {
        Self {
            chip,
            memory: local::UnifiedBuffer::new(chip, settings.data_flow),
            traffic: check::Traffic::default(),
            atomic: None,
            settings,
            stop: std::ptr::null(),
            pipe: pipe::Pipe::default(),
            member: None,
            fault: None,
            schedule: None,
        }
    }

    /// The chip that it is part of.
    #[inline]
    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    /// Work is counted and not timed, so a slow or paused host changes nothing.
    fn turns(&mut self, count: u64) -> Checked {
        let (steps, limit) = (&mut self.memory.steps, self.settings.step_limit);
        *steps = steps.saturating_add(count);
        let steps = *steps;
        // SAFETY: the block scheduler has pointed it at the flag of the running launch.
        if unsafe { &*self.stop }.load(Relaxed) {
            return Err("the launch was aborted".into());
        }
        if steps <= limit {
            return (self.member.as_mut()).map_or(Ok(()), |member| member.give_way(steps));
        }
        Err(format!(
            "this loop, or one around it, seems never to end: the block has passed the limit of \
             {limit} steps. Check the loop's condition; if the work is real, spread it over more blocks \
             or raise ASCEND_STEP_LIMIT"
        ))
    }

    /// Starts a block, as a core of this type.
    #[inline(always)]
    fn open(&mut self, core_type: CoreType, is_half: bool) {
        self.memory.order.open(core_type, is_half);
    }

    /// Ends a block, and gives its fault. The core is then as new.
    #[inline(always)]
    fn close(&mut self) -> Option<String> {
        if let Err((site, problem)) = self.pipe.close(&mut self.memory.order) {
            self.report(site, problem);
        }
        if self.memory.steps > 0 {
            self.memory.close();
            self.traffic.close();
        }
        self.memory.is_manual = false;
        self.atomic = None;
        self.fault.take()
    }

    /// Records why a call has not run, and gives whether the kernel goes on.
    #[cold]
    fn refuse(&mut self, site: Site, problem: String) -> bool {
        let is_skipped = problem == order::SKIPPED;
        if !is_skipped {
            self.report(site, problem);
        }
        is_skipped
    }

    #[cold]
    fn report(&mut self, site: Site, problem: String) {
        self.fault.get_or_insert_with(|| match site.line() {
            0 => format!(": {problem}"),
            _ => format!(", at {site}: {problem}"),
        });
    }
}
