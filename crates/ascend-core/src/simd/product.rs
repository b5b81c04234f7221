//! The two inner kernels of the matrix product `C = A B`.
//!
//! `A` and `C` are small `f32` buffers. `B` is the large operand, and is read in its own type. The
//! order in which an element of `C` is summed does not depend on the rows and columns beside it.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x16};

use super::block::{self, Block, Float, LANES};
use crate::DType;

/// The most rows of one call to [`sweep`]. Their sums fill three quarters of the registers.
pub(crate) const SWEEP_ROWS: usize = 6;
/// The most columns of `A` in one call to [`sweep`], and the distance between its rows.
pub(crate) const SWEEP_DEPTH: usize = 400;
/// The most rows of one call to [`dots`].
pub(crate) const DOT_ROWS: usize = 3;
/// The columns of `B` that [`dots`] reads side by side.
pub(crate) const DOT_COLS: usize = 4;

/// The columns of one panel of `B`, for [`sweep`].
pub(crate) fn panel_width() -> usize {
    dispatch!(simd => LANES * if is_wide(simd) { WIDE } else { 1 })
}

/// The blocks in a row of a panel, on a machine with 32 registers of a block each.
pub(super) const WIDE: usize = 4;

#[inline(always)]
fn is_wide<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

/// The operands of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub(crate) a: *const f32,
    pub(crate) b: *const u8,
    pub(crate) b_type: DType,
    /// The elements between two rows of `B` for [`sweep`], or two columns for [`dots`].
    pub(crate) b_step: usize,
    /// The elements between two panels of `B`. Only [`sweep`] has panels.
    pub(crate) panel_step: usize,
    pub(crate) c: *mut f32,
    /// The elements between two rows of `C`.
    pub(crate) c_step: usize,
    /// The elements between two blocks of a row of `C`. Those of [`dots`] follow each other.
    pub(crate) c_block_step: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) depth: usize,
    /// Whether the product is added to what `C` holds.
    pub(crate) accumulate: bool,
}

/// Calls `$kernel::<T, ROWS>` for the product's type and rows.
macro_rules! by_rows {
    ($kernel:ident($product:ident), $($rows:literal)+) => {
        with_float!($product.b_type, T => match $product.rows {
            $($rows => $kernel::<T, $rows>($product),)+
            _ => unreachable!("too many rows"),
        }, else unreachable!("a product is of floats"))
    };
}

/// The product for a `B` whose rows are dense within each panel.
///
/// # Safety
/// The operands must be valid. The columns must be whole panels, and the rows of `A` must lie
/// [`SWEEP_DEPTH`] apart.
pub(crate) unsafe fn sweep(product: &Product) {
    #[inline(never)]
    unsafe fn typed<T: Float, const ROWS: usize>(product: &Product) {
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe { sweep_on::<_, T, ROWS>(simd, product) })
    }
    #[inline(always)]
    unsafe fn sweep_on<S: Simd, T: Float, const ROWS: usize>(simd: S, product: &Product) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { S::f32s::LEN == LANES } {
                sweep_panels::<S, T, ROWS, WIDE>(simd, *product)
            } else {
                sweep_panels::<S, T, ROWS, 1>(simd, *product)
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { by_rows!(typed(product), 1 2 3 4 5 6) }
}

/// # Safety
/// As for [`sweep`], with panels of `BLOCKS` blocks.
#[inline(always)]
pub(super) unsafe fn sweep_panels<S: Simd, T: Float, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    product: Product,
) {
    for panel in 0..product.cols / (BLOCKS * LANES) {
        let c = product
            .c
            .wrapping_add(panel * BLOCKS * product.c_block_step);
        let c =
            |row: usize, i: usize| c.wrapping_add(row * product.c_step + i * product.c_block_step);
        let (mut a, mut b) = (
            product.a,
            product
                .b
                .cast::<T>()
                .wrapping_add(panel * product.panel_step),
        );
        let mut sums = [[f32x16::splat(simd, 0.0); BLOCKS]; ROWS];
        // SAFETY: each access is within the panel's part of the operands.
        unsafe {
            if product.accumulate {
                for (row, sums) in sums.iter_mut().enumerate() {
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = f32::widen(simd, block::read(c(row, i)));
                    }
                }
            }
            for _ in 0..product.depth {
                let mut line = [f32x16::splat(simd, 0.0); BLOCKS];
                for (i, values) in line.iter_mut().enumerate() {
                    *values = T::widen(simd, block::read(b.wrapping_add(i * LANES)));
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let factor: f32 = block::load(a.wrapping_add(row * SWEEP_DEPTH).cast());
                    for (sum, values) in sums.iter_mut().zip(&line) {
                        *sum = values.mul_add(factor, *sum);
                    }
                }
                (a, b) = (a.wrapping_add(1), b.wrapping_add(product.b_step));
            }
            for (row, sums) in sums.iter().enumerate() {
                for (i, &sum) in sums.iter().enumerate() {
                    block::write(c(row, i), sum.into());
                }
            }
        }
    }
}

/// The product for a `B` whose columns are dense, as a layer's weights are.
///
/// # Safety
/// The operands must be valid. The rows of `A` must be filled up with zeros to whole blocks, and
/// follow each other. Those of `C` must have room for a multiple of [`DOT_COLS`].
pub(crate) unsafe fn dots(product: &Product) {
    #[inline(never)]
    unsafe fn typed<T: Float, const ROWS: usize>(product: &Product) {
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe { dots_on::<_, T, ROWS>(simd, *product) })
    }
    // SAFETY: the caller's promise.
    unsafe { by_rows!(typed(product), 1 2 3) }
}

/// # Safety
/// As for [`dots`].
#[inline(always)]
unsafe fn dots_on<S: Simd, T: Float, const ROWS: usize>(simd: S, product: Product) {
    let Product {
        depth,
        cols,
        b_step,
        ..
    } = product;
    let a_step = depth.next_multiple_of(LANES);
    // The processor does not foresee reads of several columns side by side. Columns that follow each
    // other are fetched as one stream, which memory serves best; others a group ahead.
    let (lead, along, across) = match b_step == depth {
        true => (
            ((6 << 10) / size_of::<T>()).max(DOT_COLS * depth),
            DOT_COLS * LANES,
            LANES,
        ),
        false => (DOT_COLS.wrapping_mul(b_step), LANES, b_step),
    };
    for first in (0..cols).step_by(DOT_COLS) {
        // Past the last column, that one is read again.
        let column = |i: usize| {
            product
                .b
                .cast::<T>()
                .wrapping_add((first + i).min(cols - 1) * b_step)
        };
        let columns: [_; DOT_COLS] = std::array::from_fn(column);
        let mut sums = [[S::f32s::splat(simd, 0.0); DOT_COLS]; ROWS];
        // SAFETY: each access is within the operands, padding included.
        unsafe {
            let mut ahead = columns[0].wrapping_add(lead);
            for_blocks!(depth, |at, count| {
                for (col, column) in columns.iter().enumerate() {
                    let b = column.wrapping_add(at);
                    block::prefetch(ahead.wrapping_add(col.wrapping_mul(across)));
                    let b: Block<f32> =
                        T::widen(simd, block::read_part(b, count, T::zeroed())).into();
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let a = product
                            .a
                            .wrapping_add(row.wrapping_mul(a_step))
                            .wrapping_add(at);
                        for part in 0..LANES / S::f32s::LEN {
                            let b = register(simd, b.as_ptr(), part);
                            sums[col] = register(simd, a, part).mul_add(b, sums[col]);
                        }
                    }
                }
                ahead = ahead.wrapping_add(along);
            });
            for (row, sums) in sums.iter().enumerate() {
                let c = product.c.wrapping_add(row * product.c_step + first).cast();
                let mut totals = totals(simd, sums);
                if product.accumulate {
                    totals += f32x4::load_array(simd, block::load(c));
                }
                block::store(c, totals.to_array());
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
