//! Reductions, with the hardware's order of additions.

use half::f16;

use super::local::UnifiedBuffer;
use super::{Access, Checked, DATA_BLOCK, Local, Unit};
use crate::DType;
use crate::simd::{self, ReduceOp, Rounding};

/// The bytes that the vector unit takes at once.
const REPEAT: usize = 256;
/// The elements that are summed together: whole repeats, in the first-level cache.
const CHUNK: usize = 1024;

pub(super) fn run(
    memory: &mut UnifiedBuffer,
    op: ReduceOp,
    dtype: DType,
    [dst, src, work]: [Local; 3],
    count: u64,
) -> Checked {
    if count == 0 {
        return Ok(());
    }
    let from = memory.operand(Access::Read, "source", dtype, src, count)?;
    let (count, size) = (count as usize, dtype.size());
    // A search keeps a value and an index for each repeat. A sum leaves the room unused.
    let room = match op {
        ReduceOp::Sum => 0,
        _ => (2 * (count * size / REPEAT).max(1)).next_multiple_of(DATA_BLOCK / size),
    };
    memory.operand(Access::Scratch, "room to work in", dtype, work, room as u64)?;
    // SAFETY: the source was checked to hold `count` elements.
    let result = unsafe {
        match op {
            ReduceOp::Sum => sum(dtype, from, count),
            _ => simd::reduce(op, dtype).expect("a float").run(from, count),
        }
    };
    let mut value = [0; 8];
    match dtype {
        DType::F16 => value[..2].copy_from_slice(&f16::from_f32(result).to_ne_bytes()),
        _ => value[..4].copy_from_slice(&result.to_ne_bytes()),
    }
    memory
        .element(Unit::Vector, Access::Write, dtype, dst, 0)?
        .copy_from_slice(&value[..size]);
    Ok(())
}

/// Adds neighbours in a binary tree within each repeat, and then the repeats in order. An `f16` sum
/// is rounded at each step.
///
/// # Safety
/// `src` must hold `count` elements.
unsafe fn sum(dtype: DType, src: *const u8, count: usize) -> f32 {
    let lanes = REPEAT / dtype.size();
    let widen = simd::cast(DType::F32, dtype, Rounding::NearestEven);
    let round = |values: &mut [f32]| {
        if dtype == DType::F16 {
            round_to_f16(values);
        }
    };
    let (mut even, mut odd) = ([0.0; CHUNK], [0.0; CHUNK / 2]);
    // Adding -0 changes nothing, not even the sign of a zero.
    let mut total = [-0.0];
    for start in (0..count).step_by(CHUNK) {
        let len = CHUNK.min(count - start);
        // SAFETY: the caller's promise, and `even` holds a chunk.
        unsafe { widen.run(even.as_mut_ptr().cast(), src.add(start * dtype.size()), len) };
        let (mut level, mut next) = (&mut even[..len.next_multiple_of(lanes)], &mut odd[..]);
        level[len..].fill(-0.0);
        for _ in 0..lanes.ilog2() {
            let sums = &mut next[..level.len() / 2];
            for (sum, [a, b]) in sums.iter_mut().zip(level.as_chunks().0) {
                *sum = a + b;
            }
            round(sums);
            (level, next) = (sums, level);
        }
        for repeat in level {
            total[0] += *repeat;
            round(&mut total);
        }
    }
    total[0]
}

fn round_to_f16(values: &mut [f32]) {
    use half::slice::HalfFloatSliceExt;
    let halves = &mut [f16::ZERO; CHUNK / 2][..values.len()];
    halves.convert_from_f32_slice(values);
    halves.convert_to_f32_slice(values);
}
