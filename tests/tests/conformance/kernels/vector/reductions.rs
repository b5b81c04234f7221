//! Reductions, in the hardware's order.

use ascend::mock::Chip;
use ascend_tests::stream_on;

use super::*;

rig!(reduce[T: VectorFloat](which, extent: (usize, Repeats)) |[mut d, a, _, mut work]| {
    let (mut d, a, mut work) = (d.reinterpret_mut::<T>(), a.reinterpret::<T>(), work.reinterpret_mut::<T>());
    let (n, r) = extent;
    let mut room = work.slice_mut(0..n / 16 + 64);
    match which {
        0 => d.reduce_sum(&a, &mut room, n),
        1 => d.reduce_max(&a, &mut room, n),
        2 => d.reduce_min(&a, &mut room, n),
        3 => d.reduce_max_indexed(&a, &mut room, n),
        4 => d.reduce_min_indexed(&a, &mut room, n),
        5 => d.reduce_sum(&a, &mut room, r),
        6 => d.reduce_max(&a, &mut room, r),
        7 => d.reduce_min(&a, &mut room, r),
        8 => d.reduce_max_indexed(&a, &mut room, r),
        9 => d.reduce_min_indexed(&a, &mut room, r),
        10 => d.repeat_sum(&a, r),
        11 => d.repeat_max(&a, r),
        12 => d.repeat_min(&a, r),
        13 => d.repeat_max_indexed(&a, r),
        14 => d.repeat_min_indexed(&a, r),
        15 => d.block_sum(&a, r),
        16 => d.block_max(&a, r),
        17 => d.block_min(&a, r),
        18 => d.pair_sum(&a, r),
        19 => d.reduce_max_indexed(&a, &mut room.slice_mut(0..8), n),
        20 => d.slice_mut(1..3).reduce_max_indexed(&a, &mut room, n),
        _ => {
            d.reduce_max_indexed(&a, &mut room, n);
            let found = a.get(d.index_at(1));
            d.set(2, found);
        }
    }
    // What a reduction leaves there is arbitrary.
    work.duplicate(T::from_f32(0.0), const { PART / size_of::<T>() });
});

/// A binary tree over the lanes that count.
fn tree<T: VectorFloat>(lanes: &[Option<f32>]) -> Option<f32> {
    if lanes.len() <= 1 {
        return *lanes.first()?;
    }
    let (left, right) = lanes.split_at(lanes.len().next_power_of_two() / 2);
    let halves = [left, right].into_iter().filter_map(tree::<T>);
    halves.reduce(|a, b| T::from_f32(a + b).to_f32())
}

/// The sum, the first maximum or the first minimum, as `kind` is 0, 1 or 2. The first NaN wins a search.
fn reduced<T: VectorFloat>(kind: usize, lanes: &[Option<f32>]) -> Option<(f32, usize)> {
    let all = lanes
        .iter()
        .zip(0..)
        .filter_map(|(x, at)| Some(((*x)?, at)));
    let beats =
        |x: f32, best: f32| !best.is_nan() && (x.is_nan() || [x > best, x < best][kind - 1]);
    match kind {
        0 => Some((tree::<T>(lanes)?, 0)),
        _ => all.reduce(|best, x| if beats(x.0, best.0) { x } else { best }),
    }
}

fn expect<T: VectorFloat>(image: &Image, which: usize, count: usize, walk: Walk) -> Image {
    let (lanes, mut expected) = (256 / size_of::<T>(), image.clone());
    let mut elements = vec![None; if which < 5 { count } else { walk.times * lanes }];
    for [lane, _, a, _] in if which < 5 {
        count.places::<T, T>()
    } else {
        walk.places::<T, T>()
    } {
        elements[lane] = Some(image.float::<T>(1, a));
    }
    let (kind, indexed) = [(0, false), (1, false), (2, false), (1, true), (2, true)]
        [if which == 18 { 0 } else { which % 5 }];
    let mut put = |at: usize, result: Option<(f32, usize)>| {
        let Some((value, index)) = result else { return };
        expected.set(0, at, T::from_f32(value));
        match size_of::<T>() {
            2 if indexed => expected.set(0, at + 1, index as u16),
            4 if indexed => expected.set(0, at + 1, index as u32),
            _ => {}
        }
    };
    let group = match which {
        0 => {
            let sums = elements.chunks(lanes).filter_map(tree::<T>);
            put(
                0,
                sums.reduce(|a, b| T::from_f32(a + b).to_f32())
                    .map(|sum| (sum, 0)),
            );
            return expected;
        }
        1..10 => elements.len().max(1),
        10..15 => lanes,
        15..18 => lanes / 8,
        _ => 2,
    };
    let per_repeat = (lanes / group).max(1);
    for (at, group) in elements.chunks(group).enumerate() {
        let place = at / per_repeat * per_repeat * walk.strides[0].1 + at % per_repeat;
        put(
            place * (1 + usize::from(indexed)),
            reduced::<T>(kind, group),
        );
    }
    expected
}

fn check<T: VectorFloat>() {
    let mut random = Random::new(1);
    let images = [
        random.numbers::<T>(1 << 20),
        random.numbers::<T>(2),
        random.floats::<T>(4),
    ];
    for (which, image) in (0..19).flat_map(|which| images.iter().map(move |image| (which, image))) {
        let (count, mut walk) = (
            random.below(PART / size_of::<T>()) >> random.below(6),
            random.walk(),
        );
        walk.strides[0] = (1, 1 + random.below(3));
        if which < 10 {
            (walk.strides[1].0, walk.strides[2].0) = (1, 1);
        }
        let got = run!(reduce::<T>, image, which, (count, walk.repeats()));
        got.assert_is::<T>(
            &expect::<T>(image, which, count, walk),
            3,
            0.0,
            (which, count, walk),
        );
    }
}

#[test]
fn sums_are_trees_and_searches_find_the_lowest_index() {
    check::<f32>();
    check::<f16>();
}

#[test]
fn an_index_leads_back_to_the_maximum() {
    let got = run!(
        reduce::<f16>,
        Random::new(2).numbers::<f16>(64),
        21,
        (3000, Repeats::new(0))
    );
    assert_eq!(got.get::<f16>(0, 0), got.get::<f16>(0, 2));
}

#[test]
fn other_chips_sum_a_count_in_one_tree() {
    let image = Random::new(3).numbers::<f16>(1 << 20);
    let stream = stream_on(Chip::ASCEND_310B);
    let got = Image(run!(@test reduce::<f16>, image, 0, (4000, Repeats::new(0)))(&stream).unwrap());
    let elements = Vec::from_iter((0..4000).map(|at| Some(image.float::<f16>(1, at))));
    assert_eq!(Some(got.float::<f16>(0, 0)), tree::<f16>(&elements));
}

#[test]
fn a_reduction_that_breaks_a_rule_is_refused_with_the_line() {
    let (image, kernel, none) = (Random::new(4).image(), reduce::<f32>, Repeats::new(0));
    refused!(
        kernel,
        image,
        19,
        (100, none),
        "room to work in",
        "count / 16 + 64"
    );
    refused!(kernel, image, 20, (100, none), "not a multiple of 8");
    refused!(
        kernel,
        image,
        5,
        (0, Repeats::new(2).a(2, 16)),
        "block stride of 2",
        "only 1"
    );
    refused!(
        kernel,
        image,
        15,
        (0, Repeats::new(2).dst(1, 256)),
        "2056 elements",
        "2048 f32"
    );
}
