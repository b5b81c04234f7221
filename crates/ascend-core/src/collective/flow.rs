//! Moving and reducing the ranks' elements.
//!
//! A piece is read from all ranks, combined in the order of ranks, and only then written. So a call can
//! work in place, and all ranks get the same bits, however many threads there are.

use std::mem::MaybeUninit;

use super::meeting::Seat;
use super::{Exchange, Pattern, Reduction};
use crate::simd::{self, BinaryOp};
use crate::{DType, pool};

/// The bytes that are combined at a time. They stay in the first-level cache.
const PIECE: usize = 8 << 10;
/// The bytes that a thread takes at a time.
const SHARE: usize = 16 * PIECE;

/// Carries out an exchange on which all `seats` agree. Their streams stand still meanwhile.
pub(super) fn run(exchange: Exchange, seats: &[&Seat]) {
    let bytes = exchange.count * exchange.dtype.size();
    let parts = match exchange.pattern {
        Pattern::AllGather | Pattern::ReduceScatter(_) => seats.len(),
        _ => 1,
    };
    let shares = bytes.div_ceil(SHARE);
    let run_share = |index: usize| {
        let (part, start) = (index / shares, index % shares * SHARE);
        let owner = &seats[part..=part];
        let ((senders, from), (receivers, to)) = match exchange.pattern {
            Pattern::AllGather => ((owner, 0), (seats, part * bytes)),
            Pattern::ReduceScatter(_) => ((seats, part * bytes), (owner, 0)),
            _ => ((seats, 0), (seats, 0)),
        };
        for at in (start..bytes.min(start + SHARE)).step_by(PIECE) {
            let sources = senders.iter().filter_map(|seat| seat.source.as_ref());
            let targets = receivers.iter().filter_map(|seat| seat.target.as_ref());
            // SAFETY: `Communicator::queue` made each region as long as the pattern needs, and aligned.
            // Regions keep their memory mapped, and shares do not overlap.
            unsafe {
                run_piece(
                    exchange,
                    sources.map(|region| region.as_ptr().add(from + at).cast_const()),
                    targets.map(|region| region.as_ptr().add(to + at)),
                    PIECE.min(bytes - at),
                );
            }
        }
    };
    match parts * bytes <= SHARE {
        true => (0..parts * shares).for_each(run_share),
        false => pool::for_each(parts * shares, run_share),
    }
}

/// # Safety
///
/// Each address has `bytes` bytes of aligned elements, at most a piece, that no other thread writes.
unsafe fn run_piece(
    Exchange { pattern, dtype, .. }: Exchange,
    mut sources: impl Iterator<Item = *const u8>,
    targets: impl Iterator<Item = *mut u8>,
    bytes: usize,
) {
    #[repr(align(64))]
    struct Room(MaybeUninit<[u8; PIECE]>);

    let mut room = Room(MaybeUninit::uninit());
    let (room, count) = (room.0.as_mut_ptr().cast::<u8>(), bytes / dtype.size());
    let Some(mut result) = sources.next() else {
        return;
    };
    // SAFETY: the caller's promise. `room` is written before it is read.
    unsafe {
        if let Some(how) = pattern.reduction() {
            for source in sources {
                combine(how, dtype, room, [result, source], count);
                result = room;
            }
        }
        for target in targets.filter(|target| target.cast_const() != result) {
            target.copy_from(result, bytes);
        }
    }
}

/// # Safety
///
/// All have `count` aligned elements. `dst` is a source, or lies apart from both.
unsafe fn combine(
    how: Reduction,
    dtype: DType,
    dst: *mut u8,
    [a, b]: [*const u8; 2],
    count: usize,
) {
    /// For the types of which the vector unit has no arithmetic.
    #[inline(always)]
    unsafe fn each<T>([dst, a, b]: [*mut u8; 3], count: usize, op: impl Fn(T, T) -> T) {
        let [dst, a, b] = [dst, a, b].map(<*mut u8>::cast::<T>);
        // SAFETY: the promise of `combine`. The second loop is seen to be in place, and so is vectorised.
        unsafe {
            if dst != a {
                dst.copy_from_nonoverlapping(a, count);
            }
            simd::vectorized(
                #[inline(always)]
                || {
                    for index in 0..count {
                        dst.add(index)
                            .write(op(dst.add(index).read(), b.add(index).read()));
                    }
                },
            );
        }
    }

    let op = [BinaryOp::Add, BinaryOp::Mul, BinaryOp::Max, BinaryOp::Min][how as usize];
    let all = [dst, a.cast_mut(), b.cast_mut()];
    let keeping_nan = |pick: fn(f64, f64) -> f64| {
        move |a: f64, b: f64| match a.is_nan() || b.is_nan() {
            true => f64::NAN,
            false => pick(a, b),
        }
    };
    // SAFETY: the caller's promise.
    unsafe {
        match (simd::binary(op, dtype), dtype, how) {
            (Some(routine), ..) => routine.run(dst, a, b, count),
            (_, DType::I8, Reduction::Sum) => each(all, count, i8::wrapping_add),
            (_, DType::I8, Reduction::Product) => each(all, count, i8::wrapping_mul),
            (_, DType::I8, Reduction::Max) => each(all, count, i8::max),
            (_, DType::I8, Reduction::Min) => each(all, count, i8::min),
            (_, DType::U64, Reduction::Sum) => each(all, count, u64::wrapping_add),
            (_, DType::U64, Reduction::Product) => each(all, count, u64::wrapping_mul),
            (_, DType::U64, Reduction::Max) => each(all, count, u64::max),
            (_, DType::U64, Reduction::Min) => each(all, count, u64::min),
            (_, DType::F64, Reduction::Max) => each(all, count, keeping_nan(f64::max)),
            (_, DType::F64, Reduction::Min) => each(all, count, keeping_nan(f64::min)),
            _ => unreachable!("no chip reduces {dtype}"),
        }
    }
}
