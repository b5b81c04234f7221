//! Batches of matrices that are too small to fill vectors. Each product gets a lane instead.

use crate::Fault;
use crate::ops::floats::Sheet;
use crate::ops::matrix::Matrix;
use crate::ops::walk::{Walk, try_split};
use crate::simd::{LANES, Lanewise};

/// The most elements of a product's three matrices.
const MOST: usize = 768;

/// The axis of `batches` whose products should share vectors, if there is one.
pub(super) fn across(batches: &Walk<3>, matrices: &[Matrix; 3]) -> Option<usize> {
    if matrices.iter().map(Matrix::len).sum::<usize>() > MOST {
        return None;
    }
    batches.axes.iter().position(|axis| axis.len >= LANES / 2)
}

/// `c = a b` at each place of `batches`, whose first axis goes across the lanes.
///
/// # Safety
/// At each place the three must have valid elements and shapes that fit, and no `c` may share an
/// element with another matrix.
pub(super) unsafe fn multiply(batches: &Walk<3>, matrices: [Matrix; 3]) -> Result<(), Fault> {
    let ([c, a, b], across) = (matrices, batches.axes[0]);
    let (elements, depth) = (c.len() + a.len() + b.len(), a.shape[1]);
    let offsets = Vec::from_iter((0..depth).map(|row| row * b.shape[1]));
    let tiles = across.len.div_ceil(LANES);
    try_split(batches.count(1) * tiles, 4 * elements * LANES, |items| {
        let mut sheet = Sheet::new(elements * LANES)?;
        let sheet = sheet.matrix([elements, LANES]);
        let firsts = [0, c.len(), c.len() + a.len()];
        for item in items {
            let first = item % tiles * LANES;
            let starts = batches.locate(0, item / tiles * across.len + first);
            let lanes = LANES.min(across.len - first);
            // Gives `copy` each row of an operand, in the sheet and in the batch, with a column for
            // each lane. Dense rows count as one.
            let for_rows = |index: usize, copy: &dyn Fn(Matrix, Matrix)| {
                let matrix = Matrix {
                    data: starts[index],
                    ..matrices[index]
                };
                let (rows, len, step) = match matrix.is_dense() {
                    true => (1, matrix.len(), 1),
                    false => (matrix.shape[0], matrix.shape[1], matrix.strides[1]),
                };
                for row in 0..rows {
                    let (shape, strides) = ([len, lanes], [step, across.strides[index]]);
                    let own = Matrix {
                        data: matrix.at(row, 0),
                        shape,
                        strides,
                        ..matrix
                    };
                    copy(sheet.block([firsts[index] + row * len, 0], shape), own);
                }
            };
            let products = Lanewise {
                shape: c.shape,
                weights: sheet.at(firsts[1], 0).cast(),
                weight_step: depth,
                src: sheet.at(firsts[2], 0).cast(),
                src_steps: [0, 1],
                offsets: &offsets,
                start: [0.0; LANES],
            };
            // SAFETY: the caller's promise. The sheet holds all three, and these results are this
            // item's alone.
            unsafe {
                for index in [1, 2] {
                    for_rows(index, &|staged, own| staged.assign(&own));
                }
                products.run(sheet.data.cast());
                for_rows(0, &|staged, own| own.assign(&staged));
            }
        }
        Ok(())
    })
}
