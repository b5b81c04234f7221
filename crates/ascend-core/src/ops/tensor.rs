//! Descriptions of tensors.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::DType;

/// The most dimensions that an operator takes.
pub const MAX_RANK: usize = 8;

/// One number for each dimension, with no heap allocation.
#[derive(Clone, Copy, Default)]
pub(super) struct Dims {
    rank: usize,
    values: [usize; MAX_RANK],
}

impl Dims {
    #[inline]
    pub(super) fn push(&mut self, value: usize) {
        self.values[self.rank] = value;
        self.rank += 1;
    }

    #[inline]
    fn set(&mut self, values: &[i64]) {
        self.rank = values.len();
        let places = self.values[..values.len()].iter_mut();
        places
            .zip(values)
            .for_each(|(to, &from)| *to = from as usize);
    }

    /// The shape that both broadcast to, if there is one.
    #[inline]
    pub(super) fn broadcast(a: &[usize], b: &[usize]) -> Option<Self> {
        let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
        let mut shape: Self = long.iter().copied().collect();
        for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
            match *len {
                1 => *len = other,
                _ if other == 1 || other == *len => {}
                _ => return None,
            }
        }
        Some(shape)
    }

    /// The strides of a contiguous tensor of this shape.
    pub(super) fn dense_strides(&self) -> Self {
        let (mut strides, mut step) = (*self, 1usize);
        for stride in strides.iter_mut().rev() {
            (*stride, step) = (step, step.saturating_mul(*stride));
        }
        strides
    }
}

impl FromIterator<usize> for Dims {
    fn from_iter<I: IntoIterator<Item = usize>>(values: I) -> Self {
        let mut dims = Self::default();
        values.into_iter().for_each(|value| dims.push(value));
        dims
    }
}

impl Deref for Dims {
    type Target = [usize];

    #[inline]
    fn deref(&self) -> &[usize] {
        &self.values[..self.rank]
    }
}

impl DerefMut for Dims {
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.values[..self.rank]
    }
}

impl PartialEq for Dims {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// Where the elements of a tensor lie. It does not own them, and they need not exist.
#[derive(Clone, Copy, Debug)]
pub struct Tensor {
    /// The first element.
    pub(super) data: *mut u8,
    pub(super) dtype: DType,
    pub(super) shape: Dims,
    /// In elements.
    pub(super) strides: Dims,
}

// SAFETY: a tensor only names memory. `View` has the terms on which that is used.
unsafe impl Send for Tensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// Makes this [`element`](Self::element) a view that starts `offset` elements after it, in storage
    /// of the shape `storage_shape`. Without `strides` it is contiguous. The error says what is wrong.
    #[inline]
    pub fn widen_to(
        &mut self,
        storage_shape: &[i64],
        offset: i64,
        shape: &[i64],
        strides: Option<&[i64]>,
    ) -> Result<(), String> {
        if shape.len() > MAX_RANK {
            return Err(format!(
                "has {} dimensions, and the most is {MAX_RANK}",
                shape.len()
            ));
        }
        let describe = |why| {
            let strides = strides.map_or(String::new(), |all| format!(", strides {all:?}"));
            Err(format!(
                "has shape {shape:?}{strides} and offset {offset}, {why}"
            ))
        };
        let given = strides.unwrap_or_default();
        if offset < 0 || shape.iter().chain(given).any(|&value| value < 0) {
            return describe("but none may be negative".into());
        }
        let bytes = (offset as usize).wrapping_mul(self.dtype.size());
        self.data = self.data.wrapping_add(bytes);
        self.shape.set(shape);
        match strides {
            Some(strides) => self.strides.set(strides),
            None => self.strides = self.shape.dense_strides(),
        }
        assert_eq!(self.shape.len(), self.strides.len());

        // With this bound, no later sum or product of sizes overflows, in any element type.
        let end = self.span().saturating_add(offset as usize);
        if end.max(self.len()) > isize::MAX as usize / 64 {
            return describe("which is more than any memory holds".into());
        }
        let stored = storage_shape
            .iter()
            .fold(1, |len: i64, &dim| len.saturating_mul(dim));
        // CANN looks at the storage's shape only when it has to gather the view.
        if end as i64 > stored && !self.is_contiguous() {
            return describe(format!(
                "which passes the end of its storage of {stored} elements"
            ));
        }
        Ok(())
    }

    /// One element, with no dimensions.
    #[inline]
    pub fn element(data: *mut u8, dtype: DType) -> Self {
        let (shape, strides) = Default::default();
        Self {
            data,
            dtype,
            shape,
            strides,
        }
    }

    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.shape
            .iter()
            .fold(1, |len, &dim| len.saturating_mul(dim))
    }

    /// The length and stride of each dimension.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The elements from the first to the last, gaps included.
    #[inline]
    pub(super) fn span(&self) -> usize {
        let reach = |span: usize, (len, stride): (usize, usize)| {
            Some(span.saturating_add(len.checked_sub(1)?.saturating_mul(stride)))
        };
        self.axes().try_fold(1, reach).unwrap_or(0)
    }

    #[inline]
    pub(super) fn is_contiguous(&self) -> bool {
        let next = |step: usize, (len, stride)| {
            (len == 1 || stride == step).then(|| step.saturating_mul(len))
        };
        self.axes().rev().try_fold(1, next).is_some() || self.len() == 0
    }
}
