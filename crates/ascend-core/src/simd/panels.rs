//! Copies rows of a product's second operand into the panels that [`product`](super::product) sweeps.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x16};

use super::block::{self, Float, LANES};
use crate::DType;

/// Dense rows of floats, which may lie anywhere and may overlap.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    pub(crate) start: *const u8,
    pub(crate) dtype: DType,
    /// The elements between two rows, unless `offsets` has those from `start` to each.
    pub(crate) step: usize,
    pub(crate) offsets: Option<&'a [usize]>,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
}

impl Lines<'_> {
    /// Past the last row, it gives an address that is good for fetching alone.
    #[inline(always)]
    fn row<T>(&self, index: usize) -> *const T {
        let offset = match self.offsets {
            Some(offsets) => offsets.get(index).copied().unwrap_or(0),
            None => index.wrapping_mul(self.step),
        };
        self.start.cast::<T>().wrapping_add(offset)
    }
}

/// Matrices of `width` columns, which lie `step` elements apart.
#[derive(Clone, Copy)]
pub(crate) struct Panels {
    pub(crate) start: *mut f32,
    /// A power of two.
    pub(crate) width: usize,
    pub(crate) step: usize,
}

impl Panels {
    #[inline(always)]
    pub(crate) fn at(&self, row: usize, col: usize) -> *mut f32 {
        let panel = (col >> self.width.trailing_zeros()).wrapping_mul(self.step);
        let within = row.wrapping_mul(self.width) | col & self.width.wrapping_sub(1);
        self.start.wrapping_add(panel).wrapping_add(within)
    }
}

/// The processor does not foresee where a row starts, so fetching is this many rows ahead.
const LEAD: usize = 4;

/// Converts `src` to `f32`. Zeros fill each row up to whole blocks.
///
/// # Safety
/// Both must be valid for that.
pub(crate) unsafe fn pack(dst: Panels, src: &Lines) {
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        let (dst, src) = (dst, *src);
        for row in 0..src.rows {
            let (from, ahead) = (src.row::<T>(row), src.row::<T>(row + LEAD));
            for_blocks!(src.cols, |at, count| {
                block::prefetch(ahead.wrapping_add(at));
                let values = block::read_part(from.wrapping_add(at), count, T::from_f32(0.0));
                block::write(dst.at(row, at), T::widen(simd, values).into());
            });
        }
    }), else unreachable!("a product is of floats"))
}

/// Makes one row of pairs from each two rows of `bf16`. Zeros stand for what is missing.
///
/// # Safety
/// As for [`pack`].
pub(crate) unsafe fn pack_pairs(dst: Panels, src: &Lines) {
    // SAFETY: the caller's promise.
    dispatch!(simd => unsafe {
        let (dst, src) = (dst, *src);
        for row in (0..src.rows).step_by(2) {
            let [even, odd, next, last] = [0, 1, LEAD, LEAD + 1].map(|later| src.row::<u16>(row + later));
            for_blocks!(src.cols, |at, count| {
                block::prefetch(next.wrapping_add(at));
                block::prefetch(last.wrapping_add(at));
                let even = block::read_part(even.wrapping_add(at), count, 0);
                let odd = match row + 1 < src.rows {
                    true => block::read_part(odd.wrapping_add(at), count, 0),
                    false => [0; LANES],
                };
                let (low, high) = u16x16::load_array(simd, even).interleave(u16x16::load_array(simd, odd));
                block::store(dst.at(row / 2, at).cast(), [low.to_array(), high.to_array()]);
            });
        }
    })
}

/// Writes the sum of the rows, each times its weight: a product that is not worth packing.
///
/// # Safety
/// `src` must be valid, and `dst` must have room for a row.
///
/// # Panics
/// If a row is shorter than a block.
pub(crate) unsafe fn weighted_sum(dst: *mut f32, src: &Lines, weights: &[f32]) {
    /// So many chains of sums keep the processor busy.
    const BLOCKS: usize = 4;
    assert!(weights.len() == src.rows && src.cols >= LANES);
    // SAFETY: the caller's promise.
    with_float!(src.dtype, T => dispatch!(simd => unsafe {
        let src = *src;
        for first in (0..src.cols).step_by(BLOCKS * LANES) {
            // The last blocks overlap those before them.
            let places: [_; BLOCKS] = std::array::from_fn(|i| (first + i * LANES).min(src.cols.saturating_sub(LANES)));
            let mut sums = [f32x16::splat(simd, 0.0); BLOCKS];
            for (row, &weight) in weights.iter().enumerate() {
                let row = src.row::<T>(row);
                for (sum, &at) in sums.iter_mut().zip(&places) {
                    *sum = T::widen(simd, block::read(row.wrapping_add(at))).mul_add(weight, *sum);
                }
            }
            for (&sum, at) in sums.iter().zip(places) {
                block::write(dst.wrapping_add(at), sum.into());
            }
        }
    }), else unreachable!("a product is of floats"))
}
