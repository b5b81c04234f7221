//! What a composite operator runs on, and the three copies.

use super::{Executor, HostTensor, Route};
use crate::hazard::Mode;
use crate::tensor::{Layout, check, require};
use crate::{AsTensorMut, Device, DeviceBuffer, Element, Result, Stream, Tensor};

/// Where work on tensors goes: to a [`Stream`], which queues it at once, to an [`Executor`], which
/// records it as a plan, or to a [`Capture`](crate::Capture), which records it as a graph.
/// A function that takes `&impl Dispatch` is a composite operator.
///
/// Only a stream queues. Where a function that takes a `Dispatch` says that it returns before the
/// work runs, an executor or a capture just notes that work down.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let device = Device::mock()?;
/// # let stream = device.stream()?;
/// fn square(on: &impl Dispatch, x: &Tensor<i32>) -> ascend::Result<Tensor<i32>> {
///     ops::mul(on, x, x)
/// }
///
/// let x = stream.copy_to_npu(&[2, 3], &[2])?;
/// assert_eq!(square(&stream, &x)?.to_vec(&stream)?, [4, 9]);
/// let mut graph = device.capture(x, |on, x| square(on, x))?;
/// assert_eq!(graph.replay(&stream)?.to_vec(&stream)?, [4, 9]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[diagnostic::on_unimplemented(
    message = "work cannot be sent to `{Self}`",
    note = "pass `&stream`, an executor or a capture"
)]
pub trait Dispatch: Sized {
    #[doc(hidden)]
    fn route(&self) -> Route<'_>;

    /// The device that runs the work.
    fn device(&self) -> &Device {
        match self.route() {
            Route::Now(stream) => stream.device(),
            Route::Later(executor) => &executor.device,
        }
    }

    /// Copies host data into a new tensor, in order with the other work. The last index runs fastest.
    ///
    /// A plan keeps the data as it is now, and uploads it on each run. Data that changes between runs
    /// belongs in the plan's arguments, as a [`HostTensor`].
    ///
    /// On a stream, data of over 64 KiB blocks until the stream has caught up and the copy is done.
    /// With less, this returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if `shape` has another number of elements than
    /// `data`, or more than eight dimensions. Also as for [any queuing call](crate::Stream#errors).
    #[doc(alias = "CopyToNpu")]
    #[track_caller]
    fn copy_to_npu<T: Element>(&self, data: &[T], shape: &[usize]) -> Result<Tensor<T>> {
        check("copy_to_npu", Layout::dense_over(data.len(), shape))?;
        match self.route() {
            Route::Now(stream) => Tensor::from_buffer(stream.upload(data)?, shape),
            Route::Later(_) => {
                HostTensor::from_slice(self.device(), data, shape)?.copy_to_npu(self)
            }
        }
    }

    /// Copies host data into a new tensor now, and blocks until it is there.
    ///
    /// The copy is no task of a stream or a plan, so this suits tables that every run reads. The tensor
    /// is a real one even in an executor, and frees its memory when its last user is dropped.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) as for [`copy_to_npu`](Self::copy_to_npu), and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if device memory has run out.
    #[doc(alias = "CopyToNpuSync")]
    #[track_caller]
    fn copy_to_npu_sync<T: Element>(&self, data: &[T], shape: &[usize]) -> Result<Tensor<T>> {
        check("copy_to_npu_sync", Layout::dense_over(data.len(), shape))?;
        let device = self.device();
        let mut buffer = DeviceBuffer::unwritten_for(device, None, data.len())?;
        device.memcpy(&mut buffer, data)?;
        Tensor::from_buffer(buffer, shape)
    }

    /// Copies the elements of `source` to the start of `target`, whatever their shapes, by DMA.
    /// [`ops::copy`](crate::ops::copy) copies between strided views.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if either is not contiguous, or `target` has
    /// fewer elements or [cannot be written](Tensor::view_mut). Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(alias = "CopyNpuToNpu")]
    #[track_caller]
    fn copy_npu_to_npu<T: Element>(
        &self,
        target: &mut impl AsTensorMut<T>,
        source: &Tensor<T>,
    ) -> Result<()> {
        const NAME: &str = "copy_npu_to_npu";
        let target = target.as_tensor_mut()?;
        check(NAME, target.layout.expect_contiguous())?;
        check(NAME, source.view.layout.expect_contiguous())?;
        let room = target.layout.len();
        require!(
            NAME,
            room >= source.len(),
            "a target of shape {:?} is too small for a source of shape {:?}",
            target.shape(),
            source.shape()
        );
        let target = target.reshape(&[room])?.narrow(0, ..source.len())?;
        let operands = [source.operand(Mode::Read), target.operand(Mode::Overwrite)];
        self.route().issue(NAME, &operands, |call| call.copy())
    }
}

impl Dispatch for Stream {
    #[inline]
    fn route(&self) -> Route<'_> {
        Route::Now(self)
    }
}

impl Dispatch for Executor {
    fn route(&self) -> Route<'_> {
        Route::Later(self)
    }
}

impl<D: Dispatch> Dispatch for &D {
    #[inline]
    fn route(&self) -> Route<'_> {
        D::route(self)
    }
}
