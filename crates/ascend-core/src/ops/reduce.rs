//! Reductions and running sums.
//!
//! A reduction works in stages, each of which joins a fixed number of neighbours. So even a single
//! long row is shared among threads, the error of a sum grows slowly, and the order is always the same.

use super::arithmetic::binary_routine;
use super::dense::Dense;
use super::matrix::{Buffer, TILE};
use super::operand::require;
use super::rows::{last_len, row};
use super::tensor::{Dims, MAX_RANK};
use super::types::widest;
use super::view::View;
use super::walk::{assign, map, split};
use super::{Operand, Plan, Planned, Refusal, Scalar};
use crate::DType::{self, *};
use crate::Fault;
use crate::simd::{self, BinaryOp, LANES, ReduceOp, Rounding};

/// For each dimension, whether it is reduced.
type Chosen = [bool; MAX_RANK];

/// The sum over `dims`, or over all if there are none, of `x` as `dtype`.
pub fn sum(x: Operand, dims: &[i64], keep_dims: bool, dtype: DType, out: Operand) -> Planned {
    out.expect_type(&[dtype])?;
    let chosen = choose(x, dims, keep_dims, out)?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let sums = reduce(ReduceOp::Sum, x, dtype, chosen, out)?;
        assign(out, &sums);
        Ok(())
    }))
}

/// The mean over `dims`, or over all if there are none, of `x` as `dtype`.
pub fn mean(x: Operand, dims: &[i64], keep_dims: bool, dtype: DType, out: Operand) -> Planned {
    out.expect_to_hold(dtype)?;
    let chosen = choose(x, dims, keep_dims, out)?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let sums = reduce(ReduceOp::Sum, x, dtype, chosen, out)?;
        let count = Scalar::from((x.len() / out.len()) as f64);
        let div = binary_routine(BinaryOp::Div, F64);
        // SAFETY: `map` passes valid runs of the count's type.
        map([out, &sums], F64, 1, &|out, [sums], len| unsafe {
            div.run_scalar(out, sums, count.bytes().as_ptr(), len)
        });
        Ok(())
    }))
}

/// The greatest element over `dims`, or over all if there are none.
pub fn max(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    extreme(ReduceOp::Max, x, dims, keep_dims, out)
}

/// The least element over `dims`, or over all if there are none.
pub fn min(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    extreme(ReduceOp::Min, x, dims, keep_dims, out)
}

fn extreme(op: ReduceOp, x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Planned {
    out.expect_type(&[x.dtype])?;
    let chosen = choose(x, dims, keep_dims, out)?;
    require!(
        x.shape
            .iter()
            .zip(chosen)
            .all(|(&len, chosen)| len > 0 || !chosen),
        "`{}` has shape {:?}, so a dimension to reduce has no elements",
        x.name,
        x.shape
    );
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let extremes = reduce(op, x, x.dtype, chosen, out)?;
        assign(out, &extremes);
        Ok(())
    }))
}

/// Checks the operands of a reduction.
fn choose(x: Operand, dims: &[i64], keep_dims: bool, out: Operand) -> Result<Chosen, Refusal> {
    let mut chosen = [dims.is_empty(); MAX_RANK];
    for &dim in dims {
        let was_chosen = std::mem::replace(&mut chosen[x.axis(dim)?], true);
        require!(!was_chosen, "the dimensions {dims:?} name one twice");
    }
    let kept = |(&len, chosen)| {
        if chosen {
            keep_dims.then_some(1)
        } else {
            Some(len)
        }
    };
    out.expect_shape(&x.shape.iter().zip(chosen).filter_map(kept).collect())?;
    Ok(chosen)
}

/// Reduces `x` as `dtype`. The result has the shape of `like`, and the [`widest`] type.
fn reduce(
    op: ReduceOp,
    x: &View,
    dtype: DType,
    chosen: Chosen,
    like: &View,
) -> Result<Dense, Fault> {
    let result = Dense::unwritten(like.shape, widest(dtype))?;
    if x.len() == 0 {
        Scalar::from(0.0).with_view(|zero| assign(&result, zero));
        return Ok(result);
    }
    // The elements are taken as `[outer, len, inner]`. Kept dimensions at the end stay there, if they
    // fill a vector.
    let mut end = (0..x.rank())
        .rfind(|&dim| chosen[dim])
        .map_or(0, |dim| dim + 1);
    if x.shape[end..].iter().product::<usize>() < LANES {
        end = x.rank();
    }
    let inner: usize = x.shape[end..].iter().product();
    let mut order: Dims = (0..x.rank()).collect();
    order[..end].sort_by_key(|&dim| chosen[dim]);
    let mut source = Dense::read(&x.permute(&order), dtype)?;

    let group = if inner == 1 { TILE } else { 128 };
    let mut len = x.len() / like.len();
    while len > group {
        let shape = [like.len() / inner, len.div_ceil(group), inner];
        let partial = Dense::unwritten(shape.into_iter().collect(), result.dtype)?;
        stage(op, &partial, &source, [len, group, inner]);
        (source, len) = (partial, shape[1]);
    }
    stage(op, &result, &source, [len, group, inner]);
    Ok(result)
}

/// Joins each `group` of neighbours along the middle of `[outer, len, inner]`. Both are contiguous.
fn stage(op: ReduceOp, dst: &View, src: &View, [len, group, inner]: [usize; 3]) {
    let join = match op {
        ReduceOp::Sum => BinaryOp::Add,
        ReduceOp::Max => BinaryOp::Max,
        ReduceOp::Min => BinaryOp::Min,
    };
    let (join, run) = (binary_routine(join, dst.dtype), simd::reduce(op, src.dtype));
    let widen = simd::cast(dst.dtype, src.dtype, Rounding::TowardZero);
    let (groups, tiles) = (len.div_ceil(group), inner.div_ceil(TILE));
    let work = len.min(group) * inner.min(TILE);
    split(dst.len() / inner * tiles, work, |items| {
        let mut buffer = Buffer::new();
        let buffer = buffer.as_ptr();
        for item in items {
            let (place, column) = (item / tiles, item % tiles * TILE);
            let (first, width) = (place % groups * group, TILE.min(inner - column));
            let mut count = group.min(len - first);
            let from = |index| {
                row(
                    src,
                    1,
                    (place / groups * len + first + index) * inner + column,
                )
            };
            let to = row(dst, 1, place * inner + column);
            // SAFETY: `count` rows of `width` lie in `src`, and one in `dst`, which is this item's
            // alone. The buffer holds a tile, and so a row, or the whole group if rows have one element.
            unsafe {
                if inner > 1 {
                    widen.run(to, from(0), width);
                    for mut next in (1..count).map(from) {
                        if src.dtype != dst.dtype {
                            widen.run(buffer, next, width);
                            next = buffer;
                        }
                        join.run(to, to, next, width);
                    }
                } else if let Some(run) = run {
                    to.cast::<f32>().write(run.run(from(0), count));
                } else {
                    widen.run(buffer, from(0), count);
                    while count > 1 {
                        let half = count / 2;
                        count -= half;
                        join.run(buffer, buffer, buffer.add(count * dst.dtype.size()), half);
                    }
                    to.copy_from(buffer, dst.dtype.size());
                }
            }
        }
    });
}

/// The running sum along `dim` of `x` as `dtype`.
pub fn cumsum(x: Operand, dim: i64, dtype: DType, out: Operand) -> Planned {
    out.expect_type(&[dtype])?;
    out.expect_shape(&x.shape)?;
    let axis = x.axis(dim)?;
    Ok(Plan::new([out], [x], move |[out], [x]| {
        let x = Dense::read(&x.with_last(axis), dtype)?;
        Dense::write(&out.with_last(axis), widest(dtype), |sums| {
            assign(sums, &x);
            match sums.dtype {
                F32 => scan(
                    sums,
                    |sum: f64, x: f32| sum + f64::from(x),
                    |sum| sum as f32,
                ),
                F64 => scan(sums, |sum: f64, x: f64| sum + x, |sum| sum),
                _ => scan(sums, i64::wrapping_add, |sum| sum),
            }
            Ok(())
        })
    }))
}

/// Replaces each row of a contiguous view of `T` by its running sum.
fn scan<T: bytemuck::Pod, Sum: Copy + Default>(
    view: &View,
    add: impl Fn(Sum, T) -> Sum + Sync,
    narrow: impl Fn(Sum) -> T + Sync,
) {
    assert!(size_of::<T>() == view.dtype.size() && view.is_contiguous());
    let len = last_len(view);
    split(view.len() / len, 8 * len, |rows| {
        for index in rows {
            let mut sum = Sum::default();
            // SAFETY: the row is aligned, and this part's alone.
            for x in unsafe { std::slice::from_raw_parts_mut(row(view, len, index).cast(), len) } {
                sum = add(sum, *x);
                *x = narrow(sum);
            }
        }
    });
}
