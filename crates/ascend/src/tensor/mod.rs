//! Tensors: device memory with a shape.
//!
//! Views share their storage through an `Arc`. Whoever writes must hold the only reference to it, and
//! a layout that names no element twice. So nothing that is written can be read through another view.

mod any;
mod argument;
#[cfg(feature = "ndarray")]
mod array;
mod dims;
mod exclusive;
mod format;
mod layout;
mod print;
mod shared;
mod storage;

use std::panic::Location;

pub use any::AnyTensor;
pub(crate) use dims::Dims;
pub use exclusive::{AsTensorMut, TensorMut};
pub use format::Format;
pub(crate) use layout::Layout;
pub use shared::Tensor;
pub(crate) use storage::{STAND_IN, Storage, View};

use crate::{Error, Result};

/// A value, or why the operands do not allow one.
pub(crate) type Checked<T> = Result<T, String>;

/// The error of a call to `operator` from the user's line.
#[cold]
#[track_caller]
pub(crate) fn refusal(operator: &'static str, problem: String) -> Error {
    Error::Operands {
        operator,
        problem,
        at: Location::caller(),
    }
}

/// Turns a problem into a [`refusal`].
#[inline]
#[track_caller]
pub(crate) fn check<T>(operator: &'static str, checked: Checked<T>) -> Result<T> {
    match checked {
        Ok(value) => Ok(value),
        Err(problem) => Err(refusal(operator, problem)),
    }
}

/// Returns a [`refusal`] with a message unless the condition holds.
macro_rules! require {
    ($operator:expr, $condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::tensor::refusal($operator, format!($($problem)+)));
        }
    };
}
pub(crate) use require;
