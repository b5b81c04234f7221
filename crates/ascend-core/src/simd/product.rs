//! The inner kernel of the matrix product `C = A B`, for a `B` whose rows are dense.
//!
//! `A` is a few dense rows of `f32`. `B` is the large operand, and is read in its own type. The order in
//! which an element of `C` is summed does not depend on the rows and columns beside it.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::block::{self, Float, LANES, LINE};
use crate::DType;

/// The most rows of one call to [`sweep`]. Their sums fill three quarters of the registers.
pub(crate) const SWEEP_ROWS: usize = 6;

/// The columns of one panel of `B`.
pub(crate) fn panel_width() -> usize {
    LANES * if super::is_wide() { WIDE } else { 1 }
}

/// The blocks in a row of a panel, on a machine with 32 registers of a block each.
pub(super) const WIDE: usize = 4;

/// The operands of [`sweep`].
#[derive(Clone, Copy)]
pub(crate) struct Product {
    pub(crate) a: *const f32,
    /// The elements between two rows of `A`.
    pub(crate) a_step: usize,
    pub(crate) b: *const u8,
    pub(crate) b_type: DType,
    /// The elements between two rows of `B`.
    pub(crate) b_step: usize,
    /// The elements between two panels of `B`.
    pub(crate) panel_step: usize,
    pub(crate) c: *mut f32,
    /// The elements between two rows of `C`.
    pub(crate) c_step: usize,
    /// The elements between two blocks of a row of `C`.
    pub(crate) c_block_step: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) depth: usize,
    /// Whether the product is added to what `C` holds.
    pub(crate) accumulate: bool,
    /// What the next `A` will be made from. It is fetched meanwhile, with the next rows of `C`.
    pub(crate) next: Option<Upcoming>,
}

/// [`SWEEP_ROWS`] runs of `bytes` bytes, which lie `step` bytes apart. They need not be valid.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    pub(crate) start: *const u8,
    pub(crate) step: usize,
    pub(crate) bytes: usize,
}

/// Calls `$kernel::<.., ROWS>` for the rows of `$operands`.
macro_rules! by_rows {
    ($kernel:ident::<$($T:ty),*>($operands:ident), $($rows:literal)+) => {
        by_rows!(@ $kernel [$($T),*] $operands $($rows)+)
    };
    (@ $kernel:ident $types:tt $operands:ident $($rows:literal)+) => {
        match $operands.rows {
            $($rows => by_rows!(@call $kernel $types $rows $operands),)+
            _ => unreachable!("too many rows"),
        }
    };
    (@call $kernel:ident [$($T:ty),*] $rows:literal $operands:ident) => {
        $kernel::<$($T,)* $rows>($operands)
    };
}

/// # Safety
/// The operands must be valid. The columns must be whole blocks.
pub(crate) unsafe fn sweep(product: &Product) {
    #[inline(never)]
    unsafe fn typed<T: Float, const ROWS: usize>(product: &Product) {
        // SAFETY: the caller's promise.
        dispatch!(simd => unsafe { sweep_on::<_, T, ROWS>(simd, *product) })
    }
    #[inline(always)]
    unsafe fn sweep_on<S: Simd, T: Float, const ROWS: usize>(simd: S, product: Product) {
        // SAFETY: the caller's promise.
        unsafe {
            if const { S::f32s::LEN == LANES } {
                sweep_wide::<S, T, ROWS>(simd, product, Fused)
            } else {
                sweep_panels::<S, T, ROWS, 1>(simd, product, Fused)
            }
        }
    }
    // SAFETY: the caller's promise.
    with_float!(product.b_type, T => unsafe { by_rows!(typed::<T>(product), 1 2 3 4 5 6) },
        else unreachable!("a product is of floats"))
}

/// How a block of `B` and an element of `A` are added to a block of sums.
pub(super) trait Term<S: Simd>: Copy {
    fn add(self, sums: f32x16<S>, values: f32x16<S>, factor: f32x16<S>) -> f32x16<S>;
}

#[derive(Clone, Copy)]
pub(super) struct Fused;

impl<S: Simd> Term<S> for Fused {
    #[inline(always)]
    fn add(self, sums: f32x16<S>, values: f32x16<S>, factor: f32x16<S>) -> f32x16<S> {
        values.mul_add(factor, sums)
    }
}

/// # Safety
/// As for [`sweep`], with panels of [`WIDE`] blocks. The last may have fewer.
#[inline(always)]
pub(super) unsafe fn sweep_wide<S: Simd, T: Float, const ROWS: usize>(
    simd: S,
    product: Product,
    term: impl Term<S>,
) {
    let panels = product.cols / (WIDE * LANES);
    let rest = Product {
        b: product
            .b
            .wrapping_add(panels * product.panel_step * size_of::<T>()),
        panel_step: LANES,
        c: product.c.wrapping_add(panels * WIDE * product.c_block_step),
        cols: product.cols % (WIDE * LANES),
        ..product
    };
    // SAFETY: the caller's promise.
    unsafe {
        sweep_panels::<S, T, ROWS, WIDE>(simd, product, term);
        sweep_panels::<S, T, ROWS, 1>(simd, rest, term);
    }
}

/// # Safety
/// As for [`sweep`], for the whole panels of `BLOCKS` blocks.
#[inline(always)]
unsafe fn sweep_panels<S: Simd, T: Float, const ROWS: usize, const BLOCKS: usize>(
    simd: S,
    product: Product,
    term: impl Term<S>,
) {
    /// The bytes by which fetching `B` leads reading it.
    const LEAD: usize = 512;
    /// Only the kernel that does most of the work of a large product is worth this much code.
    const UNROLLED: usize = 4;
    let panels = product.cols / (BLOCKS * LANES);
    let lines = product
        .next
        .map_or(0, |next| next.bytes.div_ceil(LINE * panels.max(1)));
    for panel in 0..panels {
        let c = product
            .c
            .wrapping_add(panel * BLOCKS * product.c_block_step);
        let c =
            |row: usize, i: usize| c.wrapping_add(row * product.c_step + i * product.c_block_step);
        if ROWS == SWEEP_ROWS
            && let Some(next) = product.next
        {
            for row in 0..ROWS {
                (0..BLOCKS).for_each(|i| block::prefetch(c(ROWS + row, i)));
                let run = next
                    .start
                    .wrapping_add(row * next.step + panel * lines * LINE);
                (0..lines).for_each(|line| block::prefetch(run.wrapping_add(line * LINE)));
            }
        }
        let (mut a, mut b) = (
            product.a,
            product
                .b
                .cast::<T>()
                .wrapping_add(panel * product.panel_step),
        );
        let mut sums = [[f32x16::splat(simd, 0.0); BLOCKS]; ROWS];
        // SAFETY: each access is within the panel's part of the operands.
        unsafe {
            if product.accumulate {
                for (row, sums) in sums.iter_mut().enumerate() {
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = f32::widen(simd, block::read(c(row, i)));
                    }
                }
            }
            macro_rules! step {
                () => {
                    if BLOCKS == 1 {
                        block::prefetch(b.wrapping_byte_add(LEAD));
                    }
                    let mut line = [f32x16::splat(simd, 0.0); BLOCKS];
                    for (i, values) in line.iter_mut().enumerate() {
                        *values = T::widen(simd, block::read(b.wrapping_add(i * LANES)));
                    }
                    for (row, sums) in sums.iter_mut().enumerate() {
                        let factor: f32 =
                            block::load(a.wrapping_add(row.wrapping_mul(product.a_step)).cast());
                        for (sum, &values) in sums.iter_mut().zip(&line) {
                            *sum = term.add(*sum, values, f32x16::splat(simd, factor));
                        }
                    }
                    (a, b) = (a.wrapping_add(1), b.wrapping_add(product.b_step));
                };
            }
            let mut left = product.depth;
            if const { ROWS == SWEEP_ROWS && BLOCKS == 1 && size_of::<T>() == 4 } {
                for _ in 0..left / UNROLLED {
                    step!();
                    step!();
                    step!();
                    step!();
                }
                left %= UNROLLED;
            }
            for _ in 0..left {
                step!();
            }
            for (row, sums) in sums.iter().enumerate() {
                for (i, &sum) in sums.iter().enumerate() {
                    block::write(c(row, i), sum.into());
                }
            }
        }
    }
}

/// Whether [`sweep_pairs`] can run, and is faster than [`sweep`]. AMD's processors multiply pairs
/// at the rate of single `f32`; Intel's take twice as long or longer.
pub(crate) fn multiplies_pairs() -> bool {
    #[cfg(target_arch = "x86_64")]
    // Only AMD has SSE4a.
    return pairs::Dot::detect().is_some() && is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// As [`sweep`], where each element of `A` and `B` is two `bf16` that follow each other in the depth.
/// Subnormal numbers count as zero.
///
/// # Safety
/// As for [`sweep`].
///
/// # Panics
/// On a machine without the instruction.
pub(crate) unsafe fn sweep_pairs(product: &Product) {
    #[cfg(target_arch = "x86_64")]
    {
        use pairs::sweep;
        // SAFETY: the caller's promise.
        unsafe { by_rows!(sweep::<>(product), 1 2 3 4 5 6) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    unreachable!("this machine cannot multiply {} pairs", product.depth)
}

#[cfg(target_arch = "x86_64")]
mod pairs {
    use std::arch::x86_64::__m512;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx512, f32x16};

    use super::{Product, Term, sweep_wide};

    /// Proof that the machine has `vdpbf16ps`.
    #[derive(Clone, Copy)]
    pub(super) struct Dot(Avx512);

    impl Dot {
        pub(super) fn detect() -> Option<Self> {
            let simd = crate::simd::level().as_avx512()?;
            is_x86_feature_detected!("avx512bf16").then_some(Self(simd))
        }
    }

    impl Term<Avx512> for Dot {
        #[inline(always)]
        fn add(
            self,
            sums: f32x16<Avx512>,
            values: f32x16<Avx512>,
            factor: f32x16<Avx512>,
        ) -> f32x16<Avx512> {
            // SAFETY: `self` proves both features.
            unsafe { dot(sums.into(), values.into(), factor.into()) }.simd_into(self.0)
        }
    }

    /// The intrinsic would not be inlined into code that is compiled for plain AVX-512.
    ///
    /// # Safety
    /// The machine must have `avx512bf16` too.
    #[inline]
    #[target_feature(enable = "avx512f")]
    unsafe fn dot(mut sums: __m512, values: __m512, factor: __m512) -> __m512 {
        // SAFETY: the caller's promise; it touches these registers alone.
        unsafe {
            std::arch::asm!(
                "vdpbf16ps {}, {}, {}",
                inout(zmm_reg) sums,
                in(zmm_reg) values,
                in(zmm_reg) factor,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sums
    }

    /// # Safety
    /// As for [`sweep_pairs`](super::sweep_pairs).
    #[inline(never)]
    pub(super) unsafe fn sweep<const ROWS: usize>(product: &Product) {
        let dot = Dot::detect().expect("the machine multiplies pairs");
        dot.0.vectorize(
            #[inline(always)]
            // SAFETY: the caller's promise. Pairs are only moved as `f32`, which keeps their bits.
            || unsafe { sweep_wide::<_, f32, ROWS>(dot.0, *product, dot) },
        );
    }
}
