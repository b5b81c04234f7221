//! `print!` and `println!` in a kernel. The mock writes what a card's `printf` would.

use std::fmt;
use std::io::Write;

use ascend_core::DType;

use super::operators::{Scalar, Unsigned};
use crate::kernel::translate::ty::Ty;

/// Goes straight to standard output. Blocks run on threads that no one test owns, so a test's
/// capture would take other tests' lines.
pub fn print(text: fmt::Arguments<'_>) {
    let mut output = std::io::stdout().lock();
    // A card's kernel does not fail when its output is lost.
    let _ = output
        .write_all(text.to_string().as_bytes())
        .and_then(|()| output.flush());
}

/// An argument for `{}`.
pub fn printed<T: Scalar>(value: T) -> String {
    match T::ty() {
        Ty::Scalar(DType::F32) => format!("{value:.6?}").to_lowercase(),
        _ => format!("{value:?}"),
    }
}

/// An argument for `{:x}`.
pub fn hexadecimal<T: Unsigned>(value: T) -> String {
    format!("{value:x?}")
}
