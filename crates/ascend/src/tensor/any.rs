//! Tensors whose element type is a value.

use std::fmt;

use super::{Format, Layout, View, check, require};
use crate::{DType, Dispatch, Element, Result, Stream, Tensor, ops};

/// Evaluates an expression with a name standing for the [`Element`] type that a [`DType`] names.
///
/// # Examples
///
/// ```
/// let dtype = ascend::DType::Bf16;
/// assert_eq!(ascend::with_element!(dtype, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $name:ident => $body:expr) => {
        $crate::with_element!(@match $dtype, $name, $body,
            F16 $crate::f16, Bf16 $crate::bf16, F32 f32, F64 f64, I8 i8, I16 i16, I32 i32, I64 i64,
            U8 u8, U16 u16, U32 u32, U64 u64, Bool $crate::Bool)
    };
    (@match $dtype:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $name = $type;
                $body
            })*
        }
    };
}

/// A [`Tensor`] whose element type is known only at run time, as in a file or a framework.
///
/// Any tensor becomes one with `into()`, and neither that nor the way back copies anything.
/// [`with_element!`](crate::with_element) calls generic code on it.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let any = AnyTensor::from(Tensor::from_slice(&stream, &[1u8, 2], &[2])?);
/// assert_eq!(any.dtype(), ascend::DType::U8);
/// assert_eq!(any.cast::<f32>(&stream)?.to_vec(&stream)?, [1.0, 2.0]);
/// assert!(any.typed::<f32>().is_err());
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct AnyTensor {
    pub(crate) view: View,
    pub(crate) dtype: DType,
}

impl AnyTensor {
    /// A tensor of zeros.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [`Tensor::zeros`].
    #[track_caller]
    pub fn zeros(on: &impl Dispatch, dtype: DType, shape: &[usize]) -> Result<Self> {
        with_element!(dtype, T => Tensor::<T>::zeros(on, shape).map(Self::from))
    }

    /// A copy of little-endian elements, whose last index runs fastest. They need no alignment.
    ///
    /// Blocks as [`Tensor::from_slice`] does.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) unless there are as many bytes as the type and
    /// the shape call for. Also as for [any queuing call](crate::Stream#errors).
    #[track_caller]
    pub fn from_bytes(
        on: &impl Dispatch,
        dtype: DType,
        bytes: &[u8],
        shape: &[usize],
    ) -> Result<Self> {
        let layout = check("from_bytes", Layout::dense(shape))?;
        let (needed, given) = (layout.len() * dtype.size(), bytes.len());
        require!(
            "from_bytes",
            needed == given,
            "{dtype}{shape:?} takes {needed} bytes, but the data has {given}"
        );
        let storage = on.copy_to_npu(bytes, &[given])?.view.storage;
        let view = View { storage, layout };
        Ok(Self { view, dtype })
    }

    /// The bytes of [`Tensor::to_vec`]. Blocks as that does.
    ///
    /// # Errors
    ///
    /// As for [`Tensor::to_vec`].
    #[inline] // Only a program that calls this compiles it, for each type.
    #[track_caller]
    pub fn to_bytes(&self, stream: &Stream) -> Result<Vec<u8>> {
        with_element!(self.dtype, T => {
            Ok(bytemuck::cast_slice(&self.shared::<T>().to_vec(stream)?).to_vec())
        })
    }

    /// The same tensor, with its type.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if its elements are not `T`.
    #[track_caller]
    pub fn typed<T: Element>(self) -> Result<Tensor<T>> {
        require!(
            "typed",
            self.dtype == T::DTYPE,
            "the tensor is {}{:?}, and not {}; convert it with `cast`",
            self.dtype,
            self.shape(),
            T::DTYPE
        );
        Ok(Tensor::new(self.view))
    }

    /// A new tensor with each element converted to `T`, as by [`ops::cast`].
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// As for [any operator](crate::ops#errors).
    #[track_caller]
    pub fn cast<T: Element>(&self, on: &impl Dispatch) -> Result<Tensor<T>> {
        with_element!(self.dtype, S => ops::cast(on, &self.shared::<S>()))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// As [`Tensor::shape`].
    pub fn shape(&self) -> &[usize] {
        &self.view.layout.shape
    }

    /// As [`Tensor::strides`].
    pub fn strides(&self) -> &[usize] {
        &self.view.layout.strides
    }

    /// As [`Tensor::format`].
    pub fn format(&self) -> Format {
        self.view.layout.format
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.layout.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A view, for the `T` that is its type.
    pub(crate) fn shared<T: Element>(&self) -> Tensor<T> {
        assert_eq!(self.dtype, T::DTYPE);
        Tensor::new(self.view.clone())
    }
}

impl<T: Element> From<Tensor<T>> for AnyTensor {
    fn from(tensor: Tensor<T>) -> Self {
        let (view, dtype) = (tensor.view, T::DTYPE);
        Self { view, dtype }
    }
}

impl fmt::Debug for AnyTensor {
    #[inline] // As `to_bytes` is.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_element!(self.dtype, T => fmt::Debug::fmt(&self.shared::<T>(), f))
    }
}

/// As for a [`Tensor`].
impl fmt::Display for AnyTensor {
    #[inline] // As `to_bytes` is.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_element!(self.dtype, T => fmt::Display::fmt(&self.shared::<T>(), f))
    }
}
