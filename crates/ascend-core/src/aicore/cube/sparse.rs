//! Right operands with two values in each four. Two bits for each value tell where it belongs.

use super::super::footprint::Footprint;
use super::super::{Access, Checked, Core, DATA_BLOCK, Local, Memory, Unit};
use super::{FRACTAL, LINES, operand};
use crate::{DType, simd};

/// The indices in a byte.
const PACKED: usize = 4;

impl Core {
    /// Loads the indices of the first `fractals` of `dst`, which the caller has just loaded.
    pub(in crate::aicore) fn load_indices(
        &mut self,
        dst: Local,
        src: Local,
        fractals: u8,
    ) -> Checked {
        let len = usize::from(fractals) * FRACTAL / PACKED;
        operand("destination", DType::I8, dst, &[Memory::L0B], FRACTAL)?;
        let source = operand("indices", DType::U8, src, &[Memory::L1], DATA_BLOCK)?;
        let memory = &mut self.memory;
        let from = memory.declare(
            Unit::Mte1,
            Access::Read,
            source,
            Footprint::bytes(len as u64),
        )?;
        let (indices, start) = (
            &mut memory.cube.indices,
            (dst.offset - Memory::L0B.base()) as usize / PACKED,
        );
        indices.resize(indices.len().max(start + len), 0);
        // SAFETY: the source was checked.
        indices[start..][..len].copy_from_slice(unsafe { std::slice::from_raw_parts(from, len) });
        Ok(())
    }
}

/// The operand `values` with its zeros put back. It lies at `tensor`, and has `lines` padded columns.
pub(super) fn expand(
    values: &[u8],
    tensor: Local,
    lines: usize,
    indices: &[u8],
) -> Checked<Vec<u8>> {
    let start = (tensor.offset - Memory::L0B.base()) as usize / PACKED;
    let indices = indices.get(start..start + values.len() / PACKED);
    let indices =
        indices.ok_or("MmadWithSparse needs a right operand that LoadDataWithSparse has loaded")?;
    let (mut dense, step) = (
        vec![0u8; values.len() * 2],
        lines.next_multiple_of(LINES) * DATA_BLOCK,
    );
    // A data block of values fills the two of its line in the next two steps of the depth.
    let parts = values
        .chunks_exact(step)
        .zip(indices.chunks_exact(step / PACKED));
    for ((values, indices), dense) in parts.zip(dense.chunks_exact_mut(2 * step)) {
        let (near, far) = dense.split_at_mut(step);
        let [near, far] = [near, far].map(|half| half.as_chunks_mut().0);
        let (values, indices) = (
            values.as_chunks().0.as_chunks().0,
            indices.as_chunks().0.as_chunks().0,
        );
        simd::vectorized(
            #[inline(always)]
            || {
                let sources = values.iter().zip(indices);
                for ((near, far), ([a, b], [of_a, of_b])) in near.iter_mut().zip(far).zip(sources) {
                    (*near, *far) = (spread(a, of_a), spread(b, of_b));
                }
            },
        );
    }
    Ok(dense)
}

/// Puts each two values in their places among four.
#[inline(always)]
fn spread(values: &[u8; 16], indices: &[u8; 16 / PACKED]) -> [u8; DATA_BLOCK] {
    let (pairs, indices): ([u16; 8], _) = (bytemuck::cast(*values), u32::from_le_bytes(*indices));
    let mut fours = [0u32; 8];
    for at in 0..8 {
        let (pair, bits) = (u32::from(u16::from_le(pairs[at])), indices >> (4 * at));
        // The second of a pair counts from the second place. Two in one place add up, and wrap.
        let (one, other) = (8 * (bits & 3), 8 * 3.min((bits >> 2 & 3) + 1));
        let sum = ((pair & 0xff) << one).wrapping_add(pair >> 8 << other);
        fours[at] = (sum & (0xff << one | 0xff << other)).to_le();
    }
    bytemuck::cast(fours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_goes_to_its_place_and_two_in_one_place_add_up() {
        let (lines, step) = (33, 48 * DATA_BLOCK);
        let values = Vec::from_iter((0..3 * step).map(|at| (at * 37 % 251) as u8));
        let indices = Vec::from_iter((0..values.len() / PACKED).map(|at| (at * 7) as u8));
        let mut expected = vec![0u8; 2 * values.len()];
        for (at, &value) in values.iter().enumerate() {
            let index = usize::from(indices[at / PACKED] >> (at % PACKED * 2) & 3);
            let depth = at / step * 64 + at % DATA_BLOCK / 2 * 4 + 3.min(index + at % 2);
            let line = at % step / DATA_BLOCK;
            let sum = &mut expected[depth / 32 * step + line * DATA_BLOCK + depth % 32];
            *sum = sum.wrapping_add(value);
        }
        let (offset, bytes) = (Memory::L0B.base(), values.len() as u32);
        let dense = expand(&values, Local { offset, bytes }, lines, &indices);
        assert_eq!(dense, Ok(expected));
    }
}
