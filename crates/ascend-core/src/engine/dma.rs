//! The DMA engine: copies and fills.
//!
//! A [`Region`] keeps the runtime's own memory mapped, so a transfer that outlives a free reports a
//! fault and touches nothing else. That other host memory stays valid, and that nothing races with a
//! transfer, is promised by whoever makes the region.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::audit::Touch;
use crate::memory::{Place, Region};
use crate::stream::StreamState;
use crate::task::{Operation, Record};
use crate::{Chip, Device, Error, Fault, FaultKind, Origin, Result, TaskKind, pool, simd};

/// Below this many bytes for each thread, a second thread does not pay.
const BYTES_PER_THREAD: usize = 256 << 10;
/// A longer transfer takes several entries of the ring.
const BYTES_PER_ENTRY: usize = 64 << 20;
/// Between these lengths, the C library may copy with a string instruction.
const SHORT_RUN: usize = 2 << 10;
const LONG_RUN: usize = 2 << 20;
const MAX_WIDTH: usize = 5_000_000;
const MAX_HEIGHT: usize = 5 << 20;

/// A copy or a fill.
pub struct Transfer {
    target: Region,
    source: Source,
}

enum Source {
    Memory(Region),
    Rows(Region, Rows),
    Staged(Record),
    Byte(u8),
}

/// The shape of a 2-D copy, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    /// The length of a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The distance between the starts of two rows: in the destination, and in the source.
    pub pitches: [usize; 2],
}

impl Rows {
    /// Copies them, on this thread.
    ///
    /// # Safety
    ///
    /// Both must be valid for the rows, and share no byte.
    pub unsafe fn copy(self, to: *mut u8, from: *const u8) {
        // The widest element that the rows and their pitches are made of.
        let size = 1 << (self.width | self.pitches[0] | self.pitches[1] | 8).trailing_zeros();
        let [to_steps, from_steps] = self.pitches.map(|pitch| [pitch / size, 1]);
        let shape = [self.height, self.width / size];
        // SAFETY: the caller's promise.
        unsafe { simd::copy((to, to_steps), (from.cast_mut(), from_steps), shape, size) }
    }

    /// The bytes from the first to the last of the destination, and of the source.
    /// Fails past CANN's limits.
    pub fn extents(self) -> Result<[usize; 2]> {
        let Self {
            width,
            height,
            pitches,
        } = self;
        let extent = |pitch: usize| {
            let is_legal =
                (1..=pitch.min(MAX_WIDTH)).contains(&width) && (1..=MAX_HEIGHT).contains(&height);
            is_legal.then(|| pitch.checked_mul(height - 1)?.checked_add(width))?
        };
        extent(pitches[0]).zip(extent(pitches[1])).map(Into::into).ok_or_else(|| {
            Error::Invalid(format!(
                "a 2-D copy has 1 to {MAX_HEIGHT} rows of 1 to {MAX_WIDTH} bytes, and no pitch below that width, not {self:?}"
            ))
        })
    }
}

impl Transfer {
    /// A copy between two regions of one length that do not overlap.
    pub fn copy(target: Region, source: Region) -> Result<Self> {
        let len = source.len();
        assert_eq!(target.len(), len);
        if target.address().abs_diff(source.address()) < len {
            let why = format!("the {len} bytes of the source and of the destination overlap");
            return Err(Error::Invalid(why));
        }
        let source = Source::Memory(source);
        Ok(Self { target, source })
    }

    /// A 2-D copy between regions of the [`Rows::extents`].
    pub fn rows(target: Region, source: Region, rows: Rows) -> Result<Self> {
        assert_eq!([target.len(), source.len()], rows.extents()?);
        let source = Source::Rows(source, rows);
        Ok(Self { target, source })
    }

    /// A copy of the bytes that `source` holds now, after which the caller may reuse `source`.
    pub fn staged(device: &Device, target: Region, source: &[u8]) -> Self {
        assert_eq!(target.len(), source.len());
        let source = Source::Staged(device.record_pool.copy(source));
        Self { target, source }
    }

    /// A fill with one byte.
    pub fn fill(target: Region, byte: u8) -> Self {
        let source = Source::Byte(byte);
        Self { target, source }
    }

    /// Moves the bytes now, for the host.
    pub fn run_now(&self, device: &Device) -> Result<()> {
        self.encode(device.config().chip)?;
        self.transfer()?;
        device.memory_gate.turn(pool::global());
        Ok(())
    }

    fn source_region(&self) -> Option<&Region> {
        match &self.source {
            Source::Memory(region) | Source::Rows(region, _) => Some(region),
            Source::Staged(_) | Source::Byte(_) => None,
        }
    }

    fn transfer(&self) -> std::result::Result<(), Fault> {
        let source_freed = self.source_region().is_some_and(Region::is_freed);
        if source_freed || self.target.is_freed() {
            let side = if source_freed {
                "source"
            } else {
                "destination"
            };
            let why = format!(
                "the {side} of a transfer of {} bytes was freed while the transfer was queued: \
                 freeing does not wait, so synchronise the stream first",
                self.target.len()
            );
            return Err(Fault::new(FaultKind::Dma, why));
        }
        // One part for each thread: the C library copies a large part past the caches.
        let (units, size) = match self.source {
            Source::Rows(_, rows) => (rows.height, rows.width),
            _ => (self.target.len().div_ceil(64), 64),
        };
        let parts = (units * size / BYTES_PER_THREAD).clamp(1, pool::threads());
        let edge = |part: usize| (units.div_ceil(parts) * part).min(units);
        pool::for_each(parts, |part| self.move_part(edge(part), edge(part + 1)));
        Ok(())
    }

    /// Moves some rows of a 2-D copy, or some cache lines of any other transfer.
    fn move_part(&self, first: usize, end: usize) {
        let (target, len) = (self.target.as_ptr(), self.target.len());
        let (start, count) = (
            (first * 64).min(len),
            (end * 64).min(len) - (first * 64).min(len),
        );
        // SAFETY: the part lies in both sides, which are valid and ours (see the module's header).
        unsafe {
            match &self.source {
                Source::Byte(byte) => target.add(start).write_bytes(*byte, count),
                Source::Staged(bytes) => copy(target.add(start), bytes.as_ptr().add(start), count),
                Source::Memory(source) => {
                    copy(target.add(start), source.as_ptr().add(start), count)
                }
                Source::Rows(source, rows) => self.move_rows(source, rows, first..end),
            }
        }
    }

    /// # Safety
    /// `source` and `rows` must be the transfer's own, and have the `part`.
    unsafe fn move_rows(&self, source: &Region, rows: &Rows, part: Range<usize>) {
        let (target, height) = (&self.target, part.len());
        let to = |row: usize| target.as_ptr().wrapping_add(row * rows.pitches[0]);
        let from = |row: usize| source.as_ptr().wrapping_add(row * rows.pitches[1]);
        let are_apart = target.address() + target.len() <= source.address()
            || source.address() + source.len() <= target.address();
        // SAFETY: the caller's promise, and see the module's header.
        unsafe {
            match are_apart && height > 0 {
                true => Rows { height, ..*rows }.copy(to(part.start), from(part.start)),
                false => part.for_each(|row| to(row).copy_from(from(row), rows.width)),
            }
        }
    }
}

/// Copies one aligned word atomically, since a stream may be waiting for its value.
///
/// # Safety
///
/// Both runs are valid, and do not overlap.
#[inline]
unsafe fn copy(target: *mut u8, source: *const u8, count: usize) {
    // SAFETY: the caller's promise, and the alignment is checked.
    unsafe {
        if count == 8 && (target.addr() | source.addr()).is_multiple_of(8) {
            // A relaxed load is sound on memory that is read-only, too.
            let word = AtomicU64::from_ptr(source.cast_mut().cast()).load(Ordering::Relaxed);
            std::sync::atomic::fence(Ordering::Acquire);
            AtomicU64::from_ptr(target.cast()).store(word, Ordering::Release);
        } else if count <= LONG_RUN
            && (1..32).contains(&(target.addr().wrapping_sub(source.addr()) % 4096))
        {
            // Some x86 processors take ten times as long over the C library's string instruction if
            // the target lies just past the source within a page, as a large `Vec` does.
            for at in (0..count).step_by(SHORT_RUN) {
                target
                    .add(at)
                    .copy_from_nonoverlapping(source.add(at), SHORT_RUN.min(count - at));
            }
        } else {
            target.copy_from_nonoverlapping(source, count);
        }
    }
}

impl Operation for Transfer {
    fn kind(&self) -> TaskKind {
        match self.source {
            Source::Byte(_) => TaskKind::Fill,
            _ => TaskKind::Copy,
        }
    }

    fn encode(&self, chip: &Chip) -> Result<u64> {
        if let Source::Rows(source, _) = &self.source
            && let [Place::Device(_), Place::Device(_)] = [source.place(), self.target.place()]
        {
            chip.require(
                chip.has_2d_copy_on_device,
                "make a 2-D copy within device memory",
            )?;
        }
        Ok(self.target.len().div_ceil(BYTES_PER_ENTRY) as u64)
    }

    fn run(&self, _: &StreamState, _: u64) -> std::result::Result<(), Fault> {
        self.transfer()
    }

    fn regions(&self, _: Origin, visit: &mut dyn FnMut(&Region, Touch)) {
        let has_gaps = |side: usize| matches!(self.source, Source::Rows(_, rows) if rows.pitches[side] > rows.width);
        visit(
            &self.target,
            if has_gaps(0) {
                Touch::Somewhere
            } else {
                Touch::Write
            },
        );
        if let Some(source) = self.source_region() {
            visit(
                source,
                if has_gaps(1) {
                    Touch::Somewhere
                } else {
                    Touch::Read
                },
            );
        }
    }
}
