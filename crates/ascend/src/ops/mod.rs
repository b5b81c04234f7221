//! CANN's `aclnn` operators, on [`Tensor`](crate::Tensor)s.
//!
//! Each takes a [`Dispatch`](crate::Dispatch) first: a stream, which queues it, or an executor, which
//! records it. Inputs may be any views. Results are new and contiguous, unless a function says
//! otherwise. On a card the vendor's kernels run; on the mock, vectorised CPU routines do.
//!
//! ```
//! # use ascend::prelude::*;
//! # let stream = Device::mock()?.stream()?;
//! let x = Tensor::from_slice(&stream, &[1.0f32, 2.0, 3.0, 4.0], &[2, 2])?;
//! let gram = ops::matmul(&stream, &x, &x.transpose(0, 1)?)?;
//! assert_eq!(gram.to_vec(&stream)?, [5.0, 11.0, 11.0, 25.0]);
//! # ascend::Result::<()>::Ok(())
//! ```
//!
//! # Errors
//!
//! Shapes that do not fit give [`Error::Operands`](crate::Error::Operands), and nothing is queued.
//! An element type that CANN does not have for an operator gives [`Error::Cann`](crate::Error::Cann).

pub(crate) mod aclnn;
mod arithmetic;
mod attention;
mod channels;
mod convolution;
mod copy;
#[doc(hidden)]
pub mod declared;
mod format;
mod generate;
mod index;
mod join;
mod linear;
mod matmul;
mod pairwise;
mod reduce;
mod rotary;
mod rows;
mod support;
mod unary;

pub use arithmetic::*;
pub use attention::*;
pub use channels::*;
pub use convolution::*;
pub use copy::*;
#[doc(inline)]
pub use declared::Scalar;
pub use format::*;
pub use generate::*;
pub use index::*;
pub use join::*;
pub use linear::*;
pub use matmul::*;
pub use pairwise::*;
pub use reduce::*;
pub use rotary::*;
pub use rows::*;
pub use support::*;
pub use unary::*;
