//! Operators that read or write elements by index.

use super::aclnn::aclnn;
use crate::kernel::{Global, VecIn, VecOut, VectorCore};
use crate::tensor::{Checked, check, require};
use crate::{Dispatch, Element, Result, Tensor, kernel, launch, ops};

/// The most indices that are checked one by one.
const FEW: usize = 256;

/// The rows of the matrix `table` that `indices` names. The result has the shape of `indices`, and then
/// the length of a row.
///
/// An index that is negative or past the last row reads nothing out of bounds. It is a device fault,
/// which the next synchronise or download reports.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) unless `table` has two dimensions, and a row if
/// there is an index. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnEmbedding")]
#[track_caller]
pub fn embedding<T: Element>(
    on: &impl Dispatch,
    table: &Tensor<T>,
    indices: &Tensor<i64>,
) -> Result<Tensor<T>> {
    const NAME: &str = "embedding";
    require!(
        NAME,
        matches!(*table.shape(), [rows, _] if rows > 0 || indices.is_empty()),
        "indices of shape {:?} need a table with two dimensions and some rows, not one of shape {:?}",
        indices.shape(),
        table.shape()
    );
    let [rows, width] = table.dims()?;
    let shape = check(NAME, indices.view.layout.shape.extended(&[width]))?;

    let passed = checked(on, NAME, indices, rows)?;
    let out = Tensor::unwritten(on, NAME, &shape)?;
    aclnn!(on, aclnnEmbedding(table, passed, out), reads: [table, passed], fills: [out])?;
    Ok(out)
}

/// The slices of `x` along `dim` that the vector `indices` names. An index out of range is a device
/// fault, as for [`embedding`].
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`, or `indices` is no
/// vector, or points into an empty dimension. Also as for [any operator](crate::ops#errors).
#[doc(alias = "aclnnIndexSelect")]
#[track_caller]
pub fn index_select<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
    indices: &Tensor<i64>,
) -> Result<Tensor<T>> {
    const NAME: &str = "index_select";
    let (len, mut shape) = (check(NAME, x.view.layout.dim(dim))?, x.view.layout.shape);
    require!(
        NAME,
        indices.shape().len() == 1,
        "the indices into the shape {shape:?} must be a vector, not of shape {:?}",
        indices.shape()
    );
    shape[dim] = indices.len();
    let passed = checked(on, NAME, indices, len)?;
    let out = Tensor::unwritten(on, NAME, &shape)?;
    aclnn!(on, aclnnIndexSelect(x, dim as i64, passed, out), reads: [x, passed], fills: [out])?;
    Ok(out)
}

/// Picks an element of `x` for each of `indices`, which replaces its own index along `dim`. With
/// `dim` 1 of a matrix, `result[i][j]` is `x[i][indices[i][j]]`. An index out of range is a device
/// fault, as for [`embedding`].
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if there is no dimension `dim`, or if `indices` has
/// another rank than `x`, is longer in another dimension, or points into an empty one. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnGather")]
#[track_caller]
pub fn gather<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
    indices: &Tensor<i64>,
) -> Result<Tensor<T>> {
    const NAME: &str = "gather";
    let len = check(NAME, x.view.layout.dim(dim))?;
    check(NAME, expect_within(indices.shape(), x.shape(), Some(dim)))?;
    let passed = checked(on, NAME, indices, len)?;
    let out = Tensor::unwritten(on, NAME, indices.shape())?;
    aclnn!(on, aclnnGather(x, dim as i64, passed, out), reads: [x, passed], fills: [out])?;
    Ok(out)
}

/// A copy of `x` with elements of `source` put in, as the reverse of [`gather`]. With `dim` 1 of a
/// matrix, `result[i][indices[i][j]]` is `source[i][j]`. If indices repeat, a card may keep any of
/// their elements. An index out of range is a device fault, as for [`embedding`].
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [`gather`], and [`Error::Operands`](crate::Error::Operands) if `indices` has another rank
/// than `source`, or is longer in any dimension.
#[doc(alias = "aclnnScatter")]
#[track_caller]
pub fn scatter<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
    indices: &Tensor<i64>,
    source: &Tensor<T>,
) -> Result<Tensor<T>> {
    let (passed, out) = for_scatter(on, "scatter", x, dim, indices, source)?;
    aclnn!(on, aclnnScatter(x, dim as i64, passed, source, 0, out), reads: [x, passed, source], fills: [out])?;
    Ok(out)
}

/// As [`scatter`], but each element is added to what is there.
///
/// Returns before the work runs.
///
/// # Errors
///
/// As for [`scatter`].
#[doc(alias = "aclnnScatterAdd")]
#[track_caller]
pub fn scatter_add<T: Element>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    dim: usize,
    indices: &Tensor<i64>,
    source: &Tensor<T>,
) -> Result<Tensor<T>> {
    let (passed, out) = for_scatter(on, "scatter_add", x, dim, indices, source)?;
    aclnn!(on, aclnnScatterAdd(x, dim as i64, passed, source, out), reads: [x, passed, source], fills: [out])?;
    Ok(out)
}

/// The checked indices, and room for the result.
#[track_caller]
fn for_scatter<T: Element>(
    on: &impl Dispatch,
    name: &'static str,
    x: &Tensor<T>,
    dim: usize,
    indices: &Tensor<i64>,
    source: &Tensor<T>,
) -> Result<(Tensor<i64>, Tensor<T>)> {
    let len = check(name, x.view.layout.dim(dim))?;
    check(name, expect_within(indices.shape(), x.shape(), Some(dim)))?;
    check(name, expect_within(indices.shape(), source.shape(), None))?;
    Ok((
        checked(on, name, indices, len)?,
        Tensor::unwritten(on, name, x.shape())?,
    ))
}

/// Fails unless `indices` has the rank of `shape`, and is no longer but along `free`.
fn expect_within(indices: &[usize], shape: &[usize], free: Option<usize>) -> Checked<()> {
    let is_too_long = |&dim: &usize| indices[dim] > shape[dim] && Some(dim) != free;
    let why = match indices.len() == shape.len() {
        true => (0..shape.len())
            .find(is_too_long)
            .map(|dim| format!("dimension {dim} is longer")),
        false => Some("the numbers of dimensions differ".into()),
    };
    why.map_or(Ok(()), |why| {
        Err(format!(
            "indices of shape {indices:?} do not fit the shape {shape:?}: {why}"
        ))
    })
}

/// CANN does not check each index, and carries on after a fault. So an operator gets this copy, which
/// holds only indices that are in range.
#[track_caller]
fn checked(
    on: &impl Dispatch,
    name: &'static str,
    indices: &Tensor<i64>,
    len: usize,
) -> Result<Tensor<i64>> {
    require!(
        name,
        len > 0 || indices.is_empty(),
        "indices of shape {:?} cannot point into a dimension of length 0",
        indices.shape()
    );
    // The kernel has only the scalar unit for `i64`. Of many indices, it gets the two extremes.
    if indices.len() > FEW {
        checked(on, name, &ops::min(on, indices, &[])?, len)?;
        checked(on, name, &ops::max(on, indices, &[])?, len)?;
        return ops::clamp(on, indices, 0, len as i64 - 1);
    }
    let mut passed = Tensor::zeros(on, indices.shape())?;
    launch!(check_indices<<<1, on>>>(len as i64, &ops::contiguous(on, indices)?, &mut passed))?;
    Ok(passed)
}

#[kernel]
fn check_indices(core: VectorCore, len: i64, indices: &Global<i64>, passed: &mut Global<i64>) {
    let tiles = core.tiles(indices.len(), FEW);
    let pipe = core.pipe();
    let inputs = pipe.queue::<VecIn, i64>(1, FEW);
    let outputs = pipe.queue::<VecOut, i64>(1, FEW);
    for tile in tiles {
        inputs.alloc().load(indices, tile).enque();
        let given = inputs.deque();
        let mut good = outputs.alloc();
        for at in 0..tile.len() {
            let index = given.get(at);
            assert!(
                index >= 0 && index < len,
                "index {index} is out of range for a dimension of length {len}"
            );
            good.set(at, index);
        }
        good.enque();
        outputs.deque().store(passed, tile);
    }
}
