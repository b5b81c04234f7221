//! Contiguous forms of views, for routines that want one.

use std::ops::Deref;

use super::Tensor;
use super::scratch::Scratch;
use super::tensor::Dims;
use super::view::View;
use super::walk::assign;
use crate::{DType, Fault};

/// A contiguous view of a given type: the one that was asked about, or else a temporary.
pub(super) struct Dense {
    view: View,
    temporary: Option<Scratch>,
}

impl Dense {
    /// The elements of `view`, as `dtype`.
    pub(super) fn read(view: &View, dtype: DType) -> Result<Self, Fault> {
        match Self::borrowed(view, dtype) {
            Some(dense) => Ok(dense),
            None => Self::copy_of(view, dtype),
        }
    }

    /// The same, but never in `view`'s own memory.
    pub(super) fn copy_of(view: &View, dtype: DType) -> Result<Self, Fault> {
        let dense = Self::unwritten(view.shape, dtype)?;
        assign(&dense, view);
        Ok(dense)
    }

    /// Lets `compute` write every element of `view`, as `dtype`.
    pub(super) fn write(
        view: &View,
        dtype: DType,
        compute: impl FnOnce(&View) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let dense = match Self::borrowed(view, dtype) {
            Some(dense) => dense,
            None => Self::unwritten(view.shape, dtype)?,
        };
        compute(&dense)?;
        if dense.temporary.is_some() {
            assign(view, &dense);
        }
        Ok(())
    }

    /// The elements of a form that was [read](Self::read), as a type of their size.
    pub(super) fn elements<T: bytemuck::Pod>(&self) -> &[T] {
        assert!(size_of::<T>() == self.dtype.size() && self.len() > 0);
        // SAFETY: the view is contiguous, a plan's views are aligned, and an input is not written.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.len()) }
    }

    fn borrowed(view: &View, dtype: DType) -> Option<Self> {
        (view.dtype == dtype && view.is_contiguous()).then(|| Self {
            view: *view,
            temporary: None,
        })
    }

    /// A temporary, each element of which must be written before it is read.
    pub(super) fn unwritten(shape: Dims, dtype: DType) -> Result<Self, Fault> {
        let bytes = shape
            .iter()
            .fold(dtype.size(), |bytes, &len| bytes.saturating_mul(len));
        let mut scratch = Scratch::new(bytes)?;
        let tensor = Tensor {
            data: scratch.as_ptr(),
            dtype,
            shape,
            strides: shape.dense_strides(),
        };
        // SAFETY: the scratch holds the tensor, is ours alone, and is kept beside the view.
        let view = unsafe { View::new(&tensor) };
        Ok(Self {
            view,
            temporary: Some(scratch),
        })
    }
}

impl Deref for Dense {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}
