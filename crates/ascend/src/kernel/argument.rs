//! A kernel's parameters, and the arguments that a launch takes for them.

use std::marker::PhantomData;

use super::packing::{Packer, Plain};
use crate::hazard::Access;
use crate::memory::Span;
use crate::{
    AsDeviceSlice, AsDeviceSliceMut, DeviceBuffer, DeviceSlice, DeviceSliceMut, Element, Result,
};

/// One entry of a [`Kernel`](super::Kernel)'s signature: [`In`], [`InOut`], [`Out`], or [`Plain`] data.
pub trait Parameter {
    /// What a launch takes for it.
    type Argument<'a>;

    /// Only the SDK can implement this, since only it can name [`Packer`].
    #[doc(hidden)]
    fn bind<'a>(argument: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>>;
}

/// A buffer that the kernel only reads: a `&Global<T>`.
pub struct In<T>(PhantomData<T>);

/// A buffer that the kernel may read and write: a `&mut Global<T>`.
pub struct InOut<T>(PhantomData<T>);

/// A buffer that the kernel writes whole and does not read: the result of an elementwise kernel.
pub struct Out<T>(PhantomData<T>);

/// What a launch can pass as a `&Global<T>`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a device buffer of `{T}` here, not `{Self}`"
)]
pub trait KernelInput<T: Element> {
    /// Its elements, if they lie in one run.
    fn input(&self) -> Result<DeviceSlice<'_, T>>;
}

/// What a launch can pass as a `&mut Global<T>`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a writable device buffer of `{T}` here, not `{Self}`"
)]
pub trait KernelOutput<T: Element> {
    /// Its elements, if they lie in one run.
    fn output(&mut self) -> Result<DeviceSliceMut<'_, T>>;
}

macro_rules! buffers {
    ($trait:ident::$method:ident -> $slice:ident, $view:ident $(&$mutable:tt)?: $buffer:ty) => {
        impl<T: Element> $trait<T> for $buffer {
            #[inline]
            fn $method(&$($mutable)? self) -> Result<$slice<'_, T>> {
                Ok(self.$view())
            }
        }
    };
}
buffers!(KernelInput::input -> DeviceSlice, as_device_slice: DeviceBuffer<T>);
buffers!(KernelInput::input -> DeviceSlice, as_device_slice: DeviceSlice<'_, T>);
buffers!(KernelInput::input -> DeviceSlice, as_device_slice: DeviceSliceMut<'_, T>);
buffers!(KernelOutput::output -> DeviceSliceMut, as_device_slice_mut &mut: DeviceBuffer<T>);
buffers!(KernelOutput::output -> DeviceSliceMut, as_device_slice_mut &mut: DeviceSliceMut<'_, T>);

/// A buffer among a launch's arguments.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    pub(crate) access: Access<'a>,
    /// The number of its elements.
    pub(crate) len: usize,
}

impl<'a> Buffer<'a> {
    #[inline]
    fn pack<T>(span: Span<'a>, access: Access<'a>, packed: &mut Packer) -> Result<Option<Self>> {
        let len = span.bytes / size_of::<T>();
        (span.address().expose_provenance(), len).write(packed);
        Ok(Some(Self { access, len }))
    }
}

impl<T: Plain> Parameter for T {
    type Argument<'a> = T;

    #[inline]
    fn bind<'a>(value: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        value.write(packed);
        Ok(None)
    }
}

impl<T: Element> Parameter for In<T> {
    type Argument<'a> = &'a (dyn KernelInput<T> + 'a);

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        let span = buffer.input()?.span;
        Buffer::pack::<T>(span, span.read(), packed)
    }
}

impl<T: Element> Parameter for InOut<T> {
    type Argument<'a> = &'a mut (dyn KernelOutput<T> + 'a);

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        let span = buffer.output()?.span;
        Buffer::pack::<T>(span, span.update(), packed)
    }
}

impl<T: Element> Parameter for Out<T> {
    type Argument<'a> = &'a mut (dyn KernelOutput<T> + 'a);

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        let span = buffer.output()?.span;
        Buffer::pack::<T>(span, span.overwrite(), packed)
    }
}
