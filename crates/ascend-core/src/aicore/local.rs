//! The unified buffer, and the rules for addressing it.

use std::ops::Range;

use super::{Checked, DATA_BLOCK, Local};
use crate::DType;

/// The host's vector loads are fastest from whole cache lines.
const CACHE_LINE: usize = 64;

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

    /// The address of the first `count` elements of `tensor`, which a fault calls `role`. It is good
    /// for all of the tensor, and addresses from earlier calls stay good.
    #[inline]
    pub(super) fn operand(
        &mut self,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*mut u8> {
        if !(tensor.offset as usize).is_multiple_of(DATA_BLOCK) {
            return Err(misaligned(role, dtype, tensor));
        }
        self.elements(role, dtype, tensor, count)
    }

    /// As [`Self::operand`], for an access that needs no alignment.
    #[inline]
    pub(super) fn elements(
        &mut self,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*mut u8> {
        if count.saturating_mul(dtype.size() as u64) > tensor.bytes.into() {
            return Err(too_short(role, dtype, tensor, count));
        }
        if tensor.offset as usize + tensor.bytes as usize > self.usable.len() {
            return Err(format!("the {role} lies outside the unified buffer"));
        }
        Ok(self
            .storage
            .as_mut_ptr()
            .wrapping_add(self.usable.start + tensor.offset as usize))
    }

    fn element(&mut self, dtype: DType, tensor: Local, index: u64) -> Checked<&mut [u8]> {
        let element = tensor.slice(dtype, index, index.saturating_add(1))?;
        self.elements("tensor", dtype, element, 1)?;
        Ok(&mut self.storage[self.usable.start + element.offset as usize..][..dtype.size()])
    }

    pub(super) fn read(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        value[..dtype.size()].copy_from_slice(self.element(dtype, tensor, index)?);
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        self.element(dtype, tensor, index)?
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

#[cold]
fn misaligned(role: &str, dtype: DType, tensor: Local) -> String {
    let (offset, step) = (tensor.offset, DATA_BLOCK / dtype.size());
    format!(
        "the {role} starts at byte {offset} of the unified buffer, which is not a multiple of \
         {DATA_BLOCK}; slice a tensor of {dtype} at a multiple of {step} elements"
    )
}

#[cold]
fn too_short(role: &str, dtype: DType, tensor: Local, count: u64) -> String {
    let len = tensor.len(dtype);
    format!("{count} elements are out of bounds of the {role}, a local tensor of {len} {dtype}")
}
