//! The transpositions that take any element type: of a matrix, and of 16 data blocks that lie apart.

use super::operand::ROLES;
use super::overlap;
use crate::DType;
use crate::aicore::footprint::Footprint;
use crate::aicore::local::{Operand, UnifiedBuffer};
use crate::aicore::{Access, Checked, DATA_BLOCK, Local, Unit};
use crate::simd;

/// The data blocks on each side of `TransDataTo5HD`.
pub(in crate::aicore) const BLOCKS: usize = 16;

impl UnifiedBuffer {
    /// Turns `rows` rows of `cols` elements into `cols` rows of `rows`.
    pub(in crate::aicore) fn transpose(
        &mut self,
        dtype: DType,
        [dst, src]: [Local; 2],
        [rows, cols]: [u64; 2],
    ) -> Checked {
        let count = rows.saturating_mul(cols);
        let from = self.operand(Access::Peek, "source", dtype, src, count)?;
        let (size, [rows, cols]) = (dtype.size(), [rows, cols].map(|side| side as usize));
        let bytes = count as usize * size;
        overlap::apart(
            overlap::first(dst, bytes),
            "source",
            overlap::first(src, bytes),
        )?;
        let lacking = self.lacking(src, bytes, size);
        let to = self.operand(Access::Write, ROLES[0], dtype, dst, count)?;
        // SAFETY: both hold the matrix, and they share nothing.
        unsafe { simd::copy((to, [1, rows]), (from, [cols, 1]), [rows, cols], size) };
        (lacking.into_iter())
            .try_for_each(|at| self.spoil_element(dtype, dst, at % cols * rows + at / cols))
    }

    /// One repeat of `TransDataTo5HD`: the sources are rows, and the columns fill the destinations
    /// in turn. Of bytes it takes half of each data block, the upper one where `is_high` says so.
    pub(in crate::aicore) fn transpose_blocks(
        &mut self,
        dtype: DType,
        [dsts, srcs]: [&[Local; BLOCKS]; 2],
        is_high: [bool; 2],
    ) -> Checked {
        let size = dtype.size();
        if size > 4 {
            return Err(format!(
                "TransDataTo5HD takes elements of at most 4 bytes, not {dtype}"
            ));
        }
        let cols = BLOCKS.min(DATA_BLOCK / size);
        let len = cols * size;
        let [to_at, from_at] = is_high.map(|is_high| usize::from(is_high && size == 1) * len);
        let part = |at: usize| Footprint::bytes(len as u64).at(at as u64);

        let (mut rows, mut columns) = ([0u8; BLOCKS * DATA_BLOCK], [0u8; BLOCKS * DATA_BLOCK]);
        let mut lacking = Vec::new();
        for (index, (row, &src)) in rows.chunks_mut(len).zip(srcs).enumerate() {
            let operand = Operand::new("source", dtype, src);
            let from = self.declare(Unit::Vector, Access::Peek, operand, part(from_at))?;
            // SAFETY: those bytes were just declared.
            unsafe { row.as_mut_ptr().copy_from(from.add(from_at), len) };
            let missing = self.lacking(src, from_at + len, size).into_iter();
            lacking
                .extend(missing.filter_map(|col| Some(col.checked_sub(from_at)? * BLOCKS + index)));
        }
        let (to, from) = (columns.as_mut_ptr(), rows.as_mut_ptr());
        // SAFETY: each room holds the matrix.
        unsafe { simd::copy((to, [1, BLOCKS]), (from, [cols, 1]), [BLOCKS, cols], size) };
        for (column, &dst) in columns.chunks(len).zip(dsts) {
            let operand = Operand::new(ROLES[0], dtype, dst);
            let to = self.declare(Unit::Vector, Access::Write, operand, part(to_at))?;
            // SAFETY: those bytes were just declared.
            unsafe { to.add(to_at).copy_from(column.as_ptr(), len) };
        }
        (lacking.into_iter())
            .try_for_each(|at| self.spoil_element(dtype, dsts[at / cols], to_at + at % cols))
    }

    /// The indices of the unwritten elements of `size` bytes, among the first `bytes` of a tensor.
    fn lacking(&self, tensor: Local, bytes: usize, size: usize) -> Vec<usize> {
        let count = if self.lacks(tensor, 0..bytes) {
            bytes / size
        } else {
            0
        };
        Vec::from_iter((0..count).filter(|at| self.lacks(tensor, at * size..(at + 1) * size)))
    }

    /// Counts an element as never written.
    fn spoil_element(&mut self, dtype: DType, tensor: Local, index: usize) -> Checked {
        (self.element(Unit::Vector, Access::Scratch, dtype, tensor, index as u64)).map(drop)
    }
}
