//! The DMA engine: copies and fills.
//!
//! A [`Region`] keeps the runtime's own memory mapped, so a transfer that outlives a free reports a
//! fault and touches nothing else. That other host memory stays valid, and that nothing races with a
//! transfer, is promised by whoever makes the region.

use crate::memory::Region;
use crate::{Error, Fault, FaultKind, Result, pool};

/// Below this many bytes for each thread, a second thread does not pay.
const BYTES_PER_THREAD: usize = 256 << 10;

/// A copy or a fill.
pub struct Transfer {
    target: Region,
    source: Source,
}

enum Source {
    Memory(Region),
    Staged(Box<[u8]>),
    Byte(u8),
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

    /// A copy of the bytes that `source` holds now, after which the caller may reuse `source`.
    pub fn staged(target: Region, source: &[u8]) -> Self {
        assert_eq!(target.len(), source.len());
        let source = Source::Staged(source.into());
        Self { target, source }
    }

    /// A fill with one byte.
    pub fn fill(target: Region, byte: u8) -> Self {
        let source = Source::Byte(byte);
        Self { target, source }
    }

    /// Moves the bytes now.
    pub fn run(&self) -> std::result::Result<(), Fault> {
        let source_freed = matches!(&self.source, Source::Memory(source) if source.is_freed());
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
        let len = self.target.len();
        let parts = (len / BYTES_PER_THREAD).clamp(1, pool::threads());
        let edge = |part: usize| (len.div_ceil(parts).next_multiple_of(64) * part).min(len);
        pool::for_each(parts, |part| self.move_part(edge(part), edge(part + 1)));
        Ok(())
    }

    fn move_part(&self, start: usize, end: usize) {
        let source = match &self.source {
            Source::Memory(region) => region.as_ptr().cast_const(),
            Source::Staged(bytes) => bytes.as_ptr(),
            Source::Byte(byte) => {
                // SAFETY: the part lies in the target, which is valid and ours (see the header).
                return unsafe {
                    self.target
                        .as_ptr()
                        .add(start)
                        .write_bytes(*byte, end - start)
                };
            }
        };
        // SAFETY: the part lies in both sides, which are valid, ours, and do not overlap.
        unsafe {
            let target = self.target.as_ptr().add(start);
            target.copy_from_nonoverlapping(source.add(start), end - start);
        }
    }
}
