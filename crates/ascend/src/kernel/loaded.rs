//! The `#[kernel]`s that have been loaded, in lists that only grow and are read without a lock.

use std::ptr;
use std::sync::{Mutex, OnceLock, PoisonError};

use ascend_sys::mock::ascendMockRegisterKernel;

use super::compile;
use super::handle::{Definition, KernelForm};
use super::translate::translate;
use crate::driver::{RawBinary, RawFunction};
use crate::trace::Label;
use crate::{Device, Result};

const LISTS: usize = 61;

/// A list of loaded kernels.
#[derive(Default)]
pub struct Loaded(OnceLock<Box<Form>>);

struct Form {
    definition: &'static Definition,
    function: OnceLock<RawFunction>,
    /// Held while the function is made, so that threads that race compile it once.
    loading: Mutex<()>,
    next: Loaded,
}

impl Loaded {
    /// An empty list.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    fn get(
        &self,
        definition: &'static Definition,
        load: impl FnOnce() -> Result<RawFunction>,
    ) -> Result<RawFunction> {
        let new = || {
            Box::new(Form {
                definition,
                function: OnceLock::new(),
                loading: Mutex::new(()),
                next: Self::new(),
            })
        };
        let mut form = self.0.get_or_init(new);
        while !ptr::eq(form.definition, definition) {
            form = form.next.0.get_or_init(new);
        }
        form.function
            .get()
            .map_or_else(|| form.fill(load), |function| Ok(*function))
    }

    /// The kernel's own Rust, which is good on every mock device.
    #[inline]
    pub(super) fn native(&self, definition: &'static Definition) -> Result<RawFunction> {
        let Definition {
            name,
            entry,
            form,
            kernel_type,
            ..
        } = definition;
        self.get(definition, || {
            // SAFETY: the entry is the kernel's Rust, which keeps to the table.
            Ok(RawFunction(unsafe {
                ascendMockRegisterKernel(
                    name.as_ptr(),
                    name.len(),
                    *entry,
                    *kernel_type,
                    *form == KernelForm::AiCpu,
                )
            }))
        })
    }
}

impl Form {
    #[cold]
    fn fill(&self, load: impl FnOnce() -> Result<RawFunction>) -> Result<RawFunction> {
        let _alone = self.loading.lock().unwrap_or_else(PoisonError::into_inner);
        let function = self.function.get().copied().map_or_else(load, Ok)?;
        Ok(*self.function.get_or_init(|| function))
    }
}

/// The compiled kernels of one device. They end with it, and so after its streams.
pub(crate) struct Binaries {
    lists: [Loaded; LISTS],
    kept: Mutex<Vec<RawBinary>>,
}

impl Binaries {
    pub(crate) fn new() -> Self {
        Self {
            lists: [const { Loaded::new() }; LISTS],
            kept: Mutex::default(),
        }
    }

    fn keep(&self, binary: RawBinary) {
        self.kept
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(binary);
    }
}

/// The kernel's Ascend C on this device. The first call compiles and loads it.
#[inline]
pub(super) fn compiled(device: &Device, definition: &'static Definition) -> Result<RawFunction> {
    let binaries = &device.0.binaries;
    binaries.lists[ptr::from_ref(definition).addr() % LISTS].get(definition, || {
        let _call = device.0.probe.blocking(Label::Compile(definition.name));
        let source = translate(definition, definition.chip_for(&device.0.soc_name)?);
        // SAFETY: the source is our own translation, and the device keeps the binary.
        let binary = unsafe { compile::load(device, &definition.job(&source)) }?;
        let function = binary.function(&source.entry)?;
        binaries.keep(binary);
        Ok(function)
    })
}
