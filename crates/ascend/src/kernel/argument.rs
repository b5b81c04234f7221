//! A kernel's parameters, and the arguments that a launch takes for them.

use std::marker::PhantomData;

use bytemuck::NoUninit;

use super::packing::{Packer, Plain};
use super::source::Form;
use crate::executor::Operand;
use crate::hazard::{Access, Mode};
use crate::memory::Span;
use crate::{
    AsDeviceSlice, AsDeviceSliceMut, DeviceBuffer, DeviceSlice, DeviceSliceMut, Element, Result,
};

/// One entry of a [`Kernel`](super::Kernel)'s signature: [`In`], [`InOut`], [`Out`], [`ByValue`], or
/// [`Plain`] data.
pub trait Parameter {
    /// What a launch takes for it.
    type Argument<'a>;

    /// What it is to a kernel in C++.
    #[doc(hidden)]
    fn form() -> Result<Form, String>;

    /// Only the SDK can implement this, since only it can name [`Packer`].
    #[doc(hidden)]
    #[track_caller]
    fn bind<'a>(argument: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>>;
}

/// A buffer that the kernel only reads: a `&Global<T>`.
pub struct In<T>(PhantomData<T>);

/// A buffer that the kernel may read and write: a `&mut Global<T>`.
pub struct InOut<T>(PhantomData<T>);

/// A buffer that the kernel writes whole and does not read: the result of an elementwise kernel.
pub struct Out<T>(PhantomData<T>);

/// A struct that a [`Module`](super::Module)'s kernel takes by value. `T` is its `#[repr(C)]` twin,
/// and derives `bytemuck`'s `Pod` or `NoUninit`.
pub struct ByValue<T>(PhantomData<T>);

/// What a launch can pass as a `&Global<T>`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a device buffer of `{T}` here, not `{Self}`",
    note = "`stream.upload(&data)?` makes one; a number for an elementwise kernel needs `#[scalar]` on its parameter"
)]
pub trait KernelInput<T: Element> {
    /// Its elements, if they lie in one run.
    #[doc(hidden)]
    #[track_caller]
    fn input(&self) -> Result<Elements<'_, T>>;
}

/// What a launch can pass as a `&mut Global<T>`.
#[diagnostic::on_unimplemented(
    message = "the kernel takes a writable device buffer of `{T}` here, not `{Self}`"
)]
pub trait KernelOutput<T: Element> {
    /// Its elements, if they lie in one run.
    #[doc(hidden)]
    #[track_caller]
    fn output(&mut self) -> Result<Elements<'_, T>>;
}

macro_rules! buffers {
    ($trait:ident::$method:ident, $view:ident $(&$mutable:tt)?: $buffer:ty) => {
        impl<T: Element> $trait<T> for $buffer {
            #[inline]
            fn $method(&$($mutable)? self) -> Result<Elements<'_, T>> {
                Ok(Elements::of_buffer(self.$view().span))
            }
        }
    };
}
buffers!(KernelInput::input , as_device_slice: DeviceBuffer<T>);
buffers!(KernelInput::input , as_device_slice: DeviceSlice<'_, T>);
buffers!(KernelInput::input , as_device_slice: DeviceSliceMut<'_, T>);
buffers!(KernelOutput::output , as_device_slice_mut &mut: DeviceBuffer<T>);
buffers!(KernelOutput::output , as_device_slice_mut &mut: DeviceSliceMut<'_, T>);

/// The elements of a buffer or a tensor, in one run. Only the SDK makes one.
pub struct Elements<'a, T> {
    /// An executor's stand-in has none.
    span: Option<Span<'a>>,
    tensor: Option<Operand<'a>>,
    len: usize,
    element: PhantomData<T>,
}

/// A buffer among a launch's arguments.
#[derive(Clone, Copy)]
pub struct Buffer<'a> {
    /// An executor's stand-in has none.
    pub(crate) access: Option<Access<'a>>,
    pub(crate) tensor: Option<Operand<'a>>,
    /// The number of its elements.
    pub(crate) len: usize,
    pub(crate) bytes: usize,
    /// Where its address lies among the packed bytes.
    pub(crate) place: usize,
    pub(crate) is_written: bool,
}

impl<'a, T> Elements<'a, T> {
    #[inline]
    fn of_buffer(span: Span<'a>) -> Self {
        Self {
            span: Some(span),
            tensor: None,
            len: span.bytes / size_of::<T>(),
            element: PhantomData,
        }
    }

    pub(crate) fn of_tensor(tensor: Operand<'a>, span: Option<Span<'a>>) -> Self {
        Self {
            span,
            tensor: Some(tensor),
            len: tensor.layout.len(),
            element: PhantomData,
        }
    }

    #[inline(always)]
    fn pack(self, mode: Mode, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        let (len, place) = (self.len, packed.next_word());
        let address = self
            .span
            // To a module's kernel, a null pointer is how a buffer is absent.
            .filter(|_| packed.with_lengths || len > 0)
            .map_or(0, |span| span.address().expose_provenance());
        address.write(packed);
        if packed.with_lengths {
            len.write(packed);
        }
        Ok(Some(Buffer {
            access: self.span.map(|span| span.used(mode)),
            tensor: self.tensor.map(|tensor| Operand { mode, ..tensor }),
            len,
            bytes: len * size_of::<T>(),
            place,
            is_written: mode != Mode::Read,
        }))
    }
}

impl<T: Plain> Parameter for T {
    type Argument<'a> = T;

    fn form() -> Result<Form, String> {
        Form::of(&T::ty(), std::any::type_name::<T>())
    }

    #[inline]
    fn bind<'a>(value: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        value.write(packed);
        Ok(None)
    }
}

impl<T: NoUninit> Parameter for ByValue<T> {
    type Argument<'a> = T;

    fn form() -> Result<Form, String> {
        Ok(Form::Struct {
            size: size_of::<T>(),
            alignment: align_of::<T>().max(4),
        })
    }

    #[inline]
    fn bind<'a>(value: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        packed.put_bytes(bytemuck::bytes_of(&value), align_of::<T>().max(4));
        Ok(None)
    }
}

impl<T: Element> Parameter for In<T> {
    type Argument<'a> = &'a (dyn KernelInput<T> + 'a);

    fn form() -> Result<Form, String> {
        Ok(Form::Buffer("In", T::DTYPE))
    }

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        buffer.input()?.pack(Mode::Read, packed)
    }
}

impl<T: Element> Parameter for InOut<T> {
    type Argument<'a> = &'a mut (dyn KernelOutput<T> + 'a);

    fn form() -> Result<Form, String> {
        Ok(Form::Buffer("InOut", T::DTYPE))
    }

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        buffer.output()?.pack(Mode::Update, packed)
    }
}

impl<T: Element> Parameter for Out<T> {
    type Argument<'a> = &'a mut (dyn KernelOutput<T> + 'a);

    fn form() -> Result<Form, String> {
        Ok(Form::Buffer("Out", T::DTYPE))
    }

    #[inline(always)]
    fn bind<'a>(buffer: Self::Argument<'a>, packed: &mut Packer) -> Result<Option<Buffer<'a>>> {
        buffer.output()?.pack(Mode::Overwrite, packed)
    }
}
