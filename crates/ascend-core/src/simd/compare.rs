//! Comparisons that give one bit for each element, and selection and packing by such bits.

use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask16x16, mask32x16, u8x16, u16x16, u32x16};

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

/// For each byte, the shuffle that brings to the front the 16-bit words whose bit is set.
static PACKINGS: [[u8; 16]; 256] = {
    let (mut table, mut byte) = ([[0; 16]; 256], 1usize);
    while byte < 256 {
        let (highest, before) = (byte.ilog2() as u8, byte.count_ones() as usize - 1);
        table[byte] = table[byte - (1 << highest)];
        table[byte][2 * before] = 2 * highest;
        table[byte][2 * before + 1] = 2 * highest + 1;
        byte += 1;
    }
    table
};

/// Packs together those of `count` elements of 2 or 4 bytes whose bit is set, and gives their number.
/// It stops within 8 elements once that is more than `room`.
///
/// The source lies in pieces of 32 bytes, and `bits` in bytes. Each comes with its step.
///
/// # Safety
/// The pieces and bytes of `count` elements must be readable. `dst` must be valid for the lesser of
/// `count` and `room` elements, and 32 bytes more.
pub(crate) unsafe fn compress(
    size: usize,
    (dst, room): (*mut u8, usize),
    (src, step): Source,
    (bits, bits_step): Source,
    count: usize,
) -> usize {
    /// An element of 4 bytes is two words.
    const DOUBLED: [u8; 16] = [
        0x00, 0x03, 0x0c, 0x0f, 0x30, 0x33, 0x3c, 0x3f, 0xc0, 0xc3, 0xcc, 0xcf, 0xf0, 0xf3, 0xfc,
        0xff,
    ];
    let bytes = dispatch!(simd => {
        let (dst, src, step, bits, bits_step) = (dst, src, step, bits, bits_step);
        let (count, is_wide, most, mut len) = (count, size == 4, room * size, 0);
        // SAFETY: the caller's promise. A turn starts within the room, and writes 32 bytes at most.
        unsafe {
            for eight in 0..count.div_ceil(8) {
                if len > most {
                    break;
                }
                let set = *bits.add(eight * bits_step) & u8::MAX >> (eight * 8 + 8).saturating_sub(count);
                macro_rules! pack {
                    ($at:expr, $words:expr) => {{
                        let all = u8x16::load_array(simd, block::load(src.add($at)));
                        let order = u8x16::load_array(simd, PACKINGS[usize::from($words)]);
                        block::store(dst.add(len), all.swizzle_dyn(order).to_array());
                        len += 2 * $words.count_ones() as usize;
                    }};
                }
                if is_wide {
                    pack!(eight * step, DOUBLED[usize::from(set & 15)]);
                    pack!(eight * step + 16, DOUBLED[usize::from(set >> 4)]);
                } else {
                    pack!(eight / 2 * step + eight % 2 * 16, set);
                }
            }
        }
        len
    });
    bytes / size
}
