//! Tensors in the cube unit's own format.

use ascend_sys::aclnn::KEEP_DTYPE;

use super::aclnn::aclnn;
use crate::tensor::{Layout, View, check, require};
use crate::{Dispatch, Element, Format, Result, Tensor};

/// The operators that are given NZ tensors. [`Route::issue`](crate::executor::Route::issue) refuses
/// those for any other.
pub(crate) const TAKE_NZ: [&str; 2] = ["aclnnNpuFormatCast", "aclnnMatmulWeightNz"];

/// A copy of `x` in another [`Format`], or a view of it if it has that one.
///
/// A matrix in NZ serves as the second operand of [`matmul`](super::matmul), which spares a card
/// converting it in each product. It has no views and cannot be written, so transpose it first.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) unless `x` has two to six dimensions and some
/// elements. [`Error::Cann`](crate::Error::Cann) if the chip cannot: the Atlas A2 and A3 convert
/// `f16`, `bf16`, `f32`, and integers of 8 or 32 bits; the 950 converts `f16`, `bf16` and `i8`;
/// older chips do not have the operator. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnNpuFormatCast")]
#[track_caller]
pub fn to_format<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    format: Format,
) -> Result<Tensor<T>> {
    const NAME: &str = "to_format";
    if x.format() == format {
        return Ok(x.clone());
    }
    require!(
        NAME,
        (2..=6).contains(&x.shape().len()) && !x.is_empty(),
        "the shape {:?} has no NZ form: that takes 2 to 6 dimensions, and none of length 0",
        x.shape()
    );
    let mut layout = check(NAME, Layout::dense(x.shape()))?;
    layout.format = format;
    let storage = Tensor::<T>::unwritten(on, NAME, &layout.storage_shape(T::DTYPE))?
        .view
        .storage;
    let out = Tensor::<T>::new(View { storage, layout });
    // The vendor's conversion is documented for whole tensors alone.
    let x = match x.format() == Format::Nd && (x.offset() > 0 || !x.is_contiguous()) {
        true => super::duplicate(on, x)?,
        false => x.clone(),
    };
    aclnn!(on, aclnnNpuFormatCast(x, out), reads: [x], fills: [out])?;
    Ok(out)
}

/// The product of `a` and the NZ tensor `b`, which has the shape `shape`.
#[track_caller]
pub(super) fn matmul_nz<T: Element>(
    on: &impl Dispatch,
    a: &Tensor<T>,
    b: &Tensor<T>,
    shape: &[usize],
) -> Result<Tensor<T>> {
    check("matmul", a.view.layout.expect_nd())?;
    require!(
        "matmul",
        matches!(b.shape(), [(2..), (2..)]),
        "the shape {:?} cannot be multiplied by {:?} in NZ: that must be one matrix of at least two \
         rows and two columns; keep it in ND",
        a.shape(),
        b.shape()
    );
    // The operator takes matrices alone, so a batch becomes more rows.
    let [depth, columns] = b.dims()?;
    let rows = a.len() / depth;
    let a = match a.reshape(&[rows, depth]) {
        Ok(view) => view,
        Err(_) => super::duplicate(on, a)?.reshape(&[rows, depth])?,
    };
    let out = Tensor::<T>::unwritten(on, "matmul", &[rows, columns])?;
    aclnn!(on, aclnnMatmulWeightNz(a, b, out, KEEP_DTYPE), reads: [a, b], fills: [out])?;
    out.reshape(shape)
}
