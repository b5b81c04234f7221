//! To and from `ndarray`.

use ndarray::{ArrayD, ArrayRef, Dimension};

use super::{Layout, check};
use crate::{Dispatch, Element, Result, Stream, Tensor};

impl<T: Element> Tensor<T> {
    /// A contiguous copy of an array or a view, in any layout. Needs the feature `ndarray`.
    ///
    /// Blocks as [`from_slice`](Self::from_slice) does.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) for more than eight dimensions. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[track_caller]
    #[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
    pub fn from_ndarray(on: &impl Dispatch, array: &ArrayRef<T, impl Dimension>) -> Result<Self> {
        check("from_ndarray", Layout::dense(array.shape()))?;
        let ordered = array.as_standard_layout();
        let data = ordered.as_slice().expect("the standard layout is a slice");
        Self::from_slice(on, data, array.shape())
    }

    /// Copies it into an array of its shape. Blocks as [`to_vec`](Self::to_vec) does. Needs the
    /// feature `ndarray`.
    ///
    /// # Errors
    ///
    /// As for [`to_vec`](Self::to_vec).
    #[track_caller]
    #[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
    pub fn to_ndarray(&self, stream: &Stream) -> Result<ArrayD<T>> {
        let array = ArrayD::from_shape_vec(self.shape(), self.to_vec(stream)?);
        Ok(array.expect("a tensor has as many elements as its shape"))
    }
}
