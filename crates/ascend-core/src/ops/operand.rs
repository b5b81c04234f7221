//! An operator's arguments, and the checks that most operators make of them.

use std::ops::Deref;

use super::Tensor;
use super::tensor::Dims;
use crate::DType;

/// Why an operator's first phase refuses its arguments. CANN has a code for each variant.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    /// An argument breaks the operator's rules.
    #[error("{0}")]
    Invalid(String),
    /// The same, for a rule that a card checks only when it divides the work among its cores.
    #[error("{0}")]
    Tiling(String),
    /// This chip lacks the operator.
    #[error("the {0} does not have this operator")]
    Chip(&'static str),
}

/// Returns [`Refusal::Invalid`] with a message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ops::Refusal::Invalid(format!($($message)+)));
        }
    };
}
pub(super) use require;

/// A tensor, and the name of the parameter that it was passed as.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// What messages call it.
    pub name: &'static str,
    /// The tensor.
    pub tensor: &'a Tensor,
}

/// An operand whose format says that its channels come first: NCL, NCHW or NCDHW.
#[derive(Clone, Copy, Debug)]
pub struct Image<'a>(pub Operand<'a>);

impl Deref for Operand<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.tensor
    }
}

impl Operand<'_> {
    /// For a parameter that a card has and the mock does not.
    pub(super) fn expect_absent(operand: Option<Self>) -> Result<(), Refusal> {
        let refuse =
            |Self { name, .. }| Err(Refusal::Invalid(format!("the mock takes no `{name}`")));
        operand.map_or(Ok(()), refuse)
    }

    pub(super) fn expect_type(self, allowed: &[DType]) -> Result<(), Refusal> {
        let names = || {
            allowed
                .iter()
                .map(|dtype| dtype.name())
                .collect::<Vec<_>>()
                .join(" or ")
        };
        require!(
            allowed.contains(&self.dtype),
            "`{}` is {}, but must be {}",
            self.name,
            self.dtype,
            names()
        );
        Ok(())
    }

    /// Fails unless a result of `dtype` may be stored here.
    pub(super) fn expect_to_hold(self, dtype: DType) -> Result<(), Refusal> {
        require!(
            super::types::can_cast(dtype, self.dtype),
            "`{}` is {}, which cannot hold the {dtype} result: cast that instead",
            self.name,
            self.dtype
        );
        Ok(())
    }

    pub(super) fn expect_shape(self, shape: &Dims) -> Result<(), Refusal> {
        require!(
            self.shape == *shape,
            "`{}` has shape {:?}, but must have shape {shape:?}",
            self.name,
            self.shape
        );
        Ok(())
    }

    /// The shape that this and `other` broadcast to.
    #[inline]
    pub(super) fn broadcast(self, other: Self) -> Result<Dims, Refusal> {
        Dims::broadcast(&self.shape, &other.shape).ok_or_else(|| {
            Refusal::Invalid(format!(
                "the shapes {:?} of `{}` and {:?} of `{}` do not broadcast: from the right, each pair of lengths must be equal or hold a 1",
                self.shape, self.name, other.shape, other.name
            ))
        })
    }

    /// The dimension that `dim` names, which counts from the end if it is negative. A tensor with no
    /// dimensions passes for a vector.
    pub(super) fn axis(self, dim: i64) -> Result<usize, Refusal> {
        let rank = self.rank().max(1) as i64;
        require!(
            (-rank..rank).contains(&dim),
            "`dim` is {dim}, but must be from {} to {} for `{}` of shape {:?}",
            -rank,
            rank - 1,
            self.name,
            self.shape
        );
        Ok(dim.rem_euclid(rank) as usize)
    }
}
