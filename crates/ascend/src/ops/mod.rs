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
//! | Family | Such as |
//! | --- | --- |
//! | Making and moving | [`full`], [`arange`], [`uniform`], [`copy`](fn@copy), [`contiguous`], [`cast`], [`concat`](fn@concat), [`pad`] |
//! | Each element | [`add`], [`mul_scalar`], [`exp`], [`gelu`], [`lt`], [`clamp`], [`where_cond`] |
//! | Along a dimension | [`sum`], [`max`], [`argmax`], [`cumsum`], [`sort`], [`top_k`], [`softmax`] |
//! | By index | [`embedding`], [`index_select`], [`gather`], [`scatter`] |
//! | Layers | [`matmul`](fn@matmul), [`linear`](fn@linear), [`attention`](fn@attention), [`rotary`](fn@rotary), [`rms_norm`], [`convolution`](fn@convolution), [`max_pool2d`] |
//!
//! [`operators!`](crate::operators) declares any other.
//!
//! # Errors
//!
//! Any operator can give these, and those of [any queuing call](crate::Stream#errors):
//!
//! - [`Error::Operands`](crate::Error::Operands) if the shapes do not fit, or the result would have
//!   over eight dimensions; if a target [cannot be written](crate::Tensor::view_mut); if an input is
//!   in NZ, where that is not allowed; or if a stand-in is used outside its executor.
//! - [`Error::Cann`](crate::Error::Cann) if the chip lacks the operator for this element type, which
//!   [`supports`] tells beforehand, or CANN refuses a value.
//! - [`Error::Backend`](crate::Error::Backend) if the installed CANN lacks the operator.
//!
//! Of these three, an executor gives only the first. The others then come from
//! [`Plan::run`](crate::Plan::run), or from [`Device::capture`](crate::Device::capture).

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
