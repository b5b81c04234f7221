//! Arithmetic, in both forms.

use ascend::kernel::{VectorBits, VectorInteger};
use ascend::mock::Chip;
use ascend_tests::{assert_error, stream_on};

use super::*;

rig!(floats[T: VectorFloat, E: Extent + Plain](which, n: E) |[mut d, a, b, _]| {
    let (mut d, a, b) = (d.reinterpret_mut::<T>(), a.reinterpret::<T>(), b.reinterpret::<T>());
    let s = T::from_f32(0.3);
    match which {
        0 => d.add(&a, &b, n),
        1 => d.sub(&a, &b, n),
        2 => d.mul(&a, &b, n),
        3 => d.div(&a, &b, n),
        4 => d.max(&a, &b, n),
        5 => d.min(&a, &b, n),
        6 => d.add_relu(&a, &b, n),
        7 => d.sub_relu(&a, &b, n),
        8 => d.add_scalar(&a, s, n),
        9 => d.mul_scalar(&a, s, n),
        10 => d.max_scalar(&a, s, n),
        11 => d.min_scalar(&a, s, n),
        12 => d.leaky_relu(&a, s, n),
        13 => d.exp(&a, n),
        14 => d.ln(&a, n),
        15 => d.sqrt(&a, n),
        16 => d.reciprocal(&a, n),
        17 => d.rsqrt(&a, n),
        18 => d.abs(&a, n),
        19 => d.relu(&a, n),
        20 => d.mul_add_in_place(&a, &b, n),
        21 => d.mul_add_relu_in_place(&a, &b, n),
        22 => d.add_product(&a, &b, n),
        23 => d.add_scaled(&a, s, n),
        24 => d.duplicate(s, n),
        25 => d.add_in_place(&b, n),
        26 => d.div_in_place(&b, n),
        27 => d.mul_scalar_in_place(s, n),
        _ => d.sqrt_in_place(n),
    }
});

fn max(a: f32, b: f32) -> f32 {
    if a > b || a.is_nan() { a } else { b }
}

/// Of the destination, the sources and the scalar.
type Reference = fn(f32, f32, f32, f32) -> f32;

const FLOATS: [Reference; 29] = [
    |_, a, b, _| a + b,
    |_, a, b, _| a - b,
    |_, a, b, _| a * b,
    |_, a, b, _| a / b,
    |_, a, b, _| max(a, b),
    |_, a, b, _| -max(-a, -b),
    |_, a, b, _| max(a + b, 0.0),
    |_, a, b, _| max(a - b, 0.0),
    |_, a, _, s| a + s,
    |_, a, _, s| a * s,
    |_, a, _, s| max(a, s),
    |_, a, _, s| -max(-a, -s),
    |_, a, _, s| if a < 0.0 { a * s } else { a },
    |_, a, _, _| a.exp(),
    |_, a, _, _| a.ln(),
    |_, a, _, _| a.sqrt(),
    |_, a, _, _| 1.0 / a,
    |_, a, _, _| 1.0 / a.sqrt(),
    |_, a, _, _| a.abs(),
    |_, a, _, _| max(a, 0.0),
    |d, a, b, _| d * a + b,
    |d, a, b, _| max(d * a + b, 0.0),
    |d, a, b, _| d + a * b,
    |d, a, _, s| d + a * s,
    |_, _, _, s| s,
    |d, _, b, _| d + b,
    |d, _, b, _| d / b,
    |d, _, _, s| d * s,
    |d, _, _, _| d.sqrt(),
];

fn check_floats<T: VectorFloat, F: Form>(rounding: f64) {
    let mut random = Random::new(1);
    let image = random.floats::<T>(1 << 20);
    for (which, reference) in FLOATS.into_iter().enumerate() {
        let (form, mut expected) = (F::draw(&mut random), image.clone());
        for [_, d, a, b] in form.places::<T, T>() {
            let [old, a, b] = [(0, d), (1, a), (2, b)].map(|(part, at)| image.float::<T>(part, at));
            expected.set(
                0,
                d,
                T::from_f32(reference(old, a, b, T::from_f32(0.3).to_f32())),
            );
        }
        let tolerance = match which {
            13 | 14 => rounding,
            16 | 17 => 5e-3,
            _ => 0.0,
        };
        run!(floats::<T, F::Extent>, image, which, form.extent()).assert_is::<T>(
            &expected,
            4,
            tolerance,
            (which, form),
        );
    }
}

#[test]
fn arithmetic_on_floats_matches_a_scalar_reference_in_both_forms() {
    check_floats::<f32, usize>(4e-7);
    check_floats::<f32, Walk>(4e-7);
    check_floats::<f16, Walk>(1e-3);
}

#[kernel(helper)]
fn shift<T: VectorInteger, E: Extent>(
    d: &mut LocalTensor<u8>,
    a: &LocalTensor<u8>,
    left: bool,
    by: T,
    n: E,
) {
    let (mut d, a) = (d.reinterpret_mut::<T>(), a.reinterpret::<T>());
    if left {
        d.shift_left(&a, by, n)
    } else {
        d.shift_right(&a, by, n)
    }
}

#[kernel(helper)]
fn logic<T: VectorBits, E: Extent>(
    which: usize,
    d: &mut LocalTensor<T>,
    a: &LocalTensor<T>,
    b: &LocalTensor<T>,
    n: E,
) {
    match which {
        0 => d.and(a, b, n),
        1 => d.or(a, b, n),
        _ => d.not(a, n),
    }
}

rig!(others[](which, n: Repeats) |[mut d, a, b, _]| match which {
    0..=2 => logic(which, &mut d.reinterpret_mut::<u16>(), &a.reinterpret(), &b.reinterpret(), n),
    3 | 4 => shift(&mut d, &a, which == 3, 3i16, n),
    5 | 6 => shift(&mut d, &a, which == 5, 5u32, n),
    7 => d.reinterpret_mut::<i16>().sub_relu(&a.reinterpret(), &b.reinterpret(), n),
    8 => d.reinterpret_mut::<i32>().mul(&a.reinterpret(), &b.reinterpret(), n),
    9 => d.reinterpret_mut::<i32>().indices(-7, n),
    10 => d.reinterpret_mut::<f32>().add_product(&a.reinterpret::<f16>(), &b.reinterpret(), n),
    11 => d.reinterpret_mut::<f32>().add_scaled(&a.reinterpret(), f16::from_f32(3.0), n),
    _ => shift(&mut d, &a, true, 17i16, n),
});

/// `reference` is of the lane's number, the destination and the sources.
fn check_other<T: KernelElement, U: KernelElement>(
    which: usize,
    reference: fn(usize, T, U, U) -> T,
) {
    let mut random = Random::new(which as u64);
    let image = random.image();
    for walk in [(); 6].map(|()| random.walk()) {
        let mut expected = image.clone();
        for [lane, d, a, b] in walk.places::<T, U>() {
            expected.set(
                0,
                d,
                reference(lane, image.get(0, d), image.get(1, a), image.get(2, b)),
            );
        }
        run!(others, image, which, walk.repeats()).assert_is::<T>(&expected, 4, 0.0, (which, walk));
    }
}

#[test]
fn integers_and_mixed_products_match_a_scalar_reference() {
    check_other::<u16, u16>(0, |_, _, a, b| a & b);
    check_other::<u16, u16>(1, |_, _, a, b| a | b);
    check_other::<u16, u16>(2, |_, _, a, _| !a);
    check_other::<i16, i16>(3, |_, _, a, _| (a << 3 & i16::MAX) | (a & i16::MIN));
    check_other::<i16, i16>(4, |_, _, a, _| a >> 3);
    check_other::<u32, u32>(5, |_, _, a, _| a << 5);
    check_other::<u32, u32>(6, |_, _, a, _| a >> 5);
    check_other::<i16, i16>(7, |_, _, a, b| a.wrapping_sub(b).max(0));
    check_other::<i32, i32>(8, |_, _, a, b| a.wrapping_mul(b));
    check_other::<i32, i32>(9, |lane, _, _, _| lane as i32 - 7);
    check_other::<f32, f16>(10, |_, d, a, b| d + a.to_f32() * b.to_f32());
    check_other::<f32, f16>(11, |_, d, a, _| d + a.to_f32() * 3.0);
}

#[test]
fn an_addition_in_place_with_a_repeat_stride_of_zero_sums_rows() {
    let image = Random::new(2).numbers::<f32>(1 << 20);
    let mut expected = image.clone();
    for lane in 0..40 {
        let add = |sum, row: usize| sum + image.get::<f32>(2, row * 40 + lane);
        expected.set(0, lane, (0..9).fold(image.get::<f32>(0, lane), add));
    }
    let rows = Repeats::new(9).lanes(40).dst(1, 0).b(1, 5);
    run!(floats::<f32, Repeats>, image, 25, rows).assert_is::<f32>(&expected, 4, 0.0, "rows");
}

#[test]
fn repeats_that_break_a_rule_are_refused_with_the_line() {
    let (image, kernel) = (Random::new(3).image(), floats::<f32, Repeats>);
    refused!(
        kernel,
        image,
        0,
        Repeats::new(33),
        "33 repeats",
        "element 2111",
        "2048 f32"
    );
    refused!(
        kernel,
        image,
        0,
        Repeats::new(2).b(1, 249),
        "second source",
        "out of bounds"
    );
    refused!(
        kernel,
        image,
        0,
        Repeats::new(256).lanes(1),
        "at most 255 times"
    );
    refused!(
        kernel,
        image,
        0,
        Repeats::new(1).a(256, 8),
        "block stride of 256"
    );
    refused!(
        kernel,
        image,
        13,
        Repeats::new(1).a(1, 256),
        "repeat stride of 256"
    );
    refused!(
        kernel,
        image,
        0,
        Repeats::new(1).dst(0, 8),
        "block stride of 0"
    );
    for which in [22, 26, 27] {
        refused!(
            kernel,
            image,
            which,
            Repeats::new(2).dst(1, 0),
            "an earlier repeat wrote"
        );
    }
    refused!(
        kernel,
        image,
        25,
        Repeats::new(2).dst(1, 4),
        "an earlier repeat wrote"
    );
    refused!(
        others,
        image,
        12,
        Repeats::new(1),
        "from 0 to 16 bits, not 17"
    );
    // Lanes that are masked need no room.
    run!(kernel, image, 0, Repeats::new(2).lanes(56).b(1, 249));
}

#[test]
fn a_chip_refuses_an_instruction_that_it_lacks() {
    let image = Random::new(4).image();
    let source = floats::<f32, usize>().source().to_owned();
    assert!(
        source.contains("NotOn(1001);\n        AscendC::Maxs("),
        "{source}"
    );
    let (old, all) = (stream_on(Chip::ASCEND_910A), Repeats::new(1));
    assert_error(
        run!(@test floats::<f32, usize>, image, 10, 8)(&old),
        &[file!(), "910A has no Maxs"],
    );
    assert_error(
        run!(@test floats::<f32, usize>, image, 19, 8)(&old),
        &["no Relu of f32", "one of f16"],
    );
    assert_error(
        run!(@test others, image, 10, all)(&stream_on(Chip::ASCEND_310B)),
        &["MulAddDst of f16 does not give f32"],
    );
    run!(@test floats::<f32, usize>, image, 0, 8)(&old).unwrap();
}
