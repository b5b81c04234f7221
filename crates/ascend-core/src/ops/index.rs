//! Operators that read or write elements by index. An index out of range is a fault.

use std::sync::atomic::{AtomicBool, Ordering};

use super::dense::Dense;
use super::operand::require;
use super::rows::{last_len, row};
use super::tensor::MAX_RANK;
use super::types::widest;
use super::view::View;
use super::walk::{assign, split};
use super::{Operand, Plan, Planned, Refusal};
use crate::DType::*;
use crate::{Fault, FaultKind, simd};

/// Evaluates `$body` with `$T` as an integer of `$size` bytes.
macro_rules! by_size {
    ($size:expr, $T:ident => $body:expr) => {
        by_size!($size, $T => $body; 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($size:expr, $T:ident => $body:expr; $($bytes:tt $type:ty),*) => {
        match $size {
            $($bytes => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// The indices, which must not be empty, as `i64` below `len`.
pub(super) fn checked(indices: &View, len: usize) -> Result<Dense, Fault> {
    let dense = Dense::read(indices, I64)?;
    let all = dense.elements::<i64>();
    let (last, has_bad) = (len as i64 - 1, AtomicBool::new(false));
    split(all.len(), 1, |part| {
        simd::vectorized(
            #[inline(always)]
            || {
                // Either is negative for a bad index. A loop with no exit is vectorised.
                let signs = all[part]
                    .iter()
                    .map(|&index| index | last.wrapping_sub(index));
                has_bad.fetch_or(signs.fold(0, |all, one| all | one) < 0, Ordering::Relaxed);
            },
        )
    });
    let find = || all.iter().position(|&index| index as u64 >= len as u64);
    match has_bad.into_inner().then(find).flatten() {
        None => Ok(dense),
        Some(place) => {
            let index = all[place];
            let why = format!("index {index}, at place {place}, is out of range for {len} rows");
            Err(Fault::new(FaultKind::AiCore, why))
        }
    }
}

/// Where `view` has each row of the shape `rows` from `first` on, in elements, but at 0 along
/// `skipped`.
fn starts(
    view: &View,
    rows: &[usize],
    first: usize,
    skipped: Option<usize>,
) -> impl Iterator<Item = usize> + use<> {
    // The length, stride and place along each dimension but the last, the innermost first.
    let (mut axes, mut index) = ([(1, 0, 0); MAX_RANK], first);
    for (axis, (dim, &len)) in axes.iter_mut().zip(rows.iter().enumerate().rev().skip(1)) {
        let stride = if Some(dim) == skipped {
            0
        } else {
            view.strides[dim]
        };
        (*axis, index) = ((len, stride, index % len), index / len);
    }
    let mut next: usize = axes.iter().map(|(_, stride, place)| stride * place).sum();
    std::iter::repeat_with(move || {
        let start = next;
        for (len, stride, place) in &mut axes {
            if *place + 1 < *len {
                (*place, next) = (*place + 1, next + *stride);
                break;
            }
            (next, *place) = (next - *place * *stride, 0);
        }
        start
    })
}

/// Checks that `index` has the rank of `x`, and is no longer but along `free`.
fn expect_within(index: Operand, x: Operand, free: Option<usize>) -> Result<(), Refusal> {
    index.expect_type(&[I32, I64])?;
    let mut lens = index.shape.iter().zip(x.shape.iter()).enumerate();
    require!(
        index.rank().max(1) == x.rank().max(1)
            && lens.all(|(dim, (len, most))| len <= most || Some(dim) == free),
        "`{}` has shape {:?}, which does not fit in the shape {:?} of `{}`",
        index.name,
        index.shape,
        x.shape,
        x.name
    );
    Ok(())
}

/// Each element of `out` is that of `x` at its own place, but at `index` along `dim`.
pub fn gather(x: Operand, dim: i64, index: Operand, out: Operand) -> Planned {
    let axis = x.axis(dim)?;
    expect_within(index, x, Some(axis))?;
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&index.shape)?;
    require!(
        x.len() > 0 || index.len() == 0,
        "`{}` has shape {:?}, and so no element to gather",
        x.name,
        x.shape
    );
    Ok(Plan::new([out], [x, index], move |[out], [x, index]| {
        let x = &x.at_least_vector();
        let dense = checked(index, x.shape[axis])?;
        let (indices, len) = (dense.elements::<i64>(), last_len(index));
        let (across, last) = (x.strides[axis], x.rank() - 1);
        let along = if axis == last { 0 } else { x.strides[last] };
        Dense::write(out, x.dtype, |out| {
            split(indices.len(), 4, |places| {
                // Captured values would be loaded again after each write.
                let (from, to, len, along, across) = (x.data, out.data, len, along, across);
                let mut starts = starts(x, &index.shape, places.start / len, Some(axis));
                let (mut at, mut first, all) =
                    (places.start, places.start % len, &indices[..places.end]);
                by_size!(x.dtype.size(), T => while at < all.len() && let Some(start) = starts.next() {
                    let run = &all[at..all.len().min(at - first + len)];
                    for (step, &index) in run.iter().enumerate() {
                        let place = start + (first + step) * along + index as usize * across;
                        // SAFETY: the index is checked, and the other dimensions fit in `x`.
                        unsafe { to.cast::<T>().add(at + step).write(from.cast::<T>().add(place).read()) };
                    }
                    (at, first) = (at + run.len(), 0);
                });
            });
            Ok(())
        })
    }))
}

/// The slices of `x` along `dim` that the vector `index` names.
pub fn index_select(x: Operand, dim: i64, index: Operand, out: Operand) -> Planned {
    let axis = x.axis(dim)?;
    index.expect_type(&[I32, I64])?;
    require!(
        index.rank() <= 1 && (x.rank() > 0 || index.len() == 1),
        "`{}` has shape {:?}, but must be a vector of indices into the shape {:?}",
        index.name,
        index.shape,
        x.shape
    );
    let mut shape = x.shape;
    if let Some(len) = shape.get_mut(axis) {
        *len = index.len();
    }
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&shape)?;
    Ok(Plan::new([out], [x, index], move |[out], [x, index]| {
        pick_slices(out, &x.at_least_vector(), axis, index)
    }))
}

/// Fills `out`, which is not empty, with the slices of `x` along `axis` that `index` names.
pub(super) fn pick_slices(out: &View, x: &View, axis: usize, index: &View) -> Result<(), Fault> {
    let (len, width) = (x.shape[axis], x.shape[axis + 1..].iter().product());
    let (dense, x) = (checked(index, len)?, Dense::read(x, x.dtype)?);
    let (indices, x) = (dense.elements::<i64>(), &*x);
    Dense::write(out, x.dtype, |out| {
        split(out.len() / width, width + 2, |mut places| {
            while !places.is_empty() {
                let (at, first) = (places.start, places.start % indices.len());
                let run = &indices[first..indices.len().min(first + places.len())];
                let from = row(x, width, at / indices.len() * len);
                let (to, bytes) = (row(out, width, at), width * x.dtype.size());
                let copy = |bytes: usize| {
                    for (step, &index) in run.iter().enumerate() {
                        // SAFETY: both views are contiguous, and the index is checked.
                        unsafe {
                            let from = from.add(index as usize * bytes);
                            to.add(step * bytes).copy_from_nonoverlapping(from, bytes);
                        }
                    }
                };
                // A length that is a constant needs no call.
                match width {
                    1 => by_size!(bytes, T => copy(size_of::<T>())),
                    _ => copy(bytes),
                }
                places.start += run.len();
            }
        });
        Ok(())
    })
}

/// [`scatter`], adding.
pub fn scatter_add(x: Operand, dim: i64, index: Operand, src: Operand, out: Operand) -> Planned {
    scatter(x, dim, index, src, 1, out)
}

/// `out` is `x`, with each element of `src` put at its own place, but at `index` along `dim`. It
/// replaces what is there if `reduce` is 0, is added if that is 1, and multiplies if that is 2.
pub fn scatter(
    x: Operand,
    dim: i64,
    index: Operand,
    src: Operand,
    reduce: i64,
    out: Operand,
) -> Planned {
    src.expect_type(&[x.dtype])?;
    out.expect_type(&[x.dtype])?;
    out.expect_shape(&x.shape)?;
    let axis = x.axis(dim)?;
    expect_within(index, x, Some(axis))?;
    expect_within(index, src, None)?;
    require!(
        (0..3).contains(&reduce),
        "`reduce` is {reduce}, but must be 0, 1 or 2"
    );
    Ok(Plan::new(
        [out],
        [x, index, src],
        move |[out], [x, index, src]| {
            let dtype = if reduce == 0 {
                x.dtype
            } else {
                widest(x.dtype)
            };
            let src = Dense::read(src, dtype)?;
            Dense::write(out, dtype, |out| {
                assign(out, x);
                if index.len() == 0 {
                    return Ok(());
                }
                let [out, index, src] =
                    [out, index, &src].map(|view| view.at_least_vector().with_last(axis));
                let (views, index) = ([&out, &src], &checked(&index, last_len(&out))?);
                match (reduce, dtype) {
                    (0, _) => by_size!(dtype.size(), T => put(views, index, |_, new: T| new)),
                    (1, F32) => put(views, index, |old: f32, new| old + new),
                    (1, F64) => put(views, index, |old: f64, new| old + new),
                    (1, _) => put(views, index, i64::wrapping_add),
                    (_, F32) => put(views, index, |old: f32, new| old * new),
                    (_, F64) => put(views, index, |old: f64, new| old * new),
                    _ => put(views, index, i64::wrapping_mul),
                }
                Ok(())
            })
        },
    ))
}

/// Scatters along the last dimension, with indices that are [`checked`]. Rows do not meet, so each is
/// done in order by one thread.
fn put<T: bytemuck::Pod>([out, src]: [&View; 2], index: &Dense, join: impl Fn(T, T) -> T + Sync) {
    assert!(size_of::<T>() == out.dtype.size() && out.dtype == src.dtype);
    let (indices, shape, len) = (index.elements::<i64>(), &index.shape, last_len(index));
    split(indices.len() / len, 4 * len, |rows| {
        let [out_step, src_step] = [out, src].map(|view| view.strides[view.rank() - 1]);
        let [to, from] = [out, src].map(|view| {
            let data = view.data.cast::<T>();
            starts(view, shape, rows.start, None).map(move |start| data.wrapping_add(start))
        });
        let rows = indices[rows.start * len..rows.end * len].chunks_exact(len);
        for ((to, from), indices) in to.zip(from).zip(rows) {
            for (step, &index) in indices.iter().enumerate() {
                // SAFETY: the index is checked, and the other dimensions fit in both views.
                unsafe {
                    let to = to.add(index as usize * out_step);
                    to.write(join(to.read(), from.add(step * src_step).read()));
                }
            }
        }
    });
}
