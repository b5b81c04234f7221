//! Views for writing.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use super::{Checked, Layout, Storage, View, check};
use crate::executor::Operand;
use crate::hazard::Mode;
use crate::{Element, Result, Tensor};

/// A part of a [`Tensor`] that work may write. While it lives, nothing else can use that tensor.
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// # let stream = Device::mock()?.stream()?;
/// let mut cache = Tensor::<i32>::zeros(&stream, &[2, 3])?;
/// let column = Tensor::from_slice(&stream, &[7, 8], &[2, 1])?;
/// ops::copy(&stream, &mut cache.narrow_mut(1, 1..2)?, &column)?;
/// assert_eq!(cache.to_vec(&stream)?, [0, 7, 0, 0, 8, 0]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct TensorMut<'a, T> {
    storage: &'a Arc<Storage>,
    pub(crate) layout: Layout,
    element: PhantomData<&'a mut [T]>,
}

/// What an operator can write in place: a [`Tensor`] or a [`TensorMut`].
pub trait AsTensorMut<T: Element> {
    /// A view for writing all of it.
    ///
    /// # Errors
    ///
    /// As for [`Tensor::view_mut`].
    #[track_caller]
    fn as_tensor_mut(&mut self) -> Result<TensorMut<'_, T>>;
}

impl<'a, T: Element> TensorMut<'a, T> {
    /// The caller has found `view` writable.
    pub(super) fn new(view: &'a mut View) -> Self {
        Self {
            storage: &view.storage,
            layout: view.layout,
            element: PhantomData,
        }
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// As [`Tensor::reshape`].
    ///
    /// # Errors
    ///
    /// As for [`Tensor::reshape`].
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        self.with("reshape", |layout| layout.reshape(shape))
    }

    /// As [`Tensor::transpose`].
    ///
    /// # Errors
    ///
    /// As for [`Tensor::transpose`].
    #[track_caller]
    pub fn transpose(self, a: usize, b: usize) -> Result<Self> {
        self.with("transpose", |layout| layout.transpose(a, b))
    }

    /// As [`Tensor::permute`].
    ///
    /// # Errors
    ///
    /// As for [`Tensor::permute`].
    #[track_caller]
    pub fn permute(self, order: &[usize]) -> Result<Self> {
        self.with("permute", |layout| layout.permute(order))
    }

    /// As [`Tensor::narrow`].
    ///
    /// # Errors
    ///
    /// As for [`Tensor::narrow`].
    #[track_caller]
    pub fn narrow(self, dim: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.with("narrow", |layout| layout.narrow(dim, range))
    }

    /// As [`Tensor::select`].
    ///
    /// # Errors
    ///
    /// As for [`Tensor::select`].
    #[track_caller]
    pub fn select(self, dim: usize, index: usize) -> Result<Self> {
        self.with("select", |layout| layout.select(dim, index))
    }

    pub(crate) fn operand(&self, mode: Mode) -> Operand<'_> {
        Operand {
            storage: self.storage,
            layout: &self.layout,
            dtype: T::DTYPE,
            mode,
        }
    }

    #[track_caller]
    fn with(
        mut self,
        operator: &'static str,
        view: impl FnOnce(Layout) -> Checked<Layout>,
    ) -> Result<Self> {
        self.layout = check(operator, view(self.layout))?;
        Ok(self)
    }
}

impl<T: Element> AsTensorMut<T> for Tensor<T> {
    fn as_tensor_mut(&mut self) -> Result<TensorMut<'_, T>> {
        self.view_mut()
    }
}

impl<T: Element> AsTensorMut<T> for TensorMut<'_, T> {
    fn as_tensor_mut(&mut self) -> Result<TensorMut<'_, T>> {
        Ok(TensorMut { ..*self })
    }
}

impl<T: Element> fmt::Debug for TensorMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {}, for writing", T::DTYPE, self.layout)
    }
}
