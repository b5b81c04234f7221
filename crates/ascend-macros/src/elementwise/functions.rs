//! The methods of elements that are no instruction. They are written in the elementwise language
//! itself, from what every chip has, and so give the same bits on each.

use proc_macro2::Span;
use syn::{ExprClosure, parse_quote_spanned};

macro_rules! functions {
    ($name:ident, $span:ident: $($function:ident = { $($closure:tt)* })*) => {
        match $name {
            $(stringify!($function) => Some(parse_quote_spanned!($span=> $($closure)*)),)*
            _ => None,
        }
    };
}

/// The quotient and the remainder of `x` by the scalar `d`, where `near` is `x as f32`.
///
/// The vector unit divides no integers. A product of floats that is a little short gives the high
/// digits of the quotient, and another the rest but for 1. Neither is too large, so nothing overflows.
pub fn division(span: Span) -> ExprClosure {
    parse_quote_spanned! {span=> |near, x, d| {
        let scale = 0.999_999_f32 / d as f32;
        let high = (near * scale) as i32;
        let rest = x - high * d;
        let low = (rest as f32 * scale) as i32;
        let rest = rest - low * d;
        let most = d.max(-d) - 1;
        let last = (rest - rest.clamp(-most, most)).clamp(-1, 1) * d.max(-1).min(1);
        (high + low + last, rest - last * d)
    } }
}

pub fn find(name: &str, on_integers: bool, span: Span) -> Option<ExprClosure> {
    if on_integers {
        return functions! { name, span:
            abs = { |x| x.max(-x) }
            relu = { |x| x.max(0) }
            clamp = { |x, low, high| x.max(low).min(high) }
        };
    }
    functions! { name, span:
        relu = { |x| x.max(0.0) }
        clamp = { |x, low, high| x.max(low).min(high) }
        is_nan = { |x| x != x }
        recip = { |x| 1.0 / x }
        rsqrt = { |x| 1.0 / x.sqrt() }
        exp2 = { |x| (x * ::core::f32::consts::LN_2).exp() }
        log2 = { |x| x.ln() * ::core::f32::consts::LOG2_E }
        log10 = { |x| x.ln() * ::core::f32::consts::LOG10_E }
        powf = { |x, y| {
            let size = if x.abs() == 1.0 && y == y { 1.0 } else { (y * x.abs().ln()).exp() };
            if y == 0.0 || x == 1.0 {
                1.0
            } else if !(x < 0.0) || (y * 0.5).round_ties_even() * 2.0 == y {
                size
            } else if y.round_ties_even() == y {
                -size
            } else if x == f32::NEG_INFINITY {
                size
            } else {
                f32::NAN
            }
        } }

        sigmoid = { |x| 1.0 / (1.0 + (-x).exp()) }
        silu = { |x| x / (1.0 + (-x).exp()) }
        // Near 0 the closed forms lose their digits, so there these two are Taylor series.
        tanh = { |x| {
            let s = x * x;
            if s < 0.09 {
                x + x * s * (-0.333_333_34 + s * (0.133_333_34 + s * (-0.053_968_254 + s * (0.021_869_488 - s * 0.008_863_236))))
            } else {
                (1.0 - 2.0 / ((2.0 * x.abs()).exp() + 1.0)).negated_with(x)
            }
        } }
        erf = { |x| {
            let (s, t) = (x * x, 1.0 / (1.0 + 0.327_591_1 * x.abs()));
            if s < 0.25 {
                let series = 0.1 + s * (-0.023_809_524 + s * (0.004_629_629_6 - s * 0.000_757_575_75));
                (x + x * s * (-0.333_333_34 + s * series)) * ::core::f32::consts::FRAC_2_SQRT_PI
            } else {
                // Formula 7.1.26 of Abramowitz and Stegun.
                let tail = 0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4)));
                (1.0 - t * tail * (-s).exp()).negated_with(x)
            }
        } }
        gelu = { |x| 0.5 * x * (1.0 + (x * ::core::f32::consts::FRAC_1_SQRT_2).erf()) }
        gelu_tanh = { |x| x * (1.595_769_2 * (x + 0.044_715 * x * x * x)).sigmoid() }

        // From 2^23 on, an `f32` has no fraction.
        round_ties_even = { |x| if x.abs() < 8_388_608.0 { (x.abs() + 8_388_608.0 - 8_388_608.0).negated_with(x) } else { x } }
        floor = { |x| { let near = x.round_ties_even(); if near > x { near - 1.0 } else { near } } }
        ceil = { |x| -(-x).floor() }
        trunc = { |x| x.abs().floor().negated_with(x) }
        round = { |x| {
            let below = x.abs().floor();
            (if x.abs() - below >= 0.5 { below + 1.0 } else { below }).negated_with(x)
        } }

        sin = { |x| {
            let turns = (x * ::core::f32::consts::FRAC_1_PI).nearest_small();
            x.sine_after(turns) * turns.parity()
        } }
        cos = { |x| {
            let turns = (x * ::core::f32::consts::FRAC_1_PI + 0.5).nearest_small();
            x.sine_after(turns - 0.5) * turns.parity()
        } }

        negated_with = { |x, sign| if sign < 0.0 { -x } else { x } }
        nearest_small = { |x| x + 12_582_912.0 - 12_582_912.0 }
        // 1 for an even number, and -1 for an odd one.
        parity = { |n| 1.0 - 4.0 * (n * 0.5 - (n * 0.5).nearest_small()).abs() }
        // The sine of `x - n * pi`. Pi is taken in parts of four bits, so that their products are exact.
        sine_after = { |x, n| {
            let r = x - n * 3.25 + n * 0.109375 - n * 0.0009765625 + n * 8.58306884765625e-06 + n * 3.2782554626464844e-07 - n * 1.984187159e-09;
            let s = r * r;
            let high = 2.755_731_9e-6 + s * (-2.505_210_8e-8 + s * 1.605_904_4e-10);
            let sine = r + r * s * (-0.166_666_67 + s * (8.333_334e-3 + s * (-1.984_127e-4 + s * high)));
            if x.abs() <= 1e6 { sine } else { f32::NAN }
        } }
    }
}
