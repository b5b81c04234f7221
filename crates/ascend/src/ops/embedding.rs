//! Looking rows up by index.

use super::aclnn::aclnn;
use crate::kernel::{Global, VecIn, VecOut, VectorCore};
use crate::tensor::{check, require};
use crate::{Dispatch, Element, Result, Tensor, kernel, launch, ops};

const TILE: usize = 1024;

/// The rows of the matrix `table` that `indices` names. The result has the shape of `indices`, and then
/// the length of a row.
///
/// An index that is negative or past the last row reads nothing out of bounds. It is a device fault,
/// which the next synchronise or download reports.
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

    // CANN does not check each index, and carries on after a fault. So the operator gets a copy
    // that holds only zeros and indices that have passed.
    let mut passed = Tensor::zeros(on, indices.shape())?;
    let blocks = indices
        .len()
        .div_ceil(TILE)
        .clamp(1, on.device().vector_cores());
    launch!(check_indices<<<blocks, on>>>(rows as i64, &ops::contiguous(on, indices)?, &mut passed))?;

    let out = Tensor::unwritten(on, NAME, &shape)?;
    aclnn!(on, aclnnEmbedding(table, passed, out), reads: [table, passed], fills: [out])?;
    Ok(out)
}

#[kernel]
fn check_indices(core: VectorCore, rows: i64, indices: &Global<i64>, passed: &mut Global<i64>) {
    let tiles = core.tiles(indices.len(), TILE);
    let pipe = core.pipe();
    let inputs = pipe.queue::<VecIn, i64>(1, TILE);
    let outputs = pipe.queue::<VecOut, i64>(1, TILE);
    for tile in tiles {
        inputs.alloc().load(indices, tile).enque();
        let given = inputs.deque();
        let mut good = outputs.alloc();
        for at in 0..tile.len() {
            let index = given.get(at);
            assert!(
                index >= 0 && index < rows,
                "index {index} is out of range for a table of {rows} rows"
            );
            good.set(at, index);
        }
        good.enque();
        outputs.deque().store(passed, tile);
    }
}
