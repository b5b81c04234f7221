//! The forms of the language. A helper is also plain Rust, so the host can give the expected values.

use ascend::prelude::*;
use ascend_tests::both_ways;

use super::emit;

#[kernel]
#[derive(Clone, Copy)]
struct Counter<T, const STEP: usize> {
    total: T,
    class: [u8; 2],
}

#[kernel]
impl<T: ascend::kernel::Integer, const STEP: usize> Counter<T, STEP> {
    const TWICE: usize = 2 * STEP;

    fn new(total: T) -> Self {
        Self {
            class: [0; 2],
            total,
        }
    }

    fn bump(&mut self, by: T) -> T {
        self.class[0] += Self::TWICE as u8;
        self.total += by;
        self.total
    }

    fn doubled(mut self) -> Self {
        self.bump(self.total);
        self
    }
}

mod elsewhere {
    #[ascend::kernel(helper)]
    pub fn 斐波那契(n: u32) -> (i64, i64) {
        let mut pair = (0, 1);
        for _ in 0..n {
            pair = (pair.1, pair.0 + pair.1);
        }
        pair
    }
}

const LIMIT: u32 = 4;
const PRIMES: [i64; 4] = [2, 3, 5, 7];

#[kernel(helper)]
fn classify(n: u32) -> i64 {
    match n {
        0 | 2 => 10,
        LIMIT => return -1,
        odd if odd % 2 == 1 && odd < 5 => odd as i64,
        big @ 6..=8 => -(big as i64),
        ..100 => 99,
        _ => unreachable!(),
    }
}

#[kernel(helper)]
fn loops(n: u32) -> i64 {
    let mut digits = 0;
    for i in 253..=u8::MAX {
        digits = digits * 3 + i as i64;
    }
    for i in (0..n).rev() {
        digits = digits * 2 + i as i64;
    }
    for mut i in (-100..127_i8).step_by(n as usize + 90) {
        i /= 2;
        digits += i as i64;
    }
    for prime in PRIMES {
        digits += prime * PRIMES[n as usize % 4];
    }
    let mut end = n;
    for _ in 0..end {
        end -= 1;
        digits += 1;
    }
    'search: loop {
        while end < 50 {
            end += 1;
            if end * end > n * 7 {
                break 'search digits * 100 + end as i64;
            }
        }
    }
}

#[kernel(helper)]
fn larger<'a>(a: &'a mut i64, b: &'a mut i64) -> &'a mut i64 {
    if *a > *b { a } else { b }
}

/// Each line gives another result if its parts are evaluated out of Rust's order.
#[kernel(helper)]
fn order(n: u32) -> i64 {
    let mut counter = Counter::<i64, 3>::new(n as i64);
    let mut result = counter.total * 1000 + counter.bump(1) * 100 - counter.bump(2) * counter.total;
    let mut x = 1;
    result += x + {
        x = 5;
        x
    } * x;
    if n > 3 && counter.bump(7) > 15 || counter.bump(100) < 105 {
        result += counter.total;
    }
    *larger(&mut { x }, &mut 0) += 50;
    result += x;
    let copy = counter.doubled();
    let mut grid = [[0; 2]; 2];
    grid[counter.bump(0) as usize % 2][1] = counter.class[0] as i64;
    let [[_, mut a], [_, mut b]] = grid;
    *larger(&mut a, &mut b) += copy.total;
    result + a * 3 + b
}

#[kernel(helper)]
fn names(new: u32) -> i64 {
    let (template, r#struct, __x, x, half, int8_t) = (new, 2, 3, 4, 5, 6);
    let x = x * __x
        + {
            let x = 10;
            x
        }
        + x;
    let pair = elsewhere::斐波那契(template + r#struct + half + int8_t);
    let (left, right) = &pair;
    let mut pointer = left;
    if new > 2 {
        pointer = right;
    }
    *pointer + x + const { (size_of::<u128>() as i64).pow(2) }
}

#[kernel(helper)]
fn all(n: u32) -> [i64; 5] {
    let narrow = Counter::<u8, 1>::new(200).doubled();
    [
        classify(n),
        loops(n),
        order(n),
        names(n),
        narrow.total as i64,
    ]
}

#[kernel]
fn forms(core: VectorCore, n: u32, out: &mut Global<i64>) {
    emit(&core.pipe(), all(n), out);
}

#[test]
fn each_form_of_the_language_means_what_it_does_in_rust() {
    let results = both_ways(|stream| {
        let mut out = stream.zeros(50)?;
        for n in 0..10 {
            launch!(forms<<<1, stream>>>(n as u32, &mut out.slice_mut(5 * n..)?))?;
        }
        stream.download(&out)
    });
    assert_eq!(results, Vec::from_iter((0..10).flat_map(all)));
}

/// The macro rewrites `match` and these loops for both outputs, so only plain Rust can check that.
#[test]
fn rewritten_forms_keep_their_meaning() {
    assert_eq!(
        [0, 1, 2, 3, 4, 5, 6, 8, 9].map(classify),
        [10, 1, 10, 3, -1, 99, -6, -8, 99]
    );
    for n in 0..10_u32 {
        let digits = (253..=255).fold(0, |digits, i| digits * 3 + i);
        let digits = (0..i64::from(n))
            .rev()
            .fold(digits, |digits, i| digits * 2 + i);
        let halves: i64 = (-100..127).step_by(n as usize + 90).map(|i| i / 2).sum();
        let digits = digits + halves + 17 * PRIMES[n as usize % 4] + i64::from(n);
        assert_eq!(loops(n), digits * 100 + i64::from((n * 7).isqrt() + 1));
    }
}
