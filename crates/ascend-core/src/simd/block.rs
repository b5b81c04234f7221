//! Blocks of 16 elements, the unit that every routine works in, and their conversion to `f32`.

use bytemuck::{Pod, cast};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u16x16, u32x16};
use half::{bf16, f16};

/// The elements in a block: one AVX-512 register of `f32`, two of AVX2, or four of NEON.
pub(crate) const LANES: usize = 16;

/// The bytes of a cache line.
pub(super) const LINE: usize = 64;

pub(super) type Block<T> = [T; LANES];

/// Unlike `read_unaligned`, access through this costs next to nothing with debug assertions on.
#[repr(C, packed)]
struct Unaligned<T>(T);

/// # Safety
/// A `T` must be readable at `src`.
#[inline(always)]
pub(super) unsafe fn load<T: Pod>(src: *const u8) -> T {
    // SAFETY: the caller's promise; any bits are a `T`.
    unsafe { (*src.cast::<Unaligned<T>>()).0 }
}

/// # Safety
/// A `T` must be writable at `dst`.
#[inline(always)]
pub(super) unsafe fn store<T: Pod>(dst: *mut u8, value: T) {
    // SAFETY: the caller's promise.
    unsafe { (*dst.cast::<Unaligned<T>>()).0 = value }
}

/// # Safety
/// A block must be readable at `src`.
#[inline(always)]
pub(super) unsafe fn read<T: Pod>(src: *const T) -> Block<T> {
    // SAFETY: the caller's promise.
    unsafe { load(src.cast()) }
}

/// # Safety
/// A block must be writable at `dst`.
#[inline(always)]
pub(super) unsafe fn write<T: Pod>(dst: *mut T, block: Block<T>) {
    // SAFETY: the caller's promise.
    unsafe { store(dst.cast(), block) }
}

/// Reads the first block of `count` elements. If they are too few, `padding` fills it up.
///
/// # Safety
/// `count` elements must be readable at `src`.
#[inline(always)]
pub(super) unsafe fn read_part<T: Pod>(src: *const T, count: usize, padding: T) -> Block<T> {
    if count >= LANES {
        // SAFETY: the caller's promise.
        return unsafe { read(src) };
    }
    let mut block = [padding; LANES];
    let bytes = count * size_of::<T>();
    // SAFETY: the caller's promise.
    unsafe { src.cast::<u8>().copy_to(block.as_mut_ptr().cast(), bytes) };
    block
}

/// Writes the first `count` elements of a block.
///
/// # Safety
/// `count` elements, at most a block, must be writable at `dst`.
#[inline(always)]
pub(super) unsafe fn write_part<T: Pod>(dst: *mut T, count: usize, block: Block<T>) {
    // SAFETY: the caller's promise.
    unsafe {
        match count {
            LANES => write(dst, block),
            _ => dst
                .cast::<u8>()
                .copy_from(block.as_ptr().cast(), count * size_of::<T>()),
        }
    }
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch accesses nothing.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch accesses nothing.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// Runs `$body` for each block of a row: `$at` is its place, and `$count` its length. The ragged end
/// has its own copy of the body, so that the loop's knows that its blocks are whole.
macro_rules! for_blocks {
    ($len:expr, |$at:ident, $count:ident| $body:block) => {{
        let whole = $len - $len % LANES;
        let mut $at = 0;
        while $at < whole {
            let $count = LANES;
            $body
            $at = $at.wrapping_add(LANES);
        }
        if whole < $len {
            let $count = $len - whole;
            $body
        }
    }};
}

/// An element type that is computed in `f32`.
pub(super) trait Float: Pod {
    /// The nearest value.
    fn from_f32(value: f32) -> Self;
    /// Exact.
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> f32x16<S>;
    /// Rounds to nearest even.
    fn narrow<S: Simd>(values: f32x16<S>) -> Block<Self>;
}

/// Evaluates `$body` with `$T` as the [`Float`] that `$dtype` names, or else `$otherwise`.
macro_rules! with_float {
    ($dtype:expr, $T:ident => $body:expr, else $otherwise:expr) => {
        with_float!(@ $dtype, $T => $body, else $otherwise; F32 f32, F16 half::f16, Bf16 half::bf16)
    };
    (@ $dtype:expr, $T:ident => $body:expr, else $otherwise:expr; $($name:ident $float:ty),*) => {
        match $dtype {
            $($crate::DType::$name => {
                type $T = $float;
                $body
            })*
            _ => $otherwise,
        }
    };
}

/// As `with_float`, for the two floats that the vector unit computes in. Any other returns `None`.
macro_rules! with_unit_float {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_float!(@ $dtype, $T => $body, else return None; F32 f32, F16 half::f16)
    };
}

impl Float for f32 {
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> f32x16<S> {
        block.simd_into(simd)
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: f32x16<S>) -> Block<Self> {
        values.into()
    }
}

impl Float for bf16 {
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        Self::from_f32(value)
    }

    #[inline(always)]
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> f32x16<S> {
        (zero_extend(simd, cast(block)) << 16).bitcast()
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: f32x16<S>) -> Block<Self> {
        let bits = values.to_bits();
        let rounded = bits + 0x7fff + ((bits >> 16) & 1);
        // Rounding could carry a NaN's payload into its exponent.
        let quiet = bits | 0x0040_0000;
        cast(low_halves(values.is_nan().select(quiet, rounded) >> 16))
    }
}

/// What turns an `f16` exponent into an `f32` one, in place.
const REBIAS: u32 = (127 - 15) << 23;

impl Float for f16 {
    #[inline(always)]
    fn from_f32(value: f32) -> Self {
        Self::from_f32_const(value)
    }

    #[inline(always)]
    fn widen<S: Simd>(simd: S, block: Block<Self>) -> f32x16<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2() {
            return f16c::widen(avx2, block).simd_into(simd);
        }
        let bits = zero_extend(simd, cast(block));
        let magnitude = bits & 0x7fff;
        let normal = (magnitude << 13) + REBIAS;
        // From 0.5 up, an `f32` counts in steps of the smallest `f16`.
        let subnormal = (magnitude | 0.5f32.to_bits()).bitcast::<f32x16<S>>() - 0.5;
        let finite = magnitude.simd_lt(0x400).select(subnormal.to_bits(), normal);
        let unsigned = magnitude.simd_lt(0x7c00).select(finite, normal + REBIAS);
        (unsigned | ((bits ^ magnitude) << 16)).bitcast()
    }

    #[inline(always)]
    fn narrow<S: Simd>(values: f32x16<S>) -> Block<Self> {
        let simd = values.simd;
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2() {
            return f16c::narrow(avx2, values.into());
        }
        let magnitude = values.abs();
        let bits = magnitude.to_bits();
        let normal = (bits - REBIAS + 0xfff + ((bits >> 13) & 1)) >> 13;
        let subnormal = (magnitude + 0.5).to_bits() - 0.5f32.to_bits();
        let is_subnormal = magnitude.simd_lt(Self::MIN_POSITIVE.to_f32_const());
        let number = is_subnormal.select(subnormal, normal.min(0x7c00));
        let unsigned = values.is_nan().select(u32x16::splat(simd, 0x7e00), number);
        cast(low_halves(unsigned | ((values.to_bits() ^ bits) >> 16)))
    }
}

#[inline(always)]
fn zero_extend<S: Simd>(simd: S, block: Block<u16>) -> u32x16<S> {
    let (low, high) = u16x16::load_array(simd, block).widen();
    low.combine(high)
}

#[inline(always)]
fn low_halves<S: Simd>(values: u32x16<S>) -> Block<u16> {
    let (low, high) = values.split();
    low.narrow(high).into()
}

/// The portable vectors have no `f16`, but every machine with AVX2 converts it in hardware.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{
        __m128i, __m256, _MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph,
    };

    use super::{Block, cast, f16};

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen(_avx2: Avx2, block: Block<f16>) -> Block<f32> {
            let [low, high]: [__m128i; 2] = cast(block);
            cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn narrow(_avx2: Avx2, block: Block<f32>) -> Block<f16> {
            let [low, high]: [__m256; 2] = cast(block);
            cast([
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low),
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high),
            ])
        }
    );
}
