//! Comparison and selection.

use super::*;

rig!(masks[T: VectorFloat, E: Extent + Plain](which, n: E) |[mut d, a, b, mask]| {
    let (a, b, s) = (a.reinterpret::<T>(), b.reinterpret::<T>(), T::from_f32(0.5));
    match which {
        0 => d.less(&a, &b, n),
        1 => d.less_equal(&a, &b, n),
        2 => d.greater(&a, &b, n),
        3 => d.greater_equal(&a, &b, n),
        4 => d.equal(&a, &b, n),
        5 => d.not_equal(&a, &b, n),
        6 => d.less_scalar(&a, s, n),
        7 => d.less_equal_scalar(&a, s, n),
        8 => d.greater_scalar(&a, s, n),
        9 => d.greater_equal_scalar(&a, s, n),
        10 => d.equal_scalar(&a, s, n),
        11 => d.not_equal_scalar(&a, s, n),
        12 => d.reinterpret_mut().select(&mask, &a, &b, n),
        13 => d.reinterpret_mut().select_scalar(&mask, &a, s, n),
        14 => d.reinterpret_mut().select_in_place(&mask, &b, n),
        15 => d.reinterpret_mut().select_scalar_in_place(&mask, s, n),
        16 => d.reinterpret_mut().select_repeating(&mask, &a, &b, n),
        17 => d.less(&a.slice(0..100), &b, n),
        18 => d.slice_mut(0..7).less(&a, &b, n),
        _ => d.reinterpret_mut().select(&mask.slice(0..7), &a, &b, n),
    }
});

fn check<T: VectorFloat, F: Form>() {
    let comparisons = [f32::lt, f32::le, f32::gt, f32::ge, f32::eq, f32::ne];
    let mut random = Random::new(1);
    let image = random.floats::<T>(2);
    for which in (0..17).chain(0..17) {
        let (form, mut expected) = (F::draw(&mut random), image.clone());
        let got = run!(masks::<T, F::Extent>, image, which, form.extent());
        for [lane, d, a, b] in form.places::<T, T>() {
            let [old, a, b] = [(0, d), (1, a), (2, b)].map(|(part, at)| image.float::<T>(part, at));
            let (bit, a, b) = match which {
                0..12 => {
                    let holds = comparisons[which % 6](&a, &[b, 0.5][which / 6]);
                    assert_eq!(got.bit(0, lane), holds, "{which} of {a} and {b}, {form:?}");
                    continue;
                }
                12 => (lane, a, b),
                13 => (lane, a, 0.5),
                14 => (lane, old, b),
                15 => (lane, old, 0.5),
                _ => (lane % (256 / size_of::<T>()), a, b),
            };
            expected.set(0, d, T::from_f32(if image.bit(3, bit) { a } else { b }));
        }
        if which >= 12 {
            got.assert_is::<T>(&expected, 4, 0.0, (which, form));
        }
    }
}

#[test]
fn a_comparison_sets_a_bit_for_each_lane_and_a_selection_follows_them() {
    check::<f32, usize>();
    check::<f16, Walk>();
}

#[test]
fn a_comparison_needs_room_for_whole_repeats_and_a_selection_a_bit_for_each_lane() {
    let (image, kernel) = (Random::new(2).image(), masks::<f32, usize>);
    refused!(kernel, image, 17, 100, "128 elements", "multiple of 64");
    refused!(kernel, image, 16, 1 << 50, "out of bounds");
    refused!(kernel, image, 18, 1, "destination", "7 u8");
    refused!(kernel, image, 19, 57, "mask", "7 u8");
}
