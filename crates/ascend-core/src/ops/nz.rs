//! The NZ format: matrices in fractals of 16 rows of 32 bytes, which go down the columns.

use super::matmul::{multiply, multiply_here};
use super::matrix::Matrix;
use super::operand::require;
use super::scratch::Scratch;
use super::tensor::Dims;
use super::view::View;
use super::walk::{assign, clear, try_split};
use super::{Operand, Plan, Planned, Refusal, Tensor};
use crate::{Fault, pool, simd};

const ROWS: usize = 16;
const ROW_BYTES: usize = 32;
/// A product with no more rows takes as long as reading its weights.
const FEW_ROWS: usize = 12;

/// Matrices in the NZ format.
pub struct Fractals {
    /// The batch, the strips of columns, the fractals of a strip, and their rows and columns.
    storage: Tensor,
    /// The shape that they stand for.
    shape: Dims,
}

/// An operand that may have either format.
#[derive(Clone, Copy)]
pub enum Formatted<'a> {
    /// A strided one.
    Nd(Operand<'a>),
    /// One in fractals, and its parameter's name.
    Nz(&'static str, &'a Fractals),
}

impl Fractals {
    /// The fractals that start where `view` does. The error says what is wrong with them.
    pub fn new(view: &Tensor, storage_shape: &[i64]) -> Result<Self, String> {
        let (shape, dtype) = (view.shape, view.dtype);
        let ([batch @ .., rows, columns], ..=6, 1..) = (&*shape, view.rank(), view.len()) else {
            return Err(format!(
                "has format NZ, which the shape {shape:?} cannot have"
            ));
        };
        let width = ROW_BYTES / dtype.size();
        let fractals = [columns.div_ceil(width), rows.div_ceil(ROWS), ROWS, width];
        let needed: Vec<i64> = batch
            .iter()
            .chain(&fractals)
            .map(|&len| len as i64)
            .collect();
        if storage_shape != needed || !view.is_contiguous() {
            return Err(format!(
                "has format NZ and shape {shape:?}, so it must be contiguous and have the storage \
                 shape {needed:?}; it has strides {:?} and the storage shape {storage_shape:?}",
                view.strides
            ));
        }
        let mut storage = Tensor::element(view.data, dtype);
        storage.widen_to(&needed, 0, &needed, None)?;
        Ok(Self { storage, shape })
    }

    /// Its storage, as the parameter called `name`.
    pub fn operand(&self, name: &'static str) -> Operand<'_> {
        let tensor = &self.storage;
        Operand { name, tensor }
    }
}

/// The full strips and the last, narrower one, each as a view of `nd` and a view of `nz`. Both are
/// contiguous, and `nz` is the storage for `nd`'s shape.
fn strips(nd: &View, nz: &View) -> [[View; 2]; 2] {
    let &[.., rows, columns] = &*nd.shape else {
        unreachable!("fractals stand for matrices");
    };
    let width = ROW_BYTES / nd.dtype.size();
    let (strip, full) = (rows.next_multiple_of(ROWS) * width, columns / width);
    let strides = [
        [rows * columns, width, columns, 1],
        [columns.div_ceil(width) * strip, strip, width, 1],
    ];
    [(0, full, width), (full, 1, columns % width)].map(|(first, count, width)| {
        let shape = [nd.len() / (rows * columns), count, rows, width];
        // SAFETY: each element is one of the whole's, and none is named twice.
        [(nd, strides[0]), (nz, strides[1])]
            .map(|(whole, strides)| unsafe { part(whole, first, shape, strides) })
    })
}

/// Strips of `whole`, from strip `first` on. The last three dimensions are strips, rows and columns.
///
/// # Safety
/// Each element must be one of `whole`'s, and none may be named twice.
unsafe fn part<const N: usize>(
    whole: &View,
    first: usize,
    shape: [usize; N],
    strides: [usize; N],
) -> View {
    let part = Tensor {
        data: whole
            .data
            .wrapping_add(first * strides[N - 3] * whole.dtype.size()),
        shape: shape.into_iter().collect(),
        strides: strides.into_iter().collect(),
        ..**whole
    };
    // SAFETY: the caller's promise.
    unsafe { View::new(&part) }
}

/// Converts from ND to NZ, or back. The padding becomes zeros.
pub fn format_cast(src: Formatted, dst: Formatted) -> Planned {
    use Formatted::*;
    let ((Nd(nd), Nz(name, fractals)) | (Nz(name, fractals), Nd(nd))) = (src, dst) else {
        let why = "one of `src` and `dst` must have format NZ, and the other ND";
        return Err(Refusal::Invalid(why.into()));
    };
    let nz = fractals.operand(name);
    nz.expect_type(&[nd.dtype])?;
    nd.expect_shape(&fractals.shape)?;
    require!(nd.is_contiguous(), "`{}` must be contiguous", nd.name);
    if let Nz(..) = src {
        return Ok(Plan::new([nd], [nz], |[nd], [nz]| {
            for [nd, nz] in strips(nd, nz) {
                assign(&nd, &nz);
            }
            Ok(())
        }));
    }
    Ok(Plan::new([nz], [nd], |[nz], [nd]| {
        clear(nz);
        for [nd, nz] in strips(nd, nz) {
            assign(&nz, &nd);
        }
        Ok(())
    }))
}

/// `out = a b`, for two matrices of which the second is in NZ.
pub fn matmul_weight_nz(a: Operand, b: Formatted, out: Operand, cube_math_type: i8) -> Planned {
    let Formatted::Nz(name, fractals) = b else {
        return Err(Refusal::Invalid("`mat2` must have format NZ".into()));
    };
    let (b, shape) = (fractals.operand(name), fractals.shape);
    require!(
        a.rank() == 2 && matches!(*shape, [(2..), (2..)]),
        "`{}` of shape {:?} and `{name}` of shape {shape:?} must be matrices, the second with no \
         length of 1",
        a.name,
        a.shape
    );
    let strides = shape.dense_strides();
    let logical = Tensor {
        shape,
        strides,
        ..*b
    };
    // The other rules are those of the product in ND.
    super::matmul(
        a,
        Operand {
            name,
            tensor: &logical,
        },
        out,
        cube_math_type,
    )?;
    let plan = Plan::new([out], [a, b], |[out], [a, b]| {
        if a.shape[0] <= FEW_ROWS && ROW_BYTES / b.dtype.size() == simd::LANES {
            multiply_strips(out, a, b)
        } else {
            multiply_blocks(out, a, b)
        }
    });
    Ok(plan.with_own_workspace())
}

/// Each strip of `nz` is a dense matrix, so they are multiplied where they lie, as a batch.
fn multiply_strips(out: &View, a: &View, nz: &View) -> Result<(), Fault> {
    let ([rows, depth], columns, width) = ([a.shape[0], a.shape[1]], out.shape[1], nz.shape[3]);
    let full = columns / width;
    for (first, count, len) in [(0, full, width), (full, 1, columns % width)] {
        let out_strides = [width * out.strides[1], out.strides[0], out.strides[1]];
        if count * len > 0 {
            // SAFETY: each is the columns of these strips, in pieces.
            let [out, b] = unsafe {
                [
                    part(out, first, [count, rows, len], out_strides),
                    part(nz, first, [count, depth, len], [nz.strides[0], width, 1]),
                ]
            };
            multiply(&out, a, &b)?;
        }
    }
    Ok(())
}

/// Each thread unpacks a few strips of `nz` at a time.
fn multiply_blocks(out: &View, a: &View, nz: &View) -> Result<(), Fault> {
    let [out, a] = [out, a].map(|view| Matrix::last_two(view));
    let ([rows, columns], depth, width) = (out.shape, a.shape[1], nz.shape[3]);
    let most = if rows <= FEW_ROWS {
        4 * simd::LANES
    } else {
        16 * simd::LANES
    };
    let blocks = columns.div_ceil(most).next_multiple_of(pool::threads());
    let most = columns.div_ceil(blocks).next_multiple_of(simd::LANES);
    try_split(
        columns.div_ceil(most),
        (rows + 16) * most * depth / 16,
        |blocks| {
            let mut room = Scratch::new(depth * most * nz.dtype.size())?;
            for first in blocks.map(|block| block * most) {
                let b = Matrix::dense(room.as_ptr(), nz.dtype, [depth, most.min(columns - first)]);
                // SAFETY: the strips are parts of an input, and these columns of `out` are this block's.
                unsafe {
                    for col in (0..b.shape[1]).step_by(width) {
                        let start = (first + col) / width * nz.strides[0] * nz.dtype.size();
                        let strip =
                            Matrix::dense(nz.data.wrapping_add(start), nz.dtype, [depth, width]);
                        let to = b.block([0, col], strip.shape);
                        to.assign(&strip.block([0, 0], to.shape));
                    }
                    multiply_here(out.block([0, first], [rows, most]), a, b)?;
                }
            }
            Ok(())
        },
    )
}
