//! People's Ascend C, and its way to a compiler.
//!
//! The files are read once. For each kernel, what it does not reach is blanked, with every line left
//! in its place. The result names no file of the user's, so every compiler gets the same text, and
//! that text is all that the cache's key needs.

mod conditions;
mod files;
mod items;
mod macros;
mod parts;
mod reach;
mod signature;
mod unit;

use std::path::PathBuf;

pub(super) use files::Files;
pub use signature::{Form, Signature};
pub(super) use unit::Unit;

/// Ascend C for a [`Module`](super::Module), with the options that it is built with.
///
/// # Examples
///
/// ```
/// use ascend::kernel::Source;
///
/// let source = Source::file("op_kernel/norm.cpp")
///     .include("common")
///     .force_include("op_host/norm_tiling.h")
///     .define("DTYPE_X", "half")
///     .tiling_key(10);
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias("aclrtcProg", "nvrtcProgram"))]
pub struct Source {
    path: PathBuf,
    text: Option<String>,
    folders: Vec<PathBuf>,
    forced: Vec<PathBuf>,
    defines: Vec<(String, String)>,
    tiling_key: Option<u64>,
    tiling_data: Option<String>,
    auto_sync: bool,
}

impl Source {
    /// The file at `path`. Its `#include "..."` looks beside it first.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            text: None,
            folders: Vec::new(),
            forced: Vec::new(),
            defines: Vec::new(),
            tiling_key: None,
            tiling_data: None,
            auto_sync: true,
        }
    }

    /// A file that is in memory, as from `include_str!`. Errors and faults call it `name`.
    pub fn text(name: &str, text: impl Into<String>) -> Self {
        Self {
            text: Some(text.into()),
            ..Self::file(name)
        }
    }

    /// Adds a folder to those in which headers are looked for, as `-I` does.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folders.push(folder.into());
        self
    }

    /// Includes a header before the source's first line, as `-include` does.
    pub fn force_include(mut self, header: impl Into<PathBuf>) -> Self {
        self.forced.push(header.into());
        self
    }

    /// Defines a macro, as `-Dname=value` does. A later value replaces an earlier one.
    pub fn define(mut self, name: &str, value: impl ToString) -> Self {
        self.defines.retain(|(other, _)| other != name);
        self.defines.push((name.into(), value.to_string()));
        self
    }

    /// The key that `TILING_KEY_IS` tests.
    #[doc(alias = "TILING_KEY_VAR")]
    pub fn tiling_key(mut self, key: u64) -> Self {
        self.tiling_key = Some(key);
        self
    }

    /// The struct that `GET_TILING_DATA` reads. By default it is the one that the source registers.
    pub fn tiling_data(mut self, name: &str) -> Self {
        self.tiling_data = Some(name.into());
        self
    }

    /// Whether the compiler orders vector instructions, and scalar accesses with all others. It does
    /// by default.
    #[doc(alias = "--cce-auto-sync")]
    pub fn auto_sync(mut self, is_on: bool) -> Self {
        self.auto_sync = is_on;
        self
    }
}
