//! From a kernel's Rust to Ascend C.
//!
//! `#[kernel]` gives each function's [`syntax`], with the facts that rustc inferred. [`lower`] makes
//! the typed [`ir`] of that, [`frees`] turns Rust's drops into frees, and [`print`] writes the source.

mod frees;
mod ir;
mod lower;
mod names;
mod print;
pub(super) mod syntax;
pub(super) mod ty;

pub(super) use print::spelling;

use ascend_core::Chip;

use super::handle::Definition;

/// A kernel as Ascend C.
pub(super) struct Source {
    pub(super) text: String,
    /// The name of its `extern "C"` entry point.
    pub(super) entry: String,
}

pub(super) fn translate(definition: &Definition, chip: &'static Chip) -> Source {
    let mut program = lower::program(definition.describe, chip);
    for function in &mut program.functions {
        frees::insert(function);
    }
    print::source(definition, chip, program)
}
