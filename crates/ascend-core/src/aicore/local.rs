//! The unified buffer, and the rules for addressing it.

use std::ops::Range;

use super::check::{Log, Unwritten};
use super::deferred::Deferred;
use super::footprint::Footprint;
use super::memories::CubeMemories;
pub(super) use super::operand::Operand;
use super::order::Order;
use super::{Checked, DATA_BLOCK, Local, Memory, Site, Unit};
use crate::{Chip, DType};

/// The host's vector loads are fastest from whole cache lines.
const CACHE_LINE: usize = 64;
/// The steps that an operand counts for, besides one for each [`STEP_BYTES`].
pub(super) const INSTRUCTION_STEPS: u64 = 8;
const STEP_BYTES: u64 = 256;

/// What an instruction does with the bytes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// Reads them, and needs each to have been written, as a reduction does.
    Read,
    /// Reads them lane by lane: each part decides only the same part of the next [`Self::Write`]'s
    /// footprint. A lane that was never written is then a fault only once its result is used.
    Lanes,
    /// May read any of them, written or not, as a gather or a select does.
    Peek,
    /// Writes them.
    Write,
    /// Works in them, and leaves them arbitrary.
    Scratch,
}

/// The bytes of one memory. Zeroed once, it then keeps what earlier blocks left, as on a card.
pub(super) struct Aligned {
    storage: Vec<u8>,
    /// The aligned part of `storage`.
    usable: Range<usize>,
}

impl Aligned {
    pub(super) fn new(len: usize) -> Self {
        let storage = vec![0; len + CACHE_LINE];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self {
            storage,
            usable: start..start + len,
        }
    }

    #[inline(always)]
    pub(super) fn start(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().wrapping_add(self.usable.start)
    }
}

/// The unified buffer, and through it the core's other memories.
pub(super) struct UnifiedBuffer {
    pub(super) chip: &'static Chip,
    bytes: Aligned,
    pub(super) cube: CubeMemories,
    /// The line of the running instruction.
    pub(super) site: Site,
    /// The work that the block has done.
    pub(super) steps: u64,
    pub(super) order: Order,
    pub(super) deferred: Deferred,
    /// Whether the data-flow checks are on.
    pub(super) checked: bool,
    /// Whether the block was compiled with `--cce-auto-sync=off`.
    pub(super) is_manual: bool,
    pub(super) unwritten: Unwritten,
    /// The queues' buffers that were freed and not taken again, each with the line that freed it.
    pub(super) freed: Vec<(Range<u64>, Site)>,
    pub(super) loads: Log,
    pub(super) stores: Log,
    pub(super) vector_reads: Log,
    pub(super) vector_writes: Log,
    /// Kept only if the compiler does not order them.
    pub(super) scalar_writes: Log,
}

impl UnifiedBuffer {
    pub(super) fn new(chip: &'static Chip, checked: bool) -> Self {
        let mut memory = Self {
            chip,
            // The last data block stands for the register of comparisons.
            bytes: Aligned::new(Memory::Ub.built(chip) + DATA_BLOCK),
            cube: CubeMemories::default(),
            site: Site::UNKNOWN,
            steps: 0,
            order: Order::new(chip),
            deferred: Deferred::default(),
            checked,
            is_manual: false,
            unwritten: Unwritten::default(),
            freed: Vec::new(),
            loads: Log::default(),
            stores: Log::default(),
            vector_reads: Log::default(),
            vector_writes: Log::default(),
            scalar_writes: Log::default(),
        };
        memory.close();
        memory
    }

    /// Ends a block that has taken any steps, and forgets what it did.
    pub(super) fn close(&mut self) {
        self.steps = 0;
        self.cube.close();
        self.deferred.clear();
        self.unwritten.reset();
        self.freed.clear();
        for log in [
            &mut self.loads,
            &mut self.stores,
            &mut self.vector_reads,
            &mut self.vector_writes,
            &mut self.scalar_writes,
        ] {
            log.clear();
        }
    }

    /// The one way to the buffer's bytes: declares that `unit` makes this `access` to this
    /// `footprint` of `operand`, and checks it. An instruction declares its sources first.
    ///
    /// The result is the address of the tensor's first byte. It is good for all of the tensor, and
    /// addresses from earlier calls stay good.
    #[inline(always)]
    pub(super) fn declare(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked<*mut u8> {
        if unit != Unit::Vector && operand.tensor.memory() != Memory::Ub {
            return self.declare_in_cube(unit, access, operand, footprint);
        }
        self.check(unit, access, operand, footprint)?;
        Ok(self.settled(operand.tensor))
    }

    /// As [`Self::operand`], for elements that are only read. The address is good for those alone,
    /// and need not show what the instruction itself writes.
    #[inline]
    pub(super) fn source(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*const u8> {
        let (operand, footprint) = (
            Operand::new(role, dtype, tensor),
            Footprint::elements(dtype, count),
        );
        self.check(Unit::Vector, access, operand, footprint)?;
        let start = tensor.offset as usize;
        let found = self.deferred.find(start..start + footprint.len as usize);
        Ok(found.unwrap_or_else(|| self.settled(tensor)))
    }

    pub(super) fn start(&mut self) -> *mut u8 {
        self.bytes.start()
    }

    /// The address of a tensor that lies in the buffer, with all that was loaded into it.
    #[inline(always)]
    fn settled(&mut self, tensor: Local) -> *mut u8 {
        let buffer = self.bytes.start();
        let start = tensor.offset as usize;
        // SAFETY: that is the buffer's start.
        unsafe {
            self.deferred
                .settle(buffer, start..start + tensor.bytes as usize)
        };
        buffer.wrapping_add(start)
    }

    #[inline(always)]
    fn check(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked {
        let end = self.bounds(operand, footprint)?;
        self.count_steps(footprint);
        if self.checked && end > 0 {
            let offset = operand.tensor.offset.into();
            self.follow(unit, access, operand, footprint.at(offset), offset + end)?;
        }
        Ok(())
    }

    /// Checks that the footprint lies in the operand and that in the buffer, and gives the former's end.
    #[inline(always)]
    pub(super) fn bounds(&self, operand: Operand<'_>, footprint: Footprint) -> Checked<u64> {
        let end = operand.holds(footprint)?;
        match self.contains(operand.tensor) {
            true => Ok(end),
            false => Err(outside(operand.role)),
        }
    }

    #[inline(always)]
    pub(super) fn contains(&self, tensor: Local) -> bool {
        tensor.offset as usize + tensor.bytes as usize <= self.bytes.usable.len()
    }

    #[inline(always)]
    pub(super) fn count_steps(&mut self, footprint: Footprint) {
        self.steps += INSTRUCTION_STEPS + footprint.len * footprint.count() / STEP_BYTES;
    }

    /// As [`Self::declare`], for the first `count` elements of an operand of the vector unit.
    #[inline]
    pub(super) fn operand(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*mut u8> {
        let footprint = Footprint::elements(dtype, count);
        self.declare(
            Unit::Vector,
            access,
            Operand::new(role, dtype, tensor),
            footprint,
        )
    }
}

#[cold]
fn outside(role: &str) -> String {
    format!("the {role} lies outside the unified buffer")
}
