//! The typed handle of a kernel.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;
use std::sync::Arc;

use ascend_core::Chip;
use ascend_core::aicore::{Entry, KernelType};
use ascend_sys::aclrtFuncHandle;

use super::compile::{self, Job};
use super::loaded::{self, Loaded};
use super::module::Foreign;
use super::translate::{Source, syntax, translate};
use crate::{Device, Error, Result};

/// A kernel whose parameters are the tuple `S` of [`Parameter`](super::Parameter)s.
///
/// A `#[kernel]` function returns its handle when it is called with no arguments.
///
/// # Examples
///
/// ```
/// use ascend::kernel::{In, Out};
/// use ascend::prelude::*;
///
/// #[kernel(elementwise)]
/// fn scale<T: AnyFloat>(#[scalar] by: f32, x: T) -> T {
///     by * x
/// }
///
/// let kernel: Kernel<(f32, In<f16>, Out<f16>)> = scale();
/// assert!(kernel.source().contains("AscendC::Muls("));
/// ```
#[doc(alias("aclrtFuncHandle", "CUfunction"))]
pub struct Kernel<S> {
    pub(crate) code: Code,
    signature: PhantomData<fn(S) -> S>,
}

/// A kernel without its signature.
#[derive(Clone)]
pub(crate) enum Code {
    /// With the list of the native forms of its function.
    Rust(&'static Definition, &'static Loaded),
    Foreign(Arc<Foreign>),
}

/// What `#[kernel]` makes of one kernel, for one choice of its generic arguments.
#[allow(missing_docs)]
pub struct Definition {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    pub form: KernelForm,
    pub kernel_type: KernelType,
    pub entry: Entry,
    pub describe: fn() -> syntax::Function,
}

/// What a kernel was written as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KernelForm {
    /// Code for each block.
    Blocks,
    /// Code for each element. All its buffers must have one length.
    Elementwise,
    /// Code for the AI CPU. It must have one block.
    AiCpu,
}

impl Definition {
    /// The chip to translate it for, if it can run on the one that CANN calls `chip`.
    #[track_caller]
    pub(super) fn chip_for(&self, chip: &str) -> Result<&'static Chip> {
        let family = compile::family(self.name, chip)?;
        if self.form == KernelForm::AiCpu && !family.has("__aicpu__") {
            return Err(Error::Launch {
                kernel: self.name.into(),
                problem: format!(
                    "the {chip} runs no AI CPU kernel of a user's; write it for a `VectorCore`"
                ),
                at: Location::caller(),
            });
        }
        Ok(family)
    }

    pub(super) fn job<'a>(&self, source: &'a Source) -> Job<'a> {
        Job {
            name: self.name,
            source: &source.text,
            headers: &[],
            auto_sync: true,
            kernel_type: self.kernel_type,
            is_for_ai_cpu: self.form == KernelForm::AiCpu,
        }
    }
}

impl<S> Kernel<S> {
    /// # Safety
    /// The entry and the description must take the arguments that `S` lists, and use them as it says.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn define(definition: &'static Definition, loaded: &'static Loaded) -> Self {
        Self::of(Code::Rust(definition, loaded))
    }

    #[inline]
    pub(super) fn of(code: Code) -> Self {
        Self {
            code,
            signature: PhantomData,
        }
    }

    /// The name of its function.
    pub fn name(&self) -> &str {
        self.code.name()
    }

    /// The kernel as Ascend C for an Atlas A2: one file, with one `extern "C"` entry point. It is
    /// empty for a kernel of a [`Module`](super::Module).
    pub fn source(&self) -> String {
        self.source_for(Chip::ASCEND_910B1)
    }

    /// As [`source`](Self::source), for any chip.
    pub fn source_for(&self, chip: &'static Chip) -> String {
        self.code
            .definition()
            .map(|definition| translate(definition, chip).text)
            .unwrap_or_default()
    }
}

impl Code {
    /// The function that `device` launches. The first call loads it.
    #[inline(always)]
    pub(crate) fn function(&self, device: &Device) -> Result<aclrtFuncHandle> {
        let function = match self {
            Self::Rust(definition, _) if device.0.runs_ascend_c => {
                loaded::compiled(device, definition)
            }
            Self::Rust(definition, forms) => {
                if definition.form == KernelForm::AiCpu {
                    definition.chip_for(&device.0.soc_name)?;
                }
                forms.native(definition)
            }
            Self::Foreign(foreign) => foreign.function(device),
        };
        Ok(function?.0)
    }

    #[inline]
    pub(crate) fn definition(&self) -> Option<&'static Definition> {
        match self {
            Self::Rust(definition, _) => Some(definition),
            Self::Foreign(_) => None,
        }
    }

    #[inline]
    pub(crate) fn kernel_type(&self) -> KernelType {
        match self {
            Self::Rust(definition, _) => definition.kernel_type,
            Self::Foreign(foreign) => foreign.kernel_type,
        }
    }

    #[inline]
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Rust(definition, _) => definition.name,
            Self::Foreign(foreign) => &foreign.name,
        }
    }

    pub(super) fn parameters(&self) -> &'static [&'static str] {
        self.definition()
            .map_or(&[".."], |definition| definition.parameters)
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self {
            code: self.code.clone(),
            signature: PhantomData,
        }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, parameters) = (self.name(), self.code.parameters());
        write!(f, "kernel {name}({})", parameters.join(", "))
    }
}

/// What [`launch!`](crate::launch) takes as its kernel: a `#[kernel]` function, or a [`Kernel`].
///
/// `Form` tells those two apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    label = "this is neither a `#[kernel]` function nor a `Kernel`",
    note = "mark the function with `#[kernel]`, or with `#[kernel(elementwise)]` if it is written for one element"
)]
pub trait AsKernel<S, Form> {
    /// The handle.
    fn as_kernel(&self) -> Kernel<S>;
}

// Both are for any type. If only this one were, rustc would tell a plain function to take no
// arguments, in place of the message above.
#[diagnostic::do_not_recommend]
impl<S, F: Fn() -> Kernel<S>> AsKernel<S, fn()> for F {
    #[inline]
    fn as_kernel(&self) -> Kernel<S> {
        self()
    }
}

#[diagnostic::do_not_recommend]
impl<S, K: Borrow<Kernel<S>>> AsKernel<S, Kernel<S>> for K {
    #[inline]
    fn as_kernel(&self) -> Kernel<S> {
        self.borrow().clone()
    }
}
