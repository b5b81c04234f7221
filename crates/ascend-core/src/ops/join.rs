//! Operators that lay tensors into a larger one.

use super::operand::require;
use super::types::promote;
use super::walk::assign;
use super::{Operand, Plan, Planned, Refusal, Scalar};

/// Joins `parts` along `dim`. A part of shape `[0]` fits with any others.
pub fn concat(mut parts: Vec<Operand>, dim: i64, out: Operand) -> Planned {
    let dtype = parts.iter().map(|part| part.dtype).reduce(promote);
    let dtype = dtype.ok_or(Refusal::Invalid("the list of tensors is empty".into()))?;
    out.expect_to_hold(dtype)?;
    let first = parts[0];
    parts.retain(|part| *part.shape != [0]);
    let first = parts.first().copied().unwrap_or(first);
    require!(
        first.rank() > 0,
        "a tensor with no dimensions cannot be joined"
    );
    let axis = first.axis(dim)?;
    let mut shape = first.shape;
    shape[axis] = 0;
    for part in &parts {
        let mut lens = part.shape.iter().zip(first.shape.iter()).enumerate();
        require!(
            part.rank() == first.rank() && lens.all(|(dim, (a, b))| a == b || dim == axis),
            "the shapes {:?} and {:?} differ in more than dimension {axis}",
            first.shape,
            part.shape
        );
        shape[axis] = shape[axis].saturating_add(part.shape[axis]);
    }
    out.expect_shape(&shape)?;
    Ok(Plan::of_lists(&[out], &parts, move |out, parts| {
        let mut start = 0;
        for part in parts {
            assign(&out[0].narrow(axis, start, part.shape[axis]), part);
            start += part.shape[axis];
        }
        Ok(())
    }))
}

/// Surrounds `x` with `value`. `widths` has a pair, before and after, for each dimension from the
/// last backwards. A negative width cuts.
pub fn pad(x: Operand, widths: &[i64], value: Scalar, out: Operand) -> Planned {
    out.expect_type(&[x.dtype])?;
    let (pairs, odd) = widths.as_chunks::<2>();
    require!(
        odd.is_empty() && pairs.len() <= x.rank(),
        "`pad` is {widths:?}, but must have at most one pair for each dimension of the shape {:?}",
        x.shape
    );
    let mut shape = x.shape;
    for (len, &[before, after]) in shape.iter_mut().rev().zip(pairs) {
        let [old, before, after] = [*len as i64, before, after].map(i128::from);
        require!(
            old + before.min(0) + after.min(0) >= 0,
            "`pad` is {widths:?}, which cuts more than the shape {:?} has",
            x.shape
        );
        *len = usize::try_from(old + before + after).unwrap_or(usize::MAX);
    }
    out.expect_shape(&shape)?;
    require!(
        out.len() > 0 || widths.iter().all(|&width| width <= 0),
        "`pad` is {widths:?}, but cannot add to a result of shape {shape:?}, which is empty"
    );
    let (pairs, value) = (pairs.to_vec(), value.to(x.dtype));
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let (mut middle, mut kept) = (*out, *x);
        for (axis, &[before, after]) in (0..x.rank()).rev().zip(&pairs) {
            let cut = [before, after].map(|width| width.min(0).unsigned_abs() as usize);
            let [before, after] = [before, after].map(|width| width.max(0) as usize);
            let len = x.shape[axis] - cut[0] - cut[1];
            value.with_view(|value| {
                assign(&middle.narrow(axis, 0, before), value);
                assign(&middle.narrow(axis, before + len, after), value);
            });
            (middle, kept) = (
                middle.narrow(axis, before, len),
                kept.narrow(axis, cut[0], len),
            );
        }
        assign(&middle, &kept);
        Ok(())
    }))
}
