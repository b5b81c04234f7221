//! Kernels that are compiled ahead of time.

use std::sync::{PoisonError, RwLock};

use ascend_sys::Api;

use super::archive::{self, Archive, Binary, key};
use crate::driver::Backend;
use crate::kernel::AsKernel;
use crate::kernel::translate::translate;
use crate::{Error, Result};

static EMBEDDED: RwLock<Archive> = RwLock::new(Archive::new());

/// Compiled kernels, for servers that have no compiler.
///
/// A binary is found by its chip and by its kernel's whole source, so one for another chip, or for
/// another version of the kernel, is never run. The book's page on compiling has an example.
#[derive(Default)]
#[doc(alias = "fatbin")]
pub struct Bundle(Archive);

impl Bundle {
    /// An empty bundle.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles a kernel for each of these chips, such as `"Ascend910B1"`. It needs CANN, but no card.
    ///
    /// Blocks until it is compiled, or found in the cache, for each.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a kernel of a [`Module`](crate::Module). [`Error::Backend`] if CANN
    /// cannot be loaded. [`Error::Compile`] if a chip is unknown or the kernel does not compile,
    /// and [`Error::Launch`] if a chip runs no AI CPU kernel.
    #[track_caller]
    pub fn add<S, Form>(
        &mut self,
        kernel: impl AsKernel<S, Form>,
        chips: &[&str],
    ) -> Result<&mut Self> {
        let kernel = kernel.as_kernel();
        let Some(definition) = kernel.code.definition() else {
            return Err(Error::invalid(format!(
                "a bundle holds only `#[kernel]` functions, and `{}` is a module's; \
                 ship its binary for `Module::load`",
                kernel.name()
            )));
        };
        let api = Api::cann().map_err(|error| Error::Backend(error.to_string()))?;
        for chip in chips {
            let source = translate(definition, definition.chip_for(chip)?);
            let binary = super::build(Backend { api }, chip, &definition.job(&source))?;
            self.0.insert(key(&[&source.text, chip]), binary);
        }
        Ok(self)
    }

    /// The file to store. Later releases will read it too.
    pub fn to_bytes(&self) -> Vec<u8> {
        archive::write(&self.0)
    }

    /// Has this process use the kernels of a stored bundle, in place of compiling them.
    ///
    /// The file is a part of the program, as from `include_bytes!`. Its checksum finds damage, and is
    /// no signature.
    ///
    /// # Errors
    ///
    /// [`Error::Bundle`] if the file is damaged, or is of a version that this release does not
    /// know.
    pub fn embed(file: &'static [u8]) -> Result<()> {
        let archive = archive::read(file).map_err(Error::Bundle)?;
        EMBEDDED
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(archive);
        Ok(())
    }
}

pub(super) fn find(chip: &str, source: &str) -> Option<Binary> {
    let embedded = EMBEDDED.read().unwrap_or_else(PoisonError::into_inner);
    embedded.get(&key(&[source, chip])).cloned()
}
