//! The back end for cards: the table, filled from the vendor's libraries.

mod inventory;
mod libraries;
mod search;

use std::path::{Path, PathBuf};

use once_cell::sync::OnceCell;

pub use inventory::Contents;
pub(crate) use libraries::Libraries;
pub use libraries::Library;
pub use search::Search;

use crate::Api;
use search::RUNTIME;

/// Why CANN cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// None of these folders has its runtime.
    #[error(
        "CANN was not found: looked for {} and {} in {}. Install CANN 8.5 or later and source its set_env.sh",
        RUNTIME[0], RUNTIME[1], list(.0)
    )]
    NotFound(Vec<PathBuf>),
    /// Its runtime is there, but does not load.
    #[error("{0}. Source CANN's set_env.sh, and check that the NPU's driver is installed")]
    Unusable(String),
}

fn list(folders: &[PathBuf]) -> String {
    let names: Vec<_> = folders
        .iter()
        .map(|folder| folder.to_string_lossy())
        .collect();
    names.join(", ")
}

/// What shows that the machine has an NPU or a CANN installation, in working order or not.
pub fn sign() -> Option<String> {
    Search::of_machine().sign().or_else(|| {
        libraries::is_known_to_the_system().then(|| "the system's loader finds its runtime".into())
    })
}

impl Api {
    /// The table of the machine's CANN. The first call that works loads it.
    ///
    /// A call that the installation lacks returns `ACL_ERROR_API_NOT_SUPPORT` or null, and
    /// [`Api::why_missing`] then says why.
    ///
    /// That call blocks until the libraries are open.
    ///
    /// # Errors
    ///
    /// [`LoadError::NotFound`] if no folder that is searched has CANN's runtime, and
    /// [`LoadError::Unusable`] if that does not load.
    pub fn cann() -> Result<&'static Self, LoadError> {
        static CANN: OnceCell<Api> = OnceCell::new();
        CANN.get_or_try_init(|| Libraries::find().map(Self::load))
    }

    /// The folder of CANN's installation, if it is known.
    pub fn home(&self) -> Option<&Path> {
        self.libraries.as_ref()?.folder.parent()
    }
}
