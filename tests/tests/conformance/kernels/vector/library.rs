//! The functions that are written in the kernel language, against references in `f64`.

use super::*;

rig!(library[](which, n: usize) |[mut d, a, b, mut work]| {
    let (mut d, a, mut work) = (d.reinterpret_mut::<f32>(), a.reinterpret::<f32>(), work.reinterpret_mut::<f32>());
    match which {
        0 => d.softmax(&a, &mut work.slice_mut(0..n / 16 + 72), n),
        1 => d.rms_norm(&a, &b.reinterpret(), 0.5, &mut work.slice_mut(0..n / 16 + 72), n),
        2 => d.sigmoid(&a, &mut work.slice_mut(0..n), n),
        3 => d.silu(&a, &mut work.slice_mut(0..n), n),
        4 => d.gelu(&a, &mut work.slice_mut(0..n), n),
        5 => d.gelu_tanh(&a, &mut work.slice_mut(0..n), n),
        6 => d.tanh(&a, &mut work.slice_mut(0..2 * n + 8), n),
        _ => d.softmax(&a, &mut work.slice_mut(0..9), n),
    }
    work.duplicate(0.0, PART / 4);
});

/// The normal distribution, by its series.
fn normal(x: f64) -> f64 {
    if x.abs() > 8.0 {
        return f64::from(x > 0.0);
    }
    let terms = (1..200).scan(x, |term, k| {
        *term *= x * x / f64::from(2 * k + 1);
        Some(*term)
    });
    0.5 + (x + terms.sum::<f64>()) * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

#[test]
fn activations_are_accurate_for_small_and_large_inputs() {
    const COUNT: usize = 1001;
    let mut image = Random::new(1).numbers::<f32>(1 << 20);
    (0..COUNT).for_each(|at| {
        image.set(
            1,
            at,
            image.get::<f32>(1, at) * [1.0, 3.0, 1e-3, 1e-30, 30.0, 1e30][at % 6],
        )
    });
    image.set(1, 0, f32::NAN);
    // With the size below which the error is absolute.
    type Reference = (fn(f64) -> f64, f64);
    let references: [Reference; 5] = [
        (|x| 1.0 / (1.0 + (-x).exp()), 1e-30),
        (|x| x / (1.0 + (-x).exp()), 1e-29),
        (|x| x * normal(x), 1.0),
        (
            |x| {
                0.5 * x
                    * (1.0
                        + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh())
            },
            1.0,
        ),
        (f64::tanh, 0.0),
    ];
    for (which, (reference, floor)) in (2..).zip(references) {
        let got = run!(library, image, which, COUNT);
        assert!(got.get::<f32>(0, 0).is_nan());
        for at in 1..COUNT {
            let (x, got) = (image.get::<f32>(1, at), f64::from(got.get::<f32>(0, at)));
            let exact = reference(x.into());
            assert!(
                (got - exact).abs() <= 5e-7 * exact.abs().max(floor),
                "{which} of {x} gave {got}, not {exact}"
            );
        }
    }
}

#[test]
fn softmax_and_rms_norm_match_on_ragged_rows() {
    let mut image = Random::new(2).numbers::<f32>(1 << 20);
    // These would overflow, but for the maximum that is taken off.
    (0..2048).for_each(|at| image.set(1, at, image.get::<f32>(1, at) + 100.0));
    for count in [0, 1, 7, 64, 333, 2047] {
        let x = Vec::from_iter((0..count).map(|at| f64::from(image.get::<f32>(1, at))));
        let sum: f64 = x.iter().map(|x| x.exp()).sum();
        let norm = (x.iter().map(|x| x * x).sum::<f64>() / count as f64 + 0.5).sqrt();
        let [mut softmax, mut normed] = [image.clone(), image.clone()];
        for (at, x) in x.into_iter().enumerate() {
            softmax.set(0, at, (x.exp() / sum) as f32);
            normed.set(0, at, (x / norm) as f32 * image.get::<f32>(2, at));
        }
        run!(library, image, 0, count).assert_is::<f32>(&softmax, 3, 1e-6, count);
        run!(library, image, 1, count).assert_is::<f32>(&normed, 3, 1e-6, count);
    }
}

#[test]
fn a_fault_inside_names_the_line_of_the_caller() {
    refused!(library, Random::new(3).image(), 7, 100, "room to work in");
}
