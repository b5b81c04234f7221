//! Copies a matrix whose columns are dense to one whose rows are.

use std::mem::MaybeUninit;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::block::{LINE, load, store};

/// So many runs of so many bytes are read, and then written.
const RUNS: usize = 64;
const RUN: usize = 256;
/// So many lines fit one set of a first-level cache.
const WAYS: usize = 8;

/// `dst_row` and `src_col` are the elements from one row, and from one column, to the next.
///
/// # Safety
/// Each element of both must be valid, and they must have none in common. `V` has `N` elements, and
/// there must be as many rows and as many columns, or more.
#[inline(always)]
pub(super) unsafe fn transpose<
    S: Simd,
    V: SimdBase<S, Element: Pod, Array: Pod>,
    const N: usize,
>(
    simd: S,
    (dst, dst_row): (*mut u8, usize),
    (src, src_col): (*const u8, usize),
    [rows, cols]: [usize; 2],
) {
    let size = size_of::<V::Element>();
    let offset = |line: usize, step: usize, at: usize| {
        line.wrapping_mul(step).wrapping_add(at).wrapping_mul(size)
    };
    // The last square of a ragged edge overlaps the one before it.
    let starts = |len: usize| (0..len.div_ceil(N)).map(move |square| (square * N).min(len - N));
    let run = RUN / size;
    let mut buffer = MaybeUninit::<[u8; RUNS * RUN]>::uninit();
    for top in (0..rows).step_by(run).map(|top| top.min(rows - N)) {
        for left in (0..cols).step_by(RUNS).map(|left| left.min(cols - N)) {
            let (high, wide) = (run.min(rows - top), RUNS.min(cols - left));
            let (mut from, mut step) = (src.wrapping_add(offset(left, src_col, top)), src_col);
            // SAFETY: each access is of elements within `rows` and `cols`, or within the buffer.
            unsafe {
                // Runs that lie a power of two apart would push each other's half-read lines out of
                // the cache.
                if N * size < LINE && wide > WAYS && (src_col * size).is_multiple_of(2 * RUN) {
                    let near = buffer.as_mut_ptr().cast::<u8>();
                    for col in 0..wide {
                        for row in starts(high) {
                            let values: V::Array = load(from.wrapping_add(offset(col, step, row)));
                            store(near.wrapping_add(offset(col, run, row)), values);
                        }
                    }
                    (from, step) = (near, run);
                }
                for row in starts(high) {
                    for col in starts(wide) {
                        let mut square = [V::splat(simd, bytemuck::Zeroable::zeroed()); N];
                        for (i, column) in square.iter_mut().enumerate() {
                            let at = from.wrapping_add(offset(col + i, step, row));
                            *column = V::load_array(simd, load(at));
                        }
                        for (i, values) in flipped::<S, V, N>(square).iter().enumerate() {
                            let at = offset(top + row + i, dst_row, left + col);
                            store(dst.wrapping_add(at), values.to_array());
                        }
                    }
                }
            }
        }
    }
}

/// A perfect shuffle of the rows, done log2(`N`) times, transposes a square.
#[inline(always)]
fn flipped<S: Simd, V: SimdBase<S>, const N: usize>(mut square: [V; N]) -> [V; N] {
    for _ in 0..N.ilog2() {
        let before = square;
        for i in 0..N / 2 {
            (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + N / 2]);
        }
    }
    square
}
