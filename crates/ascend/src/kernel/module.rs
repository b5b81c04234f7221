//! Kernels that were not written in Rust.

use std::collections::BTreeMap;
use std::sync::Arc;

use ascend_core::aicore::KernelType;
use ascend_sys::{
    ACL_RT_BINARY_MAGIC_ELF_AICORE, ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE,
    ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE,
};

use super::handle::Code;
use super::{Kernel, compile};
use crate::driver::{RawBinary, RawFunction};
use crate::{Device, Error, Result};

/// A binary that is loaded on one device, and hands out its kernels.
///
/// Its kernels, and the plans that use them, keep it loaded. Dropping the last of them does not block:
/// the code is unloaded after the work that is queued by then.
#[derive(Clone)]
#[doc(alias("aclrtBinHandle", "CUmodule"))]
pub struct Module(Arc<Shared>);

struct Shared {
    /// `None` only while it is dropped.
    binary: Option<RawBinary>,
    device: Device,
    /// The types that its source declares, if that is known.
    types: BTreeMap<String, Option<KernelType>>,
}

/// The cores that a binary was compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum CoreKind {
    /// Whole AI cores.
    Ai = ACL_RT_BINARY_MAGIC_ELF_AICORE,
    /// Vector cores alone.
    Vector = ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE,
    /// Cube cores alone.
    Cube = ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE,
}

/// A kernel of a module.
pub(crate) struct Foreign {
    pub(super) name: String,
    pub(super) kernel_type: KernelType,
    function: RawFunction,
    module: Module,
}

impl Module {
    /// Loads a compiled binary.
    ///
    /// # Safety
    ///
    /// `binary` is a compiler's whole output, and loading it does no harm.
    #[doc(alias("aclrtBinaryLoadFromData", "cuModuleLoadData"))]
    pub unsafe fn load(device: &Device, binary: &[u8], cores: CoreKind) -> Result<Self> {
        // SAFETY: the caller's promise, and `drop` waits for the launches.
        let binary = unsafe { RawBinary::load(&device.0.context, cores as u32, binary.to_vec()) }?;
        Ok(Self::new(device, binary, ""))
    }

    /// Compiles Ascend C as a `#[kernel]`'s is, through the cache, and loads it. Errors call it `name`.
    ///
    /// # Safety
    ///
    /// The source's static initialisers do no harm: the mock runs them in this process.
    #[doc(alias("aclrtcCompileProg", "nvrtcCompileProgram"))]
    pub unsafe fn compile(device: &Device, name: &str, source: &str) -> Result<Self> {
        // SAFETY: the caller's promise, and `drop` waits for the launches.
        Ok(Self::new(
            device,
            unsafe {
                compile::load(
                    device,
                    &compile::Job {
                        name,
                        source,
                        kernel_type: compile::declared_type(source),
                        is_for_ai_cpu: false,
                    },
                )
            }?,
            source,
        ))
    }

    fn new(device: &Device, binary: RawBinary, source: &str) -> Self {
        Self(Arc::new(Shared {
            binary: Some(binary),
            device: device.clone(),
            types: ascend_sys::mock::declared_in(source),
        }))
    }

    /// The `extern "C"` kernel of this name. Each buffer in `S` is one bare pointer, with no length.
    ///
    /// # Safety
    ///
    /// `S` lists the kernel's parameters, where a scalar takes 4 or 8 bytes. In every launch, the
    /// kernel stays within its buffers and uses them as `S` says. One whose cores wait for each other
    /// gets no more blocks than cores; `launch!` sees to that if the module was compiled from a source
    /// that declares the kernel's `__mix__` type.
    #[doc(alias("aclrtBinaryGetFunction", "cuModuleGetFunction"))]
    pub unsafe fn kernel<S>(&self, name: &str) -> Result<Kernel<S>> {
        let function = self
            .0
            .binary
            .as_ref()
            .expect("not dropped")
            .function(name)?;
        let declared = self.0.types.get(name).copied().flatten();
        Ok(Kernel::of(Code::Foreign(Arc::new(Foreign {
            kernel_type: declared.unwrap_or(KernelType::AivOnly),
            name: name.into(),
            function,
            module: self.clone(),
        }))))
    }
}

impl Foreign {
    pub(super) fn function(&self, device: &Device) -> Result<RawFunction> {
        if Arc::ptr_eq(&device.0, &self.module.0.device.0) {
            return Ok(self.function);
        }
        Err(Error::Launch {
            kernel: self.name.as_str().into(),
            problem: "its module is another device's; load it on this one too".into(),
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let (device, binary) = (self.device.clone(), self.binary.take());
        crate::driver::outside_callbacks(move || {
            device
                .0
                .pending
                .keep_for_queued_work(&device.0.tracker, Arc::new(binary))
        });
    }
}
