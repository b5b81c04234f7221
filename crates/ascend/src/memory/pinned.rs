//! Page-locked host memory.
//!
//! The host gets a slice of it only after waiting for the work that conflicts, and the slice borrows
//! the buffer, so no such work can be queued while it lives. No destructor takes part.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::pool::Lease;
use super::{Span, Transfer};
use crate::driver::Place;
use crate::error::CalledAt;
use crate::hazard::Access;
use crate::trace::Label;
use crate::{CopySource, CopyTarget, Device, Element, Result, Stream};

/// An array of `T` in page-locked host memory, which a stream can copy while the host goes on.
///
/// Make one with [`Device::pinned`]. [`read`](Self::read) and [`write`](Self::write) wait for the
/// copies that are in the way, so the host never sees half a copy. Dropping it never blocks.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let mut batch = device.pinned::<f32>(3)?;
/// let mut input = stream.zeros::<f32>(3)?;
/// batch.write()?.fill(1.0);
/// stream.memcpy(&mut input, &batch)?; // returns at once
/// batch.write()?.fill(2.0); // waits for the copy
/// assert_eq!(stream.download(&input)?, [1.0; 3]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtMallocHost", alias = "aclrtFreeHost")]
#[doc(
    alias = "cudaMallocHost",
    alias = "cudaHostAlloc",
    alias = "cudaFreeHost"
)]
pub struct PinnedBuffer<T> {
    lease: Lease,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> PinnedBuffer<T> {
    #[track_caller]
    pub(crate) fn zeroed(device: &Device, len: usize) -> Result<Self> {
        let lease = Lease::new(device, Place::Pinned, (len, size_of::<T>()), None)?;
        device.0.tracker.wait_until_unused(&lease.usage)?;
        // SAFETY: the block is host memory with room for `len` elements, aligned to 64 bytes, and
        // nothing else uses it.
        unsafe { lease.memory.address.cast::<T>().write_bytes(0, len) };
        lease.usage.clear();
        let element = PhantomData;
        Ok(Self {
            lease,
            len,
            element,
        })
    }

    /// A new buffer, with a copy of `source` into it queued.
    #[track_caller]
    pub(crate) fn copy_of(stream: &Stream, source: &(impl CopySource<T> + ?Sized)) -> Result<Self> {
        let source = source.source()?;
        let len = source.len();
        let lease = Lease::new(
            stream.device(),
            Place::Pinned,
            (len, size_of::<T>()),
            Some(stream.lane()),
        )?;
        // The copy overwrites all of it before anyone can read it.
        let mut buffer = Self {
            lease,
            len,
            element: PhantomData,
        };
        Transfer::new(buffer.target()?, source)?.queue(stream)?;
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The contents. Blocks until the copies into the buffer have ended.
    ///
    /// # Errors
    ///
    /// [`Error::Poisoned`](crate::Error::Poisoned) if a fault may have reached them.
    #[track_caller]
    pub fn read(&self) -> Result<&[T]> {
        self.wait_for(self.span().read())?;
        // SAFETY: the memory is initialised and any bits are a `T`. No work writes it now, and none
        // can be queued to while `self` is borrowed.
        Ok(unsafe { std::slice::from_raw_parts(self.span().address().cast(), self.len) })
    }

    /// The contents, to change. Blocks until the copies into and out of the buffer have ended.
    ///
    /// # Errors
    ///
    /// [`Error::Poisoned`](crate::Error::Poisoned) if a fault may have reached them. A `memcpy`
    /// into the buffer cures that.
    #[track_caller]
    pub fn write(&mut self) -> Result<&mut [T]> {
        self.wait_for(self.span().update())?;
        // SAFETY: as in `read`; no work uses it now, and the borrow is exclusive.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.span().address().cast(), self.len) })
    }

    #[track_caller]
    fn wait_for(&self, access: Access<'_>) -> Result<()> {
        let device = &self.device().0;
        let _call = device.probe.blocking(Label::Wait("wait for pinned buffer"));
        device
            .tracker
            .wait_on_host(access)
            .called_at(Location::caller())
    }

    pub(crate) fn device(&self) -> &Device {
        &self.lease.device
    }

    pub(crate) fn span(&self) -> Span<'_> {
        Span::whole(&self.lease, self.len * size_of::<T>())
    }
}

impl<T: Element> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}; {}] pinned for {}",
            T::DTYPE,
            self.len,
            self.lease.device.0.name
        )
    }
}
