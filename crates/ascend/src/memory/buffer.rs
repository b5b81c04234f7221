//! Owned device memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::Span;
use super::pool::Lease;
use crate::driver::{Place, RawMemory};
use crate::hazard::Lane;
use crate::{AsDeviceSlice, AsDeviceSliceMut, Device, DeviceSlice, DeviceSliceMut};
use crate::{Element, Result, Stream};

/// An array of `T` in a device's global memory.
///
/// Make one with [`Stream::upload`] or [`Stream::zeros`]. Any stream of its device may use it, and
/// waits by itself for conflicting work on the others. Dropping it never blocks and is safe while
/// work is queued: the memory goes back to the device's pool, and is used again only after that work.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let mut buffer = stream.zeros::<i32>(5)?;
/// stream.memcpy(&mut buffer.slice_mut(1..3)?, &[7, 8])?;
/// assert_eq!(stream.download(&buffer)?, [0, 7, 8, 0, 0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclrtMalloc", alias = "aclrtFree")]
#[doc(alias = "cudaMalloc", alias = "cudaMallocAsync", alias = "cudaFree")]
pub struct DeviceBuffer<T> {
    lease: Lease,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Element> DeviceBuffer<T> {
    /// A buffer with whatever its memory last held. Before it reaches a user, the caller must
    /// overwrite all of it through the tracker.
    #[track_caller]
    pub(crate) fn unwritten(stream: &Stream, len: usize) -> Result<Self> {
        Self::unwritten_for(stream.device(), Some(stream.lane()), len)
    }

    /// As [`unwritten`](Self::unwritten), to be written first by `lane`, or else by the host.
    #[track_caller]
    pub(crate) fn unwritten_for(device: &Device, lane: Option<&Lane>, len: usize) -> Result<Self> {
        let size = (len, size_of::<T>());
        Ok(Self {
            lease: Lease::new(device, Place::Device, size, lane)?,
            len,
            element: PhantomData,
        })
    }

    /// Wraps `len` elements of device memory that `owner` keeps alive.
    pub(crate) fn foreign(
        device: &Device,
        address: *mut T,
        len: usize,
        owner: Box<dyn Send + Sync>,
    ) -> Self {
        let memory = RawMemory {
            address: address.cast(),
            size: len * size_of::<T>(),
            place: Place::Device,
            context: device.0.context.clone(),
        };
        let (lease, element) = (Lease::adopt(device, memory, owner), PhantomData);
        Self {
            lease,
            len,
            element,
        }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.lease.device
    }

    /// A view of a part.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range does not lie within the buffer.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'_, T>> {
        self.as_device_slice().slice(range)
    }

    /// A mutable view of a part.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range does not lie within the buffer.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceSliceMut<'_, T>> {
        self.as_device_slice_mut().into_slice(range)
    }

    /// Two mutable views: the elements before `mid`, and the rest.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if `mid` is past the end.
    #[track_caller]
    pub fn split_at_mut(
        &mut self,
        mid: usize,
    ) -> Result<(DeviceSliceMut<'_, T>, DeviceSliceMut<'_, T>)> {
        self.as_device_slice_mut().into_halves(mid)
    }

    /// The same bytes as elements of `U`. Nothing is converted: that is
    /// [`ops::cast`](crate::ops::cast).
    ///
    /// # Errors
    ///
    /// Gives the buffer back if its bytes are not a whole number of `U`s.
    pub fn cast<U: Element>(self) -> Result<DeviceBuffer<U>, Self> {
        match self.span().cast::<U>() {
            Ok(_) => Ok(self.retyped()),
            Err(_) => Err(self),
        }
    }

    pub(crate) fn into_bytes(self) -> DeviceBuffer<u8> {
        self.retyped()
    }

    fn retyped<U>(self) -> DeviceBuffer<U> {
        DeviceBuffer {
            len: self.len * size_of::<T>() / size_of::<U>(),
            lease: self.lease,
            element: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_> {
        Span::whole(&self.lease, self.len * size_of::<T>())
    }
}

impl<T: Element> AsDeviceSlice<T> for DeviceBuffer<T> {
    #[inline]
    fn as_device_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice::new(self.span())
    }
}

impl<T: Element> AsDeviceSliceMut<T> for DeviceBuffer<T> {
    #[inline]
    fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut::new(self.span())
    }
}

impl<T: Element> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_device_slice().fmt(f)
    }
}
