//! Copies between strided matrices.

use std::mem::MaybeUninit;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

use super::block::{load, store};
use super::fill;

/// Where a matrix starts, and the elements from one row, and from one column, to the next.
pub(crate) type Strided = (*mut u8, [usize; 2]);

/// Copies `shape[0]` rows of `shape[1]` elements of `size` bytes.
///
/// # Safety
/// Each element of both must be valid. The two must be the same, or have no element in common.
pub(crate) unsafe fn copy(dst: Strided, src: Strided, shape: [usize; 2], size: usize) {
    // The columns shall be the way in which `dst` is dense.
    let flip = shape[1] == 1 || (dst.1[0] == 1 && dst.1[1] != 1 && shape[0] > 1);
    let orient = |[a, b]: [usize; 2]| if flip { [b, a] } else { [a, b] };
    let (dst, src, shape) = (
        (dst.0, orient(dst.1)),
        (src.0, orient(src.1)),
        orient(shape),
    );
    // Moving data needs no more than the vectors that every machine has.
    // SAFETY: the caller's promise.
    dispatch!(@baseline simd => unsafe {
        match size {
            1 => copy_as::<_, u8x16<_>, 16>(simd, dst, src, shape),
            2 => copy_as::<_, u16x8<_>, 8>(simd, dst, src, shape),
            4 => copy_as::<_, u32x4<_>, 4>(simd, dst, src, shape),
            _ => copy_as::<_, u64x2<_>, 2>(simd, dst, src, shape),
        }
    })
}

/// Shorter rows are not worth a call to the C library.
const SHORT_ROW: usize = 256;
const FEW_COLUMNS: usize = 8;
/// A transposition reads so many runs of so many bytes, and then writes them.
const RUNS: usize = 64;
const RUN: usize = 256;

/// # Safety
/// As for [`copy`]. `V` has `N` elements.
#[inline(always)]
unsafe fn copy_as<S: Simd, V: SimdBase<S, Element: Pod, Array: Pod>, const N: usize>(
    simd: S,
    dst: Strided,
    src: Strided,
    [rows, cols]: [usize; 2],
) {
    let size = size_of::<V::Element>();
    let at = |(start, steps): Strided, row: usize, col: usize| {
        start.wrapping_add(
            row.wrapping_mul(steps[0])
                .wrapping_add(col.wrapping_mul(steps[1]))
                .wrapping_mul(size),
        )
    };
    // SAFETY: each access is of elements within `rows` and `cols`.
    unsafe {
        let singly = |rows: std::ops::Range<usize>, first_col: usize| {
            let copy = |row, col| store(at(dst, row, col), load::<V::Element>(at(src, row, col)));
            // A loop over a few columns would spend its time on starting.
            if cols - first_col < FEW_COLUMNS {
                (first_col..cols).for_each(|col| rows.clone().for_each(|row| copy(row, col)));
            } else {
                rows.for_each(|row| (first_col..cols).for_each(|col| copy(row, col)));
            }
        };
        let whole_cols = cols - cols % N;
        match (dst.1, src.1) {
            ([dst_row, 1], [src_row, 1]) if dst_row == cols && src_row == cols => {
                src.0.copy_to(dst.0, rows * cols * size);
            }
            ([_, 1], [_, 1]) if cols * size > SHORT_ROW => {
                for row in 0..rows {
                    at(src, row, 0).copy_to(at(dst, row, 0), cols * size);
                }
            }
            ([dst_row, 1], [src_row, 1]) if cols >= N => {
                let (dst, src) = ((dst.0, [dst_row, 1]), (src.0, [src_row, 1]));
                for row in 0..rows {
                    // The last vector overlaps the one before it.
                    let mut col = 0;
                    while col < cols {
                        let from = col.min(cols - N);
                        store(at(dst, row, from), load::<V::Array>(at(src, row, from)));
                        col += N;
                    }
                }
            }
            ([_, 1], [_, 0]) if cols >= N => {
                for row in 0..rows {
                    let value = load::<V::Element>(at(src, row, 0));
                    let start = (at(dst, row, 0), [0, 1]);
                    if cols * size > SHORT_ROW {
                        fill(start.0, bytemuck::bytes_of(&value), cols);
                        continue;
                    }
                    for col in (0..cols).step_by(N) {
                        store(
                            at(start, 0, col.min(cols - N)),
                            V::splat(simd, value).to_array(),
                        );
                    }
                }
            }
            ([dst_row, 1], [1, src_col]) => {
                let (dst, src) = ((dst.0, [dst_row, 1]), (src.0, [1, src_col]));
                let (whole_rows, run) = (rows - rows % N, RUN / size);
                let mut buffer = MaybeUninit::<[u8; RUNS * RUN]>::uninit();
                for top in (0..whole_rows).step_by(run) {
                    for left in (0..whole_cols).step_by(RUNS) {
                        let (high, wide) = (run.min(whole_rows - top), RUNS.min(whole_cols - left));
                        let mut from = (at(src, top, left), src.1);
                        // Runs that lie a power of two apart would push each other out of the cache.
                        if (src_col * size).is_multiple_of(2 * RUN) {
                            let near = (buffer.as_mut_ptr().cast(), [1, run]);
                            for col in 0..wide {
                                for row in (0..high).step_by(N) {
                                    store(at(near, row, col), load::<V::Array>(at(from, row, col)));
                                }
                            }
                            from = near;
                        }
                        for row in (0..high).step_by(N) {
                            for col in (0..wide).step_by(N) {
                                let column = |i| V::load_array(simd, load(at(from, row, col + i)));
                                let square = transpose::<S, V, N>(std::array::from_fn(column));
                                for (i, vector) in square.into_iter().enumerate() {
                                    store(at(dst, top + row + i, left + col), vector.to_array());
                                }
                            }
                        }
                    }
                }
                singly(0..whole_rows, whole_cols);
                singly(whole_rows..rows, 0);
            }
            _ => singly(0..rows, 0),
        }
    }
}

/// A perfect shuffle of the rows, done log2(`N`) times, transposes a square.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>, const N: usize>(mut square: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = square;
        for i in 0..N / 2 {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + N / 2]);
        }
    }
    square
}
