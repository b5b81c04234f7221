//! Pointers into the unified buffer, through which a kernel's scalar code goes round the checks.

use super::footprint::Footprint;
use super::local::{Operand, UnifiedBuffer};
use super::{Access, Checked, Local, Unit};
use crate::DType;

/// What a new array is full of. Any other contents were written through a pointer.
const BLANK: u8 = 0xA5;
/// The bytes that are told apart: those of the smallest element of an instruction.
const GRAIN: usize = 2;

impl UnifiedBuffer {
    /// The address of the buffer. For the rest of the block, each load arrives there at once.
    pub(super) fn window(&mut self) -> u64 {
        let start = self.start();
        self.steps += 1;
        // SAFETY: that is the buffer's start.
        unsafe { self.deferred.end(start) };
        start.expose_provenance() as u64
    }

    fn contents(&mut self, array: Local) -> Checked<&mut [u8]> {
        let operand = Operand::new("array", DType::U8, array);
        let start = self.declare(Unit::Vector, Access::Peek, operand, Footprint::bytes(0))?;
        // SAFETY: the tensor lies in the buffer, and the result borrows all of that.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, array.bytes as usize) })
    }

    /// Makes an array new.
    pub(super) fn blank(&mut self, array: Local) -> Checked {
        self.contents(array)?.fill(BLANK);
        self.renew(array);
        Ok(())
    }

    /// Counts what has been written to an array through a pointer as written.
    pub(super) fn notice(&mut self, array: Local) -> Checked {
        let gaps = self.unwritten.within(array.range());
        let gaps = gaps.filter(|(_, origin)| origin.is_none() && self.checked);
        for (gap, _) in Vec::from_iter(gaps) {
            let [first, end] =
                [gap.start, gap.end].map(|at| (at - u64::from(array.offset)) as usize);
            let grains = self.contents(array)?[first..end].chunks(GRAIN);
            let places = (first..).step_by(GRAIN).zip(grains);
            let written = places.filter(|(_, grain)| grain.iter().any(|&byte| byte != BLANK));
            for at in Vec::from_iter(written.map(|(at, _)| at as u64)) {
                self.mark_written(array, Footprint::bytes(GRAIN as u64).at(at));
            }
        }
        Ok(())
    }
}
