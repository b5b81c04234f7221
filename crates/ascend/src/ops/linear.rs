//! Linear layers: a product with weights, plus a bias.

use std::ptr::null;

use ascend_sys::aclnn::KEEP_DTYPE;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Dims, require};
use crate::{DType, Dispatch, Element, Result, Tensor, ops};

/// `x` as a matrix with a row for each vector, and the shape of the layer's result.
#[track_caller]
fn rows<T: Element>(
    on: &impl Dispatch,
    name: &'static str,
    x: &Tensor<T>,
    weight: &[usize],
    vectors: &[Option<&Tensor<T>>],
) -> Result<(Tensor<T>, Dims)> {
    let mut shape = x.view.layout.shape;
    require!(
        name,
        weight.len() == 2 && shape.last() == weight.last(),
        "the shape {shape:?} must be [.., inputs], and {weight:?} of `weight` must be [outputs, inputs]"
    );
    for vector in vectors.iter().flatten() {
        require!(
            name,
            vector.shape() == &weight[..1],
            "the shape {:?} must have one element for each of {} outputs",
            vector.shape(),
            weight[0]
        );
    }
    let last = shape.len() - 1;
    let matrix = [
        shape[..last].iter().product(),
        std::mem::replace(&mut shape[last], weight[0]),
    ];
    match x.reshape(&matrix) {
        Ok(rows) => Ok((rows, shape)),
        Err(_) => Ok((ops::duplicate(on, x)?.reshape(&matrix)?, shape)),
    }
}

/// `x weightᵀ + bias`, where `x` is `[.., inputs]`, `weight` is `[outputs, inputs]` and `bias` is
/// `[outputs]`.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnAddmm", alias = "addmm")]
#[track_caller]
pub fn linear<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    weight: &Tensor<T>,
    bias: Option<&Tensor<T>>,
) -> Result<Tensor<T>> {
    let (x, shape) = rows(on, "linear", x, weight.shape(), &[bias])?;
    let weight = weight.transpose(0, 1)?;
    let Some(bias) = bias else {
        return ops::matmul(on, &x, &weight)?.reshape(&shape);
    };
    let (out, one) = (
        Tensor::unwritten(on, "linear", &[x.shape()[0], bias.len()])?,
        1f32,
    );
    aclnn!(on, aclnnAddmm(bias, x, weight, one, one, out, KEEP_DTYPE), reads: [bias, x, weight], fills: [out], scalars: [one])?;
    out.reshape(&shape)
}

/// As [`linear`], where each row of `weight` stands for itself times its element of `scales`.
///
/// CANN's operator takes `f16` and `bf16`, and 1 to 65,535 inputs and outputs. For any other call, and
/// on a chip that lacks it, the weights are widened to `T` in a temporary first.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [`linear`], and [`Error::Operands`](crate::Error::Operands) unless `scales` is
/// `[outputs]`.
#[doc(alias = "aclnnWeightQuantBatchMatmulV2")]
#[track_caller]
pub fn linear_int8<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    weight: &Tensor<i8>,
    scales: &Tensor<T>,
    bias: Option<&Tensor<T>>,
) -> Result<Tensor<T>> {
    const NAME: &str = "linear_int8";
    let (x, shape) = rows(on, NAME, x, weight.shape(), &[Some(scales), bias])?;
    let fits = T::DTYPE != DType::F32
        && !x.is_empty()
        && weight.shape().iter().all(|len| (1..=65535).contains(len));
    if !fits || !ops::supports(on.device(), "aclnnWeightQuantBatchMatmulV2", T::DTYPE) {
        let wide = ops::mul(
            on,
            &ops::cast(on, weight)?,
            &scales.reshape(&[scales.len(), 1])?,
        )?;
        return linear(on, &x, &wide, bias)?.reshape(&shape);
    }
    let weight = match weight.transpose(0, 1)? {
        transposed if transposed.is_contiguous() => transposed,
        _ => ops::contiguous(on, weight)?.transpose(0, 1)?,
    };
    let (x, scales) = (ops::contiguous(on, &x)?, ops::contiguous(on, scales)?);
    let out = Tensor::unwritten(on, NAME, &[x.shape()[0], scales.len()])?;
    // The bias of a product in `bf16` is in `f32`.
    let (bias, wide) = match bias {
        Some(bias) if T::DTYPE == DType::Bf16 => (None, Some(ops::cast::<f32>(on, bias)?)),
        Some(bias) => (Some(ops::contiguous(on, bias)?), None),
        None => (None, None),
    };
    let (bias, wide) = (bias.as_ref(), wide.as_ref());
    aclnn!(
        on,
        aclnnWeightQuantBatchMatmulV2(x, weight, scales, null(), null(), null(), if wide.is_null() { bias } else { wide }, 0, out),
        reads: [x, weight, scales], fills: [out], optional: [bias, wide]
    )?;
    out.reshape(&shape)
}
