//! Copies that combine their elements with those in global memory.

use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::Mutex;

use super::{Checked, Core, Global, opaque};
use crate::DType;
use crate::simd::{self, BinaryOp};
use crate::sync::lock;

/// The bytes that are combined under one lock.
const PIECE: usize = 2048;

/// The pieces of the address space share these in turn.
static LOCKS: [Mutex<()>; 61] = [const { Mutex::new(()) }; 61];

/// How an atomic copy combines two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Atomic {
    /// Their sum.
    Add,
    /// The greater.
    Max,
    /// The lesser.
    Min,
}

impl Core {
    /// Makes the copies to global memory atomic, until further notice.
    pub(super) fn set_atomic(&mut self, op: Atomic, dtype: DType) -> Checked {
        let (dtypes, chip) = (self.chip.atomic_types, self.chip.model());
        if !self
            .chip
            .has(["SetAtomicAdd", "SetAtomicMax", "SetAtomicMin"][op as usize])
        {
            return Err(format!(
                "the {chip} has no atomic {op:?}; store each block's result, and combine them in a second kernel"
            ));
        }
        if !dtypes.contains(&dtype) {
            return Err(format!(
                "the {chip} has no atomic {op:?} of {dtype}; cast to f32 first"
            ));
        }
        self.atomic = Some((op, dtype));
        Ok(())
    }
}

/// The operation of a store to `dst` in this mode.
pub(super) fn check((op, mode): (Atomic, DType), dtype: DType, dst: &Global) -> Checked<Atomic> {
    if mode != dtype {
        return Err(format!(
            "this store of {dtype} is made while atomic {op:?} of {mode} is on; call SetAtomicNone first"
        ));
    }
    if !dst.address.addr().is_multiple_of(dtype.size()) {
        return Err(format!(
            "an atomic store needs an address that is aligned for {dtype}"
        ));
    }
    Ok(op)
}

/// Combines `bytes` bytes of elements from `src` into `dst`.
///
/// # Safety
/// As for [`opaque::copy`], with `src` this thread's alone. Both are aligned for `dtype`.
pub(super) unsafe fn combine(op: Atomic, dtype: DType, dst: *mut u8, src: *const u8, bytes: usize) {
    let routine = simd::binary(
        [BinaryOp::Add, BinaryOp::Max, BinaryOp::Min][op as usize],
        dtype,
    );
    let mut room = std::mem::MaybeUninit::<[u64; PIECE / 8]>::uninit();
    let (old, mut done) = (room.as_mut_ptr().cast::<u8>(), 0);
    while done < bytes {
        let address = dst.addr() + done;
        let len = (PIECE - address % PIECE).min(bytes - done);
        let _held = lock(&LOCKS[address / PIECE % LOCKS.len()]);
        // SAFETY: the caller's promise. The piece is whole elements, and `old` is filled first.
        unsafe {
            opaque::copy(old, dst.add(done), len);
            match &routine {
                Some(routine) => routine.run(old, old, src.add(done), len / dtype.size()),
                None => combine_bytes(
                    op,
                    from_raw_parts_mut(old.cast(), len),
                    from_raw_parts(src.add(done).cast(), len),
                ),
            }
            opaque::copy(dst.add(done), old, len);
        }
        done += len;
    }
}

/// `i8` is the one atomic type for which the vector unit has no arithmetic.
fn combine_bytes(op: Atomic, old: &mut [i8], new: &[i8]) {
    let pairs = old.iter_mut().zip(new);
    match op {
        Atomic::Add => pairs.for_each(|(old, &new)| *old = old.wrapping_add(new)),
        Atomic::Max => pairs.for_each(|(old, &new)| *old = new.max(*old)),
        Atomic::Min => pairs.for_each(|(old, &new)| *old = new.min(*old)),
    }
}
