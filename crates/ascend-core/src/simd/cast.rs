//! Conversion between any two element types.
//!
//! Only conversions to and from `f32`, `f64`, `i32` and `i64` are compiled. The others chain those.

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, u32x16};
use half::{bf16, f16};

use super::block::{Block, Float, LANES};
use super::{Unary, UnaryOp, unary};
use crate::DType;

/// How a float becomes an integer. Conversion to a float always rounds to nearest even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest integer, with ties to even.
    NearestEven,
    /// Dropping the fraction, as `as` does.
    TowardZero,
}

/// A conversion, from [`cast`].
#[derive(Clone, Copy, Debug)]
pub struct Cast {
    pub(super) steps: [Option<Unary>; 3],
    pub(super) to: DType,
    pub(super) from: DType,
}

/// A routine that converts each element with an expression, which the compiler vectorises.
macro_rules! each {
    ($From:ty => $To:ty, |$x:ident| $body:expr) => {
        routine!($From => $To, |simd, block| map(block, |$x: $From| -> $To { $body }))
    };
}

/// The routine from the integer type or `bool` that `$from` names to `$To`.
macro_rules! from_integer {
    ($from:expr => $To:ty) => {
        match $from {
            DType::I8 => each!(i8 => $To, |x| x as $To),
            DType::U8 => each!(u8 => $To, |x| x as $To),
            DType::I16 => each!(i16 => $To, |x| x as $To),
            DType::U16 => each!(u16 => $To, |x| x as $To),
            DType::I32 => each!(i32 => $To, |x| x as $To),
            DType::U32 => each!(u32 => $To, |x| x as $To),
            DType::I64 => each!(i64 => $To, |x| x as $To),
            DType::U64 => each!(u64 => $To, |x| x as $To),
            _ => each!(u8 => $To, |x| u8::from(x != 0).into()),
        }
    };
}

/// The conversion of `from` to `to`. As with `as`, a float saturates at an integer's limits, NaN
/// becomes 0, and an integer wraps. Anything but 0 is true. `f16` and `bf16` are reached through
/// `f32`.
pub fn cast(to: DType, from: DType, rounding: Rounding) -> Cast {
    let in_f32 = |dtype| matches!(dtype, DType::F32 | DType::F16 | DType::Bf16);
    let is_float = |dtype| in_f32(dtype) || dtype == DType::F64;
    let rounds = rounding == Rounding::NearestEven && !is_float(to) && to != DType::Bool;
    let steps = if to == from {
        [None; 3]
    } else if in_f32(to) || in_f32(from) {
        let round = unary(UnaryOp::Rint, DType::F32).filter(|_| rounds);
        [to_f32(from), round, from_f32(to)]
    } else if from == DType::F64 {
        let round = rounds.then_some(Unary(each!(f64 => f64, |x| x.round_ties_even())));
        [None, round, Some(from_f64(to))]
    } else if to == DType::F64 {
        [Some(Unary(from_integer!(from => f64))), None, None]
    } else if to.size() == from.size() && to != DType::Bool && from != DType::Bool {
        [None; 3]
    } else if to.size().max(from.size()) <= size_of::<i32>() {
        [to_i32(from), None, from_i32(to)]
    } else {
        [to_i64(from), None, from_i64(to)]
    };
    Cast { steps, to, from }
}

// An integer wraps, so its sign matters only where it is widened.

fn to_i32(from: DType) -> Option<Unary> {
    Some(Unary(match from {
        DType::I8 => each!(i8 => i32, |x| x.into()),
        DType::U8 => each!(u8 => i32, |x| x.into()),
        DType::I16 => each!(i16 => i32, |x| x.into()),
        DType::U16 => each!(u16 => i32, |x| x.into()),
        DType::Bool => each!(u8 => i32, |x| (x != 0).into()),
        _ => return None,
    }))
}

fn from_i32(to: DType) -> Option<Unary> {
    Some(Unary(match to {
        DType::I8 | DType::U8 => each!(i32 => u8, |x| x as u8),
        DType::I16 | DType::U16 => each!(i32 => u16, |x| x as u16),
        DType::Bool => each!(i32 => u8, |x| (x != 0).into()),
        _ => return None,
    }))
}

fn to_i64(from: DType) -> Option<Unary> {
    (from.size() < size_of::<i64>()).then_some(Unary(from_integer!(from => i64)))
}

fn from_i64(to: DType) -> Option<Unary> {
    Some(Unary(match to {
        DType::I8 | DType::U8 => each!(i64 => u8, |x| x as u8),
        DType::I16 | DType::U16 => each!(i64 => u16, |x| x as u16),
        DType::I32 | DType::U32 => each!(i64 => u32, |x| x as u32),
        DType::Bool => each!(i64 => u8, |x| (x != 0).into()),
        _ => return None,
    }))
}

fn from_f64(to: DType) -> Unary {
    // The compiler does not vectorise a saturating `as`.
    macro_rules! saturate {
        ($T:ty) => {
            each!(f64 => $T, |x| {
                let number = if x.is_nan() { 0.0 } else { x };
                let within = number.clamp(<$T>::MIN.into(), <$T>::MAX.into());
                // SAFETY: it is a number in the range of `i32`.
                (unsafe { within.to_int_unchecked::<i32>() }) as $T
            })
        };
    }
    Unary(match to {
        DType::I8 => saturate!(i8),
        DType::U8 => saturate!(u8),
        DType::I16 => saturate!(i16),
        DType::U16 => saturate!(u16),
        DType::I32 => saturate!(i32),
        DType::U32 => each!(f64 => u32, |x| x as u32),
        DType::I64 => each!(f64 => i64, |x| x as i64),
        DType::U64 => each!(f64 => u64, |x| x as u64),
        _ => each!(f64 => u8, |x| u8::from(x != 0.0)),
    })
}

pub(super) fn to_f32(from: DType) -> Option<Unary> {
    Some(Unary(match from {
        DType::F32 => return None,
        DType::F16 => routine!(f16 => f32, |simd, x| f16::widen(simd, x).into()),
        DType::Bf16 => routine!(bf16 => f32, |simd, x| bf16::widen(simd, x).into()),
        DType::F64 => each!(f64 => f32, |x| x as f32),
        _ => from_integer!(from => f32),
    }))
}

pub(super) fn from_f32(to: DType) -> Option<Unary> {
    // The compiler does not vectorise a saturating `as`.
    macro_rules! saturate {
        ($T:ty) => {
            routine!(f32 => $T, |simd, x| {
                let whole: i32x16<_> = f32::widen(simd, x).to_int_precise();
                let whole = whole.max(i32::from(<$T>::MIN)).min(i32::from(<$T>::MAX));
                map(whole.into(), |x: i32| x as $T)
            })
        };
    }
    Some(Unary(match to {
        DType::F32 => return None,
        DType::F16 => routine!(f32 => f16, |simd, x| Float::narrow(f32::widen(simd, x))),
        DType::Bf16 => routine!(f32 => bf16, |simd, x| Float::narrow(f32::widen(simd, x))),
        DType::F64 => each!(f32 => f64, |x| x.into()),
        DType::I8 => saturate!(i8),
        DType::U8 => saturate!(u8),
        DType::I16 => saturate!(i16),
        DType::U16 => saturate!(u16),
        DType::I32 => saturate!(i32),
        DType::U32 => routine!(f32 => u32, |simd, x| {
            f32::widen(simd, x).to_int_precise::<u32x16<_>>().into()
        }),
        DType::I64 => routine!(f32 => i64, |simd, block| {
            let x = f32::widen(simd, block);
            match x.abs().simd_lt(i32::MAX as f32).all_true() {
                true => map(x.to_int::<i32x16<_>>().into(), |x: i32| x.into()),
                false => map(block, f32_to_i64),
            }
        }),
        DType::U64 => each!(f32 => u64, |x| x as u64),
        DType::Bool => each!(f32 => u8, |x| u8::from(x != 0.0)),
    }))
}

/// `x as i64`, in a form that the compiler vectorises.
#[inline(always)]
fn f32_to_i64(x: f32) -> i64 {
    /// The exponent of 2^63.
    const TOP: u64 = 127 + 63;
    let bits = u64::from(x.to_bits());
    let (exponent, sign) = (bits >> 23 & 0xff, ((bits >> 31) as i64).wrapping_neg());
    let size = (bits << 40 | 1 << 63) >> (TOP.wrapping_sub(exponent) & 63);
    let signed = (size as i64 ^ sign).wrapping_sub(sign);
    let bounded = if exponent as i64 >= TOP as i64 {
        i64::MAX ^ sign
    } else {
        signed
    };
    if x.abs() >= 1.0 { bounded } else { 0 }
}

#[inline(always)]
pub(super) fn map<T: Copy, U: Copy + Default>(
    block: Block<T>,
    convert: impl Fn(T) -> U,
) -> Block<U> {
    let mut result = [U::default(); LANES];
    for lane in 0..LANES {
        result[lane] = convert(block[lane]);
    }
    result
}

impl Cast {
    /// Converts `count` elements.
    ///
    /// # Safety
    /// Both must be valid for `count` elements of their types. They must be disjoint, or `dst`
    /// must start no later and have elements no larger.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, count: usize) {
        /// So many elements pass through the steps together, in the first-level cache.
        const CHUNK: usize = 512;
        let mut steps = self.steps.iter().flatten();
        // SAFETY: the caller's promise. `between` holds a chunk of any type, and a middle step keeps
        // the type, so it may work in place.
        unsafe {
            let Some(first) = steps.next() else {
                return src.copy_to(dst, count * self.to.size());
            };
            let Some(last) = steps.next_back() else {
                return first.run(dst, src, count);
            };
            let middle = steps.next();
            let mut between = MaybeUninit::<[u64; CHUNK]>::uninit();
            let between = between.as_mut_ptr().cast::<u8>();
            for start in (0..count).step_by(CHUNK) {
                let len = CHUNK.min(count - start);
                first.run(between, src.add(start * self.from.size()), len);
                if let Some(middle) = middle {
                    middle.run(between, between, len);
                }
                last.run(dst.add(start * self.to.size()), between, len);
            }
        }
    }
}
