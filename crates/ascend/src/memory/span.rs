//! An untyped range of a block.

use std::ffi::c_void;
use std::ops::{Bound, Range, RangeBounds};
use std::panic::Location;

use super::pool::Block;
use crate::hazard::{Access, Mode};
use crate::{Element, Error, Result};

/// Bytes of a block that lie within its buffer.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    pub(super) block: &'a Block,
    offset: usize,
    pub(crate) bytes: usize,
    /// Whether it is all of its buffer, and no other view of that buffer can be in use.
    is_whole: bool,
}

impl<'a> Span<'a> {
    /// All of a buffer of this many bytes.
    #[inline]
    pub(super) fn whole(block: &'a Block, bytes: usize) -> Self {
        debug_assert!(bytes <= block.memory.size);
        Self {
            block,
            offset: 0,
            bytes,
            is_whole: true,
        }
    }

    /// A part, counted in elements of `element` bytes.
    #[inline]
    #[track_caller]
    pub(crate) fn part(self, range: impl RangeBounds<usize>, element: usize) -> Result<Self> {
        let len = self.bytes / element;
        let Range { start, end } = bounds(range, len);
        if start > end || end > len {
            let at = Location::caller();
            return Err(Error::OutOfRange {
                start,
                end,
                len,
                at,
            });
        }
        Ok(Self {
            block: self.block,
            offset: self.offset + start * element,
            bytes: (end - start) * element,
            is_whole: self.is_whole && end - start == len,
        })
    }

    /// The same bytes, if they can be elements of `U`.
    #[track_caller]
    pub(super) fn cast<U: Element>(self) -> Result<Self> {
        let (size, bytes, offset) = (size_of::<U>(), self.bytes, self.offset);
        if !(bytes | offset).is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{bytes} bytes at offset {offset} cannot be viewed as {}: both must be multiples of {size}",
                U::DTYPE
            )));
        }
        Ok(self)
    }

    /// The same bytes, as one of several views that are in use at once.
    pub(super) fn shared(mut self) -> Self {
        self.is_whole = false;
        self
    }

    #[inline]
    pub(crate) fn address(self) -> *mut c_void {
        self.block.memory.address.wrapping_byte_add(self.offset)
    }

    /// The access of work that only reads these bytes.
    #[inline]
    pub(crate) fn read(self) -> Access<'a> {
        self.access(Mode::Read)
    }

    /// The access of work that may read and write these bytes.
    #[inline]
    pub(crate) fn update(self) -> Access<'a> {
        self.access(Mode::Update)
    }

    /// The access of work that surely writes all these bytes, and reads none.
    #[inline]
    pub(crate) fn overwrite(self) -> Access<'a> {
        match self.is_whole {
            true => self.access(Mode::Overwrite),
            false => self.update(),
        }
    }

    /// The access of work that treats these bytes as `mode` says.
    #[inline]
    pub(crate) fn used(self, mode: Mode) -> Access<'a> {
        match mode {
            Mode::Overwrite => self.overwrite(),
            _ => self.access(mode),
        }
    }

    #[inline]
    fn access(self, mode: Mode) -> Access<'a> {
        let usage = &self.block.usage;
        Access { usage, mode }
    }
}

/// The ends of a range over `len` elements, which may be out of order or past `len`.
#[inline]
pub(crate) fn bounds(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    start..end
}
