//! Global tensors: their bounds, what may write them, and the scalar unit's use of their elements.

use super::check::Use;
use super::local::INSTRUCTION_STEPS;
use super::{Checked, Core, Global, Usage, opaque};
use crate::DType;

impl Global {
    /// What a fault calls it.
    pub(super) fn label(&self) -> String {
        match self.name.to_string() {
            name if name.is_empty() => "a global tensor".to_owned(),
            name => format!("`{name}`"),
        }
    }

    /// Checks that it has the elements from `start` up to `end`.
    #[inline]
    pub(super) fn holds(&self, dtype: DType, start: u64, end: u64) -> Checked {
        if start > end || end > self.len {
            return Err(self.out_of_bounds(dtype, start, end));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn allows(&self, kind: Use) -> Checked {
        match self.usage == Usage::ReadOnly && kind != Use::Read {
            true => Err(self.read_only()),
            false => Ok(()),
        }
    }

    #[cold]
    fn read_only(&self) -> String {
        format!(
            "this writes {}, which is declared as `In`; declare it as `InOut` or `Out`",
            self.label()
        )
    }

    #[cold]
    fn out_of_bounds(&self, dtype: DType, start: u64, end: u64) -> String {
        let (name, len) = (self.label(), self.len);
        format!("elements {start}..{end} are out of bounds of {name}, which has {len} {dtype}")
    }
}

impl Core {
    /// The address of an element that the scalar unit uses.
    #[inline]
    fn scalar(&mut self, kind: Use, dtype: DType, tensor: &Global, index: u64) -> Checked<*mut u8> {
        tensor.holds(dtype, index, index.wrapping_add(1))?;
        tensor.allows(kind)?;
        let at = index * dtype.size() as u64;
        self.memory.steps += INSTRUCTION_STEPS;
        if self.settings.data_flow && tensor.usage != Usage::ReadOnly {
            self.traffic.scalar(
                &mut self.memory.order,
                self.memory.site,
                kind,
                tensor,
                dtype,
                at,
            )?;
        }
        Ok(tensor.address.wrapping_add(at as usize))
    }

    /// # Safety
    /// `src` must be valid for its length.
    pub(super) unsafe fn read_global(
        &mut self,
        dtype: DType,
        src: &Global,
        index: u64,
        value: &mut [u8; 8],
    ) -> Checked {
        let from = self.scalar(Use::Read, dtype, src, index)?;
        // SAFETY: the element is in bounds, and none is longer than `value`.
        let mut read = || unsafe { opaque::copy(value.as_mut_ptr(), from, dtype.size()) };
        if src.usage == Usage::Uncached {
            return self.read_directly(from.addr() as u64, read);
        }
        read();
        Ok(())
    }

    /// # Safety
    /// `dst` must be valid for its length.
    pub(super) unsafe fn write_global(
        &mut self,
        dtype: DType,
        dst: &Global,
        index: u64,
        value: &[u8; 8],
    ) -> Checked {
        let to = self.scalar(Use::Write, dtype, dst, index)?;
        // SAFETY: the element is in bounds, and none is longer than `value`.
        let write = || unsafe { opaque::copy(to, value.as_ptr(), dtype.size()) };
        match dst.usage {
            Usage::Uncached => self.write_directly(to.addr() as u64, write),
            _ => write(),
        }
        Ok(())
    }
}
