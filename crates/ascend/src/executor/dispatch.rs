//! What a composite operator runs on, and the three copies.

use super::{Executor, HostTensor, Route};
use crate::hazard::Mode;
use crate::tensor::{Layout, check, require};
use crate::{AsTensorMut, Device, DeviceBuffer, Element, Result, Stream, Tensor};

/// Where work on tensors goes: to a [`Stream`], which queues it at once, to an [`Executor`], which
/// records it as a plan, or to a [`Capture`](crate::Capture), which records it as a graph.
/// A function that takes `&impl Dispatch` is a composite operator.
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
    /// # Errors
    ///
    /// If `shape` has another number of elements than `data`, or memory has run out.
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
    /// As for [`copy_to_npu`](Self::copy_to_npu).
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
    /// # Errors
    ///
    /// If either is not contiguous, or `target` has fewer elements or cannot be written.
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
