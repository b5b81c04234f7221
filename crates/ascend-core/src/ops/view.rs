//! Tensors whose elements may be touched.

use std::ops::Deref;

use super::Tensor;
use super::tensor::Dims;

/// A tensor whose elements are valid memory, which nothing but the running operator uses.
///
/// Views are made by a plan as it runs, and by `Dense`, and must not outlast them. A view that is
/// written shares no element with another, unless both are laid out alike and the plan is in place.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct View(Tensor);

impl Deref for View {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl View {
    /// # Safety
    /// The tensor must be what the type says, for as long as the view or any made from it is used.
    pub(super) unsafe fn new(tensor: &Tensor) -> Self {
        Self(*tensor)
    }

    /// # Safety
    /// As for [`Self::new`], for each.
    pub(super) unsafe fn all(tensors: &[Tensor]) -> &[Self] {
        // SAFETY: a view is laid out as its tensor.
        unsafe { std::slice::from_raw_parts(tensors.as_ptr().cast(), tensors.len()) }
    }

    /// The stride along a dimension of a shape that this broadcasts to, counted from the right.
    pub(super) fn broadcast_stride(&self, from_end: usize) -> usize {
        match self.axes().nth_back(from_end) {
            Some((len, stride)) if len > 1 => stride,
            _ => 0,
        }
    }

    /// The same elements, with dimension `axis` moved to the end. With none, it stays as it is.
    pub(super) fn with_last(mut self, axis: usize) -> Self {
        if self.rank() > 0 {
            self.0.shape[axis..].rotate_left(1);
            self.0.strides[axis..].rotate_left(1);
        }
        self
    }

    /// The same elements, whose dimension `i` is this view's `order[i]`. That names each once.
    pub(super) fn permute(self, order: &[usize]) -> Self {
        let pick = |dims: &Dims| order.iter().map(|&dim| dims[dim]).collect();
        Self(Tensor {
            shape: pick(&self.shape),
            strides: pick(&self.strides),
            ..self.0
        })
    }

    /// The `len` indices from `start` on of dimension `axis`.
    pub(super) fn narrow(mut self, axis: usize, start: usize, len: usize) -> Self {
        assert!(start + len <= self.shape[axis]);
        let skipped = start
            .wrapping_mul(self.strides[axis])
            .wrapping_mul(self.dtype.size());
        (self.0.data, self.0.shape[axis]) = (self.data.wrapping_add(skipped), len);
        self
    }

    /// Index 0 of `axis`, again and again, in a shape that is no longer along the others. Unless
    /// that dimension is empty, these are elements of this view.
    pub(super) fn repeating(mut self, axis: usize, shape: Dims) -> Self {
        let fits = |dim: usize| dim == axis || shape[dim] <= self.shape[dim];
        assert!(shape.len() == self.rank() && (0..shape.len()).all(fits));
        (self.0.shape, self.0.strides[axis]) = (shape, 0);
        self
    }

    /// The same elements, with one dimension if there is none.
    pub(super) fn at_least_vector(self) -> Self {
        if self.rank() == 0 {
            self.unsqueeze(0)
        } else {
            self
        }
    }

    /// The same elements, with a new dimension of length 1 at `axis`.
    pub(super) fn unsqueeze(self, axis: usize) -> Self {
        let insert = |dims: &Dims| {
            dims[..axis]
                .iter()
                .chain(&[1])
                .chain(&dims[axis..])
                .copied()
                .collect()
        };
        Self(Tensor {
            shape: insert(&self.shape),
            strides: insert(&self.strides),
            ..self.0
        })
    }

    /// The first `rank` dimensions, at index 0 of the others, which must not be empty.
    pub(super) fn leading(self, rank: usize) -> Self {
        assert!(!self.shape[rank..].contains(&0));
        let keep = |dims: &Dims| dims[..rank].iter().copied().collect();
        Self(Tensor {
            shape: keep(&self.shape),
            strides: keep(&self.strides),
            ..self.0
        })
    }
}
