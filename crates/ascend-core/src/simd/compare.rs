//! Comparisons that give one bit for each element, and selection by such bits.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask16x16, mask32x16, u16x16, u32x16};

use super::block::{self, Float, LANES};
use super::routine::Source;
use crate::DType;

/// The values are those of Ascend C's `CMPMODE`. NaN is unequal to anything, and has no order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)] // Each is the method of `PartialOrd` or `PartialEq` with its name.
pub enum Comparison {
    Lt,
    Gt,
    Eq,
    Le,
    Ge,
    Ne,
}

impl Comparison {
    /// Every comparison, in the order of their values.
    pub const ALL: [Self; 6] = [Self::Lt, Self::Gt, Self::Eq, Self::Le, Self::Ge, Self::Ne];
}

/// Sets bit `i` of `bits` to whether `a[i]` and `b[i]` compare so. Elements are `f32`, `f16` or `i32`.
///
/// # Safety
/// `count` must be whole blocks, and each operand valid for that many. `b` comes with the bytes from
/// one of its blocks to the next, which are 0 for a scalar.
pub(crate) unsafe fn compare(
    how: Comparison,
    dtype: DType,
    bits: *mut u8,
    a: *const u8,
    (b, step): Source,
    count: usize,
) {
    // Each comparison is the union of some of the four ways in which two numbers can stand.
    let ways = match how {
        Comparison::Lt => [true, false, false, false],
        Comparison::Gt => [false, false, true, false],
        Comparison::Eq => [false, true, false, false],
        Comparison::Le => [true, true, false, false],
        Comparison::Ge => [false, true, true, false],
        Comparison::Ne => [true, false, true, true],
    };
    let [less, equal, greater, unordered] = ways.map(|way| u64::from(way).wrapping_neg());
    macro_rules! each_block {
        ($T:ty, $widen:path) => {
            dispatch!(simd => for at in 0..count / LANES {
                let offset = at * LANES * size_of::<$T>();
                // SAFETY: the caller's promise.
                unsafe {
                    let a = $widen(simd, block::load(a.add(offset)));
                    let b = $widen(simd, block::load(b.add(at * step)));
                    let (lt, eq) = (a.simd_lt(b).to_bitmask(), a.simd_eq(b).to_bitmask());
                    let gt = a.simd_gt(b).to_bitmask();
                    let set = lt & less | eq & equal | gt & greater | !(lt | eq | gt) & unordered;
                    block::store(bits.add(2 * at), (set as u16).to_le());
                }
            })
        };
    }
    match dtype {
        DType::F32 => each_block!(f32, f32::widen),
        DType::F16 => each_block!(u16, half::f16::widen),
        _ => each_block!(i32, i32x16::load_array),
    }
}

/// `dst[i]` is `a[i]` if bit `i` of `bits` is set, and else `b[i]`. Elements have 2 or 4 bytes.
///
/// # Safety
/// Each operand must be valid for `count`, and `dst` start no later than a source that it overlaps.
/// `b` is as for [`compare`].
pub(crate) unsafe fn select(
    size: usize,
    dst: *mut u8,
    bits: *const u8,
    a: *const u8,
    (b, step): Source,
    count: usize,
) {
    macro_rules! each_block {
        ($Vector:ident, $Mask:ident) => {
            dispatch!(simd => for at in 0..count / LANES {
                let offset = at * LANES * size;
                // SAFETY: the caller's promise.
                unsafe {
                    let set = u16::from_le(block::load(bits.add(2 * at)));
                    let a = $Vector::load_array(simd, block::load(a.add(offset)));
                    let b = $Vector::load_array(simd, block::load(b.add(at * step)));
                    let chosen = $Mask::from_bitmask(simd, set.into()).select(a, b);
                    block::store(dst.add(offset), chosen.to_array());
                }
            })
        };
    }
    match size {
        2 => each_block!(u16x16, mask16x16),
        _ => each_block!(u32x16, mask32x16),
    }
    for at in count - count % LANES..count {
        // SAFETY: the caller's promise.
        unsafe {
            let chosen = if *bits.add(at / 8) >> (at % 8) & 1 == 1 {
                a.add(at * size)
            } else {
                b.add(at / LANES * step + at % LANES * size)
            };
            match size {
                2 => block::store(dst.add(at * size), block::load::<u16>(chosen)),
                _ => block::store(dst.add(at * size), block::load::<u32>(chosen)),
            }
        }
    }
}
