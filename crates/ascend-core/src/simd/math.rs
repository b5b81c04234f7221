//! Elementary functions of a vector of `f32`.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

/// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// Adding this to a small number rounds it to an integer, and leaves that in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// The greater of each pair, or NaN if either is.
#[inline(always)]
pub(super) fn max<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    (a.simd_gt(b) | a.is_nan()).select(a, b)
}

/// The lesser of each pair, or NaN if either is.
#[inline(always)]
pub(super) fn min<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    (a.simd_lt(b) | a.is_nan()).select(a, b)
}

#[inline(always)]
pub(super) fn relu<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    x.simd_le(0.0).select(f32x16::splat(x.simd, 0.0), x)
}

/// e^x, as 2^n e^r with r within ±ln 2 / 2.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let n = shifted - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    // Taylor's series of e^r - 1. Taking its terms in pairs shortens the chain of dependent steps.
    let square = r * r;
    let low = r.mul_add(1.0 / 6.0, 0.5);
    let middle = r.mul_add(1.0 / 120.0, 1.0 / 24.0);
    let high = r.mul_add(1.0 / 5040.0, 1.0 / 720.0);
    let series = square.mul_add(square.mul_add(square.mul_add(high, middle), low), r);

    let n: i32x16<S> = shifted.bitcast();
    let one = 1f32.to_bits().cast_signed();
    if x.abs().simd_lt(87.0).all_true() {
        let scale: f32x16<S> = ((n << 23) + one).bitcast();
        return series.mul_add(scale, scale);
    }
    // Here 2^n need not be a normal number, so it is applied in two halves. Where it is one, that
    // gives the same bits.
    let half = (n >> 1) << 23;
    let first: f32x16<S> = (half + one).bitcast();
    let second: f32x16<S> = ((n << 23) - half + one).bitcast();
    let result = series.mul_add(first, first) * second;
    let result = x.simd_lt(-104.0).select(f32x16::splat(x.simd, 0.0), result);
    x.simd_gt(89.0)
        .select(f32x16::splat(x.simd, f32::INFINITY), result)
}

/// `x` is 2^n (1 + f) with 1 + f between √½ and √2, and ln(1 + f) is 2 atanh(f / (2 + f)).
#[inline(always)]
pub(super) fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let simd = x.simd;
    let is_subnormal = x.simd_lt(f32::MIN_POSITIVE);
    let bits: i32x16<S> = is_subnormal.select(x * (1 << 23) as f32, x).bitcast();
    let n = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let f = (bits - (n << 23)).bitcast::<f32x16<S>>() - 1.0;
    let n: f32x16<S> = is_subnormal.select(n - 23, n).to_float();

    let s = f / (f + 2.0);
    let square = s * s;
    let series = square
        .mul_add(2.0 / 9.0, 2.0 / 7.0)
        .mul_add(square, 2.0 / 5.0);
    let series = series.mul_add(square, 2.0 / 3.0) * square;
    // The exact `f` is added last, to the small terms that carry all the rounding error.
    let half_square = f * f * 0.5;
    let small = s.mul_add(half_square + series, n * LN_2_LOW) - half_square;
    let result = n.mul_add(LN_2_HIGH, small + f);

    let (pole, nan) = (
        f32x16::splat(simd, f32::NEG_INFINITY),
        f32x16::splat(simd, f32::NAN),
    );
    let finite = x.simd_lt(f32::INFINITY).select(result, x);
    x.simd_gt(0.0)
        .select(finite, x.simd_eq(0.0).select(pole, nan))
}

/// The middle of the table entry that `x` falls in, when `bits` bits of its fraction pick the entry.
#[inline(always)]
fn entry<S: Simd>(x: f32x16<S>, bits: u32) -> f32x16<S> {
    let middle = 1 << (22 - bits);
    let entry = (x.to_bits() & !(middle - 1)) | middle;
    x.is_normal().select(entry.bitcast(), x)
}

#[inline(always)]
fn to_nine_bits<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    x.is_nan()
        .select(x, ((x.to_bits() + 0x4000) & !0x7fff).bitcast())
}

/// A table of 256 entries gives each result in the vendor's examples.
#[inline(always)]
pub(super) fn reciprocal_estimate<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    to_nine_bits(f32x16::splat(x.simd, 1.0) / entry(x, 8))
}

/// Here the exponent's lowest bit is one of the eight that pick the entry.
#[inline(always)]
pub(super) fn rsqrt_estimate<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    to_nine_bits(f32x16::splat(x.simd, 1.0) / entry(x, 7).sqrt())
}

/// `factor / (1 + e^-x)`, from an exponential that cannot overflow.
#[inline(always)]
fn times_sigmoid<S: Simd>(factor: f32x16<S>, x: f32x16<S>) -> f32x16<S> {
    let e = exp(-x.abs());
    x.simd_lt(0.0).select(factor * e, factor) / (e + 1.0)
}

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    times_sigmoid(f32x16::splat(x.simd, 1.0), x)
}

#[inline(always)]
pub(super) fn silu<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    times_sigmoid(x, x)
}
