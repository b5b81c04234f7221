//! `print!`, `println!` and dumps of tensors. The mock writes what a card would.

use std::fmt;
use std::io::Write;

use ascend_core::DType;
use ascend_core::aicore::Local;

use super::element::KernelElement;
use super::memory::{Global, LocalTensor};
use super::operators::{Scalar, Unsigned};
use crate::kernel;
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

#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// Prints its first `count` elements under a tag, such as `const { line!() }`.
    ///
    /// As on a card, a dump of over 30 KiB is dropped.
    ///
    /// # Faults
    ///
    /// If it has fewer than `count` elements.
    #[doc(alias = "DumpTensor")]
    #[intrinsic("Dump({self}, {self}.GetSize(), {tag}, {count});")]
    #[track_caller]
    pub fn dump(&self, tag: u32, count: usize) {
        self.handle
            .dump(T::DTYPE, None, self.local, tag, count as u64);
    }
}

#[kernel]
impl<T: KernelElement> Global<T> {
    /// Prints its first `count` elements under a tag, such as `const { line!() }`.
    ///
    /// As on a card, a dump of over 30 KiB is dropped.
    ///
    /// # Faults
    ///
    /// If it has fewer than `count` elements.
    #[doc(alias = "DumpTensor")]
    #[intrinsic("Dump({self}.tensor, {self}.len, {tag}, {count});")]
    #[track_caller]
    pub fn dump(&self, tag: u32, count: usize) {
        self.handle.dump(
            T::DTYPE,
            Some(&self.raw),
            Local::default(),
            tag,
            count as u64,
        );
    }
}
