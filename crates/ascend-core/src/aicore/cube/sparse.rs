//! Right operands with two values in each four. Two bits for each value tell where it belongs.

use super::super::footprint::Footprint;
use super::super::{Access, Checked, Core, DATA_BLOCK, Local, Memory, Unit};
use super::{FRACTAL, LINES, operand};
use crate::DType;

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
    let (blocks, _) = values.as_chunks::<DATA_BLOCK>();
    for (at, (values, indices)) in blocks
        .iter()
        .zip(indices.chunks(DATA_BLOCK / PACKED))
        .enumerate()
    {
        let mut fours = [[0u8; 4]; DATA_BLOCK / 2];
        for (pair, four) in fours.iter_mut().enumerate() {
            let bits = u32::from(indices[pair / 2] >> (pair % 2 * 4));
            // The second of a pair counts from the second place.
            let [one, other] = [bits & 3, 3.min((bits >> 2 & 3) + 1)];
            let [a, b] = [values[2 * pair], values[2 * pair + 1]];
            *four = match one == other {
                true => u32::from(a.wrapping_add(b)) << (8 * one),
                false => u32::from(a) << (8 * one) | u32::from(b) << (8 * other),
            }
            .to_le_bytes();
        }
        let start = at * DATA_BLOCK / step * 2 * step + at * DATA_BLOCK % step;
        for (half, bytes) in fours.as_flattened().chunks(DATA_BLOCK).enumerate() {
            dense[start + half * step..][..DATA_BLOCK].copy_from_slice(bytes);
        }
    }
    Ok(dense)
}
