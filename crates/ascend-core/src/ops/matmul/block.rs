//! One thread's block of a matrix product `c = a b`.
//!
//! Pieces of `a` are converted as they are needed, and sums are kept in an `f32` buffer until
//! they are complete. The methods differ in how they read `b`.

use crate::DType::{Bf16, F32, I8};
use crate::ops::matrix::Matrix;
use crate::ops::scratch::Scratch;
use crate::simd::dots::{self, DOT_ROWS, DOT_RUNS, Dots};
use crate::simd::panels::{self, Lines, Panels};
use crate::simd::product::{self, Product, SWEEP_ROWS, Upcoming};
use crate::simd::{self, LANES};
use crate::{Fault, pool};

/// The columns of a packed piece of `b`, which stays in the second-level cache.
const PACKED_COLS: usize = 256;
/// The words of such a piece, and its most rows, where registers are narrow and where they are wide.
const PACKED: [(usize, usize); 2] = [(72 << 10, 400), (128 << 10, 1024)];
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
    /// `b` is copied, piece by piece, into panels.
    Packed,
}

impl Method {
    pub(super) fn choose(a: &Matrix, b: &Matrix) -> Self {
        let [rows, depth] = a.shape;
        if rows <= 5 * DOT_ROWS && depth >= LANES && b.transposed().has_dense_rows() {
            Self::Dots
        } else if rows <= 2 * SWEEP_ROWS && b.has_dense_rows() && b.dtype != I8 {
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
            Self::Dots => [rows, cut(cols, pieces(STREAMED_COLS), LANES)],
            Self::Streamed => [rows, cut(cols, pieces(STREAMED_COLS), width)],
            Self::Packed => {
                // Each block converts all of its `a` and `b`, so square ones convert the least.
                let (mut down, mut along) =
                    (rows.div_ceil(PACKED_ROWS), cols.div_ceil(PACKED_COLS));
                // Large ones are cut further, so that no thread waits long for the last.
                let is_coarse = |blocks: usize| {
                    !blocks.is_multiple_of(threads)
                        || (threads > 1 && rows * cols / blocks >= 4 * PACKED_COLS * PACKED_COLS)
                };
                while is_coarse(down * along) && down * along < 4 * threads {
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
        let (streamed, rest) = match self {
            // SAFETY: the caller's promise.
            Self::Dots => return unsafe { dots(c, a, b) },
            Self::Streamed => (cols - cols % LANES, Reading::Rest),
            Self::Packed => (0, Reading::Packed),
        };
        for (first, count, reading) in [
            (0, streamed, Reading::InPlace),
            (streamed, cols - streamed, rest),
        ] {
            if count > 0 {
                let [c, b] = [c, b].map(|matrix| matrix.block([0, first], [usize::MAX, count]));
                // SAFETY: the caller's promise; what is not packed is whole blocks with dense rows.
                unsafe { sweep(c, a, b, reading)? };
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
    let run_step = cols.div_ceil(DOT_RUNS);
    let (_scratch, [factors, sums]) = buffers([padded(depth), [rows, DOT_RUNS * run_step]])?;
    // SAFETY: the caller's promise, and the buffers have the padding that the kernel asks for.
    unsafe {
        for start in (0..depth).step_by(step) {
            let a = a.block([0, start], [rows, step]);
            let factors = Matrix::dense(factors.data, F32, padded(a.shape[1]));
            pad(factors, &a);
            // Later rows find these columns in the cache.
            let group = if rows > DOT_ROWS { 2 } else { run_step };
            for col in (0..run_step).step_by(group) {
                for row in (0..rows).step_by(DOT_ROWS) {
                    dots::dots(&Dots {
                        a: factors.at(row, 0).cast(),
                        b: b.at(start, col),
                        b_type: b.dtype,
                        b_step: b.strides[1],
                        c: sums.at(row, col).cast(),
                        c_step: sums.strides[0],
                        rows: DOT_ROWS.min(rows - row),
                        cols: cols - col,
                        run_step,
                        run_len: group.min(run_step - col),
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

/// How [`sweep`] gets at the rows of `b`.
#[derive(Clone, Copy)]
pub(in crate::ops) enum Reading<'a> {
    /// They are dense and whole blocks, and are read where they lie.
    InPlace,
    /// They are the ragged end of those, and are packed.
    Rest,
    Packed,
    /// They are dense, start so many elements after the first element, and are packed.
    Listed(&'a [usize]),
}

/// `c = a b`, by strips of rows.
///
/// # Safety
/// As for [`Method::multiply`], and `b` must be as `reading` says.
pub(in crate::ops) unsafe fn sweep(
    c: Matrix,
    a: Matrix,
    b: Matrix,
    reading: Reading,
) -> Result<(), Fault> {
    let ([rows, cols], depth, width) = (c.shape, a.shape[1], product::panel_width());
    let (padded_cols, is_packed) = (
        cols.next_multiple_of(LANES),
        !matches!(reading, Reading::InPlace),
    );
    // The ragged end of a streamed product is summed as its other columns are.
    let is_paired = matches!(reading, Reading::Packed | Reading::Listed(_))
        && [a.dtype, b.dtype] == [Bf16; 2]
        && product::multiplies_pairs();
    let (factor_type, per_word) = if is_paired { (Bf16, 2) } else { (F32, 1) };
    let (packed, deepest) = PACKED[usize::from(simd::is_wide())];
    // Unpacked rows are read side by side, and the prefetcher follows only a few.
    let most = match is_packed {
        true => packed / padded_cols,
        false => (16 * STREAMED_COLS / cols / b.dtype.size()).max(if rows <= 2 { 4 } else { 8 }),
    };
    let step = depth
        .div_ceil(depth.div_ceil(most.clamp(1, deepest) * per_word))
        .next_multiple_of(if is_packed { LANES } else { 1 });
    let is_direct = c.dtype == F32 && c.has_dense_rows() && cols == padded_cols;
    // Sums that are complete after one step need room for one strip only.
    let kept_rows = if step < depth {
        rows.next_multiple_of(SWEEP_ROWS)
    } else {
        SWEEP_ROWS
    };
    // A narrow kernel reads its rows of `a` so often that a compact copy pays.
    let reads_a = simd::is_wide()
        && a.dtype == factor_type
        && a.has_dense_rows()
        && (depth | a.strides[0]).is_multiple_of(per_word);
    // Rows that are not dense are converted so many at a time that whole cache lines are used.
    let converted = SWEEP_ROWS * if a.has_dense_rows() { 1 } else { 16 };
    let words = step / per_word;
    // The extra blocks keep panels, and the rows of a strip, in different sets of the cache.
    let (_scratch, [factors, panels, gathered, sums]) = buffers([
        [if reads_a { 0 } else { converted }, words + LANES],
        [
            if is_packed { cols.div_ceil(width) } else { 0 },
            words * width + LANES,
        ],
        [if b.has_dense_rows() { 0 } else { step }, width],
        [if is_direct { 0 } else { kept_rows }, padded_cols + LANES],
    ])?;
    let factors = Matrix::dense(
        factors.data,
        factor_type,
        [converted, (words + LANES) * per_word],
    );
    let panels = Panels {
        start: panels.data.cast(),
        width,
        step: panels.strides[0],
    };

    // SAFETY: the caller's promise, and the buffers hold what is put in them.
    unsafe {
        for start in (0..depth).step_by(step) {
            let len = step.min(depth - start);
            let piece = b.block([start, 0], [len, cols]);
            let offsets = match reading {
                Reading::Listed(offsets) => Some(&offsets[start..][..len]),
                _ => None,
            };
            let (b, b_type, b_step, panel_step) = if is_packed {
                pack(panels, piece, offsets, gathered.data, is_paired);
                (panels.start.cast(), F32, width, panels.step)
            } else {
                (piece.data, b.dtype, b.strides[0], width)
            };
            for row in (0..rows).step_by(SWEEP_ROWS) {
                if !reads_a && row % converted == 0 {
                    let a = a.block([row, start], [converted, len]);
                    factors.block([0, 0], a.shape).assign(&a);
                    if len % per_word != 0 {
                        (0..a.shape[0]).for_each(|row| factors.at(row, len).cast::<u16>().write(0));
                    }
                }
                let a = a.block([row, start], [SWEEP_ROWS, len]);
                let c = c.block([row, 0], [SWEEP_ROWS, cols]);
                let sums = if is_direct {
                    c
                } else {
                    sums.block([row % kept_rows, 0], c.shape)
                };
                let strip = match reads_a {
                    true => a,
                    false => factors.block([row % converted, 0], a.shape),
                };
                let product = Product {
                    a: strip.data.cast(),
                    a_step: strip.strides[0] / per_word,
                    b,
                    b_type,
                    b_step,
                    panel_step,
                    c: sums.data.cast(),
                    c_step: sums.strides[0],
                    c_block_step: LANES,
                    rows: a.shape[0],
                    cols: padded_cols,
                    depth: len.div_ceil(per_word),
                    accumulate: start > 0,
                    next: (row + SWEEP_ROWS < rows).then(|| Upcoming {
                        start: a.at(SWEEP_ROWS, 0),
                        step: a.strides[0] * a.dtype.size(),
                        bytes: if a.has_dense_rows() {
                            len * a.dtype.size()
                        } else {
                            0
                        },
                    }),
                };
                match is_paired {
                    true => product::sweep_pairs(&product),
                    false => product::sweep(&product),
                }
                if start + len == depth && !is_direct {
                    c.assign(&sums);
                }
            }
        }
    }
    Ok(())
}

/// Copies `b`, or its rows at `offsets`, into `panels`.
///
/// # Safety
/// Both must be valid. Unless the rows of `b` are dense, `gathered` must have room for a panel.
unsafe fn pack(
    panels: Panels,
    b: Matrix,
    offsets: Option<&[usize]>,
    gathered: *mut u8,
    is_paired: bool,
) {
    let routine = if is_paired {
        panels::pack_pairs
    } else {
        panels::pack
    };
    let lines = |b: Matrix| Lines {
        start: b.data,
        dtype: b.dtype,
        step: b.strides[0],
        offsets,
        rows: b.shape[0],
        cols: b.shape[1],
    };
    // SAFETY: the caller's promise.
    unsafe {
        if b.has_dense_rows() && b.dtype != I8 {
            return routine(panels, &lines(b));
        }
        // The pairs of dense columns are words already, which only need to be transposed.
        let b = match (b.shape, b.strides) {
            ([rows, cols], [1, step]) if is_paired && (rows | step).is_multiple_of(2) => Matrix {
                data: b.data,
                dtype: F32,
                shape: [rows / 2, cols],
                strides: [1, step / 2],
            },
            _ => b,
        };
        for col in (0..b.shape[1]).step_by(panels.width) {
            let (b, start) = (
                b.block([0, col], [usize::MAX, panels.width]),
                panels.at(0, col),
            );
            if matches!(b.dtype, F32 | I8) {
                pad(
                    Matrix::dense(start.cast(), F32, [b.shape[0], panels.width]),
                    &b,
                );
            } else {
                let gathered = Matrix::dense(gathered, b.dtype, b.shape);
                gathered.assign(&b);
                routine(Panels { start, ..panels }, &lines(gathered));
            }
        }
    }
}
