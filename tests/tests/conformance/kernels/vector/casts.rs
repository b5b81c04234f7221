//! Conversions. Their arithmetic is tested over all values with the core's routines.

use ascend_tests::stream_on;

use super::*;

rig!(convert[E: Extent + Plain](which, n: E) |[mut d, a, _, _]| {
    let x = a.reinterpret::<f32>();
    match which {
        0 => d.reinterpret_mut::<i16>().cast(&x, n),
        1 => d.reinterpret_mut::<i32>().cast_floor(&x, n),
        2 => d.reinterpret_mut::<i64>().cast_ceil(&x, n),
        3 => d.reinterpret_mut::<i32>().cast_round(&x, n),
        4 => d.reinterpret_mut::<bf16>().cast_trunc(&x, n),
        5 => d.reinterpret_mut::<f16>().cast_odd(&x, n),
        6 => d.reinterpret_mut::<f32>().floor(&x, n),
        7 => d.reinterpret_mut::<f32>().round_ties_even_in_place(n),
        8 => d.reinterpret_mut::<f16>().narrow(&x, n),
        9 => d.reinterpret_mut::<f32>().widen(&x, n),
        10 => d.reinterpret_mut::<f32>().widen(&a.reinterpret::<bf16>(), n),
        11 => d.reinterpret_mut::<f16>().cast(&a.reinterpret::<i8>(), n),
        12 => d.reinterpret_mut::<i16>().cast(&a.reinterpret::<i32>(), n),
        13 => d.reinterpret_mut::<f16>().cast_scaled(&a.reinterpret(), f16::from_f32(1e-5), n),
        15 => d.reinterpret_mut::<i8>().cast_to_i4(&a.reinterpret(), 302),
        16 => d.reinterpret_mut::<f16>().cast_from_i4(&a.reinterpret(), 302),
        17 => d.reinterpret_mut::<f16>().cast_from_i4(&a.reinterpret(), 301),
        _ => {
            d.reinterpret_mut::<f32>().cast_in_place::<f16>(300);
        }
    }
});

fn check<F: Form, T: KernelElement, U: KernelElement>(which: usize, reference: fn(T, U) -> T) {
    let mut random = Random::new(which as u64);
    let image = random.floats::<f32>(1 << (2 + 18 * (which % 2)));
    for form in [(); 3].map(|()| F::draw(&mut random)) {
        let mut expected = image.clone();
        for [_, d, a, _] in form.places::<T, U>() {
            expected.set(0, d, reference(image.get(0, d), image.get(1, a)));
        }
        run!(convert::<F::Extent>, image, which, form.extent()).assert_is::<T>(
            &expected,
            4,
            0.0,
            (which, form),
        );
    }
}

fn odd(x: f32) -> f16 {
    let near = f16::from_f32(x);
    let toward_zero = near.to_bits() - u16::from(near.to_f32().abs() > x.abs());
    f16::from_bits(toward_zero | u16::from(near.to_f32() != x))
}

fn check_all<F: Form>() {
    check::<F, i16, f32>(0, |_, x| x.round_ties_even() as i16);
    check::<F, i32, f32>(1, |_, x| x.floor() as i32);
    check::<F, i64, f32>(2, |_, x| x.ceil() as i64);
    check::<F, i32, f32>(3, |_, x| x.round() as i32);
    check::<F, bf16, f32>(4, |_, x| bf16::from_bits((x.to_bits() >> 16) as u16));
    check::<F, f16, f32>(5, |_, x| odd(x));
    check::<F, f32, f32>(6, |_, x| x.floor());
    check::<F, f32, f32>(7, |d, _| d.round_ties_even());
    check::<F, f16, f32>(8, |_, x| f16::from_f32(x));
    check::<F, f32, f32>(9, |_, x| x);
    check::<F, f32, bf16>(10, |_, x| x.to_f32());
    check::<F, f16, i8>(11, |_, x| x.into());
    check::<F, i16, i32>(12, |_, x| x.clamp(-32768, 32767) as i16);
    check::<F, f16, i32>(13, |_, x| {
        f16::from_f32(x as f32 * f16::from_f32(1e-5).to_f32())
    });
}

#[test]
fn each_mode_rounds_its_way_in_both_forms() {
    check_all::<usize>();
    check_all::<Walk>();
}

#[test]
fn a_narrowing_cast_works_in_place() {
    let image = Random::new(1).floats::<f32>(1 << 20);
    let mut expected = image.clone();
    (0..300).for_each(|at| expected.set(0, at, f16::from_f32(image.get(0, at))));
    run!(convert::<usize>, image, 14, 0).assert_is::<f16>(&expected, 4, 0.0, "in place");
}

#[test]
fn repeats_without_strides_are_dense_in_the_narrower_type_too() {
    let image = Random::new(2).floats::<f32>(1 << 20);
    assert!(
        run!(convert::<Repeats>, image, 8, Repeats::new(5))
            == run!(convert::<usize>, image, 8, 5 * 64)
    );
}

#[test]
fn integers_of_four_bits_lie_two_to_a_byte() {
    let image = Random::new(3).floats::<f16>(4);
    let [mut packed, mut unpacked] = [image.clone(), image.clone()];
    for at in 0..151 {
        let [low, high] = [0, 1].map(|half| {
            (image.float::<f16>(1, 2 * at + half).round_ties_even() as i8).clamp(-8, 7)
        });
        packed.set(0, at, high * 16 + low.rem_euclid(16));
        let byte = image.get::<u8>(1, at);
        for (half, nibble) in [byte % 16, byte / 16].into_iter().enumerate() {
            unpacked.set(0, 2 * at + half, f16::from((nibble as i8 + 8) % 16 - 8));
        }
    }
    run!(convert::<usize>, image, 15, 0).assert_is::<i8>(&packed, 4, 0.0, "to i4");
    run!(convert::<usize>, image, 16, 0).assert_is::<f16>(&unpacked, 4, 0.0, "from i4");
    refused!(convert::<usize>, image, 17, 0, "must be even, not 301");
}

#[test]
fn an_older_chip_rounds_to_nearest_and_refuses_the_directions_that_it_lacks() {
    let (image, chip) = (
        Random::new(4).floats::<f32>(1 << 20),
        ascend::mock::Chip::ASCEND_310P,
    );
    let stream = stream_on(chip);
    let narrowed = run!(@test convert::<usize>, image, 8, 64)(&stream).unwrap();
    assert!(Image(narrowed) == run!(convert::<usize>, image, 8, 64));
    let floored = run!(@test convert::<usize>, image, 6, 64)(&stream);
    ascend_tests::assert_error(
        floored,
        &[file!(), "no Cast from f32 to f32 in the mode Floor"],
    );
}
