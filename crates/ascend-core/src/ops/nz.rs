//! The NZ format: matrices in fractals of 16 rows of 32 bytes, which go down the columns.

use super::dense::Dense;
use super::matmul::multiply;
use super::operand::require;
use super::tensor::Dims;
use super::view::View;
use super::walk::{assign, map};
use super::{Operand, Plan, Planned, Refusal, Tensor};
use crate::simd;

const ROWS: usize = 16;
const ROW_BYTES: usize = 32;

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
        [(nd, strides[0]), (nz, strides[1])].map(|(whole, strides)| {
            let part = Tensor {
                data: whole
                    .data
                    .wrapping_add(first * strides[1] * whole.dtype.size()),
                shape: shape.into_iter().collect(),
                strides: strides.into_iter().collect(),
                ..**whole
            };
            // SAFETY: each of its elements is one of `whole`'s, and none is named twice.
            unsafe { View::new(&part) }
        })
    })
}

fn unpack(nd: &View, nz: &View) {
    for [nd, nz] in strips(nd, nz) {
        assign(&nd, &nz);
    }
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
            unpack(nd, nz);
            Ok(())
        }));
    }
    Ok(Plan::new([nz], [nd], |[nz], [nd]| {
        let zero = &[0; 4][..nz.dtype.size()];
        // SAFETY: `map` passes valid runs of `nz`'s type.
        map([nz], nz.dtype, 1, &|nz, [], count| unsafe {
            simd::fill(nz, zero, count)
        });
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
    let plan = Plan::new([out], [a, b], move |[out], [a, b]| {
        let matrix = Dense::unwritten(shape, b.dtype)?;
        unpack(&matrix, b);
        multiply(out, a, &matrix)
    });
    Ok(plan.with_own_workspace())
}
