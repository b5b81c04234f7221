//! The matrix product: its shapes, its batches, and its division among threads.

mod block;
mod linear;
mod tiny;

use super::by_chip::aclnnMatmul;
use super::matrix::Matrix;
use super::operand::require;
use super::tensor::Dims;
use super::view::View;
use super::walk::{Walk, clear, parts_for, try_split};
use super::{Operand, Plan, Planned, Refusal};
use crate::{Fault, simd};
use block::Method;
pub(super) use block::{Reading, sweep};
pub use linear::{addmm, quantised_matmul};

const MAX_RANK: usize = 6;

/// `out = a b`, with broadcasting of all but the last two dimensions. A vector is taken as one row of
/// `a` or one column of `b`.
///
/// Products and sums are in `f32`, whatever lesser precision `cube_math_type` allows. A host that
/// multiplies pairs of `bf16` takes subnormal numbers as zero.
pub fn matmul(a: Operand, b: Operand, out: Operand, cube_math_type: i8) -> Planned {
    aclnnMatmul.check_cube_math(cube_math_type, a.dtype)?;
    out.expect_shape(&product_shape(a, b)?)?;
    let plan = Plan::new([out], [a, b], |[out], [a, b]| {
        let (mut out, mut a, mut b) = (*out, *a, *b);
        if b.rank() == 1 {
            (b, out) = (b.unsqueeze(1), out.unsqueeze(out.rank()));
        }
        if a.rank() == 1 {
            (a, out) = (a.unsqueeze(0), out.unsqueeze(out.rank() - 1));
        }
        multiply(&out, &a, &b)
    });
    Ok(plan.with_own_workspace())
}

fn product_shape(a: Operand, b: Operand) -> Result<Dims, Refusal> {
    for Operand { name, tensor } in [a, b] {
        require!(
            (1..=MAX_RANK).contains(&tensor.rank()),
            "`{name}` has shape {:?}, but must have 1 to {MAX_RANK} dimensions",
            tensor.shape
        );
    }
    let (a_batch, a_matrix) = a.shape.split_at(a.rank().saturating_sub(2));
    let (b_batch, b_matrix) = b.shape.split_at(b.rank().saturating_sub(2));
    let ((rows, a_depth), (b_depth, cols)) =
        (a_matrix.split_at(a_matrix.len() - 1), b_matrix.split_at(1));
    let refuse = |why: &str| {
        let (a_name, b_name) = (a.name, b.name);
        Refusal::Invalid(format!(
            "`{a_name}` of shape {:?} cannot be multiplied by `{b_name}` of shape {:?}: {why}",
            a.shape, b.shape
        ))
    };
    if a_depth != b_depth {
        return Err(refuse(&format!(
            "{} columns meet {} rows",
            a_depth[0], b_depth[0]
        )));
    }
    let batch = Dims::broadcast(a_batch, b_batch)
        .ok_or_else(|| refuse("the batch dimensions do not broadcast"))?;
    Ok(batch.iter().chain(rows).chain(cols).copied().collect())
}

/// All three have two dimensions or more, and `out` is not empty.
pub(super) fn multiply(out: &View, a: &View, b: &View) -> Result<(), Fault> {
    if a.len() == 0 {
        clear(out);
        return Ok(());
    }
    let mut batches = Walk::new(
        [out, a, b]
            .map(|view| view.leading(view.rank() - 2))
            .each_ref(),
    );
    let [mut c, mut a, mut b] = [out, a, b].map(|view| Matrix::last_two(view));

    // Matrices that follow each other and meet the same `b` are one tall matrix.
    let (inner, rows) = (&mut batches.axes[0], c.shape[0]);
    if inner.len > 1 && inner.strides[2] == 0 {
        if rows == 1 {
            [c.strides[0], a.strides[0], _] = inner.strides;
        }
        if inner.strides[..2] == [c.strides[0] * rows, a.strides[0] * rows] {
            let rows = rows * std::mem::replace(&mut inner.len, 1);
            (c.shape[0], a.shape[0]) = (rows, rows);
        }
    }
    if let Some(axis) = tiny::across(&batches, &[c, a, b]) {
        batches.axes.swap(0, axis);
        // SAFETY: the matrices are parts of the views, and no two of `c` share an element.
        return unsafe { tiny::multiply(&batches, [c, a, b]) };
    }
    // The kernels stream the second operand, so a few columns are computed as a few rows.
    let flip = c.shape[1] < c.shape[0].min(simd::LANES);
    if flip {
        (c, a, b) = (c.transposed(), b.transposed(), a.transposed());
    }

    let method = Method::choose(&a, &b);
    let [rows, cols] = c.shape;
    let (count, depth) = (batches.count(0), a.shape[1]);
    // Reading an element of `b` costs half an addition, and so do eight products with it.
    let work = |[rows, cols]: [usize; 2]| (cols * (rows + 8)).saturating_mul(depth) / 16;
    let parts = parts_for(work(c.shape).saturating_mul(count));
    let most = method.block_shape(c.shape, parts.div_ceil(count));
    let (down, along) = (rows.div_ceil(most[0]), cols.div_ceil(most[1]));

    try_split(count * down * along, work(most), |blocks| {
        for index in blocks {
            let [row, col] = [index / along % down * most[0], index % along * most[1]];
            let [c_at, mut a_at, mut b_at] = batches.locate(0, index / along / down);
            if flip {
                (a_at, b_at) = (b_at, a_at);
            }
            let c = Matrix { data: c_at, ..c }.block([row, col], most);
            let a = Matrix { data: a_at, ..a }.block([row, 0], [most[0], depth]);
            let b = Matrix { data: b_at, ..b }.block([0, col], [depth, most[1]]);
            // SAFETY: the blocks are parts of the views, and no two of `c` share an element.
            unsafe { method.multiply(c, a, b)? };
        }
        Ok(())
    })
}

/// `c = a b` on this thread alone, for operators that divide their work themselves.
///
/// # Safety
/// The three must have valid elements and shapes that fit, none of them empty, and `c` must share no
/// element with the others.
pub(super) unsafe fn multiply_here(c: Matrix, a: Matrix, b: Matrix) -> Result<(), Fault> {
    let method = Method::choose(&a, &b);
    let (most, depth) = (method.block_shape(c.shape, 1), a.shape[1]);
    for row in (0..c.shape[0]).step_by(most[0]) {
        for col in (0..c.shape[1]).step_by(most[1]) {
            let (a, b) = (
                a.block([row, 0], [most[0], depth]),
                b.block([0, col], [depth, most[1]]),
            );
            // SAFETY: the caller's promise, for one block.
            unsafe { method.multiply(c.block([row, col], most), a, b)? };
        }
    }
    Ok(())
}
