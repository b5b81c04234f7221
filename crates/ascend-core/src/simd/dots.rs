//! The inner kernel of the matrix product `C = A B`, for a few rows and a `B` whose columns are
//! dense, as a layer's weights are.

use bytemuck::Pod;
use fearless_simd::f32x4;
use fearless_simd::prelude::*;

use super::block::{self, Block, Float, LANES};
use crate::DType;

/// The most rows of one call to [`dots`].
pub(crate) const DOT_ROWS: usize = 3;
/// The runs of columns that [`dots`] reads side by side. One alone leaves a third of a core's
/// bandwidth unused, and so do several that lie close together.
pub(crate) const DOT_RUNS: usize = 4;

/// The operands of [`dots`].
#[derive(Clone, Copy)]
pub(crate) struct Dots {
    pub(crate) a: *const f32,
    pub(crate) b: *const u8,
    /// A float, or `i8`.
    pub(crate) b_type: DType,
    /// The elements between two columns of `B`.
    pub(crate) b_step: usize,
    pub(crate) c: *mut f32,
    /// The elements between two rows of `C`.
    pub(crate) c_step: usize,
    pub(crate) rows: usize,
    /// The columns that there are.
    pub(crate) cols: usize,
    /// The columns between the starts of two runs.
    pub(crate) run_step: usize,
    /// The columns of each run that are computed.
    pub(crate) run_len: usize,
    pub(crate) depth: usize,
    /// Whether the product is added to what `C` holds.
    pub(crate) accumulate: bool,
}

/// # Safety
/// The operands must be valid. The rows of `A` must be aligned, filled up with zeros to whole blocks,
/// and follow each other. Those of `C` must have room for all runs, even past the last column.
pub(crate) unsafe fn dots(dots: &Dots) {
    #[inline(never)]
    unsafe fn typed<T: Weight, const ROWS: usize>(dots: &Dots) {
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe { dots_on::<_, T, ROWS>(simd, *dots) })
    }
    // SAFETY: the caller's promise.
    unsafe {
        with_float!(dots.b_type, T => by_rows!(typed::<T>(dots), 1 2 3),
            else by_rows!(typed::<i8>(dots), 1 2 3))
    }
}

/// An element of `B`.
trait Weight: Pod {
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> Block<f32>;
}

impl<T: Float> Weight for T {
    #[inline(always)]
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> Block<f32> {
        Float::widen(simd, block).into()
    }
}

impl Weight for i8 {
    #[inline(always)]
    fn widen<S: Simd>(_: S, block: Block<Self>) -> Block<f32> {
        super::cast::map(block, f32::from)
    }
}

/// # Safety
/// As for [`dots`].
#[inline(always)]
unsafe fn dots_on<S: Simd, T: Weight, const ROWS: usize>(simd: S, dots: Dots) {
    let Dots {
        depth,
        b_step,
        run_step,
        ..
    } = dots;
    let a_step = depth.next_multiple_of(LANES);
    // Where columns have gaps, fetching is a column ahead.
    let lead = if b_step == depth {
        2048 / size_of::<T>()
    } else {
        b_step
    };
    for first in 0..dots.run_len {
        // Past the last column, that one is read again.
        let column = |run: usize| {
            let col = (first + run * run_step).min(dots.cols - 1);
            dots.b.cast::<T>().wrapping_add(col * b_step)
        };
        let columns: [_; DOT_RUNS] = std::array::from_fn(column);
        let mut sums = [[S::f32s::splat(simd, 0.0); DOT_RUNS]; ROWS];
        // SAFETY: each access is within the operands, padding included.
        unsafe {
            for_blocks!(depth, |at, count| {
                for (run, column) in columns.iter().enumerate() {
                    let b = column.wrapping_add(at);
                    block::prefetch(b.wrapping_add(lead));
                    let b: Block<f32> = T::widen(simd, block::read_part(b, count, T::zeroed()));
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let a = dots
                            .a
                            .wrapping_add(row.wrapping_mul(a_step))
                            .wrapping_add(at);
                        for part in 0..LANES / S::f32s::LEN {
                            let b = register(simd, b.as_ptr(), part);
                            sums[run] = register(simd, a, part).mul_add(b, sums[run]);
                        }
                    }
                }
            });
            for (row, sums) in sums.iter().enumerate() {
                for (run, total) in totals(simd, sums).to_array().into_iter().enumerate() {
                    let c = dots.c.add(row * dots.c_step + first + run * run_step);
                    *c = if dots.accumulate { *c + total } else { total };
                }
            }
        }
    }
}

/// Reads one register's worth of a block. With debug assertions, `from_slice` is five times as slow.
///
/// # Safety
/// `block` must be an aligned block, with more than `part` registers.
#[inline(always)]
unsafe fn register<S: Simd>(simd: S, block: *const f32, part: usize) -> S::f32s {
    // SAFETY: the caller's promise.
    S::f32s::load_array(simd, unsafe {
        *block.wrapping_add(part * S::f32s::LEN).cast()
    })
}

/// The sum of each vector's lanes.
#[inline(always)]
fn totals<S: Simd>(simd: S, vectors: &[S::f32s; 4]) -> f32x4<S> {
    let mut short = [f32x4::splat(simd, -0.0); 4];
    for (short, vector) in short.iter_mut().zip(vectors) {
        for &lanes in vector.as_slice().as_chunks::<4>().0 {
            *short += f32x4::load_array(simd, lanes);
        }
    }
    pairs(pairs(short[0], short[1]), pairs(short[2], short[3]))
}

/// The sums of neighbouring lanes of `a`, then of `b`.
#[inline(always)]
fn pairs<S: Simd>(a: f32x4<S>, b: f32x4<S>) -> f32x4<S> {
    a.unzip_low(b) + a.unzip_high(b)
}
