//! The matrix product.

use ascend_sys::aclnn::KEEP_DTYPE;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Checked, Dims, check};
use crate::{Dispatch, Result, Tensor};

const MAX_RANK: usize = 6;

/// The matrix product over the last two dimensions; those before them broadcast. A vector is one row
/// of `a`, or one column of `b`. Each may have up to six dimensions. `b` may also be one matrix
/// [in NZ](super::to_format).
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the columns of `a` are not as many as the rows of
/// `b`, the dimensions before them do not broadcast, or either has none or over six. One in NZ
/// needs two rows and two columns. Also as for [any operator](crate::ops#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let a = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
/// let ones = ops::full(&stream, 1.0, &[2])?;
/// assert_eq!(ops::matmul(&stream, &a, &ones)?.to_vec(&stream)?, [3.0, 7.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclnnMatmul")]
#[track_caller]
pub fn matmul<T: AnyFloat>(on: &impl Dispatch, a: &Tensor<T>, b: &Tensor<T>) -> Result<Tensor<T>> {
    let shape = check("matmul", product_shape(a.shape(), b.shape()))?;
    if b.format() == crate::Format::Nz {
        return super::matmul_nz(on, a, b, &shape);
    }
    let out = Tensor::unwritten(on, "matmul", &shape)?;
    aclnn!(on, aclnnMatmul(a, b, out, KEEP_DTYPE), reads: [a, b], fills: [out])?;
    Ok(out)
}

fn product_shape(a: &[usize], b: &[usize]) -> Checked<Dims> {
    let problem = |why: String| format!("the shape {a:?} cannot be multiplied by {b:?}: {why}");
    let [(a_batch, a_matrix), (b_batch, b_matrix)] =
        [a, b].map(|shape| shape.split_at(shape.len().saturating_sub(2)));
    let (Some((a_depth, rows)), Some((b_depth, columns)), ..=MAX_RANK) = (
        a_matrix.split_last(),
        b_matrix.split_first(),
        a.len().max(b.len()),
    ) else {
        return Err(problem(format!(
            "each must have 1 to {MAX_RANK} dimensions"
        )));
    };
    if a_depth != b_depth {
        return Err(problem(format!("{a_depth} columns meet {b_depth} rows")));
    }
    let batch = Dims::broadcast(a_batch, b_batch).map_err(problem)?;
    batch.extended(rows)?.extended(columns)
}
