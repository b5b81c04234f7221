//! The operator library's functions of one `f32`, beyond those that the vector unit has too.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use super::block::{Block, Float};
use super::{Unary, math};

/// A function of one float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Reciprocal,
    Rsqrt,
    Floor,
    Ceil,
    Sin,
    Cos,
    Tanh,
    Gelu,
    GeluTanh,
}

/// The routine for `function` on `f32`.
pub(crate) fn function(function: Function) -> Unary {
    macro_rules! of {
        (|$x:ident| $body:expr) => {
            Unary(routine!(f32 => f32, |simd, $x| {
                let $x = f32::widen(simd, $x);
                $body.into()
            }))
        };
    }
    match function {
        Function::Reciprocal => of!(|x| reciprocal(x)),
        Function::Rsqrt => of!(|x| reciprocal(x.sqrt())),
        Function::Floor => of!(|x| x.floor()),
        Function::Ceil => of!(|x| x.ceil()),
        Function::Sin => of!(|x| sine(x, 0, f32::sin)),
        Function::Cos => of!(|x| sine(x, 1, f32::cos)),
        Function::Tanh => of!(|x| tanh(x)),
        Function::Gelu => of!(|x| x * normal_share(x)),
        Function::GeluTanh => of!(|x| gelu_tanh(x)),
    }
}

#[inline(always)]
fn reciprocal<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    f32x16::splat(x.simd, 1.0) / x
}

/// `terms[0] + terms[1] x + terms[2] x² + ...`
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, terms: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, terms[N - 1]);
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, terms[power]);
    }
    sum
}

/// The sine of `x` plus so many quarter turns. `exact` gives that for an `x` too large to reduce here.
#[inline(always)]
pub(super) fn sine<S: Simd>(x: f32x16<S>, quarters: i32, exact: fn(f32) -> f32) -> f32x16<S> {
    /// π/2 in parts. All but the last have so few bits that their multiples are exact.
    const QUARTER_TURN: [f32; 3] = [201.0 / 128.0, 2029.0 / 4_194_304.0, 7.549_79e-8];
    const LIMIT: f32 = 8192.0;
    let n = (x * FRAC_2_PI).round_ties_even();
    let mut r = x;
    for part in QUARTER_TURN {
        r = n.mul_add(-part, r);
    }
    let square = r * r;
    let odd = r * polynomial(
        square,
        [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0],
    );
    let even = polynomial(square, [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40320.0]);
    let quadrant = n.to_int::<i32x16<S>>() + quarters;
    let magnitude = (quadrant & 1).simd_eq(0).select(odd, even);
    let result = (quadrant & 2).simd_eq(0).select(magnitude, -magnitude);
    if !x.abs().simd_gt(LIMIT).any_true() {
        return result;
    }
    let (x, mut result, simd): (Block<f32>, Block<f32>, S) = (x.into(), result.into(), x.simd);
    for (x, result) in x.into_iter().zip(&mut result) {
        if x.abs() > LIMIT {
            *result = exact(x);
        }
    }
    f32::widen(simd, result)
}

#[inline(always)]
fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // Near 0 the quotient would cancel, so Taylor's series takes over.
    let series = [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0];
    // From 10 on the result is 1, and a smaller `e` would only be slower.
    let e = math::exp(
        x.abs()
            .simd_gt(10.0)
            .select(f32x16::splat(x.simd, 10.0), x.abs())
            * -2.0,
    );
    let quotient = ((-e + 1.0) / (e + 1.0)).copysign(x);
    x.abs()
        .simd_lt(0.25)
        .select(x * polynomial(x * x, series), quotient)
}

/// The share of a standard normal distribution that lies below `x`, to 1e-7. This is formula 26.2.17
/// of Abramowitz and Stegun.
#[inline(always)]
fn normal_share<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const PEAK: f32 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0;
    const TERMS: [f32; 5] = [
        0.319_381_53,
        -0.356_563_78,
        1.781_477_9,
        -1.821_256,
        1.330_274_5,
    ];
    let t = reciprocal(x.abs().mul_add(0.231_641_9, 1.0));
    let tail = math::exp(x * x * -0.5) * (t * PEAK) * polynomial(t, TERMS);
    x.simd_lt(0.0).select(tail, -tail + 1.0)
}

/// `(1 + tanh y) / 2` is the sigmoid of `2 y`.
#[inline(always)]
fn gelu_tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    const FACTOR: f32 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    x * math::sigmoid(x * (x * x).mul_add(0.044_715 * FACTOR, FACTOR))
}
