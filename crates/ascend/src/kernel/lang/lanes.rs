//! The steps of elementwise kernels that take more than one instruction, or another way on a 910A.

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
