//! The kernel engine.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::{Chip, Error, Fault, Result};

/// Code for the AI cores.
pub trait Kernel: Send + Sync {
    /// Runs all blocks to their end. `args` is the packed argument list, with no alignment.
    fn run(&self, chip: &'static Chip, blocks: u32, args: &[u8]) -> std::result::Result<(), Fault>;
}

/// A planned call of an operator, with its operands bound.
pub trait Operator: Send {
    /// Computes the outputs.
    fn run(&self) -> std::result::Result<(), Fault>;
}

/// The most blocks of one launch.
const MAX_BLOCKS: u32 = 65535;

pub(crate) struct Launch {
    kernel: Arc<dyn Kernel>,
    blocks: u32,
    /// Five buffers fit without a heap allocation.
    args: SmallVec<[u8; 80]>,
}

impl Launch {
    #[inline]
    pub(crate) fn new(kernel: Arc<dyn Kernel>, blocks: u32, args: &[u8]) -> Result<Self> {
        if !(1..=MAX_BLOCKS).contains(&blocks) {
            let why = format!("a launch needs 1 to {MAX_BLOCKS} blocks, not {blocks}");
            return Err(Error::Invalid(why));
        }
        let args = SmallVec::from_slice(args);
        Ok(Self {
            kernel,
            blocks,
            args,
        })
    }

    pub(crate) fn run(&self, chip: &'static Chip) -> std::result::Result<(), Fault> {
        self.kernel.run(chip, self.blocks, &self.args)
    }
}
