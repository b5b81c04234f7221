//! One thread's block of a matrix product `c = a b`.
//!
//! Pieces of `a` are converted to `f32` as they are needed, and sums are kept in an `f32` buffer until
//! they are complete. The methods differ in how they read `b`.

use crate::DType::F32;
use crate::ops::matrix::Matrix;
use crate::ops::scratch::Scratch;
use crate::simd::LANES;
use crate::simd::product::{self, DOT_COLS, DOT_ROWS, Product, SWEEP_DEPTH, SWEEP_ROWS};
use crate::{Fault, pool};

/// The columns of a packed piece of `b`, which stays in the second-level cache.
const PACKED_COLS: usize = 256;
/// The elements of such a piece.
const PACKED: usize = 72 << 10;
/// The rows that meet one packed piece. Their sums stay in the last-level cache.
const PACKED_ROWS: usize = 1026;
/// The columns of a block that reads `b` where it lies. A row of sums stays in the first-level cache.
const STREAMED_COLS: usize = 2048;
/// So many elements of `a` stay in the first-level cache while the columns of `b` pass.
const DOT_FACTORS: usize = 4096;

/// It is chosen by shapes and strides alone, since it settles the order of each sum.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// Few rows, and dense columns of `b`, which are read where they lie.
    Dots,
    /// Few rows, and dense rows of `b`, which are read where they lie.
    Streamed,
    /// `b` is copied, piece by piece, into panels of `f32`.
    Packed,
}

impl Method {
    pub(super) fn choose(a: &Matrix, b: &Matrix) -> Self {
        let [rows, depth] = a.shape;
        if rows <= 5 * DOT_ROWS && depth >= LANES && b.transposed().has_dense_rows() {
            Self::Dots
        } else if rows <= 2 * SWEEP_ROWS && b.has_dense_rows() {
            Self::Streamed
        } else {
            Self::Packed
        }
    }

    /// The shape of the blocks into which a result is cut, for about `parts` parts.
    pub(super) fn block_shape(self, [rows, cols]: [usize; 2], parts: usize) -> [usize; 2] {
        let cut =
            |len: usize, pieces: usize, unit| len.div_ceil(pieces).next_multiple_of(unit).min(len);
        let (threads, width) = (parts.min(pool::threads()), product::panel_width());
        let pieces = |most| cols.div_ceil(most).next_multiple_of(threads);
        match self {
            Self::Dots => [rows, cut(cols, pieces(STREAMED_COLS).max(parts), LANES)],
            Self::Streamed => [rows, cut(cols, pieces(STREAMED_COLS), width)],
            Self::Packed => {
                // Each block converts all of its `a` and `b`, so square ones convert the least.
                let (mut down, mut along) =
                    (rows.div_ceil(PACKED_ROWS), cols.div_ceil(PACKED_COLS));
                while !(down * along).is_multiple_of(threads) && down * along < 4 * threads {
                    if rows / down > cols / along {
                        down += 1;
                    } else {
                        along += 1;
                    }
                }
                [cut(rows, down, SWEEP_ROWS), cut(cols, along, width)]
            }
        }
    }

    /// # Safety
    /// The three must have valid elements and shapes that fit, and `c` must share none with the others.
    pub(super) unsafe fn multiply(self, c: Matrix, a: Matrix, b: Matrix) -> Result<(), Fault> {
        let cols = c.shape[1];
        let streamed = match self {
            // SAFETY: the caller's promise.
            Self::Dots => return unsafe { dots(c, a, b) },
            Self::Streamed => cols - cols % product::panel_width(),
            Self::Packed => 0,
        };
        for (first, count, pack) in [(0, streamed, false), (streamed, cols - streamed, true)] {
            if count > 0 {
                let [c, b] = [c, b].map(|matrix| matrix.block([0, first], [usize::MAX, count]));
                // SAFETY: the caller's promise; what is not packed is whole panels with dense rows.
                unsafe { sweep(c, a, b, pack)? };
            }
        }
        Ok(())
    }
}

/// `f32` matrices of these shapes, one after the other, and the memory that holds them.
fn buffers<const N: usize>(shapes: [[usize; 2]; N]) -> Result<(Scratch, [Matrix; N]), Fault> {
    let bytes = |[rows, cols]: [usize; 2]| (rows * cols).next_multiple_of(LANES) * F32.size();
    let mut scratch = Scratch::new(shapes.map(bytes).iter().sum())?;
    let mut next = scratch.as_ptr();
    let matrices = shapes.map(|shape| {
        let matrix = Matrix::dense(next, F32, shape);
        next = next.wrapping_add(bytes(shape));
        matrix
    });
    Ok((scratch, matrices))
}

/// Copies `src` to the top left of `buffer`, and fills those rows up with zeros.
///
/// # Safety
/// Both must have valid elements, and `buffer` must be dense and large enough.
unsafe fn pad(buffer: Matrix, src: &Matrix) {
    // SAFETY: the caller's promise.
    unsafe {
        if src.shape[1] < buffer.shape[1] {
            buffer
                .data
                .write_bytes(0, src.shape[0] * buffer.shape[1] * F32.size());
        }
        buffer.block([0, 0], src.shape).assign(src);
    }
}

/// # Safety
/// As for [`Method::multiply`]. The columns of `b` must be dense.
unsafe fn dots(c: Matrix, a: Matrix, b: Matrix) -> Result<(), Fault> {
    let ([rows, cols], depth) = (c.shape, a.shape[1]);
    let step = (DOT_FACTORS / rows.min(2 * DOT_ROWS)).next_multiple_of(LANES);
    let padded = |depth: usize| [rows, depth.min(step).next_multiple_of(LANES)];
    let (_scratch, [factors, sums]) =
        buffers([padded(depth), [rows, cols.next_multiple_of(DOT_COLS)]])?;
    // SAFETY: the caller's promise, and the buffers have the padding that the kernel asks for.
    unsafe {
        for start in (0..depth).step_by(step) {
            let a = a.block([0, start], [rows, step]);
            let factors = Matrix::dense(factors.data, F32, padded(a.shape[1]));
            pad(factors, &a);
            // Later rows find these columns in the cache.
            let group = if rows > DOT_ROWS { 2 * DOT_COLS } else { cols };
            for col in (0..cols).step_by(group) {
                for row in (0..rows).step_by(DOT_ROWS) {
                    product::dots(&Product {
                        a: factors.at(row, 0).cast(),
                        b: b.at(start, col),
                        b_type: b.dtype,
                        b_step: b.strides[1],
                        panel_step: 0,
                        c: sums.at(row, col).cast(),
                        c_step: sums.strides[0],
                        c_block_step: LANES,
                        rows: DOT_ROWS.min(rows - row),
                        cols: group.min(cols - col),
                        depth: a.shape[1],
                        accumulate: start > 0,
                    });
                }
            }
        }
        c.assign(&sums.block([0, 0], c.shape));
    }
    Ok(())
}

/// # Safety
/// As for [`Method::multiply`]. Unless it is to be packed, `b` must be whole panels with dense rows.
unsafe fn sweep(c: Matrix, a: Matrix, b: Matrix, pack: bool) -> Result<(), Fault> {
    let ([rows, cols], depth, width) = (c.shape, a.shape[1], product::panel_width());
    let padded_cols = cols.next_multiple_of(width);
    // Unpacked rows are read side by side, and the prefetcher follows only a few.
    let most = if pack {
        PACKED / padded_cols
    } else {
        8 * (STREAMED_COLS / 2 / cols).max(1)
    };
    let step = depth
        .div_ceil(depth.div_ceil(most.min(SWEEP_DEPTH)))
        .next_multiple_of(if pack { LANES } else { 1 });
    // Sums that are complete after one step need room for one strip only. The extra block keeps the
    // rows of a strip in different sets of the cache.
    let kept_rows = if step < depth {
        rows.next_multiple_of(SWEEP_ROWS)
    } else {
        SWEEP_ROWS
    };
    let (_scratch, [factors, panels, sums]) = buffers([
        [SWEEP_ROWS, SWEEP_DEPTH],
        [if pack { padded_cols / width * step } else { 0 }, width],
        [kept_rows, padded_cols + LANES],
    ])?;

    // SAFETY: the caller's promise, and the buffers hold what is put in them.
    unsafe {
        for start in (0..depth).step_by(step) {
            let mut b = b.block([start, 0], [step, cols]);
            let (len, mut panel_step) = (b.shape[0], width);
            if pack {
                for (index, col) in (0..cols).step_by(width).enumerate() {
                    pad(
                        panels.block([index * len, 0], [len, width]),
                        &b.block([0, col], [len, width]),
                    );
                }
                (b, panel_step) = (panels, len * width);
            }
            for row in (0..rows).step_by(SWEEP_ROWS) {
                let a = a.block([row, start], [SWEEP_ROWS, len]);
                factors.block([0, 0], a.shape).assign(&a);
                let sums = sums.block([row % kept_rows, 0], [a.shape[0], cols]);
                let product = Product {
                    a: factors.data.cast(),
                    b: b.data,
                    b_type: b.dtype,
                    b_step: b.strides[0],
                    panel_step,
                    c: sums.data.cast(),
                    c_step: sums.strides[0],
                    c_block_step: LANES,
                    rows: a.shape[0],
                    cols: padded_cols,
                    depth: len,
                    accumulate: start > 0,
                };
                product::sweep(&product);
                if start + len == depth {
                    c.block([row, 0], sums.shape).assign(&sums);
                }
            }
        }
    }
    Ok(())
}
