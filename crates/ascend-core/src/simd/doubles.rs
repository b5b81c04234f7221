//! Functions of one `f64`. They are written for one element and without branches, so that the
//! compiler vectorises them. Exponentials, logarithms and sines are within 2 units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use super::block::{Block, LANES};
use super::{Function, Unary, UnaryOp};

/// A small integer that is added to this lies in the low bits.
pub(super) const ROUNDER: f64 = (3u64 << 51) as f64;

/// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
const LN_2: [f64; 2] = [
    2_977_044_471.0 / 4_294_967_296.0,
    1.908_214_929_270_587_7e-10,
];

/// `1 / k!`
const TAYLOR: [f64; 18] = {
    let (mut terms, mut k, mut factorial) = ([1.0; _], 1, 1.0);
    while k < terms.len() {
        factorial *= k as f64;
        terms[k] = 1.0 / factorial;
        k += 1;
    }
    terms
};

/// The routine for `op` on `f64`, if an operator takes that type.
pub(crate) fn unary_f64(op: UnaryOp) -> Option<Unary> {
    Some(Unary(match op {
        UnaryOp::Exp => lanes!(f64 => f64, |x| exp(x)),
        UnaryOp::Ln => lanes!(f64 => f64, |x| ln(x)),
        UnaryOp::Sqrt => lanes!(f64 => f64, |x| x.sqrt()),
        UnaryOp::Abs => lanes!(f64 => f64, |x| x.abs()),
        UnaryOp::Sigmoid => lanes!(f64 => f64, |x| (1.0 + exp(-x)).recip()),
        UnaryOp::Rint => lanes!(f64 => f64, |x| x.round_ties_even()),
        _ => return None,
    }))
}

/// The same, for `function`.
pub(crate) fn function_f64(function: Function) -> Option<Unary> {
    Some(Unary(match function {
        Function::Reciprocal => lanes!(f64 => f64, |x| x.recip()),
        Function::Rsqrt => lanes!(f64 => f64, |x| x.sqrt().recip()),
        Function::Floor => lanes!(f64 => f64, |x| x.floor()),
        Function::Ceil => lanes!(f64 => f64, |x| x.ceil()),
        Function::Sin => routine!(f64 => f64, |simd, x| sine(x, 0, f64::sin)),
        Function::Cos => routine!(f64 => f64, |simd, x| sine(x, 1, f64::cos)),
        _ => return None,
    }))
}

/// `term(0) + term(1) x + term(2) x² + ...`, with `N` terms.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, term: impl Fn(usize) -> f64) -> f64 {
    let mut sum = term(N - 1);
    for power in (0..N - 1).rev() {
        sum = sum * x + term(power);
    }
    sum
}

/// 2 to the power `n`, which is whole and gives a normal number.
#[inline(always)]
pub(super) fn power_of_two(n: f64) -> f64 {
    f64::from_bits((n + (ROUNDER + 1023.0)).to_bits() << 52)
}

/// The `n` and `m` for which the normal, positive `x` is 2^n m, with m between √½ and √2.
#[inline(always)]
pub(super) fn exponent_and_rest(x: f64) -> (f64, f64) {
    let (bits, shift) = (x.to_bits(), 1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let biased = bits.wrapping_add(shift) >> 52;
    (
        f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + 1023.0),
        f64::from_bits(bits.wrapping_sub(biased.wrapping_sub(1023) << 52)),
    )
}

/// As [`math::exp`](super::math::exp).
#[inline(always)]
fn exp(x: f64) -> f64 {
    let x = x.clamp(-746.0, 710.0);
    let n = x * LOG2_E + ROUNDER - ROUNDER;
    let r = x - n * LN_2[0] - n * LN_2[1];
    let half = n * 0.5 + ROUNDER - ROUNDER;
    polynomial::<14>(r, |k| TAYLOR[k]) * power_of_two(half) * power_of_two(n - half)
}

/// As [`math::ln`](super::math::ln).
#[inline(always)]
fn ln(x: f64) -> f64 {
    let lift = if x < f64::MIN_POSITIVE { 52.0 } else { 0.0 };
    let (n, m) = exponent_and_rest(x * power_of_two(lift));
    let (n, f) = (n - lift, m - 1.0);
    let (s, half_square) = (f / (f + 2.0), f * f * 0.5);
    let series = s * s * polynomial::<10>(s * s, |k| 2.0 / (2 * k + 3) as f64);
    let result = s * (half_square + series) + n * LN_2[1] - half_square + f + n * LN_2[0];
    let finite = if x < f64::INFINITY { result } else { x };
    let undefined = if x == 0.0 {
        f64::NEG_INFINITY
    } else {
        f64::NAN
    };
    if x > 0.0 { finite } else { undefined }
}

/// As [`functions::sine`](super::functions::sine).
#[inline(always)]
fn sine(x: Block<f64>, quarters: u64, exact: fn(f64) -> f64) -> Block<f64> {
    /// π/2 in parts. All but the last have 33 bits, so that their multiples are exact.
    const QUARTER_TURN: [f64; 4] = [
        1.5707963267341256,
        6.077100506303966e-11,
        2.0222662487111665e-21,
        8.4784276603689e-32,
    ];
    const LIMIT: f64 = 1e6;
    let (mut result, mut has_large) = ([0.0; LANES], false);
    for lane in 0..LANES {
        let (mut r, shifted) = (x[lane], x[lane] * FRAC_2_PI + ROUNDER);
        has_large |= r.abs() > LIMIT;
        for part in QUARTER_TURN {
            r -= (shifted - ROUNDER) * part;
        }
        let odd = r * polynomial::<9>(-r * r, |k| TAYLOR[2 * k + 1]);
        let even = polynomial::<9>(-r * r, |k| TAYLOR[2 * k]);
        let quadrant = shifted.to_bits().wrapping_add(quarters);
        let magnitude = if quadrant & 1 == 0 { odd } else { even };
        result[lane] = f64::from_bits(magnitude.to_bits() ^ (quadrant >> 1 << 63));
    }
    if has_large {
        redo(&mut result, &x, LIMIT, exact);
    }
    result
}

#[cold]
#[inline(never)]
fn redo(results: &mut [f64], x: &[f64], limit: f64, exact: fn(f64) -> f64) {
    let large = results.iter_mut().zip(x).filter(|(_, x)| x.abs() > limit);
    large.for_each(|(result, &x)| *result = exact(x));
}
