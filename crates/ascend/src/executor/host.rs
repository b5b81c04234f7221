//! Tensors in host memory.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::Operand;
use crate::hazard::Mode;
use crate::tensor::{Layout, Storage, View, check, require};
use crate::{Device, Dispatch, Element, Result, Tensor};

/// An array of `T` with a shape, in page-locked host memory. It never changes.
///
/// No operator takes one: [`copy_to_npu`](Self::copy_to_npu) brings it to the device. As an argument
/// of a [`Plan`](crate::Plan), it is how each run gets new host data.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// let number = |value: f32| HostTensor::scalar(&device, value);
/// let plan = Executor::plan(&device, &number(0.0)?, |on, x| ops::scale(on, &x.copy_to_npu(on)?, 2.0))?;
/// assert_eq!(plan.run(&stream, &number(4.0)?)?.to_vec(&stream)?, [8.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(alias = "ConvertToTensor", alias = "AllocHostTensor")]
#[derive(Clone)]
pub struct HostTensor<T> {
    pub(super) view: View,
    element: PhantomData<T>,
}

impl<T: Element> HostTensor<T> {
    pub(super) fn new(view: View) -> Self {
        let element = PhantomData;
        Self { view, element }
    }

    /// A copy of `data`, whose last index runs fastest, for use on `device`.
    ///
    /// Blocks only as [any allocation](crate#blocking) may.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if `shape` has another number of elements.
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if pinned memory has run out.
    #[track_caller]
    pub fn from_slice(device: &Device, data: &[T], shape: &[usize]) -> Result<Self> {
        let layout = check("HostTensor", Layout::dense_over(data.len(), shape))?;
        let mut pinned = device.pinned::<u8>(size_of_val(data))?;
        pinned.write()?.copy_from_slice(bytemuck::cast_slice(data));
        let storage = Arc::new(Storage::Host(pinned));
        Ok(Self::new(View { storage, layout }))
    }

    /// One number, with no dimensions, which broadcasts to any shape.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if pinned memory has run out.
    #[track_caller]
    pub fn scalar(device: &Device, value: T) -> Result<Self> {
        Self::from_slice(device, &[value], &[])
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// Copies it into a new tensor, in order with the other work. In a plan the copy is a task of
    /// each run.
    ///
    /// Returns before the work runs. That holds for any size.
    ///
    /// # Errors
    ///
    /// As for [any queuing call](crate::Stream#errors).
    #[doc(alias = "CopyToNpu")]
    #[track_caller]
    pub fn copy_to_npu(&self, on: &impl Dispatch) -> Result<Tensor<T>> {
        const NAME: &str = "copy_to_npu";
        let tensor = Tensor::unwritten(on, NAME, self.shape())?;
        let source = Operand {
            storage: &self.view.storage,
            layout: &self.view.layout,
            dtype: T::DTYPE,
            mode: Mode::Read,
        };
        let operands = [source, tensor.operand(Mode::Overwrite)];
        on.route().issue(NAME, &operands, |call| call.copy())?;
        Ok(tensor)
    }
}

impl HostTensor<u8> {
    /// Elements of `bits` bits each, such as 4-bit weights, packed with no gaps. The result is a
    /// vector of their bytes, for a kernel to unpack.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) unless `bits` is from 1 to 8, and `bytes` is
    /// what `shape` takes, rounded up to a whole byte.
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if pinned memory has run out.
    #[track_caller]
    pub fn packed(device: &Device, bytes: &[u8], bits: u8, shape: &[usize]) -> Result<Self> {
        const NAME: &str = "HostTensor::packed";
        require!(
            NAME,
            (1..=8).contains(&bits),
            "an element has {bits} bits, but must have 1 to 8"
        );
        // A layout has few enough elements that this cannot overflow.
        let needed = (check(NAME, Layout::dense(shape))?.len() * usize::from(bits)).div_ceil(8);
        require!(
            NAME,
            needed == bytes.len(),
            "the shape {shape:?} takes {needed} bytes at {bits} bits an element, but the data has {}",
            bytes.len()
        );
        Self::from_slice(device, bytes, &[needed])
    }
}

impl<T: Element> fmt::Debug for HostTensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on the host", T::DTYPE, self.shape())
    }
}
