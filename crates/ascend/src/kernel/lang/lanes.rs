//! The steps of elementwise kernels that take more than one instruction, or another way on an older chip.

use ascend_core::aicore::A310P;

use super::memory::LocalTensor;
use super::pipe::Pipe;
use crate::kernel;

/// `a < b`.
pub const LESS: u8 = 0;
/// `a <= b`.
pub const AT_MOST: u8 = 1;
/// `a == b`.
pub const EQUAL: u8 = 2;

/// The `f32` elements of one repeat.
const REPEAT: usize = 64;

/// `dst[i] = if a[i] RELATION b[i] { then[i] } else { otherwise[i] }`. Each tensor has whole repeats.
#[kernel(helper)]
#[allow(clippy::too_many_arguments)]
#[inline]
#[track_caller]
pub fn choose<const RELATION: u8>(
    pipe: &Pipe<'_>,
    dst: &mut LocalTensor<f32>,
    bits: &mut LocalTensor<u8>,
    a: &LocalTensor<f32>,
    b: &LocalTensor<f32>,
    then: &LocalTensor<f32>,
    otherwise: &LocalTensor<f32>,
    count: usize,
) {
    if pipe.has_all_instructions() {
        compare::<RELATION>(bits, a, b, count);
        dst.select(bits, then, otherwise, count);
    } else {
        // It selects by the bits of one repeat.
        for at in (0..count).step_by(REPEAT) {
            let (end, len) = (at + REPEAT, REPEAT.min(count - at));
            compare::<RELATION>(bits, &a.slice(at..end), &b.slice(at..end), len);
            dst.slice_mut(at..end).select_repeating(
                bits,
                &then.slice(at..end),
                &otherwise.slice(at..end),
                len,
            );
        }
    }
}

#[kernel(helper)]
#[inline]
#[track_caller]
fn compare<const RELATION: u8>(
    bits: &mut LocalTensor<u8>,
    a: &LocalTensor<f32>,
    b: &LocalTensor<f32>,
    count: usize,
) {
    if RELATION == LESS {
        bits.less(a, b, count);
    } else if RELATION == AT_MOST {
        bits.less_equal(a, b, count);
    } else {
        bits.equal(a, b, count);
    }
}

/// `dst[i] = first + i`.
#[kernel(helper)]
#[inline]
#[track_caller]
pub fn count_from(pipe: &Pipe<'_>, dst: &mut LocalTensor<i32>, first: i32, count: usize) {
    if pipe.has_all_instructions() {
        dst.indices(first, count);
    } else {
        for at in 0..count {
            dst.set(at, first + at as i32);
        }
    }
}

/// `dst[i] = a[i] as f32`, for a division by `divisor`. It faults if that is zero.
#[kernel(helper)]
#[inline]
#[track_caller]
pub fn dividend(
    _pipe: &Pipe<'_>,
    dst: &mut LocalTensor<f32>,
    a: &LocalTensor<i32>,
    divisor: i32,
    count: usize,
) {
    if divisor == 0 {
        dst.set(0, (a.get(0) / divisor) as f32);
    }
    dst.cast(a, count);
}

/// Declares casts of `i16`, each with its instruction. A 310P and a 910A go one element at a time.
macro_rules! casts {
    ($($name:ident($dst:ident: $To:ty, $a:ident: $From:ty, $count:ident) $instruction:block)*) => {$(
        #[doc = concat!("`dst[i] = a[i] as ", stringify!($To), "`.")]
        #[kernel(helper)]
        #[inline]
        #[track_caller]
        pub fn $name(pipe: &Pipe<'_>, $dst: &mut LocalTensor<$To>, $a: &LocalTensor<$From>, $count: usize) {
            if pipe.architecture() > A310P $instruction else {
                for at in 0..$count {
                    $dst.set(at, $a.get(at) as $To);
                }
            }
        }
    )*};
}

casts! {
    short_to_float(dst: f32, a: i16, count) { dst.cast(a, count); }
    float_to_short(dst: i16, a: f32, count) { dst.cast_trunc(a, count); }
    // `Cast` would saturate, so this takes the low half of each.
    int_to_short(dst: i16, a: i32, count) { dst.take_every(&a.reinterpret::<i16>(), 0, 2, 2 * count); }
}
