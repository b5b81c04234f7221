//! The vector unit's conversions, which round in any direction and saturate integers.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use half::{bf16, f16};

use super::block::Float;
use super::cast::{from_f32, map, to_f32};
use super::{Cast, Rounding, Unary, UnaryOp, cast, unary};
use crate::DType;

/// Which neighbour a conversion takes. The values are those of Ascend C's `RoundMode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum RoundMode {
    /// As `Rint`. Only some conversions take it.
    None,
    /// The nearer, or the even one.
    Rint,
    /// The lower.
    Floor,
    /// The higher.
    Ceil,
    /// The nearer, or the one further from 0.
    Round,
    /// The one nearer to 0.
    Trunc,
    /// The odd one.
    Odd,
}

impl RoundMode {
    /// Every mode, in the order of their values.
    pub const ALL: [Self; 7] = {
        use RoundMode::*;
        [None, Rint, Floor, Ceil, Round, Trunc, Odd]
    };
}

/// A routine for each of four directions, in whose `$body` the direction is the constant `$M`.
macro_rules! directed {
    ($mode:expr, $M:ident => $body:expr) => {
        directed!($mode, $M => $body; Floor Ceil Round Trunc)
    };
    ($mode:expr, $M:ident => $body:expr; $($direction:ident)*) => {
        Some(Unary(match $mode {
            $(RoundMode::$direction => {
                const $M: RoundMode = RoundMode::$direction;
                $body
            })*
            _ => unreachable!("the vector unit has no such conversion"),
        }))
    };
}

/// One of the conversions that the vector unit has. From `f32` to `f32`, it rounds to an integer.
pub(crate) fn convert(to: DType, from: DType, mode: RoundMode) -> Cast {
    use DType::*;
    let nearest = matches!(mode, RoundMode::None | RoundMode::Rint);
    let steps = match (from, to) {
        (I32, I16) => [
            Some(Unary(routine!(i32 => i16, |simd, x| {
                map(x, |x: i32| x.clamp(i16::MIN.into(), i16::MAX.into()) as i16)
            }))),
            None,
            None,
        ],
        (I64, I32) => [
            Some(Unary(routine!(i64 => i32, |simd, x| {
                map(x, |x: i64| x.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
            }))),
            None,
            None,
        ],
        (F32, F32) if nearest => [unary(UnaryOp::Rint, F32), None, None],
        _ if nearest => return cast(to, from, Rounding::NearestEven),
        (I32 | I64, F32) => [
            match from {
                I64 => Some(Unary(routine!(i64 => f64, |simd, x| map(x, to_f64_or_odd)))),
                _ => cast(F64, from, Rounding::NearestEven).steps[0],
            },
            None,
            directed!(mode, M => routine!(f64 => f32, |simd, x| map(x, |x| integer_to_f32(x, M)))),
        ],
        (_, F16) => [
            to_f32(from),
            None,
            directed!(mode, M => routine!(f32 => f16, |simd, x| {
                to_f16(f32::widen(simd, x), M)
            }); Floor Ceil Round Trunc Odd),
        ],
        (_, Bf16) => [
            to_f32(from),
            None,
            directed!(mode, M => routine!(f32 => bf16, |simd, x| to_bf16(f32::widen(simd, x), M))),
        ],
        _ => [
            to_f32(from),
            directed!(mode, M => routine!(f32 => f32, |simd, x| whole(f32::widen(simd, x), M).into())),
            from_f32(to),
        ],
    };
    Cast { steps, to, from }
}

#[inline(always)]
fn whole<S: Simd>(x: f32x16<S>, mode: RoundMode) -> f32x16<S> {
    match mode {
        RoundMode::Floor => x.floor(),
        RoundMode::Ceil => x.ceil(),
        RoundMode::Trunc => x.trunc(),
        RoundMode::Round => x.round(),
        // An integer stays. Any other number takes the odd one of its neighbours.
        _ => x
            .simd_eq(x.trunc())
            .select(x, (x * 0.5).floor() * 2.0 + 1.0),
    }
}

/// Rounds to a whole number of the steps that `f16` takes near `x`, so that narrowing is exact.
#[inline(always)]
fn to_f16<S: Simd>(x: f32x16<S>, mode: RoundMode) -> [f16; 16] {
    let power: f32x16<S> = (x.to_bits() & 0x7f80_0000).bitcast();
    let step = power.max(f16::MIN_POSITIVE.to_f32_const()) * (1.0 / 1024.0);
    let rounded = whole(x / step, mode) * step;
    // A mode that goes towards 0 stops at the largest number.
    let largest = f16::MAX.to_f32_const();
    let bounded = match mode {
        RoundMode::Floor => rounded.min(largest),
        RoundMode::Ceil => rounded.max(-largest),
        RoundMode::Round => rounded,
        _ => rounded.min(largest).max(-largest),
    };
    f16::narrow(x.is_finite().select(bounded, x))
}

/// A `bf16` is the high half of an `f32`, so a carry out of the low half is a step away from 0.
#[inline(always)]
fn to_bf16<S: Simd>(x: f32x16<S>, mode: RoundMode) -> [bf16; 16] {
    let bits = x.to_bits();
    let carried = match mode {
        RoundMode::Floor => x.is_sign_negative().select(bits + 0xffff, bits),
        RoundMode::Ceil => x.is_sign_negative().select(bits, bits + 0xffff),
        RoundMode::Round => bits + 0x8000,
        _ => bits,
    };
    bf16::narrow(x.is_nan().select(x, (carried & 0xffff_0000).bitcast()))
}

/// `x`, or if that is too long for an `f64`, a neighbour that rounds to the same `f32` in each mode.
#[inline(always)]
fn to_f64_or_odd(x: i64) -> f64 {
    const LOW: i64 = (1 << (i64::BITS - f64::MANTISSA_DIGITS)) - 1;
    let is_long =
        x.wrapping_add(1 << f64::MANTISSA_DIGITS) as u64 >> (f64::MANTISSA_DIGITS + 1) != 0;
    let x = if is_long {
        (x | (x & LOW).wrapping_add(LOW)) & !LOW
    } else {
        x
    };
    // Few machines convert 64 bits in their vectors.
    f64::from((x >> 32) as i32) * 4_294_967_296.0 + f64::from(x as u32)
}

/// As in [`to_bf16`], a carry out of the bits that an `f32` lacks is a step away from 0.
#[inline(always)]
fn integer_to_f32(x: f64, mode: RoundMode) -> f32 {
    const DROPPED: u64 = (1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) - 1;
    let carry = match mode {
        RoundMode::Floor if x < 0.0 => DROPPED,
        RoundMode::Ceil if x > 0.0 => DROPPED,
        RoundMode::Round => DROPPED.div_ceil(2),
        _ => 0,
    };
    f64::from_bits(x.to_bits().wrapping_add(carry) & !DROPPED) as f32
}
