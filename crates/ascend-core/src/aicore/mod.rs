//! The AI Core model: what one block of a kernel sees, and the rules that it must keep.
//!
//! A kernel is native code, from Rust or C++. It is handed a [`Block`], and does all that a core
//! does through the [`Table`] in it. The first broken rule ends the launch with a fault that names
//! the kernel, the block and the source line.

mod abi;
mod blocks;
mod copy;
#[allow(dead_code)]
mod footprint;
mod instruction;
mod local;
mod opaque;
mod pipe;
mod reduce;
mod vector;

pub use abi::{Block, Entry, Global, Local, Position, Site, Table, Text};
pub use blocks::NativeKernel;
pub use instruction::{ElementSet, Form, Instruction};
pub use local::{Access, Unit};

use crate::Chip;

/// Whether a rule was kept. If not: what went wrong, and what to do.
type Checked<T = ()> = Result<T, String>;

/// The unit in which a core addresses its unified buffer, in bytes.
pub const DATA_BLOCK: usize = 32;

/// The state of one vector core. It belongs to the block that runs on it, whatever the thread.
pub struct Core {
    chip: &'static Chip,
    memory: local::UnifiedBuffer,
    pipe: pipe::Pipe,
    /// The first broken rule, with its line.
    fault: Option<String>,
}

impl Core {
    fn new(chip: &'static Chip) -> Self {
        Self {
            chip,
            memory: local::UnifiedBuffer::new(chip.usable_ub),
            pipe: pipe::Pipe::default(),
            fault: None,
        }
    }

    /// The chip that it is part of.
    #[inline]
    pub fn chip(&self) -> &'static Chip {
        self.chip
    }

    #[cold]
    fn report(&mut self, site: Site, problem: String) {
        self.fault.get_or_insert_with(|| match site.line {
            0 => format!(": {problem}"),
            _ => format!(", at {site}: {problem}"),
        });
    }
}
