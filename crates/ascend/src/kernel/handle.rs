//! The typed handle of a kernel, and its loading.

use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use ascend_core::aicore::Entry;
use ascend_sys::aclrtFuncHandle;
use ascend_sys::mock::ascendMockRegisterKernel;

use super::host;
use super::translate::{syntax, translate};
use crate::{Device, Result};

/// A kernel whose parameters are the tuple `S` of [`Parameter`](super::Parameter)s.
///
/// A `#[kernel]` function returns its handle when it is called with no arguments.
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
    pub(super) code: Code,
    signature: PhantomData<fn(S) -> S>,
}

/// A kernel without its signature.
#[derive(Clone, Copy)]
pub(crate) struct Code {
    pub(crate) definition: &'static Definition,
    loaded: &'static Loaded,
}

/// What `#[kernel]` makes of one kernel, for one choice of its generic arguments.
#[allow(missing_docs)]
pub struct Definition {
    pub name: &'static str,
    pub parameters: &'static [&'static str],
    /// Whether all its buffers must have one length.
    pub elementwise: bool,
    pub entry: Entry,
    pub describe: fn() -> syntax::Function,
}

/// The loaded forms of one `#[kernel]` function: a list that only grows, and is read without a lock.
#[derive(Default)]
pub struct Loaded(OnceLock<Box<Form>>);

struct Form {
    definition: &'static Definition,
    as_ascend_c: bool,
    function: Function,
    next: Loaded,
}

struct Function(aclrtFuncHandle);

// SAFETY: any thread may launch a function, and nothing changes or frees it.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

impl Loaded {
    /// An empty list.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }
}

impl<S> Kernel<S> {
    /// # Safety
    /// The entry and the description must take the arguments that `S` lists, and use them as it says.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn define(definition: &'static Definition, loaded: &'static Loaded) -> Self {
        Self {
            code: Code { definition, loaded },
            signature: PhantomData,
        }
    }

    /// The name of its function.
    pub fn name(&self) -> &str {
        self.code.definition.name
    }

    /// The kernel as Ascend C: one file, with one `extern "C"` entry point.
    pub fn source(&self) -> String {
        translate(self.code.definition).text
    }
}

impl Code {
    /// The function that `device` launches. The first call loads it.
    #[inline]
    pub(crate) fn function(self, device: &Device) -> Result<aclrtFuncHandle> {
        let (mut list, as_ascend_c) = (self.loaded, device.0.runs_ascend_c);
        loop {
            match list.0.get() {
                Some(form)
                    if std::ptr::eq(form.definition, self.definition)
                        && form.as_ascend_c == as_ascend_c =>
                {
                    return Ok(form.function.0);
                }
                Some(form) => list = &form.next,
                None => self.load(list, as_ascend_c)?,
            }
        }
    }

    /// Adds a form at the `end` of the list, or after those that other threads have added since.
    #[cold]
    fn load(self, mut end: &Loaded, as_ascend_c: bool) -> Result<()> {
        let definition @ Definition { name, entry, .. } = self.definition;
        let entry = if as_ascend_c {
            host::compile(name, &translate(definition))?
        } else {
            *entry
        };
        // SAFETY: the entry is the kernel's Rust or its translation, which both keep to the table.
        let function =
            Function(unsafe { ascendMockRegisterKernel(name.as_ptr(), name.len(), entry) });
        let mut form = Some(Box::new(Form {
            definition,
            as_ascend_c,
            function,
            next: Loaded::new(),
        }));
        while form.is_some() {
            end = &end
                .0
                .get_or_init(|| form.take().expect("checked above"))
                .next;
        }
        Ok(())
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self {
            code: self.code,
            signature: PhantomData,
        }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Definition {
            name, parameters, ..
        } = self.code.definition;
        write!(f, "kernel {name}({})", parameters.join(", "))
    }
}

/// What [`launch!`](crate::launch) takes as its kernel: a `#[kernel]` function, or a [`Kernel`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel",
    note = "mark the function with `#[kernel]`"
)]
pub trait AsKernel<S> {
    /// The handle.
    fn as_kernel(&self) -> Kernel<S>;
}

#[diagnostic::do_not_recommend]
impl<S, F: Fn() -> Kernel<S>> AsKernel<S> for F {
    #[inline]
    fn as_kernel(&self) -> Kernel<S> {
        self()
    }
}

impl<S> AsKernel<S> for Kernel<S> {
    #[inline]
    fn as_kernel(&self) -> Kernel<S> {
        self.clone()
    }
}

impl<S> AsKernel<S> for &Kernel<S> {
    #[inline]
    fn as_kernel(&self) -> Kernel<S> {
        Kernel::clone(self)
    }
}
