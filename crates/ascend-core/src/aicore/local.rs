//! The unified buffer, and the rules for addressing it.

use std::ops::Range;

use super::footprint::Footprint;
use super::{Checked, DATA_BLOCK, Local};
use crate::DType;

/// The host's vector loads are fastest from whole cache lines.
const CACHE_LINE: usize = 64;

/// A pipe of a core: a unit that runs its own instructions in order, beside the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Unit {
    /// `PIPE_S`: the kernel's own code.
    Scalar,
    /// `PIPE_V`: the vector instructions.
    Vector,
    /// `PIPE_MTE2`: copies from global memory.
    Mte2,
    /// `PIPE_MTE3`: copies to global memory.
    Mte3,
}

/// What an instruction does with the bytes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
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

/// A tensor as an instruction takes it.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    /// What a fault calls it, such as "first source".
    role: &'a str,
    dtype: DType,
    tensor: Local,
    alignment: usize,
}

/// Zeroed once. After that it keeps what earlier blocks left, as on a card.
pub(super) struct UnifiedBuffer {
    storage: Vec<u8>,
    /// The aligned part of `storage` that is the buffer.
    usable: Range<usize>,
}

impl UnifiedBuffer {
    pub(super) fn new(bytes: usize) -> Self {
        let storage = vec![0; bytes + CACHE_LINE];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self {
            storage,
            usable: start..start + bytes,
        }
    }

    /// The one way to the buffer's bytes: declares that `unit` makes this `access` to this
    /// `footprint` of `operand`, and checks it. An instruction declares its sources first.
    ///
    /// The result is the address of the tensor's first byte. It is good for all of the tensor, and
    /// addresses from earlier calls stay good.
    #[inline]
    pub(super) fn declare(
        &mut self,
        _unit: Unit,
        _access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked<*mut u8> {
        let Operand { role, tensor, .. } = operand;
        if tensor.offset as usize & (operand.alignment - 1) != 0 {
            return Err(operand.misaligned());
        }
        if footprint.end() > tensor.bytes.into() {
            return Err(operand.too_short(footprint));
        }
        if tensor.offset as usize + tensor.bytes as usize > self.usable.len() {
            return Err(format!("the {role} lies outside the unified buffer"));
        }
        let start = self.usable.start + tensor.offset as usize;
        Ok(self.storage.as_mut_ptr().wrapping_add(start))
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

    /// One element, which needs no alignment but its own.
    pub(super) fn element(
        &mut self,
        unit: Unit,
        access: Access,
        dtype: DType,
        tensor: Local,
        index: u64,
    ) -> Checked<&mut [u8]> {
        tensor.slice(dtype, index, index.saturating_add(1))?;
        let operand = Operand::new("tensor", dtype, tensor).aligned_to(dtype.size());
        let at = index as usize * dtype.size();
        self.declare(
            unit,
            access,
            operand,
            Footprint::elements(dtype, 1).at(at as u64),
        )?;
        Ok(&mut self.storage[self.usable.start + tensor.offset as usize + at..][..dtype.size()])
    }

    pub(super) fn read(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        let element = self.element(Unit::Scalar, Access::Read, dtype, tensor, index)?;
        value[..dtype.size()].copy_from_slice(element);
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        self.element(Unit::Scalar, Access::Write, dtype, tensor, index)?
            .copy_from_slice(&value[..dtype.size()]);
        Ok(())
    }
}

impl Local {
    fn len(self, dtype: DType) -> u64 {
        u64::from(self.bytes) / dtype.size() as u64
    }

    pub(super) fn slice(self, dtype: DType, start: u64, end: u64) -> Checked<Self> {
        let size = dtype.size() as u32;
        if start > end || end.saturating_mul(size.into()) > self.bytes.into() {
            let len = self.len(dtype);
            return Err(format!(
                "elements {start}..{end} are out of bounds of a local tensor of {len} {dtype}"
            ));
        }
        Ok(Self {
            offset: self.offset.saturating_add(start as u32 * size),
            bytes: (end - start) as u32 * size,
        })
    }
}

impl<'a> Operand<'a> {
    /// One that starts on a data block.
    #[inline]
    pub(super) fn new(role: &'a str, dtype: DType, tensor: Local) -> Self {
        Self {
            role,
            dtype,
            tensor,
            alignment: DATA_BLOCK,
        }
    }

    /// The same, for an instruction that takes any multiple of `alignment` bytes, a power of two.
    #[inline]
    pub(super) fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment, ..self }
    }

    #[cold]
    fn misaligned(self) -> String {
        let Self {
            role,
            dtype,
            alignment,
            ..
        } = self;
        let (offset, step) = (self.tensor.offset, alignment / dtype.size());
        format!(
            "the {role} starts at byte {offset} of the unified buffer, which is not a multiple of \
             {alignment}; slice a tensor of {dtype} at a multiple of {step} elements"
        )
    }

    #[cold]
    fn too_short(self, footprint: Footprint) -> String {
        let Self { role, dtype, .. } = self;
        let (count, len) = (
            footprint.end().div_ceil(dtype.size() as u64),
            self.tensor.len(dtype),
        );
        format!("{count} elements are out of bounds of the {role}, a local tensor of {len} {dtype}")
    }
}
