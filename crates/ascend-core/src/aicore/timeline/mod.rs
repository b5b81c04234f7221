//! When a block's instructions would run on a card, by estimate.
//!
//! A recorded core is handed a second [`Table`](super::Table), which wraps the plain one. So other
//! launches do no work for it.

mod cost;
mod launch;
mod schedule;

pub(super) use cost::Call;
pub(super) use schedule::Schedule;

use std::fmt;
use std::sync::Arc;

use crate::{Chip, DType};

/// One block of one launch.
#[derive(Clone, Debug)]
pub struct Timeline {
    /// The kernel's name.
    pub kernel: String,
    /// The chip whose rates it has.
    pub chip: &'static Chip,
    /// Which block it is.
    pub block: usize,
    /// How many the launch had.
    pub blocks: u32,
    /// Core by core, the pipes that ran anything, in the order in which data flows. Never empty.
    pub tracks: Vec<Track>,
    /// Core by core, the memories that it has.
    pub memories: Vec<MemoryUse>,
}

/// What one pipe of one core did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Track {
    /// The core, such as "vector core"; in a block with two of those, "vector core 0".
    pub core: &'static str,
    /// The pipe's name in Ascend C: "MTE2", "MTE1", "M", "FIX", "V", "MTE3" or "S".
    pub pipe: &'static str,
    /// What the pipe is for, such as "loads".
    pub role: &'static str,
    /// The estimated cycles of its instructions, without waits.
    pub busy: u64,
    /// Its instructions, in order. They do not overlap.
    pub spans: Vec<Span>,
}

/// One instruction, or one wait of the scalar unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// Such as "load", "Exp", "Mmad" or "wait".
    pub name: &'static str,
    /// Its file and line, as in `src/main.rs:12`.
    pub source: Arc<str>,
    /// The estimated cycle at which it starts, counted from the start of the block.
    pub start: u64,
    /// The estimated cycle at which it has ended.
    pub end: u64,
    /// What it does.
    pub work: Work,
    /// If its own pipe was free earlier: the pipe that held it up, or "another core".
    pub waited_for: Option<&'static str>,
}

/// What an instruction does, and how much of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Moves bytes from one memory to another.
    Copy(Route),
    /// Computes, reads or writes so many elements.
    Elements(u64, DType),
    /// Multiplies matrices of the sizes `[m, n, k]`.
    Product([u64; 3], DType),
    /// Nothing: the scalar unit waits, and so starts no instruction on any pipe.
    Wait,
}

/// Bytes that went from one memory to another. Global memory is "GM".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Route {
    /// Where they were.
    pub from: &'static str,
    /// Where they went.
    pub to: &'static str,
    /// How many they were.
    pub bytes: u64,
}

/// How much of one on-chip memory a core's buffers take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// The core, as in [`Track::core`].
    pub core: &'static str,
    /// "UB", "L1", "L0A", "L0B", "L0C", "BT" (the bias table) or "FB" (the Fixpipe's buffer).
    pub memory: &'static str,
    /// The bytes that were in a buffer at any time.
    pub used: u64,
    /// The bytes that a kernel may use on this chip.
    pub size: u64,
}

impl Span {
    /// Its estimated length.
    pub fn cycles(&self) -> u64 {
        self.end - self.start
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy(Route { from, to, bytes }) => write!(f, "{bytes} bytes, {from} to {to}"),
            Self::Elements(count, dtype) => write!(f, "{count} {dtype}"),
            Self::Product([m, n, k], dtype) => write!(f, "m {m}, n {n}, k {k}, {dtype}"),
            Self::Wait => f.write_str("starts nothing"),
        }
    }
}
