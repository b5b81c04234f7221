//! Operators that move elements.

use super::dense::Dense;
use super::index::{checked, pick_slices};
use super::matrix::Matrix;
use super::operand::require;
use super::tensor::MAX_RANK;
use super::walk::{self, assign, split};
use super::{Operand, Plan, Planned, Scalar};
use crate::DType;

/// Copies `src` to `dst`, with broadcasting, and converts it as `as` would.
pub fn copy(dst: Operand, src: Operand) -> Planned {
    require!(
        dst.broadcast(src)? == dst.shape,
        "`{}` of shape {:?} does not fit `{}` of shape {:?}",
        src.name,
        src.shape,
        dst.name,
        dst.shape
    );
    let plan = Plan::new([dst], [src], |[dst], [src]| {
        assign(dst, src);
        Ok(())
    });
    Ok(plan.in_place())
}

/// Converts `x` to `dtype`, as `as` would.
pub fn cast(x: Operand, dtype: DType, out: Operand) -> Planned {
    out.expect_type(&[dtype])?;
    out.expect_shape(&x.shape)?;
    copy(out, x)
}

/// Sets each element to `value`.
pub fn fill(dst: Operand, value: Scalar) -> Planned {
    let value = value.to(dst.dtype);
    Ok(Plan::new([dst], [], move |[dst], []| {
        walk::fill(dst, value.bytes());
        Ok(())
    }))
}

/// Sets each element to 0.
pub fn zero(dst: Operand) -> Planned {
    fill(dst, Scalar::new(dst.dtype, &[0; 8][..dst.dtype.size()]))
}

/// Picks the rows of `weight` that `indices` names. An index out of range is a fault.
pub fn embedding(weight: Operand, indices: Operand, out: Operand) -> Planned {
    indices.expect_type(&[DType::I32, DType::I64])?;
    out.expect_type(&[weight.dtype])?;
    require!(
        weight.rank() == 2,
        "`{}` has shape {:?}, but must be a matrix",
        weight.name,
        weight.shape
    );
    require!(
        indices.rank() < MAX_RANK,
        "`{}` has {MAX_RANK} dimensions, which leaves none for the rows",
        indices.name
    );
    out.expect_shape(
        &indices
            .shape
            .iter()
            .copied()
            .chain([weight.shape[1]])
            .collect(),
    )?;

    Ok(Plan::new(
        [out],
        [weight, indices],
        |[out], [weight, indices]| {
            if weight.is_contiguous() {
                return pick_slices(out, weight, 0, indices);
            }
            // A copy of the whole table would cost more than these few rows of it.
            let [rows, width] = [weight.shape[0], weight.shape[1]];
            let dense = checked(indices, rows)?;
            let indices = dense.elements::<i64>();
            Dense::write(out, out.dtype, |out| {
                let table = Matrix::last_two(weight);
                let picked = Matrix::dense(out.data, out.dtype, [indices.len(), width]);
                split(indices.len(), width, |places| {
                    for place in places {
                        let row = table.block([indices[place] as usize, 0], [1, width]);
                        // SAFETY: both rows are within their views.
                        unsafe { picked.block([place, 0], [1, width]).assign(&row) };
                    }
                });
                Ok(())
            })
        },
    ))
}
