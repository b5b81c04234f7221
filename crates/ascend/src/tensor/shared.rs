//! The tensor, and its views for reading.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::{Checked, Format, Layout, Storage, TensorMut, View, check, refusal};
use crate::executor::{Call, Operand};
use crate::hazard::Mode;
use crate::trace::Label;
use crate::{DeviceBuffer, Dispatch, Element, Result, Stream, ops};

/// An array of `T` on a device, with up to eight dimensions.
///
/// Clones and views such as [`transpose`](Self::transpose) share its memory and cost no copy. It can
/// be written only while nothing else shares that memory: see [`view_mut`](Self::view_mut).
///
/// A contiguous tensor can be a side of a `memcpy`, or an argument of `launch!`. The operators are in
/// [`ops`].
///
/// Making a view queues nothing, and never blocks. A tensor [in NZ](crate::Format::Nz) has no
/// views: each gives [`Error::Operands`](crate::Error::Operands).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let x = Tensor::from_slice(&stream, &[1, 2, 3, 4, 5, 6], &[2, 3])?;
/// let columns = x.narrow(1, 1..)?.transpose(0, 1)?;
/// assert_eq!(columns.to_vec(&stream)?, [2, 5, 3, 6]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "aclTensor", alias = "aclCreateTensor")]
#[derive(Clone)]
pub struct Tensor<T> {
    pub(crate) view: View,
    element: PhantomData<T>,
}

impl<T: Element> Tensor<T> {
    #[inline]
    pub(crate) fn new(view: View) -> Self {
        let element = PhantomData;
        Self { view, element }
    }

    /// A contiguous tensor with whatever its memory last held. Before it reaches a user, the caller
    /// must issue work that fills it.
    #[inline]
    #[track_caller]
    pub(crate) fn unwritten(
        on: &impl Dispatch,
        operator: &'static str,
        shape: &[usize],
    ) -> Result<Self> {
        let layout = check(operator, Layout::dense(shape))?;
        let storage = on.route().allocate(layout.len() * size_of::<T>())?;
        Ok(Self::new(View { storage, layout }))
    }

    /// A tensor of zeros.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) for more than eight dimensions, or more elements
    /// than any memory has. Also as for [any queuing call](crate::Stream#errors).
    #[track_caller]
    pub fn zeros(on: &impl Dispatch, shape: &[usize]) -> Result<Self> {
        let tensor = Self::unwritten(on, "zeros", shape)?;
        let zero = |call: Call<'_>| {
            let span = call.operands[0].span;
            // SAFETY: the bytes are the operand's.
            call.submit(Label::Fill(span.bytes), |raw| unsafe {
                raw.zero(span.address(), span.bytes)
            })
        };
        on.route()
            .issue("zeros", &[tensor.operand(Mode::Overwrite)], zero)?;
        Ok(tensor)
    }

    /// A copy of `data`, whose last index runs fastest. This is [`Dispatch::copy_to_npu`].
    ///
    /// On a stream, data of over 64 KiB blocks until the stream has caught up and the copy is done.
    /// With less, this returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [`Dispatch::copy_to_npu`].
    #[track_caller]
    pub fn from_slice(on: &impl Dispatch, data: &[T], shape: &[usize]) -> Result<Self> {
        check("Tensor::from_slice", Layout::dense_over(data.len(), shape))?;
        on.copy_to_npu(data, shape)
    }

    /// Gives a buffer a shape, with no copy.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the numbers of elements differ, or there are
    /// more than eight dimensions.
    #[track_caller]
    pub fn from_buffer(buffer: DeviceBuffer<T>, shape: &[usize]) -> Result<Self> {
        let layout = check("from_buffer", Layout::dense_over(buffer.len(), shape))?;
        let storage = Arc::new(Storage::Buffer(buffer.into_bytes()));
        Ok(Self::new(View { storage, layout }))
    }

    /// Copies the elements to the host, with the last index running fastest. Blocks until the
    /// stream's work and the copy are done.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) for an executor's stand-in, which has no
    /// elements. Also as for [`Stream::download`].
    #[track_caller]
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let strided = ops::to_format(stream, self, Format::Nd)?;
        stream.download(&ops::contiguous(stream, &strided)?)
    }

    /// The length of each dimension.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// The shape as an array, as in `let [rows, columns] = x.dims()?`.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) unless it has `N` dimensions.
    #[track_caller]
    pub fn dims<const N: usize>(&self) -> Result<[usize; N]> {
        let shape = self.shape();
        match shape.try_into() {
            Ok(dims) => Ok(dims),
            Err(_) => Err(refusal(
                "dims",
                format!("the shape {shape:?} does not have {N} dimensions"),
            )),
        }
    }

    /// For each dimension, how many elements lie from one index to the next.
    pub fn strides(&self) -> &[usize] {
        &self.view.layout.strides
    }

    /// How many elements of its memory come before its first.
    pub fn offset(&self) -> usize {
        self.view.layout.offset
    }

    /// How its elements are arranged. That is ND, unless [`ops::to_format`] made it.
    pub fn format(&self) -> Format {
        self.view.layout.format
    }

    /// The shape of its memory: its own for ND. For NZ, the last two dimensions become four: the
    /// strips of columns, the fractals in a strip, and the rows and columns of a fractal.
    pub fn storage_shape(&self) -> Vec<usize> {
        self.view.layout.storage_shape(T::DTYPE).to_vec()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements lie in order, with no gaps.
    pub fn is_contiguous(&self) -> bool {
        self.view.layout.is_contiguous()
    }

    /// A view of the same elements, in the same order, with another shape.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the numbers of elements differ, or if it
    /// would take a copy; [`ops::contiguous`] makes that.
    #[track_caller]
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        self.with("reshape", self.view.layout.reshape(shape))
    }

    /// A view with two dimensions swapped.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no such dimension.
    #[track_caller]
    pub fn transpose(&self, a: usize, b: usize) -> Result<Self> {
        self.with("transpose", self.view.layout.transpose(a, b))
    }

    /// A view whose dimension `i` is this one's `order[i]`.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) unless `order` names each dimension once.
    #[track_caller]
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        self.with("permute", self.view.layout.permute(order))
    }

    /// A view of a range of one dimension.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no such dimension, or the range does
    /// not lie within it.
    #[track_caller]
    pub fn narrow(&self, dim: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.with("narrow", self.view.layout.narrow(dim, range))
    }

    /// A view of one index of a dimension, without that dimension.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if there is no such dimension or index.
    #[track_caller]
    pub fn select(&self, dim: usize, index: usize) -> Result<Self> {
        self.with("select", self.view.layout.select(dim, index))
    }

    /// A view that repeats along new leading dimensions, and along those of length 1.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if another length differs from that of `shape`.
    #[track_caller]
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        self.with("broadcast", self.view.layout.broadcast(shape))
    }

    /// A view for writing.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the tensor is broadcast or in NZ, or if a
    /// clone, a view, a [`Plan`](crate::Plan) or a [`Graph`](crate::Graph) shares its memory. Work
    /// that is merely queued does not count.
    #[track_caller]
    pub fn view_mut(&mut self) -> Result<TensorMut<'_, T>> {
        check("write", self.view.expect_writable())?;
        Ok(TensorMut::new(&mut self.view))
    }

    /// A view for writing a range of one dimension.
    ///
    /// # Errors
    ///
    /// As for [`view_mut`](Self::view_mut) and [`narrow`](Self::narrow).
    #[track_caller]
    pub fn narrow_mut(
        &mut self,
        dim: usize,
        range: impl RangeBounds<usize>,
    ) -> Result<TensorMut<'_, T>> {
        self.view_mut()?.narrow(dim, range)
    }

    /// For a mode that writes, the caller must have the tensor to itself.
    #[inline]
    pub(crate) fn operand(&self, mode: Mode) -> Operand<'_> {
        Operand {
            storage: &self.view.storage,
            layout: &self.view.layout,
            dtype: T::DTYPE,
            mode,
        }
    }

    #[track_caller]
    fn with(&self, operator: &'static str, layout: Checked<Layout>) -> Result<Self> {
        let (layout, storage) = (check(operator, layout)?, self.view.storage.clone());
        Ok(Self::new(View { storage, layout }))
    }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} ", T::DTYPE, self.view.layout.shape)?;
        if self.format() != Format::Nd {
            write!(f, "as {} ", self.format())?;
        }
        match self.view.storage.device() {
            Ok(device) => write!(f, "on {device}"),
            Err(_) => write!(f, "in an executor"),
        }
    }
}
