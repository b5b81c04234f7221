//! `DumpTensor`.

use std::io::Write;

use half::{bf16, f16};

use super::footprint::Footprint;
use super::operand::Operand;
use super::{Access, Checked, Core, Global, Local, Memory, Unit, opaque};
use crate::DType;

/// A card drops a dump that is longer, unless it has been set up with more room.
const MAX_BYTES: usize = 30 << 10;

impl Core {
    /// It takes no part in the data-flow checks, since bytes that are wrong are what it is for.
    ///
    /// # Safety
    /// `global` must be valid for its length.
    pub(super) unsafe fn dump(
        &mut self,
        dtype: DType,
        global: Option<&Global>,
        local: Local,
        tag: u32,
        count: u64,
    ) -> Checked {
        let (position, from) = match global {
            Some(global) => global
                .holds(dtype, 0, count)
                .map(|_| ("GM", global.address))?,
            None => {
                let operand = Operand::new("tensor", dtype, local.slice(dtype, 0, count)?)
                    .aligned_to(dtype.size());
                (
                    match local.memory() {
                        Memory::L1 => "L1",
                        Memory::L0C => "L0C",
                        _ => "UB",
                    },
                    self.memory.declare(
                        Unit::Scalar,
                        Access::Peek,
                        operand,
                        Footprint::bytes(0),
                    )?,
                )
            }
        };
        let len = count as usize * dtype.size();
        let values = if len <= MAX_BYTES {
            let mut bytes = vec![0; len];
            // SAFETY: the elements are in bounds.
            unsafe { opaque::copy(bytes.as_mut_ptr(), from, len) };
            let values = bytes
                .chunks(dtype.size())
                .map(|element| text(dtype, element));
            format!("[{}]", values.collect::<Vec<_>>().join(", "))
        } else {
            format!("dropped, as on a card: a dump has at most {MAX_BYTES} bytes")
        };
        let lines = format!(
            "DumpTensor: desc={tag}, data_type={dtype}, position={position}, dump_size={count}\n{values}\n"
        );
        // A card's kernel does not fail when its output is lost.
        let _ = std::io::stdout().write_all(lines.as_bytes());
        Ok(())
    }
}

fn text(dtype: DType, element: &[u8]) -> String {
    let bits = element
        .iter()
        .rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
    let above = 64 - 8 * element.len();
    let float = match dtype {
        DType::F16 => f16::from_bits(bits as u16).to_f64(),
        DType::Bf16 => bf16::from_bits(bits as u16).to_f64(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        DType::F64 => f64::from_bits(bits),
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => {
            return ((bits << above) as i64 >> above).to_string();
        }
        _ => return bits.to_string(),
    };
    format!("{float:.6}").to_lowercase()
}
