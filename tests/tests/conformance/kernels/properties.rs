//! Every operator and cast over each pair of a type's edge values and of seeded random ones.

use ascend::prelude::*;
use ascend_tests::both_ways;

/// The powers of two at which a type or an `f32`'s precision ends, their neighbours and negatives, and
/// random numbers of every magnitude.
fn patterns() -> Vec<u64> {
    let powers = [0, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 63].map(|power| 1_u64 << power);
    let edges = powers.into_iter().flat_map(|x| [x - 1, x, x + 1]);
    let random =
        (1..24_u64).map(|seed| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (seed * 11 % 64));
    // Just above half way between two floats, where rounding twice goes wrong.
    let ties = [(1 << 63) + (1 << 39) + 1, (1 << 62) + (1 << 38) + 1];
    edges
        .chain(random)
        .chain(ties)
        .flat_map(|x| [x, x.wrapping_neg()])
        .collect()
}

/// Checks that a kernel which applies `$results` to each pair gives what `$expected` does in plain Rust.
macro_rules! property {
    ($ty:ident, $values:expr, $width:literal, |$a:ident, $b:ident| $results:expr) => {
        property!($ty, $values, $width, |$a, $b| $results, $results)
    };
    ($ty:ident, $values:expr, $width:literal, |$a:ident, $b:ident| $results:expr, $expected:expr) => {
        #[kernel]
        fn pairs(core: VectorCore, values: &Global<$ty>, out: &mut Global<u64>) {
            let queue = core.pipe().queue::<VecOut, u64>(1, $width);
            for pair in 0..values.len() * values.len() {
                let ($a, $b) = (values.get(pair / values.len()), values.get(pair % values.len()));
                let results: [u64; $width] = $results;
                let mut tensor = queue.alloc();
                for at in 0..results.len() {
                    tensor.set(at, results[at]);
                }
                tensor.enque();
                queue.deque().store(out, pair * $width..(pair + 1) * $width);
            }
        }

        let values: Vec<$ty> = $values;
        let results = both_ways(|stream| {
            let mut out = stream.zeros(values.len().pow(2) * $width)?;
            launch!(pairs<<<1, stream>>>(&stream.upload(&values)?, &mut out))?;
            stream.download(&out)
        });
        let cases = values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)));
        for (($a, $b), results) in cases.zip(results.chunks($width)) {
            assert_eq!(results, $expected, "for {:?} and {:?}", $a, $b);
        }
    };
}

macro_rules! integers {
    ($($test:ident: $ty:ident),*) => {$(
        #[test]
        fn $test() {
            let values = patterns().into_iter().map(|bits| bits as $ty).collect();
            property!($ty, values, 18, |a, b| [
                (a + b) as u64, (a - b) as u64, (a * b) as u64,
                if b == 0 { 0 } else { (a / b) as u64 }, if b == 0 { 0 } else { (a % b) as u64 },
                (a << b) as u64, (a >> b) as u64, (a << b as i8) as u64, (a >> b as u64) as u64, (a < b) as u64,
                a as i8 as u64, a as u8 as u64, a as i16 as u64, a as u16 as u64, a as i32 as u64, a as u32 as u64,
                a as i64 as u64, (a as f32).to_bits() as u64,
            ], [
                a.wrapping_add(b) as u64, a.wrapping_sub(b) as u64, a.wrapping_mul(b) as u64,
                if b == 0 { 0 } else { a.wrapping_div(b) as u64 }, if b == 0 { 0 } else { a.wrapping_rem(b) as u64 },
                a.wrapping_shl(b as u32) as u64, a.wrapping_shr(b as u32) as u64,
                a.wrapping_shl(b as u32) as u64, a.wrapping_shr(b as u32) as u64, (a < b) as u64,
                a as i8 as u64, a as u8 as u64, a as i16 as u64, a as u16 as u64, a as i32 as u64, a as u32 as u64,
                a as i64 as u64, (a as f32).to_bits() as u64,
            ]);
        }
    )*};
}

integers! {
    i8_is_as_in_rust: i8, i16_is_as_in_rust: i16, i32_is_as_in_rust: i32, i64_is_as_in_rust: i64,
    u8_is_as_in_rust: u8, u16_is_as_in_rust: u16, u32_is_as_in_rust: u32, u64_is_as_in_rust: u64
}

/// Rust leaves the bits of a computed NaN open.
#[kernel(helper)]
fn bits(x: f32) -> u64 {
    if x.is_nan() {
        u64::MAX
    } else {
        x.to_bits() as u64
    }
}

#[test]
fn f32_is_as_in_rust() {
    let special = [
        -0.0,
        0.5,
        1e-41,
        2e19,
        f32::MAX,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
    ];
    let values = patterns()
        .into_iter()
        .map(|bits| bits as i64 as f32)
        .chain(special)
        .collect();
    property!(f32, values, 14, |a, b| [
        bits(a + b),
        bits(a - b),
        bits(a * b),
        bits(a / b),
        (a <= b) as u64,
        (a != b) as u64,
        (a - b) as i8 as u64,
        (a - b) as u8 as u64,
        (a - b) as i16 as u64,
        (a - b) as u16 as u64,
        (a - b) as i32 as u64,
        (a - b) as u32 as u64,
        (a - b) as i64 as u64,
        (a - b) as u64,
    ]);
}
