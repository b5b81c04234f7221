//! The product of matrices that lie in fractals, as the cube unit has them.
//!
//! A fractal is 16 lines of 32 bytes. A line is a part of a row of `A`, or of a column of `B`. Both
//! are widened to `f32` for [`product::sweep`], which sums straight into the strips of `C`.

use fearless_simd::prelude::*;

use super::block::{self, Block, Float, LANES};
use super::product::{self, Product, SWEEP_ROWS};
use super::{Rounding, cast, copy};
use crate::DType;

/// The bytes of a fractal's line.
const LINE: usize = 32;
/// The most elements of a line that one pass sums. So many products of `i8` are exact in `f32`.
const DEPTH: usize = 384;
/// The elements between two widened rows of `A`. The extra block keeps them in different sets of the cache.
const ROW_STEP: usize = DEPTH + LANES;

/// Where an operand's fractals are.
#[derive(Clone, Copy)]
pub(crate) struct Fractals {
    pub(crate) start: *const u8,
    /// The bytes from one fractal to that with the next 16 lines.
    pub(crate) line_step: usize,
    /// The bytes from one fractal to that with the next part of the same lines.
    pub(crate) depth_step: usize,
}

/// `C = A B`, or `C += A B`. `C` is strips of 16 columns of `f32`, or of `i32` for `i8` operands.
#[derive(Clone, Copy)]
pub(crate) struct FractalProduct {
    pub(crate) dtype: DType,
    pub(crate) a: Fractals,
    pub(crate) b: Fractals,
    pub(crate) c: *mut f32,
    /// The elements between two strips.
    pub(crate) strip_step: usize,
    pub(crate) rows: usize,
    pub(crate) strips: usize,
    pub(crate) depth: usize,
    pub(crate) accumulate: bool,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned(#[expect(dead_code, reason = "it is used through pointers")] Block<f32>);

/// Room for the widened operands, kept from one product to the next.
#[derive(Default)]
pub(crate) struct Room(Vec<Aligned>);

impl Room {
    /// Runs of these numbers of `f32`, each a multiple of a block.
    fn parts<const N: usize>(&mut self, lens: [usize; N]) -> [*mut f32; N] {
        let blocks = lens.iter().sum::<usize>() / LANES;
        if self.0.len() < blocks {
            self.0.resize(blocks, Aligned([0.0; LANES]));
        }
        let mut next = self.0.as_mut_ptr().cast::<f32>();
        lens.map(|len| {
            let part = next;
            next = next.wrapping_add(len);
            part
        })
    }
}

/// Sums of integers saturate.
///
/// # Safety
/// The operands must be valid, in whole lines of `A` and whole fractals of `B`, and `C` aligned.
pub(crate) unsafe fn multiply(room: &mut Room, all: &FractalProduct) {
    // SAFETY: the caller's promise.
    unsafe { multiply_by(product::sweep, product::panel_width(), room, all) }
}

/// A [`product::sweep`].
type Sweep = unsafe fn(&Product);

/// # Safety
/// As for [`multiply`]. The panels of `sweep` have `width` columns.
pub(super) unsafe fn multiply_by(
    sweep: Sweep,
    width: usize,
    room: &mut Room,
    all: &FractalProduct,
) {
    let FractalProduct {
        dtype,
        strips,
        strip_step,
        ..
    } = *all;
    let size = dtype.size();
    let (per_line, cols) = (LINE / size, (strips * LANES).next_multiple_of(width));
    // The other strips are summed aside: integers, and those that do not fill a panel.
    let direct = match dtype {
        DType::I8 => 0,
        _ => strips - strips % (width / LANES),
    };
    let panels = DEPTH.min(all.depth).next_multiple_of(per_line) * cols;
    let [a, narrow, b, aside] =
        room.parts([SWEEP_ROWS * ROW_STEP, panels, panels, SWEEP_ROWS * cols]);

    for first in (0..all.depth).step_by(DEPTH) {
        let depth = DEPTH.min(all.depth - first);
        let (parts, skipped) = (depth.div_ceil(per_line), first / per_line);
        let (accumulate, panel_step) = (all.accumulate || first > 0, parts * per_line * width);
        // SAFETY: the caller's promise, and the sizes of the room's parts.
        unsafe {
            for (part, strip) in
                (0..parts).flat_map(|part| (0..strips).map(move |strip| (part, strip)))
            {
                let (col, from) = (strip * LANES, all.b.at(strip * LANES, skipped + part));
                let at = col / width * panel_step + part * per_line * width + col % width;
                let to = narrow.cast::<u8>().add(at * size);
                copy(
                    (to, [width, 1]),
                    (from.cast_mut(), [1, per_line]),
                    [per_line, LANES],
                    size,
                );
            }
            cast(DType::F32, dtype, Rounding::NearestEven).run(
                b.cast(),
                narrow.cast(),
                parts * per_line * cols,
            );

            for row in (0..all.rows).step_by(SWEEP_ROWS) {
                let rows = SWEEP_ROWS.min(all.rows - row);
                widen_rows(dtype, a, all.a, row..row + rows, skipped..skipped + parts);
                let c = all.c.add(row * LANES);
                let whole = Product {
                    a,
                    a_step: ROW_STEP,
                    b: b.cast(),
                    b_type: DType::F32,
                    b_step: width,
                    panel_step,
                    c,
                    c_step: LANES,
                    c_block_step: strip_step,
                    rows,
                    cols: direct * LANES,
                    depth,
                    accumulate,
                    next: None,
                };
                sweep(&whole);
                if direct < strips {
                    let rest = Product {
                        b: b.add(direct * LANES / width * panel_step).cast(),
                        c: c.add(direct * strip_step),
                        cols: cols - direct * LANES,
                        ..whole
                    };
                    sweep_aside(sweep, &rest, aside, strips - direct, dtype == DType::I8);
                }
            }
        }
    }
}

impl Fractals {
    #[inline(always)]
    fn at(self, line: usize, part: usize) -> *const u8 {
        let fractal = line / LANES * self.line_step + part * self.depth_step;
        self.start.wrapping_add(fractal + line % LANES * LINE)
    }
}

/// Sweeps in `aside`, for a `C` that has only `strips` of the product's columns, or has integers.
///
/// # Safety
/// As for [`product::sweep`], but for that. `aside` has room for the product's rows and columns.
unsafe fn sweep_aside(
    sweep: Sweep,
    product: &Product,
    aside: *mut f32,
    strips: usize,
    is_integer: bool,
) {
    let len = product.rows * LANES;
    let places = |strip: usize| {
        (
            product.c.wrapping_add(strip * product.c_block_step),
            aside.wrapping_add(strip * len),
        )
    };
    let accumulate = product.accumulate && !is_integer;
    // SAFETY: the caller's promise.
    unsafe {
        if accumulate {
            (0..strips)
                .map(places)
                .for_each(|(c, sums)| sums.copy_from_nonoverlapping(c, len));
        }
        sweep(&Product {
            c: aside,
            c_block_step: len,
            accumulate,
            ..*product
        });
        for (c, sums) in (0..strips).map(places) {
            if !is_integer {
                c.copy_from_nonoverlapping(sums, len);
                continue;
            }
            let c = std::slice::from_raw_parts_mut(c.cast::<i32>(), len);
            let sums = std::slice::from_raw_parts(sums, len);
            let kept = -i32::from(product.accumulate);
            super::vectorized(
                #[inline(always)]
                || {
                    for (c, sum) in c.iter_mut().zip(sums) {
                        // A sum of at most `DEPTH` products of `i8` is finite, and fits.
                        *c = (*c & kept).saturating_add(sum.to_int_unchecked());
                    }
                },
            );
        }
    }
}

/// Widens these `parts` of some `rows`, which then lie [`ROW_STEP`] apart.
///
/// # Safety
/// Both must be valid for that.
unsafe fn widen_rows(
    dtype: DType,
    to: *mut f32,
    a: Fractals,
    rows: std::ops::Range<usize>,
    parts: std::ops::Range<usize>,
) {
    macro_rules! each_line {
        ($per_line:expr, |$to:ident, $from:ident| $body:expr) => {
            for (index, row) in rows.enumerate() {
                let (mut $to, mut $from) =
                    (to.wrapping_add(index * ROW_STEP), a.at(row, parts.start));
                for _ in parts.clone() {
                    $body;
                    ($to, $from) = (
                        $to.wrapping_add($per_line),
                        $from.wrapping_add(a.depth_step),
                    );
                }
            }
        };
    }
    #[inline(always)]
    unsafe fn widen<S: Simd, T: Float>(simd: S, to: *mut f32, from: *const u8) {
        // SAFETY: the caller's promise: a line is a block.
        unsafe { block::write(to, T::widen(simd, block::load(from)).into()) }
    }
    // SAFETY: the caller's promise.
    dispatch!(simd => unsafe {
        match dtype {
            DType::F16 => each_line!(LANES, |to, from| widen::<_, half::f16>(simd, to, from)),
            DType::Bf16 => each_line!(LANES, |to, from| widen::<_, half::bf16>(simd, to, from)),
            DType::I8 => each_line!(LINE, |to, from| for at in [0, LANES] {
                block::write(to.add(at), super::cast::map(block::read(from.add(at).cast::<i8>()), f32::from))
            }),
            _ => each_line!(LINE / 4, |to, from| block::store(to.cast(), block::load::<[u8; LINE]>(from))),
        }
    })
}
