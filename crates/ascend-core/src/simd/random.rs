//! Random numbers that depend on a seed and their place alone, so that threads can share a run.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::block::LANES;
use super::functions::sine;
use super::math;

/// Fills whole blocks with numbers from `first` on of the sequence `seed`: standard normal ones, or
/// else uniform ones from 0 up to 1.
pub(crate) fn random(values: &mut [f32], normal: bool, seed: u64, first: u64) {
    dispatch!(simd => for (index, block) in values.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let [u, v] = uniform_pair(simd, seed, first.wrapping_add((index * LANES) as u64));
        *block = match normal {
            // The transform of Box and Muller.
            true => (math::ln(-u + 1.0) * -2.0).sqrt() * sine(v * TAU, 0, f32::sin),
            false => u,
        }
        .into();
    })
}

/// Salmon and others' Threefry-2x32 with 20 rounds, of a block of places.
#[inline(always)]
fn uniform_pair<S: Simd>(simd: S, seed: u64, first: u64) -> [f32x16<S>; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let (low, high) = (seed as u32, (seed >> 32) as u32);
    let key = [low, high, low ^ high ^ 0x1bd1_1bda];
    let places = u32x16::load_array(simd, std::array::from_fn(|lane| lane as u32)) + first as u32;
    let upper = u32x16::splat(simd, (first >> 32) as u32);
    let upper = places.simd_lt(first as u32).select(upper + 1, upper);
    let (mut a, mut b) = (places + low, upper + high);
    for group in 1..=5 {
        for bits in ROTATIONS[(group - 1) % 2] {
            a += b;
            b = ((b << bits) | (b >> (32 - bits))) ^ a;
        }
        a += key[group % 3];
        b += key[(group + 1) % 3].wrapping_add(group as u32);
    }
    let step = f32::EPSILON / 2.0;
    [
        (a >> 8).to_float::<f32x16<S>>() * step,
        (b >> 8).to_float::<f32x16<S>>() * step,
    ]
}
