//! Streams.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::driver::{RawStream, call};
use crate::hazard::{Access, Lane};
use crate::memory::Transfer;
use crate::{AsDeviceSliceMut, CopySource, CopyTarget, Device, DeviceBuffer};
use crate::{Element, Error, Event, Result};

/// A queue of work that runs in order, beside the host and beside other streams.
///
/// Calls that queue work return before it runs, and block only while the queue is full (some 2,000
/// tasks). Work that shares a buffer with another stream's waits for that by itself. Threads may
/// share a stream.
///
/// Dropping a stream blocks until its work has finished. A fault that it has not reported by then
/// comes from [`Device::synchronize`].
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// let (first, second) = (device.stream()?, device.stream()?);
/// let x = first.upload(&[1, 2, 3])?;
/// let mut y = second.zeros::<i32>(3)?;
/// second.memcpy(&mut y, &x)?; // runs after the upload
/// assert_eq!(first.download(&y)?, [1, 2, 3]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtStream", alias = "cudaStream_t")]
pub struct Stream {
    lane: Arc<Lane>,
    device: Device,
    made_at: &'static Location<'static>,
}

impl Stream {
    #[track_caller]
    pub(crate) fn new(device: &Device, raw: RawStream) -> Self {
        Self {
            lane: device.0.tracker.open(raw),
            device: device.clone(),
            made_at: Location::caller(),
        }
    }

    /// The device that runs this stream's work.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Allocates `len` elements, and queues their zeroing. Fails if memory has run out.
    #[track_caller]
    pub fn zeros<T: Element>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let mut buffer = DeviceBuffer::unwritten(self, len)?;
        self.zero(&mut buffer)?;
        Ok(buffer)
    }

    /// Allocates a buffer and copies `source` into it, as [`memcpy`](Self::memcpy) does.
    #[track_caller]
    pub fn upload<T: Element>(
        &self,
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<DeviceBuffer<T>> {
        let source = source.source()?;
        let mut buffer = DeviceBuffer::unwritten(self, source.len())?;
        Transfer::new(buffer.target()?, source)?.queue(self)?;
        Ok(buffer)
    }

    /// Copies `source` into a new `Vec`. Blocks until the stream's work and the copy are done.
    ///
    /// # Errors
    ///
    /// A fault of the stream's work, or [`Error::Poisoned`] if one may have reached `source`.
    #[track_caller]
    pub fn download<T: Element>(&self, source: &(impl CopySource<T> + ?Sized)) -> Result<Vec<T>> {
        let source = source.source()?;
        let mut host = bytemuck::try_zeroed_vec(source.len()).map_err(|()| Error::OutOfMemory {
            kind: "host",
            requested: (source.len() * size_of::<T>()) as u128,
            live: 0,
        })?;
        Transfer::new(host.target()?, source)?.queue(self)?;
        Ok(host)
    }

    /// Copies `source` to `target` after the stream's earlier work. The types give the direction.
    ///
    /// Copies among device and pinned buffers are only queued, and so is the upload of a slice of up
    /// to 64 KiB. Any other copy with a slice, and a copy within the host, blocks until the stream
    /// has caught up and the copy is done. Either way a slice is free again when the call returns.
    ///
    /// # Errors
    ///
    /// If the lengths differ, a side belongs to another device, or the source is poisoned. A copy
    /// that blocks also returns a fault of the stream's work, and has then copied nothing.
    #[doc(alias = "aclrtMemcpyAsync", alias = "cudaMemcpyAsync")]
    #[track_caller]
    pub fn memcpy<T: Element>(
        &self,
        target: &mut (impl CopyTarget<T> + ?Sized),
        source: &(impl CopySource<T> + ?Sized),
    ) -> Result<()> {
        Transfer::new(target.target()?, source.source()?)?.queue(self)
    }

    /// Queues the zeroing of a buffer or a view. Fails if it belongs to another device.
    #[doc(alias = "aclrtMemsetAsync", alias = "cudaMemsetAsync")]
    #[track_caller]
    pub fn zero<T: Element>(&self, target: &mut impl AsDeviceSliceMut<T>) -> Result<()> {
        let span = target.as_device_slice_mut().span;
        let (address, bytes) = (span.address(), span.bytes);
        self.submit([span.overwrite()], |raw| match bytes {
            0 => Ok(()),
            // SAFETY: the range lies in a block that is kept and ordered for this work.
            _ => unsafe {
                call!(
                    raw.context,
                    aclrtMemsetAsync(address, bytes, 0, bytes, raw.handle)
                )
            },
        })
    }

    /// Makes an event that is reached when the work queued so far has finished. Does not block.
    #[doc(alias = "aclrtRecordEvent", alias = "cudaEventRecord")]
    pub fn record(&self) -> Result<Event> {
        Ok(Event {
            mark: self.lane.record()?,
            lane: self.lane.clone(),
            device: self.device.clone(),
        })
    }

    /// Makes the stream's later work wait for `event`. Does not block. Fails if the event belongs to
    /// another device.
    #[doc(alias = "aclrtStreamWaitEvent", alias = "cudaStreamWaitEvent")]
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device.check_is("event", &event.device.0.name)?;
        self.lane.wait(&event.lane, &event.mark)
    }

    /// Blocks until the work queued so far has finished.
    ///
    /// CANN tells of a fault only when its own stream is synchronised. So if this stream has used
    /// another's results since that was last synchronised, the call waits for the other stream too.
    ///
    /// # Errors
    ///
    /// [`Error::Fault`], once, if some of that work failed, or some that it depends on. What the
    /// stream wrote since its last good synchronise is then poisoned; the stream itself still works.
    #[doc(alias = "aclrtSynchronizeStream", alias = "cudaStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.device.0.tracker.synchronize(&self.lane)
    }

    /// Whether the work queued so far has finished. Does not block, and reports no fault.
    #[doc(alias = "aclrtStreamQuery", alias = "cudaStreamQuery")]
    pub fn is_idle(&self) -> Result<bool> {
        self.lane.is_idle()
    }

    pub(crate) fn lane(&self) -> &Lane {
        &self.lane
    }

    /// The one way to queue work. `queue` makes the raw calls; it may use only the memory that
    /// `accesses` lists, in those modes, and must not call this stream again, whose lock is held.
    #[inline]
    #[track_caller]
    pub(crate) fn submit<'a>(
        &self,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        self.submit_from(Location::caller(), accesses, queue)
    }

    /// As [`Stream::submit`], for work that the line `origin` asked for.
    #[inline]
    pub(crate) fn submit_from<'a>(
        &self,
        origin: &'static Location<'static>,
        accesses: impl IntoIterator<Item = Access<'a>, IntoIter: Clone>,
        queue: impl FnOnce(&RawStream) -> Result<()>,
    ) -> Result<()> {
        let accesses = accesses.into_iter();
        self.device.check_owns(accesses.clone())?;
        self.lane.submit(accesses, |raw| {
            raw.set_origin(origin);
            queue(raw)
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let shared = &self.device.0;
        shared
            .context
            .defer(|| format!("the {self:?}"), shared.tracker.close(&self.lane));
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "stream of {} made at {}",
            self.device.0.name, self.made_at
        )
    }
}
