//! Sorting, and picking the first few of an order.

use super::dense::Dense;
use super::operand::require;
use super::rows::{last_len, row};
use super::types::NUMBERS;
use super::view::View;
use super::walk::split;
use super::{Operand, Plan, Planned};
use crate::DType::*;

/// Sorts along `dim`. NaN is greatest. The mock's sort is stable even if it need not be.
pub fn sort(
    x: Operand,
    _stable: bool,
    dim: i64,
    descending: bool,
    values: Operand,
    indices: Operand,
) -> Planned {
    if values.dtype != x.dtype {
        values.expect_type(NUMBERS)?;
    }
    let axis = x.axis(dim)?;
    first(
        x,
        x.shape.get(axis).copied().unwrap_or(1),
        axis,
        descending,
        values,
        indices,
    )
}

/// The `k` greatest or least along `dim`. The mock sorts them even if it need not.
pub fn top_k(
    x: Operand,
    k: i64,
    dim: i64,
    largest: bool,
    _sorted: bool,
    values: Operand,
    indices: Operand,
) -> Planned {
    values.expect_type(&[x.dtype])?;
    let axis = x.axis(dim)?;
    let len = x.shape.get(axis).copied().unwrap_or(1);
    require!(
        (0..=len as i64).contains(&k),
        "`k` is {k}, but must be from 0 to {len} for dimension {axis} of the shape {:?}",
        x.shape
    );
    first(x, k as usize, axis, largest, values, indices)
}

fn first(
    x: Operand,
    k: usize,
    axis: usize,
    descending: bool,
    values: Operand,
    indices: Operand,
) -> Planned {
    indices.expect_type(&[I64])?;
    let mut shape = x.shape;
    if let Some(len) = shape.get_mut(axis) {
        *len = k;
    }
    values.expect_shape(&shape)?;
    indices.expect_shape(&shape)?;
    Ok(Plan::new(
        [values, indices],
        [x],
        move |[values, indices], [x]| {
            let x = x.with_last(axis);
            let is_short = u32::try_from(last_len(&x)).is_ok();
            let dtype = match x.dtype {
                F32 | F16 | Bf16 if is_short => F32,
                I8 | U8 | I16 | I32 | Bool if is_short => I32,
                F32 | F16 | Bf16 | F64 => F64,
                U64 => U64,
                _ => I64,
            };
            let x = Dense::read(&x, dtype)?;
            // A key holds bits that are ordered as the element is, and then its place.
            let flip = if descending { u64::MAX } else { 0 };
            let short = |bits: u32, at: usize| u64::from(bits ^ flip as u32) << 32 | at as u64;
            let long = |bits: u64, at: usize| u128::from(bits ^ flip) << 64 | at as u128;
            let (short_place, long_place) = (|key| key as u32 as usize, |key| key as usize);
            Dense::write(&values.with_last(axis), dtype, |values| {
                Dense::write(&indices.with_last(axis), I64, |indices| {
                    let out = [values, indices];
                    match dtype {
                        F32 => pick(out, &x, |x, at| short(ordered_f32(x), at), short_place),
                        I32 => pick(out, &x, |x: u32, at| short(x ^ 1 << 31, at), short_place),
                        F64 => pick(out, &x, |x, at| long(ordered_f64(x), at), long_place),
                        U64 => pick(out, &x, long, long_place),
                        _ => pick(out, &x, |x: u64, at| long(x ^ 1 << 63, at), long_place),
                    }
                    Ok(())
                })
            })
        },
    ))
}

macro_rules! ordered {
    ($($name:ident: $float:ty => $bits:ty;)*) => {$(
        /// Bits whose order is the numbers', with both zeros alike and any NaN last.
        fn $name(x: $float) -> $bits {
            let bits = (x + 0.0).to_bits();
            let negative = (bits.cast_signed() >> (<$bits>::BITS - 1)).cast_unsigned();
            if x.is_nan() { <$bits>::MAX } else { bits ^ (negative | !(<$bits>::MAX >> 1)) }
        }
    )*};
}

ordered! {
    ordered_f32: f32 => u32;
    ordered_f64: f64 => u64;
}

/// Fills each row of the contiguous `values` and `indices` with the elements of the least keys.
fn pick<T: bytemuck::Pod + Sync, Key: Ord + Copy>(
    [values, indices]: [&View; 2],
    x: &Dense,
    key: impl Fn(T, usize) -> Key + Sync,
    place: impl Fn(Key) -> usize + Sync,
) {
    let (elements, len, k) = (x.elements::<T>(), last_len(x), last_len(values));
    // Candidates gather until there are so many. Then the `k`th of them bars most of the rest.
    let room = len.min(2 * k + 64);
    split(elements.len() / len, 2 * len + 32 * k, |rows| {
        let mut keys = Vec::with_capacity(room);
        for index in rows {
            let (elements, mut bar) = (&elements[index * len..][..len], None);
            keys.clear();
            for (at, &element) in elements.iter().enumerate() {
                let key = key(element, at);
                if bar.is_none_or(|bar| key < bar) {
                    if keys.len() == room {
                        bar = Some(*keys.select_nth_unstable(k - 1).1);
                        keys.truncate(k);
                    }
                    keys.push(key);
                }
            }
            keys.sort_unstable();
            for (rank, &key) in keys[..k].iter().enumerate() {
                // SAFETY: both views are aligned, and have these rows of `k`.
                unsafe {
                    row(values, k, index)
                        .cast::<T>()
                        .add(rank)
                        .write(elements[place(key)]);
                    row(indices, k, index)
                        .cast::<i64>()
                        .add(rank)
                        .write(place(key) as i64);
                }
            }
        }
    });
}
