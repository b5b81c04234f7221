//! Gathering, broadcasting, transposing and sorting.

use super::*;

rig!(moves[T: VectorFloat](which, extent: (usize, Repeats)) |[mut d, a, b, mut c]| {
    let (mut d, a, offsets) = (d.reinterpret_mut::<T>(), a.reinterpret::<T>(), b.reinterpret::<i32>());
    let ((n, r), mut kept) = (extent, 0);
    match which {
        0 => d.gather(&a, &offsets, n),
        1 => d.gather(&a, &offsets, r),
        2 => kept = d.compress(&a, &b, n),
        3 => kept = d.take_every(&a, 1, 2, n),
        4 => kept = d.take_every(&a, 2, 4, n),
        5 => d.broadcast(&a, n),
        6 => d.broadcast_strided(&a, r),
        7 => d.reinterpret_mut::<i16>().transpose(&a.reinterpret()),
        8 => d.reinterpret_mut::<f16>().transpose_in_place(),
        9 => d.indices(T::from_f32(-3.0), n),
        10 => d.sort32(&a, &offsets, n),
        _ => {
            let mut lists = c.reinterpret_mut::<T>();
            lists.sort32(&a, &offsets, 4);
            let [p, q, r, s] = lists.parts_mut(const { 256 / size_of::<T>() });
            match n {
                2 => d.merge2(&p, &q, [32, 20]),
                3 => d.merge3(&p, &q, &r, [32, 20, 0]),
                4 => d.merge4(&p, &q, &r, &s, [32, 20, 0, 32]),
                _ => d.merge2(&p, &q, [32, 33]),
            }
            kept = d.record(1).1 as usize;
        }
    }
    c.reinterpret_mut::<u32>().set(0, kept as u32);
});

fn check_moves<T: VectorFloat>() {
    let (mut random, size) = (Random::new(1), size_of::<T>());
    let mut image = random.floats::<T>(1 << 20);
    (0..PART / 4).for_each(|at| image.set(2, at, (random.below(PART / size) * size) as u32));
    for which in (0..10).flat_map(|which| [which; 4]) {
        let (count, mut walk) = (random.below(250), random.walk());
        if which == 1 {
            walk.strides = [(1, 8 + random.below(8)); 3];
        }
        walk.mask |= if which == 6 { u128::MAX } else { 0 };
        let offset = |lane| image.get::<u32>(2, lane) as usize / size;
        let spread = |lane| lane / (32 / size);
        let strided = walk.places::<T, T>().into_iter();
        // The element of the source for each of the destination.
        let picks: Vec<(usize, usize)> = match which {
            0 => (0..count).map(offset).enumerate().collect(),
            1 => strided.map(|[lane, d, ..]| (d, offset(lane))).collect(),
            2 => (0..count)
                .filter(|&at| image.bit(2, at))
                .enumerate()
                .collect(),
            3 => (1..count).step_by(2).enumerate().collect(),
            4 => (2..count).step_by(4).enumerate().collect(),
            5 => (0..count.next_multiple_of(8) * 32 / size)
                .map(spread)
                .enumerate()
                .collect(),
            6 => strided.map(|[lane, d, ..]| (d, spread(lane))).collect(),
            _ => Vec::new(),
        };
        let mut expected = image.clone();
        picks
            .iter()
            .for_each(|&(d, a)| expected.set(0, d, image.get::<T>(1, a)));
        expected.set(
            3,
            0,
            if let 2..5 = which {
                picks.len() as u32
            } else {
                0
            },
        );
        match which {
            7 | 8 => (0..256).for_each(|at| {
                expected.set(0, at, image.get::<u16>(8 - which, at % 16 * 16 + at / 16))
            }),
            9 => (0..count).for_each(|at| expected.set(0, at, T::from_f32(at as f32 - 3.0))),
            _ => {}
        }
        run!(moves::<T>, image, which, (count, walk.repeats())).assert_is::<u16>(
            &expected,
            4,
            0.0,
            (which, count, walk),
        );
    }
}

#[test]
fn elements_arrive_with_their_bits() {
    check_moves::<f32>();
    check_moves::<f16>();
}

fn check_sorting<T: VectorFloat>() {
    let mut image = Random::new(2).floats::<T>(2);
    (0..PART / 4).for_each(|at| image.set(2, at, at as u32));
    let sorted = |mut indices: Vec<usize>| {
        let score = |&at: &usize| image.float::<T>(1, at);
        let nan_first = |a: f32, b: f32| b.partial_cmp(&a).unwrap_or(b.is_nan().cmp(&a.is_nan()));
        indices.sort_by(|a, b| nan_first(score(a), score(b)));
        indices
    };
    let group = |number: usize| sorted(Vec::from_iter(32 * number..32 * (number + 1)));
    let merged = |lens: &[usize]| {
        sorted(
            (0..)
                .zip(lens)
                .flat_map(|(list, &len)| group(list)[..len].to_vec())
                .collect(),
        )
    };
    let cases = [
        (10, 9, (0..9).flat_map(group).collect()),
        (11, 2, merged(&[32, 20])),
        (11, 3, merged(&[32, 20, 0])),
        (11, 4, merged(&[32, 20, 0, 32])),
    ];
    for (which, count, order) in cases {
        let (got, mut expected) = (
            run!(moves::<T>, image, which, (count, Repeats::new(0))),
            image.clone(),
        );
        for (record, &index) in order.iter().enumerate() {
            expected.set(0, record, (index as u64) << 32);
            expected.set(0, record * 8 / size_of::<T>(), image.get::<T>(1, index));
        }
        got.assert_is::<u16>(&expected, 3, 0.0, (which, count));
        assert!(which == 10 || got.get::<u32>(3, 0) as usize == order[1]);
    }
}

#[test]
fn sorting_puts_the_greatest_first_and_keeps_the_order_of_ties() {
    check_sorting::<f32>();
    check_sorting::<f16>();
}

#[test]
fn offsets_and_lengths_are_checked_against_their_tensors() {
    let (mut image, kernel, none) = (Image(vec![0; 2 * PART]), moves::<f32>, Repeats::new(0));
    for offset in [2, PART as i32, -4] {
        image.set(2, 70, offset);
        refused!(
            kernel,
            image,
            0,
            (71, none),
            "offset 70 is",
            "offsets count bytes"
        );
        refused!(kernel, image, 1, (0, Repeats::new(2)), "offset 70 is");
        run!(kernel, image, 1, (0, Repeats::new(2).lanes(6)));
    }
    refused!(
        kernel,
        image,
        5,
        (257, none),
        "out of bounds of the destination"
    );
    refused!(
        kernel,
        image,
        10,
        (33, none),
        "out of bounds of the destination"
    );
    refused!(kernel, image, 11, (0, none), "out of bounds of the list");
}

// Only the first 8 elements of `part` are written. Each instruction moves some of the others too.
rig!(partly[](which, at: usize) |[mut d, a, b, mut c]| {
    let (mut d, a) = (d.reinterpret_mut::<f16>(), a.reinterpret::<f16>());
    let mut part = c.reinterpret_mut::<f16>();
    // A search leaves its room arbitrary.
    d.reduce_max(&a, &mut part, Repeats::new(128).a(1, 0));
    part.duplicate(f16::ONE, 8);
    match which {
        0 => d.select(&b, &part, &a, 128),
        1 => d.select(&b, &part, &a, Repeats::new(1)),
        2 => d.gather(&part, &b.reinterpret::<u32>(), 2),
        3 => { d.take_every(&part, 0, 2, 16); }
        _ => d.transpose(&part),
    }
    d.get(at);
    d.duplicate(f16::ONE, 256);
    part.duplicate(f16::ONE, 256);
});

#[test]
fn an_element_that_was_never_written_stays_so_wherever_it_is_moved() {
    let mut image = Image(vec![0; 2 * PART]);
    // As a mask, bits 33 and 36; as offsets, elements 0 and 9.
    image.set(2, 1, 18u32);
    for (which, good, bad) in [(0, 32, 33), (1, 32, 36), (2, 0, 1), (3, 3, 4), (4, 16, 1)] {
        run!(partly, image, which, good);
        refused!(partly, image, which, bad, "never written");
    }
}
