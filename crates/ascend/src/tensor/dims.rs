//! Short lists with one number for each dimension.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::Checked;

/// The most dimensions that CANN's operators take.
const MAX_RANK: usize = 8;

/// A shape or its strides, with no heap allocation. The unused places hold 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Dims {
    rank: usize,
    values: [usize; MAX_RANK],
}

impl Dims {
    #[inline]
    pub(crate) fn new(values: &[usize]) -> Checked<Self> {
        let rank = values.len();
        if rank > MAX_RANK {
            return Err(format!(
                "the shape {values:?} has {rank} dimensions, and the most is {MAX_RANK}"
            ));
        }
        let values = std::array::from_fn(|dim| values.get(dim).copied().unwrap_or(0));
        Ok(Self { rank, values })
    }

    /// The shape that both broadcast to, by NumPy's rule.
    #[inline]
    pub(crate) fn broadcast(a: &[usize], b: &[usize]) -> Checked<Self> {
        let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
        let mut shape = Self::new(long)?;
        for (len, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
            if *len == 1 {
                *len = other;
            } else if other != 1 && other != *len {
                return Err(format!(
                    "the shapes {a:?} and {b:?} do not broadcast: from the right, \
                     each pair of lengths must be equal or hold a 1"
                ));
            }
        }
        Ok(shape)
    }

    /// These numbers, then `more`.
    pub(crate) fn extended(mut self, more: &[usize]) -> Checked<Self> {
        let Some(room) = self.values.get_mut(self.rank..self.rank + more.len()) else {
            return Self::new(&[&self, more].concat());
        };
        room.copy_from_slice(more);
        self.rank += more.len();
        Ok(self)
    }

    /// These numbers, but for the one at `dim`.
    pub(crate) fn without(mut self, dim: usize) -> Self {
        self[dim..].rotate_left(1);
        self.rank -= 1;
        self.values[self.rank] = 0;
        self
    }

    /// The numbers as CANN takes them. Those of a [`Layout`](super::Layout) all fit.
    #[inline]
    pub(crate) fn signed(&self) -> &[i64] {
        bytemuck::cast_slice(self)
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
    #[inline]
    fn deref_mut(&mut self) -> &mut [usize] {
        &mut self.values[..self.rank]
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", &**self)
    }
}
