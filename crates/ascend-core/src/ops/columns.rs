//! Work along lines that are short, or whose elements lie apart. Many such lines are stood side by
//! side, as the columns of a matrix, so that each has a lane of a vector.

use super::matrix::Matrix;
use super::scratch::Scratch;
use super::view::View;
use super::walk::{Walk, try_split};
use crate::simd::LANES;
use crate::{DType, Fault};

/// Dense lines of this length fill vectors well enough by themselves.
pub(super) const SHORT: usize = 2 * LANES;
/// The matrix of longer lines would not stay in the cache.
const LONGEST: usize = 4096;

/// The lines of a result and of an input.
pub(super) struct Columns {
    walk: Walk<2>,
    /// The lines along the walk's first axis.
    planes: [Matrix; 2],
}

impl Columns {
    /// The lines along `axis`, if they are best taken as columns. Neither view is empty, and only
    /// along `axis` may `out` be shorter than `x`.
    pub(super) fn along(axis: usize, out: &View, x: &View) -> Option<Self> {
        let len = *x.shape.get(axis)?;
        if len > LONGEST || (len >= SHORT && x.strides[axis] == 1) {
            return None;
        }
        let others = [out, x].map(|view| view.with_last(axis).leading(x.rank() - 1));
        let mut walk = Walk::new(others.each_ref());
        let across = walk.axes.iter().position(|axis| axis.len >= LANES)?;
        walk.axes.swap(0, across);
        let planes = [(out, 0), (x, 1)].map(|(view, index)| Matrix {
            data: view.data,
            dtype: view.dtype,
            shape: [view.shape[axis], walk.axes[0].len],
            strides: [view.strides[axis], walk.axes[0].strides[index]],
        });
        Some(Self { walk, planes })
    }

    /// Lets `compute` turn dense matrices of `dtype`, whose rows are whole blocks, into results. As
    /// many of the first rows as the result's lines are long count. An element costs `work`.
    pub(super) fn compute(
        &self,
        dtype: DType,
        work: usize,
        compute: &(dyn Fn(Matrix) + Sync),
    ) -> Result<(), Fault> {
        let [len, count] = self.planes[1].shape;
        let most = (LONGEST / len).clamp(2 * LANES, 32 * LANES).min(count);
        let width = most.next_multiple_of(LANES);
        let (tiles, bytes) = (count.div_ceil(width), len * width * dtype.size());
        try_split(self.walk.count(1) * tiles, len * width * work, |items| {
            let mut scratch = Scratch::new(bytes)?;
            let sheet = Matrix::dense(scratch.as_ptr(), dtype, [len, width]);
            for item in items {
                let starts = self.walk.locate(1, item / tiles);
                let [out, x] = [0, 1].map(|index| {
                    let (data, plane) = (starts[index], self.planes[index]);
                    Matrix { data, ..plane }.block([0, item % tiles * width], [len, width])
                });
                // SAFETY: the scratch holds the sheet, and these lines are this item's alone.
                unsafe {
                    if x.shape[1] < width {
                        sheet.data.write_bytes(0, bytes);
                    }
                    sheet.block([0, 0], x.shape).assign(&x);
                    compute(sheet);
                    out.assign(&sheet.block([0, 0], out.shape));
                }
            }
            Ok(())
        })
    }
}
