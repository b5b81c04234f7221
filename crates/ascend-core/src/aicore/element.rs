//! Single elements of the unified buffer, as the scalar unit uses them.

use super::footprint::Footprint;
use super::local::{Operand, UnifiedBuffer};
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
    ) -> Checked<&mut [u8]> {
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
        // SAFETY: the element lies in the tensor, and the result borrows all of the memory.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.add(at), dtype.size()) })
    }

    pub(super) fn read(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        let element = self.element(Unit::Scalar, Access::Read, dtype, tensor, index)?;
        copy_element(value, element, dtype);
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        dtype: DType,
        tensor: Local,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        let element = self.element(Unit::Scalar, Access::Write, dtype, tensor, index)?;
        copy_element(element, value, dtype);
        Ok(())
    }
}

/// A length that is known saves a call.
#[inline(always)]
fn copy_element(to: &mut [u8], from: &[u8], dtype: DType) {
    match dtype.size() {
        2 => to[..2].copy_from_slice(&from[..2]),
        4 => to[..4].copy_from_slice(&from[..4]),
        size => to[..size].copy_from_slice(&from[..size]),
    }
}
