//! Scalar operators and casts at the edges of their types, against Rust's own named operations.

use ascend::prelude::*;
use ascend_tests::both_ways;

use super::emit;

/// Runs a kernel once for each case, with `$width` results each.
macro_rules! run {
    ($kernel:ident($($argument:ident),*) for $cases:expr, $width:expr) => {
        both_ways(|stream| {
            let mut out = stream.zeros($cases.len() * $width)?;
            for (index, &($($argument,)*)) in $cases.iter().enumerate() {
                launch!($kernel<<<1, stream>>>($($argument,)* &mut out.slice_mut(index * $width..)?))?;
            }
            stream.download(&out)
        })
    };
}

macro_rules! integers {
    ($($test:ident: $ty:ident),*) => {$(
        #[test]
        fn $test() {
            #[kernel]
            fn operators(core: VectorCore, a: $ty, b: $ty, out: &mut Global<$ty>) {
                let divisor = if b == 0 { 3 } else { b };
                let through_float = (a as f32 * 1.5) as $ty;
                let values = [
                    a + b, a - b, a * b, a / divisor, a % divisor, a / 7, a << b, a >> b, a << 3, a >> 3,
                    !a ^ (a & b) | 1, a.min(b), a.max(b), (a + b < a) as $ty, through_float,
                    (a as i8 as u64 >> 60) as $ty, (a as f32).to_bits() as $ty, $ty::MIN + a,
                ];
                emit(&core.pipe(), values, out);
            }

            let edges = [0, 1, 2, 65, !0, $ty::MAX / 3, $ty::MAX / 2 + 2, $ty::MAX, $ty::MIN, $ty::MIN + 1];
            let cases = Vec::from_iter(edges.into_iter().flat_map(|a| edges.map(|b| (a, b))));
            let expected = cases.iter().flat_map(|&(a, b): &($ty, $ty)| {
                let divisor = if b == 0 { 3 } else { b };
                [
                    a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_div(divisor),
                    a.wrapping_rem(divisor), a / 7, a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a << 3, a >> 3,
                    !a ^ (a & b) | 1, a.min(b), a.max(b), (a.wrapping_add(b) < a) as $ty, (a as f32 * 1.5) as $ty,
                    (a as i8 as u64 >> 60) as $ty, (a as f32).to_bits() as $ty, $ty::MIN.wrapping_add(a),
                ]
            });
            assert_eq!(run!(operators(a, b) for cases, 18), Vec::from_iter(expected));
        }
    )*};
}

integers! {
    i8_wraps: i8, i16_wraps: i16, i32_wraps: i32, i64_wraps: i64,
    u8_wraps: u8, u16_wraps: u16, u32_wraps: u32, u64_wraps: u64
}

#[kernel]
fn casts(core: VectorCore, x: f32, out: &mut Global<u64>) {
    let (half, brain) = (f16::from_f32(x).to_f32(), bf16::from_f32(x).to_f32());
    let values = [
        x as i8 as u64,
        x as u8 as u64,
        x as i32 as u64,
        x as u32 as u64,
        x as i64 as u64,
        x as u64,
        half.to_bits() as u64,
        brain.to_bits() as u64,
        (-x).abs().max(1e-40).to_bits() as u64,
        (x * x + -1.1).min(f32::INFINITY).to_bits() as u64,
        x.is_nan() as u64,
    ];
    emit(&core.pipe(), values, out);
}

#[test]
fn floats_saturate_and_round_as_in_rust() {
    let edges = [
        0.0,
        0.99,
        257.0 / 256.0,
        127.5,
        128.0,
        256.0,
        65520.0,
        3e-8,
        1e-41,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let powers = [31, 32, 63, 64].into_iter().map(|power| 2f32.powi(power));
    let edges = edges
        .into_iter()
        .chain(powers.flat_map(|x| [x, x.next_down()]));
    let cases = Vec::from_iter(edges.flat_map(|x| [(x,), (-x,)]));
    let expected = cases.iter().flat_map(|&(x,)| {
        let floats = [
            f16::from_f32(x).to_f32(),
            bf16::from_f32(x).to_f32(),
            x.abs().max(1e-40),
            (x * x - 1.1).min(f32::INFINITY),
        ];
        let integers = [
            x as i8 as u64,
            (x as u8).into(),
            x as i32 as u64,
            (x as u32).into(),
            x as i64 as u64,
            x as u64,
        ];
        integers
            .into_iter()
            .chain(floats.map(|x| x.to_bits().into()))
            .chain([x.is_nan().into()])
    });
    assert_eq!(run!(casts(x) for cases, 11), Vec::from_iter(expected));
}

#[kernel]
fn roots(core: VectorCore, x: f32, out: &mut Global<u64>) {
    let sqrt = x.sqrt();
    let values = [sqrt.to_bits() as u64, sqrt.recip().to_bits() as u64];
    emit(&core.pipe(), values, out);
}

#[kernel(aicpu)]
fn roots_on_cpu(x: f32, out: &mut CpuSlice<u64>) {
    out[0] = x.sqrt().to_bits() as u64;
    out[1] = x.sqrt().recip().to_bits() as u64;
}

#[test]
fn square_roots_and_reciprocals_are_rounded_as_in_rust() {
    let edges = [
        0.0,
        1e-41,
        0.1,
        2.0,
        64.0,
        f32::MAX,
        f32::INFINITY,
        f32::NAN,
    ];
    let cases = Vec::from_iter(edges.into_iter().flat_map(|x| [(x,), (-x,)]));
    let roots_of = |&(x,): &(f32,)| [x.sqrt(), 1.0 / x.sqrt()].map(|x| u64::from(x.to_bits()));
    let expected = Vec::from_iter(cases.iter().flat_map(roots_of));
    assert_eq!(run!(roots(x) for cases, 2), expected);
    assert_eq!(run!(roots_on_cpu(x) for cases, 2), expected);
}

#[kernel]
fn rounding(core: VectorCore, a: u64, b: u64, out: &mut Global<u64>) {
    let negated = -(a as i64) as u64;
    emit(
        &core.pipe(),
        [
            a.div_ceil(b),
            a.next_multiple_of(b),
            a.saturating_sub(b),
            negated,
        ],
        out,
    );
}

#[test]
fn rounding_up_does_not_overflow_on_the_way() {
    let cases = [(0, 8), (17, 8), (u64::MAX, 2), (1 << 63, 1)];
    let top = 1 << 63;
    let expected = [
        [0, 0, 0, 0],
        [3, 24, 9, !16],
        [top, 0, u64::MAX - 2, 1],
        [top, top, top - 1, top],
    ];
    assert_eq!(run!(rounding(a, b) for cases, 4), expected.concat());
}

#[kernel]
fn untyped(core: VectorCore, out: &mut Global<u8>) {
    let tenth = 0.1;
    emit(&core.pipe(), [(tenth * 3.0 == 0.3) as u8], out);
}

/// In `f64`, which Rust would otherwise pick, the two sides differ.
#[test]
fn a_float_literal_is_an_f32() {
    assert_eq!(run!(untyped() for [()], 1), [1]);
}
