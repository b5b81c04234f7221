//! Elementwise routines as values.
//!
//! Each has one compiled loop, over whole blocks. A ragged end is a block that overlaps the one before
//! it. A shorter run and a scalar operand pass through a padded block. All go into that same loop, so
//! they give the same bits and cost no more code.

use std::mem::MaybeUninit;

use super::block::{self, LANES};

/// Room for one block of any element type.
#[repr(align(64))]
struct Padded([u8; LANES * 8]);

impl Padded {
    /// # Safety
    /// `bytes` bytes, at most a block, must be readable at `src`.
    unsafe fn copy_of(src: *const u8, bytes: usize) -> Self {
        let mut padded = Self([0; _]);
        // SAFETY: the caller's promise.
        unsafe { src.copy_to_nonoverlapping(padded.0.as_mut_ptr(), bytes) };
        padded
    }

    /// # Safety
    /// One element of `size` bytes must be readable at `value`.
    unsafe fn splat(value: *const u8, size: usize) -> Self {
        // SAFETY: the caller's promise.
        let word = unsafe {
            match size {
                1 => u64::from(value.read()) * 0x0101_0101_0101_0101,
                2 => u64::from(value.cast::<u16>().read_unaligned()) * 0x0001_0001_0001_0001,
                4 => u64::from(value.cast::<u32>().read_unaligned()) * 0x0000_0001_0000_0001,
                _ => value.cast::<u64>().read_unaligned(),
            }
        };
        Self(bytemuck::cast([word; LANES]))
    }
}

/// Blocks of an operand: where the first is, and the bytes from each to the next.
pub(super) type Source = (*const u8, usize);

/// A loop over whole blocks of `N` operands, with its element sizes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Routine<const N: usize> {
    pub(super) blocks: unsafe fn(*mut u8, [Source; N], usize),
    pub(super) dst_size: u8,
    pub(super) src_size: u8,
}

/// Makes a [`Routine`] from an expression over one block of each operand.
macro_rules! routine {
    ($From:ty => $To:ty, |$simd:ident, $($operand:ident),+| $body:expr) => {
        $crate::simd::routine::Routine {
            blocks: |dst, [$($operand),+], blocks| {
                dispatch!($simd => {
                    let mut dst = dst.cast::<$To>();
                    $(let mut $operand = $operand;)+
                    for _ in 0..blocks {
                        let result = {
                            // SAFETY: `Routine::run` passes `blocks` blocks of each operand.
                            $(let $operand = unsafe {
                                $crate::simd::block::read::<$From>($operand.0.cast())
                            };)+
                            $body
                        };
                        // SAFETY: and as many of the destination.
                        unsafe { $crate::simd::block::write(dst, result) };
                        dst = dst.wrapping_add($crate::simd::block::LANES);
                        $($operand.0 = $operand.0.wrapping_add($operand.1);)+
                    }
                })
            },
            dst_size: size_of::<$To>() as u8,
            src_size: size_of::<$From>() as u8,
        }
    };
}

/// The same, from an expression over one element of each, which the compiler vectorises.
macro_rules! lanes {
    ($From:ty => $To:ty, |$($x:ident),+| $body:expr) => {
        routine!($From => $To, |simd, $($x),+| {
            let mut result = [<$To>::default(); $crate::simd::block::LANES];
            for lane in 0..$crate::simd::block::LANES {
                $(let $x = $x[lane];)+
                result[lane] = $body;
            }
            result
        })
    };
}

impl<const N: usize> Routine<N> {
    /// # Safety
    /// `dst` must have `count` elements. So must each source, unless its step is 0 and it is a block.
    #[inline]
    unsafe fn run(&self, dst: *mut u8, sources: [Source; N], count: usize) {
        let (blocks, rest) = (count / LANES, count % LANES);
        let (dst_size, src_size) = (usize::from(self.dst_size), usize::from(self.src_size));
        let mut end = MaybeUninit::<Padded>::uninit();
        let end = end.as_mut_ptr().cast::<u8>();
        // SAFETY: each access is within `count` elements, which the caller's promise covers, or
        // within a padded block.
        unsafe {
            if rest == 0 {
                return (self.blocks)(dst, sources, blocks);
            }
            let Some(last) = count.checked_sub(LANES) else {
                let padded = sources.map(|(at, _)| Padded::copy_of(at, count * src_size));
                (self.blocks)(end, padded.each_ref().map(|all| (all.0.as_ptr(), 0)), 1);
                return end.copy_to_nonoverlapping(dst, count * dst_size);
            };
            // The last block is read first, since `dst` may replace it.
            (self.blocks)(
                end,
                sources.map(|(at, step)| (at.add(last * (step / LANES)), 0)),
                1,
            );
            (self.blocks)(dst, sources, blocks);
            let to = dst.add(last * dst_size);
            match dst_size {
                1 => end.copy_to_nonoverlapping(to, LANES),
                2 => end.copy_to_nonoverlapping(to, 2 * LANES),
                4 => end.copy_to_nonoverlapping(to, 4 * LANES),
                _ => end.copy_to_nonoverlapping(to, 8 * LANES),
            }
        }
    }

    fn source(&self, start: *const u8) -> Source {
        (start, LANES * usize::from(self.src_size))
    }
}

/// A routine of one operand, from [`unary`](super::unary).
#[derive(Clone, Copy, Debug)]
pub struct Unary(pub(super) Routine<1>);

impl Unary {
    /// `dst[i] = op(src[i])` for each `i` below `count`.
    ///
    /// # Safety
    /// Both must be valid for `count` elements, and be disjoint unless `dst` starts no later.
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.run(dst, [self.0.source(src)], count) }
    }
}

/// A routine of two operands, from [`binary`](super::binary).
#[derive(Clone, Copy, Debug)]
pub struct Binary(pub(super) Routine<2>);

impl Binary {
    /// `dst[i] = op(a[i], b[i])` for each `i` below `count`.
    ///
    /// # Safety
    /// All must be valid for `count` elements, and `dst` must start no later than a source that it
    /// overlaps.
    pub unsafe fn run(&self, dst: *mut u8, a: *const u8, b: *const u8, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.run(dst, [self.0.source(a), self.0.source(b)], count) }
    }

    /// `dst[i] = op(a[i], *scalar)` for each `i` below `count`.
    ///
    /// # Safety
    /// As for [`run`](Self::run), but `scalar` is one element.
    pub unsafe fn run_scalar(&self, dst: *mut u8, a: *const u8, scalar: *const u8, count: usize) {
        // SAFETY: the caller's promise; the operand whose step is 0 is a block.
        unsafe {
            let b = Padded::splat(scalar, self.0.src_size.into());
            self.0
                .run(dst, [self.0.source(a), (b.0.as_ptr(), 0)], count);
        }
    }
}

/// A routine of three operands, from [`ternary`](super::ternary).
#[derive(Clone, Copy, Debug)]
pub struct Ternary(pub(super) Routine<3>);

impl Ternary {
    /// `dst[i] = op(a[i], b[i], c[i])` for each `i` below `count`.
    ///
    /// # Safety
    /// As for [`Binary::run`].
    pub unsafe fn run(&self, dst: *mut u8, sources: [*const u8; 3], count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.run(dst, sources.map(|at| self.0.source(at)), count) }
    }

    /// `dst[i] = op(a[i], *b, c[i])` for each `i` below `count`.
    ///
    /// # Safety
    /// As for [`run`](Self::run), but `b` is one element.
    pub(crate) unsafe fn run_scaled(&self, dst: *mut u8, [a, b, c]: [*const u8; 3], count: usize) {
        // SAFETY: the caller's promise; the operand whose step is 0 is a block.
        unsafe {
            let b = Padded::splat(b, self.0.src_size.into());
            let sources = [self.0.source(a), (b.0.as_ptr(), 0), self.0.source(c)];
            self.0.run(dst, sources, count);
        }
    }
}

/// Writes `count` copies of the element whose bytes are `value`.
///
/// # Safety
/// `dst` must be valid for `count` elements.
///
/// # Panics
/// If `value` does not have 1, 2, 4 or 8 bytes.
pub unsafe fn fill(dst: *mut u8, value: &[u8], count: usize) {
    assert!(matches!(value.len(), 1 | 2 | 4 | 8), "not an element");
    let bytes = count * value.len();
    // SAFETY: the caller's promise. Any run of a padded block's bytes repeats `value`.
    unsafe {
        let pattern = Padded::splat(value.as_ptr(), value.len());
        let words = block::read::<u32>(pattern.0.as_ptr().cast());
        let Some(last) = bytes.checked_sub(size_of_val(&words)) else {
            return dst.copy_from_nonoverlapping(pattern.0.as_ptr(), bytes);
        };
        dispatch!(simd => {
            for at in (0..last).step_by(size_of_val(&words)) {
                block::write(dst.wrapping_add(at).cast(), words);
            }
            block::write(dst.wrapping_add(last).cast(), words);
        });
    }
}
