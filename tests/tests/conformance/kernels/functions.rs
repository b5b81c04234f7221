//! The mathematical functions of elementwise kernels.

use ascend::prelude::*;
use ascend_tests::both_ways;

use super::noise;

/// Checks each method against `f64` over these values, to this error relative to the greater of the
/// result and the floor.
macro_rules! functions {
    ($($name:ident($values:expr, $error:expr, $floor:expr): $($method:ident($($argument:expr),*) -> $result:ty = $exact:expr),*;)*) => {$(
        #[test]
        fn $name() {
            #[kernel(elementwise)]
            fn all(x: f32) -> ($($result,)*) {
                ($(x.$method($($argument),*),)*)
            }
            let x: Vec<f32> = $values;
            let result = both_ways(|stream| {
                $(let mut $method = stream.zeros(x.len())?;)*
                launch!(all<<<3, stream>>>(&stream.upload(&x)?, $(&mut $method),*))?;
                Ok([$(stream.download(&$method)?),*].concat())
            });
            let exact: &[(&str, fn(f64) -> f64)] = &[$((stringify!($method), $exact)),*];
            for ((name, exact), results) in exact.iter().zip(result.chunks(x.len())) {
                for (&x, &result) in x.iter().zip(results) {
                    let exact = exact(x.into()) as f32;
                    let is_near = (result - exact).abs() <= $error * exact.abs().max($floor);
                    assert!(is_near || result == exact || (result.is_nan() && exact.is_nan()), "{name}({x}) is {result}, not {exact}");
                }
            }
        }
    )*};
}

/// Noise at each of these scales, and then the given values.
fn spread(scales: &[f32], more: &[f32]) -> Vec<f32> {
    let scaled = scales
        .iter()
        .flat_map(|scale| noise(500, 1).into_iter().map(move |x| x * scale));
    scaled.chain(more.iter().copied()).collect()
}

/// By Simpson's rule.
fn erf(x: f64) -> f64 {
    let step = x.clamp(-6.0, 6.0) / 400.0;
    let weight = |at: u32| {
        if at.is_multiple_of(400) {
            1
        } else {
            2 + at % 2 * 2
        }
    };
    let terms = (0..=400).map(|at| f64::from(weight(at)) * (-(f64::from(at) * step).powi(2)).exp());
    terms.sum::<f64>() * step / 3.0 * std::f64::consts::FRAC_2_SQRT_PI
}

const ODD: [f32; 6] = [0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

functions! {
    rounding_is_exact(spread(&[1.0, 3e6], &[&ODD[..], &[0.5, -0.5, 2.5, -3.5, 0.499_999_97, 8_388_607.5]].concat()), 0.0, 0.0):
        floor() -> f32 = f64::floor, ceil() -> f32 = f64::ceil, trunc() -> f32 = f64::trunc, round() -> f32 = f64::round, round_ties_even() -> f32 = f64::round_ties_even;
    functions_are_accurate_relative_to_their_result(spread(&[1e-6, 0.1, 2.0], &ODD), 1e-6, 0.0):
        tanh() -> f32 = f64::tanh, erf() -> f32 = self::erf, sigmoid() -> f32 = |x| 1.0 / (1.0 + (-x).exp()), recip() -> f32 = f64::recip,
        rsqrt() -> f32 = |x| 1.0 / x.sqrt(), exp2() -> f32 = f64::exp2, log2() -> f32 = f64::log2, log10() -> f32 = f64::log10;
    powers_take_negative_bases(spread(&[0.1, 2.0], &ODD), 4e-6, 0.0):
        powf(3.0) -> f32 = |x| x.powi(3), powi(-5) -> f32 = |x| x.powi(-5);
    activations_are_accurate(spread(&[0.1, 3.0], &[0.0]), 1e-6, 1.0):
        gelu() -> f32 = |x| 0.5 * x * (1.0 + self::erf(x / 2.0_f64.sqrt())), silu() -> f32 = |x| x / (1.0 + (-x).exp()),
        gelu_tanh() -> f32 = |x| 0.5 * x * (1.0 + (0.797_884_560_8 * (x + 0.044_715 * x.powi(3))).tanh());
    waves_are_accurate_up_to_a_million(spread(&[1e-3, 2.0, 1e3, 2.5e5], &ODD), 5e-7, 1.0):
        sin() -> f32 = f64::sin, cos() -> f32 = f64::cos;
}
