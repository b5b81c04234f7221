//! Kernels that were not written in Rust.

use std::panic::Location;
use std::sync::Arc;

use ascend_core::aicore::KernelType;
use ascend_sys::{
    ACL_RT_BINARY_MAGIC_ELF_AICORE, ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE,
    ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE,
};

use super::handle::Code;
use super::source::{Files, Unit};
use super::{Kernel, Signature, Source, compile};
use crate::driver::{RawBinary, RawFunction};
use crate::{Device, Error, Result};

/// Ascend C, or a binary that was compiled from it, for one device. It hands out its kernels.
///
/// A kernel, and each plan that uses it, keeps its code loaded. Dropping the last of them does not
/// block: the code is unloaded after the work that is queued by then.
///
/// # Examples
///
/// ```
/// use ascend::kernel::{InOut, Module, Source};
/// use ascend::prelude::*;
///
/// const TEXT: &str = r#"#include "kernel_operator.h"
/// __global__ __vector__ void put(__gm__ int32_t* out, int32_t value)
/// {
///     AscendC::GlobalTensor<int32_t> values;
///     values.SetGlobalBuffer(out);
///     values.SetValue(0, value);
/// }"#;
///
/// let device = Device::mock()?;
/// let module = Module::from_source(&device, &Source::text("put.asc", TEXT))?;
/// // SAFETY: it writes the first element of `out`, which has one.
/// let put: Kernel<(InOut<i32>, i32)> = unsafe { module.kernel("put") }?;
///
/// let stream = device.stream()?;
/// let mut out = stream.zeros(1)?;
/// launch!(put<<<1, &stream>>>(&mut out, 7))?;
/// assert_eq!(stream.download(&out)?, [7]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
#[doc(alias("aclrtBinHandle", "CUmodule"))]
pub struct Module(Contents);

#[derive(Clone)]
enum Contents {
    Binary(Arc<Binary>),
    Source(Device, Arc<Files>),
}

struct Binary {
    /// `None` only while it is dropped.
    raw: Option<RawBinary>,
    device: Device,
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
    binary: Arc<Binary>,
}

impl Module {
    /// Loads a compiled binary.
    ///
    /// Blocks until it is on the device.
    ///
    /// # Errors
    ///
    /// [`Error::Cann`] if CANN, or the mock, does not take it.
    ///
    /// # Safety
    ///
    /// `binary` is a compiler's whole output, and loading it does no harm.
    #[doc(alias("aclrtBinaryLoadFromData", "cuModuleLoadData"))]
    pub unsafe fn load(device: &Device, binary: &[u8], cores: CoreKind) -> Result<Self> {
        // SAFETY: the caller's promise, and `drop` waits for the launches.
        let raw = unsafe { RawBinary::load(&device.0.context, cores as u32, binary.to_vec()) }?;
        Ok(Self(Contents::Binary(Binary::new(device, raw))))
    }

    /// Reads Ascend C and its headers. Each kernel is compiled when it is asked for.
    ///
    /// Blocks until the files are read.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`] if a file cannot be read, or an include path is not a folder.
    #[doc(alias("aclrtcCreateProg", "nvrtcCreateProgram"))]
    pub fn from_source(device: &Device, source: &Source) -> Result<Self> {
        let files = Files::read(source).map_err(|log| Error::Compile {
            kernel: source.name(),
            log,
        })?;
        Ok(Self(Contents::Source(device.clone(), Arc::new(files))))
    }

    /// The kernel of this name, which takes `S`. Each buffer is one bare pointer, with no length.
    ///
    /// Write `S` out, as in `let put: Kernel<(InOut<i32>, i32)>`: a launch cannot infer it.
    ///
    /// For a source, `name` is as in C++, such as `"add"` or `"ops::add<half, 256>"`. The kernel is
    /// compiled, through the cache, and it is an error if `S` does not fit it. For a binary, `name`
    /// is the symbol, and nothing checks `S`.
    ///
    /// For a source, this blocks until the kernel is compiled or found in the cache.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`], with the compiler's text, if the source has no such kernel, `S` does not
    /// fit it, it does not compile, or there is no compiler. [`Error::Cann`] if a binary has no
    /// such symbol.
    ///
    /// # Safety
    ///
    /// `S` lists the kernel's parameters. The kernel is sound C++, since the mock runs it in this
    /// process. In every launch it stays within its buffers, and uses them as `S` says. One whose cores
    /// wait for each other gets no more blocks than cores; `launch!` sees to that if the source
    /// declares its mixed type.
    #[doc(alias("aclrtcCompileProg", "aclrtBinaryGetFunction", "cuModuleGetFunction"))]
    #[expect(clippy::missing_panics_doc, reason = "its `expect`s cannot fail")]
    pub unsafe fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let failed = |log| Error::Compile {
            kernel: name.into(),
            log,
        };
        let forms = S::forms().map_err(failed)?;
        let (binary, symbol, declared) = match &self.0 {
            Contents::Binary(binary) => (binary.clone(), name.into(), None),
            Contents::Source(device, files) => {
                let unit = Unit::new(files, name, forms).map_err(failed)?;
                // SAFETY: the caller's promise, and `drop` waits for the launches.
                let raw =
                    unsafe { compile::load(device, &unit.job()) }.map_err(|error| match error {
                        Error::Compile { log, .. } => failed(unit.explain(log)),
                        other => other,
                    })?;
                let symbol = compile::symbol(raw.bytes(), name);
                (Binary::new(device, raw), symbol, unit.declared())
            }
        };
        Ok(Kernel::of(Code::Foreign(Arc::new(Foreign {
            kernel_type: declared.unwrap_or(KernelType::AivOnly),
            name: name.into(),
            function: binary
                .raw
                .as_ref()
                .expect("not dropped")
                .function(&symbol)?,
            binary,
        }))))
    }
}

impl Foreign {
    pub(super) fn is_on_mock(&self) -> bool {
        self.binary.device.is_mock()
    }

    pub(super) fn function(&self, device: &Device) -> Result<RawFunction> {
        if Arc::ptr_eq(&device.0, &self.binary.device.0) {
            return Ok(self.function);
        }
        Err(Error::Launch {
            kernel: self.name.as_str().into(),
            problem: "its module is another device's; load it on this one too".into(),
            at: Location::caller(),
        })
    }
}

impl Binary {
    fn new(device: &Device, raw: RawBinary) -> Arc<Self> {
        Arc::new(Self {
            raw: Some(raw),
            device: device.clone(),
        })
    }
}

impl Drop for Binary {
    fn drop(&mut self) {
        let (device, binary) = (self.device.clone(), self.raw.take());
        crate::driver::outside_callbacks(move || {
            device
                .0
                .pending
                .keep_for_queued_work(&device.0.tracker, Arc::new(binary))
        });
    }
}
