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

        let span = self.declare_blocks(Access::Peek, "source", dtype, srcs, part(from_at))?;
        let mut lacking = Vec::new();
        if self.lacks(span, 0..span.bytes as usize) {
            for (index, &src) in srcs.iter().enumerate() {
                let missing = self.lacking(src, from_at + len, size).into_iter();
                lacking.extend(
                    missing.filter_map(|col| Some(col.checked_sub(from_at)? * BLOCKS + index)),
                );
            }
        }
        self.declare_blocks(Access::Write, ROLES[0], dtype, dsts, part(to_at))?;

        type Half = [u8; DATA_BLOCK / 2];
        let [mut rows, mut columns] = [[Half::default(); 2 * BLOCKS]; 2];
        let (buffer, halves) = (self.start(), len / size_of::<Half>());
        let place = |tensor: &Local, at| {
            buffer
                .wrapping_add(tensor.offset as usize + at)
                .cast::<Half>()
        };
        // SAFETY: each part was declared, and each room holds the matrix.
        unsafe {
            // A part has one half or two, so its first and its last are all of it.
            for (index, src) in srcs.iter().enumerate() {
                for half in [0, halves - 1] {
                    rows[index * halves + half] = *place(src, from_at).add(half);
                }
            }
            let (to, from) = (columns.as_mut_ptr().cast(), rows.as_mut_ptr().cast());
            simd::copy((to, [1, BLOCKS]), (from, [cols, 1]), [BLOCKS, cols], size);
            for (index, dst) in dsts.iter().enumerate() {
                for half in [0, halves - 1] {
                    *place(dst, to_at).add(half) = columns[index * halves + half];
                }
            }
        }
        (lacking.into_iter())
            .try_for_each(|at| self.spoil_element(dtype, dsts[at / cols], to_at + at % cols))
    }

    /// Declares one `part` of each tensor, and gives a tensor that spans all those parts. They mostly
    /// lie at one stride or two, and then make one footprint.
    fn declare_blocks(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensors: &[Local; BLOCKS],
        part: Footprint,
    ) -> Checked<Local> {
        let (mut offset, mut last) = (u32::MAX, 0);
        for &tensor in tensors {
            let is_aligned = (tensor.offset as usize).is_multiple_of(DATA_BLOCK);
            // An operand is made only for a fault, since 32 of them would cost as much as all else.
            if !is_aligned || u64::from(tensor.bytes) < part.end() || !self.contains(tensor) {
                self.bounds(Operand::new(role, dtype, tensor), part)?;
            }
            (offset, last) = (offset.min(tensor.offset), last.max(tensor.offset));
        }
        let span = Local {
            offset,
            bytes: last - offset + part.end() as u32,
        };
        let at = tensors.map(|tensor| u64::from(tensor.offset - offset));
        let inner = (0..BLOCKS)
            .take_while(|&index| at[index] == index as u64 * at[1])
            .count();
        let outer = at[inner % BLOCKS];
        let is_regular = inner.is_power_of_two()
            && (inner..BLOCKS).all(|index| at[index] == at[index - inner] + outer);
        let (operand, mut starts) = (Operand::new(role, dtype, span), &at[..]);
        let mut footprint = part;
        if is_regular {
            footprint = part
                .repeated(inner as u64, at[1])
                .repeated((BLOCKS / inner) as u64, outer);
            starts = &[0];
        }
        for &start in starts {
            self.declare(Unit::Vector, access, operand, footprint.at(start))?;
        }
        Ok(span)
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
