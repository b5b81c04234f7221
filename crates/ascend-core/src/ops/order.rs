//! Sorting, and picking the first few of an order.

use std::sync::Mutex;

use super::dense::Dense;
use super::operand::require;
use super::rows::{last_len, row};
use super::types::NUMBERS;
use super::view::View;
use super::walk::{parts_for, split};
use super::{Operand, Plan, Planned};
use crate::DType::*;
use crate::{pool, simd};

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
            let flip = if descending { u64::MAX } else { 0 };
            Dense::write(&values.with_last(axis), dtype, |values| {
                Dense::write(&indices.with_last(axis), I64, |indices| {
                    let out = [values, indices];
                    match dtype {
                        F32 => pick(out, &x, |x| ordered_f32(x) ^ flip as u32),
                        I32 => pick(out, &x, |x: u32| x ^ 1 << 31 ^ flip as u32),
                        F64 => pick(out, &x, |x| ordered_f64(x) ^ flip),
                        _ => {
                            let flip = flip ^ u64::from(dtype == I64) << 63;
                            pick(out, &x, |x: u64| x ^ flip)
                        }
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
        #[inline(always)]
        pub(super) fn $name(x: $float) -> $bits {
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

/// Bits that are ordered as an element is.
trait Bits: Ord + Copy {
    /// Those bits, and then the element's place.
    type Key: Ord + Copy + Send;

    fn key(self, place: usize) -> Self::Key;
    fn split(key: Self::Key) -> (Self, usize);
}

macro_rules! bits {
    ($($bits:ty => $key:ty),*) => {$(
        impl Bits for $bits {
            type Key = $key;

            fn key(self, place: usize) -> $key {
                <$key>::from(self) << Self::BITS | place as $key
            }

            fn split(key: $key) -> (Self, usize) {
                ((key >> Self::BITS) as Self, key as Self as usize)
            }
        }
    )*};
}

bits!(u32 => u64, u64 => u128);

/// Sorts `keys`, on as many as `threads`.
fn sort_keys<Key: Ord + Send>(keys: &mut [Key], threads: usize) {
    if threads < 2 || parts_for(8 * keys.len()) < 4 {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    let halves = [low, high].map(Mutex::new);
    pool::for_each(2, |half| {
        let mut keys = halves[half].lock().expect("a half has one user");
        sort_keys(&mut keys, threads.div_ceil(2));
    });
}

/// Fills each row of the contiguous `values` and `indices` with the elements of the least `bits`.
fn pick<T: bytemuck::Pod + Sync, B: Bits>(
    [values, indices]: [&View; 2],
    x: &Dense,
    bits: impl Fn(T) -> B + Sync,
) {
    /// So many elements are held against the bar at once.
    const SPAN: usize = 32;
    let (elements, len, k) = (x.elements::<T>(), last_len(x), last_len(values));
    let (count, place) = (elements.len() / len, |key| B::split(key).1);
    // Candidates gather until there are so many. Then the `k`th of them bars most of the rest.
    let room = len.min(2 * k + SPAN);
    split(count, 2 * len + 32 * k, |rows| {
        let mut keys = Vec::with_capacity(room + SPAN);
        for index in rows {
            let (first, rest) = elements[index * len..][..len].split_at(room);
            keys.clear();
            keys.extend((0..).zip(first).map(|(at, &x)| bits(x).key(at)));
            let mut bar = bits(first[0]);
            simd::vectorized(
                #[inline(always)]
                || {
                    for (start, span) in (room..).step_by(SPAN).zip(rest.chunks(SPAN)) {
                        if keys.len() >= room {
                            bar = B::split(*keys.select_nth_unstable(k - 1).1).0;
                            keys.truncate(k);
                        }
                        // An element that equals the bar comes after it, and so loses.
                        if span.iter().fold(bar, |least, &x| least.min(bits(x))) < bar {
                            let all = (start..).zip(span).map(|(at, &x)| (bits(x), at));
                            keys.extend(all.filter(|x| x.0 < bar).map(|(x, at)| x.key(at)));
                        }
                    }
                },
            );
            sort_keys(&mut keys, pool::threads() / count);
            let elements = &elements[index * len..][..len];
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
