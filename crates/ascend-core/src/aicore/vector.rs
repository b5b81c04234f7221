//! The vector unit: checks an instruction's operands, and runs its routine.

use super::instruction::can_cast;
use super::{Access, Checked, Core, Form, Instruction, Local, reduce};
use crate::DType;
use crate::simd::{self, Rounding};

const LISTED: &str = "each listed element type has a routine";

impl Core {
    pub(super) fn vector(
        &mut self,
        instruction: Instruction,
        dtype: DType,
        &[dst, a, b]: &[Local; 3],
        scalar: &[u8; 8],
        count: u64,
    ) -> Checked {
        let (form, set) = instruction.row();
        if !set.dtypes().contains(&dtype) {
            return Err(format!(
                "{instruction:?} does not take {dtype}; cast to f32 first"
            ));
        }
        if let Form::Reduce(op) = form {
            return reduce::run(&mut self.memory, op, dtype, [dst, a, b], count);
        }
        let sources: &[_] = match form {
            Form::Binary(_) => &[("first source", a), ("second source", b)],
            Form::Fill(()) => &[],
            _ => &[("source", a)],
        };
        let mut from = [std::ptr::null_mut(); 2];
        for (from, &(role, tensor)) in from.iter_mut().zip(sources) {
            *from = self
                .memory
                .operand(Access::Lanes, role, dtype, tensor, count)?;
        }
        let to = self
            .memory
            .operand(Access::Write, "destination", dtype, dst, count)?;
        let (count, size) = (count as usize, dtype.size());
        for &from in &from[..sources.len()] {
            equal_or_disjoint((to, size), (from, size), count)?;
        }
        let [a, b] = from;
        // SAFETY: each operand was checked to hold `count` elements, and each source to be equal to
        // the destination or disjoint from it.
        unsafe {
            match form {
                Form::Binary(op) => {
                    simd::binary(op, dtype).expect(LISTED).run(to, a, b, count);
                }
                Form::Scalar(op) => {
                    let routine = simd::binary(op, dtype).expect(LISTED);
                    routine.run_scalar(to, a, scalar.as_ptr(), count);
                }
                Form::Unary(op) => simd::unary(op, dtype).expect(LISTED).run(to, a, count),
                Form::Fill(()) => simd::fill(to, &scalar[..size], count),
                Form::Reduce(_) => unreachable!("handled above"),
            }
        }
        Ok(())
    }

    pub(super) fn cast(
        &mut self,
        to: DType,
        from: DType,
        dst: Local,
        src: Local,
        count: u64,
    ) -> Checked {
        if !can_cast(to, from) {
            return Err(format!(
                "Cast does not convert {from} to {to}; go by way of f32"
            ));
        }
        let src = self
            .memory
            .operand(Access::Lanes, "source", from, src, count)?;
        let dst = self
            .memory
            .operand(Access::Write, "destination", to, dst, count)?;
        equal_or_disjoint((dst, to.size()), (src, from.size()), count as usize)?;
        // SAFETY: as just checked.
        unsafe { simd::cast(to, from, Rounding::NearestEven).run(dst, src, count as usize) };
        Ok(())
    }
}

/// Each operand is an address and an element size.
#[inline]
fn equal_or_disjoint(dst: (*mut u8, usize), src: (*mut u8, usize), count: usize) -> Checked {
    let end = |(start, size): (*mut u8, usize)| start.wrapping_add(size * count);
    if dst == src || end(dst) <= src.0 || end(src) <= dst.0 {
        return Ok(());
    }
    Err(
        "the destination partly overlaps a source; they must be the same elements, or share none"
            .into(),
    )
}
