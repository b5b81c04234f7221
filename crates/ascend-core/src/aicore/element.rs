//! Single elements of the unified buffer, as the scalar unit uses them.

use super::footprint::Footprint;
use super::local::{INSTRUCTION_STEPS, Operand, UnifiedBuffer};
use super::{Access, Checked, Local, Unit};
use crate::DType;

impl UnifiedBuffer {
    /// One element, which needs no alignment but its own.
    #[inline(always)]
    pub(super) fn element(
        &mut self,
        unit: Unit,
        access: Access,
        dtype: DType,
        tensor: Local,
        index: u64,
    ) -> Checked<*mut u8> {
        self.order.skip_without(Unit::Vector)?;
        tensor.slice(dtype, index, index.saturating_add(1))?;
        let operand = Operand::new("tensor", dtype, tensor).aligned_to(dtype.size());
        let at = index as usize * dtype.size();
        let start = self.declare(
            unit,
            access,
            operand,
            Footprint::elements(dtype, 1).at(at as u64),
        )?;
        Ok(start.wrapping_add(at))
    }

    /// As [`Self::element`], for the scalar unit.
    #[inline(never)]
    fn scalar<const WRITES: bool>(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
    ) -> Checked<*mut u8> {
        let access = if WRITES { Access::Write } else { Access::Read };
        self.element(Unit::Scalar, access, dtype, tensor, index)
    }

    /// As [`Self::scalar`], if the access keeps every rule and waits for nothing.
    /// That holds in nearly every turn of a loop, and takes a fraction of the time to see.
    #[inline(always)]
    fn plain(&mut self, writes: bool, size: usize, tensor: Local, index: u64) -> Option<*mut u8> {
        let (whole, size) = (tensor.range(), size as u64);
        let start = whole.start + u64::from(u32::try_from(index).ok()?) * size;
        let (end, footprint) = (start + size, Footprint::bytes(size).at(start));
        let is_there = end <= whole.end
            && start & (size - 1) == 0
            && self.contains(tensor)
            && self.order.has(Unit::Vector)
            && self
                .deferred
                .waiting(start as usize..end as usize)
                .is_none();
        if !is_there {
            return None;
        }
        if self.checked {
            let known = |of| self.order.known(Unit::Scalar, of);
            let is_ready = (self.freed.iter()).all(|(it, _)| end <= it.start || it.end <= start)
                && self.loads.spares(start..end, known(Unit::Mte2))
                && self.vector_writes.spares(start..end, known(Unit::Vector))
                && match writes {
                    false => !self.unwritten.any(start..end),
                    true => {
                        !self.is_manual
                            && self.stores.spares(start..end, known(Unit::Mte3))
                            && self.vector_reads.spares(start..end, known(Unit::Vector))
                    }
                };
            if !is_ready {
                return None;
            }
            if writes {
                self.unwritten.write_element(footprint, end);
            }
        }
        self.steps += INSTRUCTION_STEPS;
        Some(self.start().wrapping_add(start as usize))
    }

    #[inline(always)]
    pub(super) fn read(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        let element = match self.plain(false, dtype.size(), tensor, index) {
            Some(element) => element,
            None => self.scalar::<false>(dtype, tensor, index)?,
        };
        // SAFETY: the element was checked, and `value` has room for any.
        unsafe { copy_element(value.as_mut_ptr(), element, dtype.size()) };
        Ok(())
    }

    #[inline(always)]
    pub(super) fn write(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        let element = match self.plain(true, dtype.size(), tensor, index) {
            Some(element) => element,
            None => self.scalar::<true>(dtype, tensor, index)?,
        };
        // SAFETY: the element was checked, and `value` holds any.
        unsafe { copy_element(element, value.as_ptr(), dtype.size()) };
        Ok(())
    }
}

/// A length that is known saves a call.
///
/// # Safety
/// Both must be valid for `size` bytes, which are those of an element.
#[inline(always)]
unsafe fn copy_element(to: *mut u8, from: *const u8, size: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            4 => *to.cast::<[u8; 4]>() = *from.cast(),
            2 => *to.cast::<[u8; 2]>() = *from.cast(),
            1 => *to = *from,
            _ => *to.cast::<[u8; 8]>() = *from.cast(),
        }
    }
}
