//! Local tensors as operands: their bounds and alignment, and what a fault says of them.

use std::ops::Range;

use super::footprint::Footprint;
use super::{Checked, DATA_BLOCK, Event, Local, Site, Unit};
use crate::DType;

/// A tensor as an instruction takes it.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    /// What a fault calls it, such as "first source".
    pub(super) role: &'a str,
    dtype: DType,
    pub(super) tensor: Local,
    alignment: usize,
}

impl Local {
    #[inline]
    pub(super) fn range(self) -> Range<u64> {
        self.offset.into()..u64::from(self.offset) + u64::from(self.bytes)
    }

    fn len(self, dtype: DType) -> u64 {
        u64::from(self.bytes) / dtype.size() as u64
    }

    #[inline]
    pub(super) fn slice(self, dtype: DType, start: u64, end: u64) -> Checked<Self> {
        let size = dtype.size() as u32;
        if start > end || end.saturating_mul(size.into()) > self.bytes.into() {
            return Err(self.lacks(dtype, start, end));
        }
        Ok(Self {
            offset: self.offset.saturating_add(start as u32 * size),
            bytes: (end - start) as u32 * size,
        })
    }

    #[cold]
    fn lacks(self, dtype: DType, start: u64, end: u64) -> String {
        let len = self.len(dtype);
        format!("elements {start}..{end} are out of bounds of a local tensor of {len} {dtype}")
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

    /// Checks its alignment and its length, and gives the footprint's end.
    #[inline(always)]
    pub(super) fn holds(self, footprint: Footprint) -> Checked<u64> {
        if self.tensor.offset as usize & (self.alignment - 1) != 0 {
            return Err(self.misaligned());
        }
        match footprint.end() {
            end if end > self.tensor.bytes.into() => Err(self.too_short(end)),
            end => Ok(end),
        }
    }

    /// Takes in the rest of its last data block.
    #[inline]
    pub(super) fn round_up(&mut self) {
        let bytes = self
            .tensor
            .bytes
            .checked_next_multiple_of(DATA_BLOCK as u32);
        self.tensor.bytes = bytes.unwrap_or(u32::MAX);
    }

    #[cold]
    pub(super) fn race(self, event: Event, earlier: Site) -> String {
        let (this, other, role) = (event.to.instruction(), event.from.instruction(), self.role);
        let queue = if event.from == event.to {
            ""
        } else {
            "pass the tensor through a queue, or "
        };
        format!(
            "this {this} races with the {other} at {earlier}, which uses bytes of its {role} and may \
             not have ended; {queue}{}",
            event.advice()
        )
    }

    #[cold]
    pub(super) fn unwritten(self, unit: Unit, bytes: Range<u64>, origin: Option<Site>) -> String {
        let (offset, size) = (u64::from(self.tensor.offset), self.dtype.size() as u64);
        let (start, end) = (
            (bytes.start - offset) / size,
            (bytes.end - offset).div_ceil(size),
        );
        let cause = match origin {
            Some(site) => format!("were computed at {site} from elements that were never written"),
            None => "were never written".into(),
        };
        format!(
            "this {} reads elements {start}..{end} of the {}, which {cause}. A new tensor's contents \
             are arbitrary; load or fill it first, or use only the elements that it was given",
            unit.instruction(),
            self.role
        )
    }

    #[cold]
    fn misaligned(self) -> String {
        let Self {
            role,
            dtype,
            alignment,
            ..
        } = self;
        let memory = self.tensor.memory();
        let (offset, step) = (self.tensor.offset - memory.base(), alignment / dtype.size());
        format!(
            "the {role} starts at byte {offset} of {memory}, which is not a multiple of \
             {alignment}; slice a tensor of {dtype} at a multiple of {step} elements"
        )
    }

    #[cold]
    fn too_short(self, end: u64) -> String {
        let Self { role, dtype, .. } = self;
        let (count, len) = (end.div_ceil(dtype.size() as u64), self.tensor.len(dtype));
        format!("{count} elements are out of bounds of the {role}, a local tensor of {len} {dtype}")
    }
}
