//! Copies between strided matrices.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u16x8, u32x4, u32x16, u64x2};

use super::block::{LANES, load, store};
use super::transpose::transpose;
use super::{fill, is_wide};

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
    if let ([dst_row, 1], [1, src_col]) = (dst.1, src.1)
        && src_col > 1
        && size == 4
        && shape[0].min(shape[1]) >= LANES
        && is_wide()
    {
        // SAFETY: the caller's promise; with those strides the two are not the same.
        return dispatch!(simd => unsafe { transpose_words(simd, (dst.0, dst_row), (src.0, src_col), shape) });
    }
    // Any other way of moving data needs no more than the vectors that every machine has.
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

/// # Safety
/// As for [`transpose`], on a machine whose registers hold a block.
#[inline(always)]
unsafe fn transpose_words<S: Simd>(
    simd: S,
    dst: (*mut u8, usize),
    src: (*const u8, usize),
    shape: [usize; 2],
) {
    if const { S::f32s::LEN == LANES } {
        // SAFETY: the caller's promise.
        unsafe { transpose::<S, u32x16<S>, LANES>(simd, dst, src, shape) }
    } else {
        unreachable!("the registers are narrow")
    }
}

/// Shorter rows are not worth a call to the C library.
const SHORT_ROW: usize = 256;
const FEW_COLUMNS: usize = 8;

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
        let single = |row, col| store(at(dst, row, col), load::<V::Element>(at(src, row, col)));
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
            ([dst_row, 1], [1, src_col]) if rows.min(cols) >= N => {
                transpose::<S, V, N>(simd, (dst.0, dst_row), (src.0, src_col), [rows, cols]);
            }
            // A loop over a few columns would spend its time on starting.
            _ if cols < FEW_COLUMNS => {
                (0..cols).for_each(|col| (0..rows).for_each(|row| single(row, col)));
            }
            _ => (0..rows).for_each(|row| (0..cols).for_each(|col| single(row, col))),
        }
    }
}
