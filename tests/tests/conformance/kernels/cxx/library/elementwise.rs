//! Mathematics, activations and quantisation.

use std::f64::consts::PI;

use ascend::prelude::*;

use super::{Case, check, each, inputs, table};

const COUNT: usize = 100;

fn logistic(x: f64) -> f64 {
    0.5 + 0.5 * (x / 2.0).tanh()
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + ((2.0 / PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
}

fn erf(x: f64) -> f64 {
    let slice = |at: i32| (-(x * (f64::from(at) + 0.5) / 4000.0).powi(2)).exp();
    2.0 / PI.sqrt() * x / 4000.0 * (0..4000).map(slice).sum::<f64>()
}

/// Stirling's series, 30 steps further on.
fn lgamma(x: f64) -> f64 {
    let (far, steps) = (x + 30.0, (0..30).map(|step| (x + f64::from(step)).ln()));
    let series = (far - 0.5) * far.ln() - far + 0.5 * (2.0 * PI).ln() + 1.0 / (12.0 * far);
    series - 1.0 / (360.0 * far.powi(3)) - steps.sum::<f64>()
}

#[test]
#[expect(clippy::approx_constant, reason = "the vendor's formula has 0.7071")]
fn functions_of_each_element_follow_their_formulas() {
    let [a, b, c] = &inputs();
    type Formula = fn(f64) -> f64;
    let unary: [(&str, char, Formula); 31] = [
        ("Acos", 'c', f64::acos),
        ("Acosh", 'b', f64::acosh),
        ("Asin", 'c', f64::asin),
        ("Asinh", 'a', f64::asinh),
        ("Atan", 'a', f64::atan),
        ("Atanh", 'c', f64::atanh),
        ("Ceil", 'a', f64::ceil),
        ("Cos", 'a', f64::cos),
        ("Cosh", 'a', f64::cosh),
        ("Digamma", 'b', |x| {
            (lgamma(x + 1e-5) - lgamma(x - 1e-5)) / 2e-5
        }),
        ("Erf", 'a', erf),
        ("Erfc", 'a', |x| 1.0 - erf(x)),
        ("Exp<float, 10>", 'a', f64::exp),
        ("Exp<float, 0, false>", 'a', f64::exp),
        ("FasterGelu", 'a', |x| x * logistic(1.702 * x)),
        ("FasterGeluV2", 'a', |x| {
            x * (x.signum() * (0.5 - 0.1444 * ((x * 7071e-4).abs() - 1.769).powi(2)) + 0.5)
        }),
        ("Floor", 'a', f64::floor),
        ("Frac", 'a', f64::fract),
        ("Gelu", 'a', gelu),
        ("Lgamma", 'b', lgamma),
        ("Log", 'b', f64::ln),
        ("Log10", 'b', f64::log10),
        ("Log2", 'b', f64::log2),
        ("Round", 'a', f64::round_ties_even),
        ("Sigmoid", 'a', logistic),
        ("Sign", 'a', |x| {
            f64::from(i8::from(x > 0.0) - i8::from(x < 0.0))
        }),
        ("Sin", 'a', f64::sin),
        ("Sinh", 'a', f64::sinh),
        ("Tan", 'c', f64::tan),
        ("Tanh", 'a', f64::tanh),
        ("Trunc", 'a', f64::trunc),
    ];
    let mut cases = Vec::from_iter(unary.map(|(name, input, formula)| -> Case {
        let x = [a, b, c][input as usize - 'a' as usize];
        (
            format!("{name}(y, {input}, tmp, {COUNT})"),
            vec![each(COUNT, |at| formula(x[at]))],
        )
    }));
    let mut add = |line: &str, formula: fn(f64, f64) -> f64| {
        cases.push((line.into(), vec![each(COUNT, |at| formula(a[at], b[at]))]));
    };
    add("a.SetSize(100); Sin(y, a)", |a, _| a.sin());
    add(
        "convert(h, a, 100); Sigmoid(g, h, 100); convert(y, g, 100)",
        |a, _| logistic(a),
    );
    add("Tanh(y, a, tmp[256], 100)", |a, _| a.tanh());
    add("Fmod(y, a, b, 100)", |a, b| a % b);
    add("Hypot(y, a, b, 100)", f64::hypot);
    add("GeGLU(y, b, a, tmp, 100)", |a, b| b * gelu(a));
    add("ReGlu(y, b, a, 100)", |a, b| b * a.max(0.0));
    add("SwiGLU(y, b, a, 1.5f, 100)", |a, b| {
        b * a * logistic(1.5 * a)
    });
    add("Swish(y, a, 100, 1.5f)", |a, _| a * logistic(1.5 * a));
    add("Silu(y, a, 100)", |a, _| a * logistic(a));
    add("Power(y, b, a, 100)", |a, b| b.powf(a));
    add("Power(y, a, 3.f, tmp, 100)", |a, _| a.powi(3));
    add("Power(y, 2.f, a, 100)", |a, _| a.exp2());
    add("ClampMax(y, a, tmp, 0.5f, 100)", |a, _| a.min(0.5));
    add("ClampMin(y, a, 0.5f, 100)", |a, _| a.max(0.5));
    add("Adds(y, b, 0.f, 100); Axpy(y, a, 3.f, tmp, 100)", |a, b| {
        b + 3.0 * a
    });
    add(
        "auto x = ints.ReinterpretCast<int16_t>(); convert(x, a, 100); convert(x[128], b, 100); \
         Xor(x[256], x, x[128], 100); convert(y, x[256], 100)",
        |a, b| (a as i16 ^ b as i16).into(),
    );
    cases.push((
        "ArithProgression<int32_t>(ints, 5, 3, 70); convert(y, ints, 70); Arange(s, 1.f, .25f, 9)"
            .into(),
        vec![
            each(70, |at| (5 + 3 * at) as f64),
            each(9, |at| 1.0 + at as f64 / 4.0),
        ],
    ));
    check(&cases);
}

#[test]
fn quantisation_rounds_in_half_and_comes_back() {
    let [a, b, c] = &inputs();
    let short = |x: f64| f16::from_f64(x).to_f64();
    let quantised = |x: f64, scale: f64, offset: f64| {
        short(short(x * scale) + short(offset))
            .round_ties_even()
            .clamp(-128.0, 127.0)
    };
    let weight = |at: usize| (a[at] * 32.0).trunc();
    let weights = "Muls(t, a, 32.f, 128); convert(bytes, t, 128); convert(ints, t, 128); bytes.SetSize(128); \
                   convert(h, b, 64); convert(h[64], c, 64)";
    let restored = |call: &str| format!("{weights}; {call}; convert(y, g, 128)");
    let nibble = |at: usize| f64::from((weight(at / 2) as i8) << (4 - at % 2 * 4) >> 4);
    let cases = [
        (
            "AscendQuant(bytes, a, 75.f, .9f, 1024); convert(y, bytes, 1024)".into(),
            each(1024, |at| quantised(a[at], 75.0, 0.9)),
        ),
        (
            "AscendQuant(bytes, a, tmp, b, c, 32, 32, 128); convert(y, bytes, 128)".into(),
            table(4, 32, |row, col| {
                quantised(a[row * 32 + col], b[col], c[col])
            }),
        ),
        (
            format!("{weights}; AscendDequant(y, ints, b, DequantParams{{1, 128, 16}})"),
            each(128, |at| weight(at) * b[at % 16]),
        ),
        (
            format!("{weights}; AscendDequant(y, ints, .5f, tmp, {{2, 8, 5}})"),
            each(13, |at| if at % 8 < 5 { weight(at) / 2.0 } else { 0.0 }),
        ),
        (
            restored(
                "AscendAntiQuant<int8_t, half, false>(g, bytes, h[64], h, tmp, 4, {2, 32, 2, 32})",
            ),
            table(4, 32, |row, col| {
                (weight(row * 32 + col) + c[row / 2 * 32 + col]) * b[row / 2 * 32 + col]
            }),
        ),
        (
            restored("AscendAntiQuant<int8_t, half, true>(g, bytes, h, tmp, 64, {2, 2, 2, 2})"),
            each(128, |at| weight(at) * b[at / 32]),
        ),
        (
            restored(
                "AscendAntiQuant<int4b_t, half, false>(g, bytes.ReinterpretCast<int4b_t>(), half(1), half(2), 4)",
            ),
            each(128, |at| (nibble(at) + 1.0) * 2.0),
        ),
    ];
    check(&cases.map(|(line, y)| (line, vec![y])));
}
