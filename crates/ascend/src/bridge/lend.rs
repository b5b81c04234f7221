//! Streams and tensors as arguments of any C++ function.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use ascend_sys::aclrtStream;
use cxx::{ExternType, kind, type_id};

use super::scope;
use super::tensor::Described;
use crate::executor::{Call, Operand};
use crate::hazard::Mode;
use crate::ops::aclnn::Handles;
use crate::tensor::{Storage, View, require};
use crate::trace::Label;
use crate::{AnyTensor, DeviceBuffer, Element, Error, Result, Stream, Tensor, TensorMut};

/// An `aclrtStream`, in a `#[cxx::bridge]`. In C++ it is `ascend::Stream`, which converts to one.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
#[doc(alias = "aclrtStream")]
pub struct StreamHandle(pub aclrtStream);

// SAFETY: that is a struct of one pointer.
unsafe impl ExternType for StreamHandle {
    type Id = type_id!("ascend::Stream");
    type Kind = kind::Trivial;
}

/// An `aclTensor`, in a `#[cxx::bridge]`. It is only ever pointed at.
#[repr(transparent)]
#[doc(alias = "aclTensor")]
pub struct TensorHandle(ascend_sys::aclTensor);

// SAFETY: the type is opaque on both sides.
unsafe impl ExternType for TensorHandle {
    type Id = type_id!("aclTensor");
    type Kind = kind::Opaque;
}

/// A tensor that is lent to C++, for [`lend`].
pub struct TensorLoan<'a>(Operand<'a>);

impl<'a> TensorLoan<'a> {
    /// A tensor that C++ only reads.
    pub fn read<T: Element>(tensor: &'a Tensor<T>) -> Self {
        Self(tensor.operand(Mode::Read))
    }

    /// A tensor that C++ may read and write, as from [`Tensor::view_mut`].
    pub fn write<T: Element>(tensor: &'a mut TensorMut<'_, T>) -> Self {
        Self(tensor.operand(Mode::Update))
    }
}

/// Lets any C++ function queue work on `stream`, ordered and tracked like any other. `queue` runs as in
/// [`with_device`](super::with_device), with handles that are good until it returns.
///
/// Returns before the work runs.
///
/// # Errors
///
/// That of `queue`, as an [`Error::Exception`] of `name`; or a [`Error::Fault`] that it came upon.
/// Also as for [any queuing call](crate::Stream#errors).
///
/// # Panics
///
/// If `queue` does.
///
/// # Safety
///
/// The work is queued on that stream alone, and uses no tensor of the SDK's but the loans, as they
/// allow. `queue` waits for no other stream, and uses the SDK only through exported operators.
#[track_caller]
pub unsafe fn lend<const N: usize, R, E: Display>(
    stream: &Stream,
    name: &'static str,
    loans: [TensorLoan<'_>; N],
    queue: impl FnOnce(StreamHandle, [*mut TensorHandle; N]) -> Result<R, E>,
) -> Result<R> {
    let (device, mut outcome) = (stream.device(), None);
    let work = |call: Call<'_>| {
        let mut handles = Handles::new(device.api(), call.operands);
        let tensors = [(); N].map(|()| handles.tensor().cast());
        handles.expect_whole(name)?;
        call.submit(Label::Lent(name), |raw| {
            scope::queuing(call, raw, None, || {
                // What was queued before a panic must still be tracked.
                let queue = AssertUnwindSafe(|| queue(StreamHandle(raw.handle), tensors));
                outcome = Some(catch_unwind(queue));
                Ok(())
            })
        })
    };
    let queued = Call::now(stream, name, &loans.map(|loan| loan.0), work);
    let outcome = outcome.map(|result| result.unwrap_or_else(|panic| resume_unwind(panic)));
    queued?;
    let threw = |exception: E| Error::Exception {
        call: name,
        message: exception.to_string(),
    };
    outcome.expect("the work was queued").map_err(threw)
}

/// Wraps the memory that a tensor of C++ describes, with no copy. The handle is not kept. As for
/// [`DeviceBuffer::adopt`], its uses come after the work that `stream` holds now, and dropping its last
/// view blocks until they have finished, and then drops `owner`.
///
/// # Errors
///
/// [`Error::Operands`] if it is null. [`Error::Invalid`] if it has an element type or a format that
/// Rust lacks, has negative strides or rows that run into each other, or does not lie within a
/// storage that is aligned to 32 bytes. Also as for [any queuing call](crate::Stream#errors).
///
/// # Safety
///
/// `tensor` is null or a live handle, and its elements are on the stream's device. They stay
/// allocated, and nothing else uses them, until `owner` is dropped.
#[track_caller]
pub unsafe fn adopt(
    stream: &Stream,
    tensor: *const TensorHandle,
    owner: impl Send + Sync + 'static,
) -> Result<AnyTensor> {
    require!("adopt", !tensor.is_null(), "the tensor is null");
    let device = stream.device();
    // SAFETY: the caller's promise.
    let it = unsafe { Described::read(device.0.context.backend, "tensor", tensor.cast()) }?;
    let buffer =
        DeviceBuffer::<u8>::foreign(device, it.storage.cast(), it.reach.end, Box::new(owner));
    stream.submit(Label::Hidden, [buffer.span().update()], |_| Ok(()))?;
    let (storage, layout) = (Storage::Buffer(buffer).into(), it.layout);
    let (view, dtype) = (View { storage, layout }, it.dtype);
    Ok(AnyTensor { view, dtype })
}
