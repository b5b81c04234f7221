//! Where a tensor's elements lie in its storage, and the views that need no copy.

use std::fmt;
use std::ops::{Range, RangeBounds};

use super::{Checked, Dims, Format};
use crate::memory::bounds;

/// With at most this many elements, no count of bytes overflows.
const MAX_LEN: usize = isize::MAX as usize / 16;

/// Each layout is a dense one, or a view of one. So its elements lie within the dense one's, and two
/// indices name one element only along a dimension whose stride is 0.
/// One in another format than ND is dense, and has no views.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub(crate) shape: Dims,
    /// In elements, as is the offset.
    pub(crate) strides: Dims,
    pub(crate) offset: usize,
    pub(crate) format: Format,
}

impl Layout {
    /// The layout with no gaps, whose last index runs fastest.
    #[inline]
    pub(crate) fn dense(shape: &[usize]) -> Checked<Self> {
        let shape = Dims::new(shape)?;
        let (mut strides, mut step) = (shape, 1usize);
        for stride in strides.iter_mut().rev() {
            (*stride, step) = (step, step.saturating_mul((*stride).max(1)));
        }
        if step > MAX_LEN {
            return Err(format!("the shape {shape:?} is larger than any memory"));
        }
        Ok(Self {
            shape,
            strides,
            offset: 0,
            format: Format::Nd,
        })
    }

    /// As [`dense`](Self::dense), for `len` elements that exist.
    pub(crate) fn dense_over(len: usize, shape: &[usize]) -> Checked<Self> {
        let layout = Self::dense(shape)?;
        match layout.len() {
            needed if needed == len => Ok(layout),
            needed => Err(format!(
                "the shape {shape:?} has {needed} elements, but the data has {len}"
            )),
        }
    }

    /// The same, with no offset.
    pub(crate) fn at_start(self) -> Self {
        Self { offset: 0, ..self }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The length and stride of each dimension whose stride matters.
    #[inline]
    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let all = self.shape.iter().copied().zip(self.strides.iter().copied());
        all.filter(|(len, _)| *len != 1)
    }

    /// The elements of the storage from this layout's first to its last, gaps included.
    #[inline]
    pub(crate) fn reach(&self) -> Range<usize> {
        let extend =
            |end: usize, (len, stride): (usize, usize)| Some(end + len.checked_sub(1)? * stride);
        let end = self.axes().try_fold(self.offset + 1, extend);
        end.map_or(0..0, |end| self.offset..end)
    }

    pub(crate) fn is_contiguous(&self) -> bool {
        let next = |step, (len, stride)| (stride == step).then_some(step * len);
        let is_dense = self.len() == 0 || self.axes().rev().try_fold(1, next).is_some();
        is_dense && self.format == Format::Nd
    }

    pub(crate) fn expect_contiguous(&self) -> Checked<()> {
        self.expect_nd()?;
        match self.is_contiguous() {
            true => Ok(()),
            false => Err(format!(
                "the tensor of {self} is not contiguous; copy it with `ops::contiguous`"
            )),
        }
    }

    /// Whether two indices name one element.
    pub(crate) fn repeats(&self) -> bool {
        self.len() > 0 && self.axes().any(|(_, stride)| stride == 0)
    }

    /// Whether the two differ in their offsets at most.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (self.shape, self.format) == (other.shape, other.format)
            && (self.len() == 0 || self.axes().eq(other.axes()))
    }

    /// The length of dimension `dim`.
    pub(crate) fn dim(&self, dim: usize) -> Checked<usize> {
        let missing = || {
            format!(
                "the shape {:?} has no dimension {dim}; they count from 0",
                self.shape
            )
        };
        self.shape.get(dim).copied().ok_or_else(missing)
    }

    pub(crate) fn narrow(mut self, dim: usize, range: impl RangeBounds<usize>) -> Checked<Self> {
        self.expect_nd()?;
        let len = self.dim(dim)?;
        let Range { start, end } = bounds(range, len);
        if start > end || end > len {
            return Err(format!(
                "the range {start}..{end} does not lie in dimension {dim} of the shape {:?}",
                self.shape
            ));
        }
        self.shape[dim] = end - start;
        if start < end {
            self.offset += start * self.strides[dim];
        }
        Ok(self)
    }

    pub(crate) fn select(self, dim: usize, index: usize) -> Checked<Self> {
        Ok(Self {
            offset: self.narrow(dim, index..=index)?.offset,
            shape: self.shape.without(dim),
            strides: self.strides.without(dim),
            ..self
        })
    }

    pub(crate) fn transpose(mut self, a: usize, b: usize) -> Checked<Self> {
        self.expect_nd()?;
        self.dim(a.max(b))?;
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        Ok(self)
    }

    pub(crate) fn permute(self, order: &[usize]) -> Checked<Self> {
        self.expect_nd()?;
        let rank = self.shape.len();
        if order.len() != rank || !(0..rank).all(|dim| order.contains(&dim)) {
            return Err(format!(
                "the order {order:?} must name each dimension of the shape {:?} once",
                self.shape
            ));
        }
        let mut permuted = self;
        for (to, &from) in order.iter().enumerate() {
            (permuted.shape[to], permuted.strides[to]) = (self.shape[from], self.strides[from]);
        }
        Ok(permuted)
    }

    pub(crate) fn broadcast(self, shape: &[usize]) -> Checked<Self> {
        self.expect_nd()?;
        let mut wide = Self::dense(shape)?;
        if Dims::broadcast(&self.shape, shape)? != wide.shape {
            return Err(format!(
                "the shape {:?} does not broadcast to {shape:?}: only a length of 1 can grow",
                self.shape
            ));
        }
        let added = shape.len() - self.shape.len();
        for (dim, stride) in wide.strides.iter_mut().enumerate() {
            let kept = dim
                .checked_sub(added)
                .filter(|&own| self.shape[own] == shape[dim]);
            *stride = kept.map_or(0, |own| self.strides[own]);
        }
        wide.offset = self.offset;
        Ok(wide)
    }

    pub(crate) fn reshape(self, shape: &[usize]) -> Checked<Self> {
        self.expect_nd()?;
        let mut new = Self::dense(shape)?;
        if new.len() != self.len() {
            return Err(format!(
                "the shape {:?} has {} elements, but {shape:?} has {}",
                self.shape,
                self.len(),
                new.len()
            ));
        }
        new.offset = self.offset;
        if self.is_contiguous() {
            return Ok(new);
        }
        // From the right, each new dimension takes a factor from a run of evenly spaced elements.
        let mut axes = self.axes().rev();
        let (mut run, mut step) = (1, 1);
        for (&len, stride) in shape.iter().zip(new.strides.iter_mut()).rev() {
            while run % len != 0 {
                (run, step) = match axes.next() {
                    Some(axis) if run == 1 => axis,
                    Some((more, stride)) if stride == run * step => (run * more, step),
                    _ => {
                        return Err(format!(
                            "no strides give the shape {shape:?} to a view of {self}; \
                             copy it with `ops::contiguous` first"
                        ));
                    }
                };
            }
            (*stride, run, step) = (step, run / len, step * len);
        }
        Ok(new)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            Format::Nd => write!(f, "shape {:?} and strides {:?}", self.shape, self.strides),
            format => write!(f, "shape {:?} and format {format}", self.shape),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// The place of each element, in order.
    fn places(layout: &Layout) -> Vec<usize> {
        let along = |places: Vec<usize>, (len, stride): (usize, usize)| {
            let row = |start: usize| (0..len).map(move |index| start + index * stride);
            places.into_iter().flat_map(row).collect()
        };
        layout.axes().fold(vec![layout.offset], along)
    }

    fn apply(layout: Layout, (kind, [a, b, c]): (u8, [usize; 3])) -> Checked<Layout> {
        match kind {
            0 => layout.narrow(a, b.min(c)..=b.max(c)),
            1 => layout.select(a, b),
            2 => layout.transpose(a, b),
            3 => layout.broadcast(&Dims::new(&[a])?.extended(&layout.shape)?),
            _ => layout.reshape(&[a + 1, layout.len() / (a + 1) / (b + 1), b + 1]),
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..Config::default() })]

        #[test]
        fn any_chain_of_views_describes_its_elements_truly(
            steps in prop::collection::vec((0..6u8, [0..4usize, 0..4usize, 0..4usize]), 1..7),
        ) {
            let mut layout = Layout::dense(&[4, 6, 4]).unwrap();
            for step in steps {
                let Ok(next) = apply(layout, step) else { continue };
                let mut all = places(&next);
                if step.0 > 3 {
                    assert_eq!(all, places(&layout));
                }
                assert_eq!(next.is_contiguous(), all.is_sorted_by(|a, b| a + 1 == *b));
                all.sort();
                assert_eq!(next.repeats(), !all.is_sorted_by(|a, b| a < b));
                assert_eq!(next.reach(), all.first().map_or(0..0, |&first| first..all[all.len() - 1] + 1));
                assert!(next.reach().end <= 96);
                layout = next;
            }
        }
    }
}
