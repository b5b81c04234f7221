//! Views of part of a device buffer.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use super::Span;
use crate::{Element, Result};

/// A range of a [`DeviceBuffer`](crate::DeviceBuffer) that work may read, as `&[T]` is of a `Vec`.
#[derive(Clone, Copy)]
pub struct DeviceSlice<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a [T]>,
}

/// A range of a [`DeviceBuffer`](crate::DeviceBuffer) that work may write, as `&mut [T]` is of a
/// `Vec`.
///
/// Hazards are tracked for the buffer as a whole, so work on two parts of it runs in the order in
/// which it was queued, even on two streams.
pub struct DeviceSliceMut<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a mut [T]>,
}

/// Device memory that work may read: a buffer or a view of one.
pub trait AsDeviceSlice<T: Element> {
    /// A view of all of it.
    fn as_device_slice(&self) -> DeviceSlice<'_, T>;
}

/// Device memory that work may write: a buffer or a mutable view of one.
pub trait AsDeviceSliceMut<T: Element>: AsDeviceSlice<T> {
    /// A mutable view of all of it.
    fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, T>;
}

impl<'a, T: Element> DeviceSlice<'a, T> {
    #[inline]
    pub(crate) fn new(span: Span<'a>) -> Self {
        let element = PhantomData;
        Self { span, element }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.span.bytes / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.span.bytes == 0
    }

    /// A view of a part.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range does not lie within this view.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'a, T>> {
        self.span.part(range, size_of::<T>()).map(Self::new)
    }

    /// The same bytes as elements of `U`. Nothing is converted: that is
    /// [`ops::cast`](crate::ops::cast).
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`](crate::Error::Invalid) if the bytes are not a whole number of aligned
    /// `U`s.
    #[track_caller]
    pub fn cast<U: Element>(self) -> Result<DeviceSlice<'a, U>> {
        self.span.cast::<U>().map(DeviceSlice::new)
    }
}

impl<'a, T: Element> DeviceSliceMut<'a, T> {
    /// The caller has `span` to itself for `'a`.
    #[inline]
    pub(crate) fn new(span: Span<'a>) -> Self {
        let element = PhantomData;
        Self { span, element }
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.as_device_slice().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.span.bytes == 0
    }

    /// A view of a part.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range does not lie within this view.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'_, T>> {
        self.as_device_slice().slice(range)
    }

    /// A mutable view of a part.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfRange`](crate::Error::OutOfRange) if the range does not lie within this view.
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

    /// As [`DeviceSlice::cast`].
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`](crate::Error::Invalid) if the bytes are not a whole number of aligned
    /// `U`s.
    #[track_caller]
    pub fn cast<U: Element>(self) -> Result<DeviceSliceMut<'a, U>> {
        self.span.cast::<U>().map(DeviceSliceMut::new)
    }

    #[track_caller]
    pub(super) fn into_slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.span.part(range, size_of::<T>()).map(Self::new)
    }

    #[track_caller]
    pub(super) fn into_halves(self, mid: usize) -> Result<(Self, Self)> {
        let front = self.span.part(..mid, size_of::<T>())?;
        let back = self.span.part(mid.., size_of::<T>())?;
        Ok((Self::new(front.shared()), Self::new(back.shared())))
    }
}

impl<T: Element> AsDeviceSlice<T> for DeviceSlice<'_, T> {
    #[inline]
    fn as_device_slice(&self) -> DeviceSlice<'_, T> {
        *self
    }
}

impl<T: Element> AsDeviceSlice<T> for DeviceSliceMut<'_, T> {
    #[inline]
    fn as_device_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice::new(self.span)
    }
}

impl<T: Element> AsDeviceSliceMut<T> for DeviceSliceMut<'_, T> {
    #[inline]
    fn as_device_slice_mut(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut::new(self.span)
    }
}

impl<T: Element> fmt::Debug for DeviceSlice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = &self.span.block.usage.owner;
        write!(f, "[{}; {}] on {device}", T::DTYPE, self.len())
    }
}

impl<T: Element> fmt::Debug for DeviceSliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_device_slice().fmt(f)
    }
}
