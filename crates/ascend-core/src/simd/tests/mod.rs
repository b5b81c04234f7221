//! Each routine against a scalar reference, on each vector unit that the machine has.

mod elementwise;
mod fractals;
mod matrices;
mod vector_unit;

use std::cell::Cell;

use fearless_simd::Level;
#[cfg(target_arch = "x86_64")]
use fearless_simd::prelude::*;
use half::{bf16, f16};

use super::*;
use crate::DType::{self, *};

const FLOATS: [DType; 3] = [F32, F16, Bf16];
const INTEGERS: [DType; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];

thread_local! {
 pub(super) static LEVEL: Cell<Option<Level>> = const { Cell::new(None) };
}

fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [
        best.as_avx2().map(Simd::level),
        best.as_sse2().map(Simd::level),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [None];
    let differs = |level: &Level| std::mem::discriminant(level) != std::mem::discriminant(&best);
    lesser
        .into_iter()
        .flatten()
        .filter(differs)
        .chain([best])
        .collect()
}

/// Seeded random bits.
fn noise(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        state ^ (state >> 32)
    })
}

/// Every 16-bit pattern; for wider types the edges, and values of all sizes. The count is ragged.
fn samples(dtype: DType) -> Vec<u8> {
    let edges = [
        0.0, 0.5, 1.0, 1.5, 2.5, 88.72, 88.73, 103.9, 104.1, 65519.9, 65520.0, 1e-45,
    ];
    let edges = edges
        .into_iter()
        .chain([f32::MAX.into(), f64::INFINITY, f64::NAN]);
    let moderate = noise(1)
        .take(20_000)
        .map(|bits| (bits % 1_100_000) as f64 / 1e4);
    let ties = noise(2)
        .take(2000)
        .map(|bits| f32::from_bits((bits as u32) << 12).into());
    let values = edges.chain(moderate).chain(ties).flat_map(|x| [x, -x]);
    let random = noise(3)
        .take(20_001)
        .map(|bits| bits >> (bits % 2 * (bits % 61)));
    let random = random.flat_map(|bits| bits.to_le_bytes().into_iter().take(dtype.size()));
    match dtype {
        F32 | F64 => values
            .flat_map(|x| encode(dtype, x))
            .chain(random)
            .collect(),
        _ if dtype.size() == 2 => (0..=u16::MAX)
            .chain(0..7)
            .flat_map(u16::to_le_bytes)
            .collect(),
        _ => random.collect(),
    }
}

fn encode(dtype: DType, x: f64) -> Vec<u8> {
    match dtype {
        F16 => f16::from_f32(x as f32).to_le_bytes().into(),
        Bf16 => bf16::from_f32(x as f32).to_le_bytes().into(),
        F32 => (x as f32).to_le_bytes().into(),
        _ => x.to_le_bytes().into(),
    }
}

fn floats(dtype: DType, bytes: &[u8]) -> Vec<f64> {
    let decode = |bytes: &[u8]| match dtype {
        F16 => bytemuck::pod_read_unaligned::<f16>(bytes).to_f64(),
        Bf16 => bytemuck::pod_read_unaligned::<bf16>(bytes).to_f64(),
        F32 => bytemuck::pod_read_unaligned::<f32>(bytes).into(),
        _ => bytemuck::pod_read_unaligned(bytes),
    };
    bytes.chunks(dtype.size()).map(decode).collect()
}

fn limits(dtype: DType) -> (i128, i128) {
    let values = 1 << (8 * dtype.size());
    let min = if matches!(dtype, I8 | I16 | I32 | I64) {
        -values / 2
    } else {
        0
    };
    (min, min + values - 1)
}

fn wrap(dtype: DType, x: i128) -> i128 {
    let (min, max) = limits(dtype);
    if dtype == Bool {
        (x != 0).into()
    } else {
        (x - min).rem_euclid(max - min + 1) + min
    }
}

fn integers(dtype: DType, bytes: &[u8]) -> Vec<i128> {
    let decode = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |x, &byte| x << 8 | i128::from(byte))
    };
    bytes
        .chunks(dtype.size())
        .map(|bytes| wrap(dtype, decode(bytes)))
        .collect()
}

/// Whether `got` is within `ulps` of `exact` rounded to `dtype`. With 0, signs of zero count too.
fn is_close(dtype: DType, got: f64, exact: f64, ulps: i128) -> bool {
    let bits = |x| {
        integers(
            if dtype.size() == 2 {
                U16
            } else if dtype == F32 {
                U32
            } else {
                U64
            },
            &encode(dtype, x),
        )[0]
    };
    got.is_nan() == exact.is_nan() && (got.is_nan() || (bits(got) - bits(exact)).abs() <= ulps)
}
