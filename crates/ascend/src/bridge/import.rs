//! Rust calls an operator that is written in C++.

use std::ffi::c_void;
use std::sync::OnceLock;

use smallvec::SmallVec;

use super::signature::{self, CType};
use super::{StreamHandle, cann, ffi, scope, with_device};
use crate::driver::RawFunction;
use crate::executor::{Call, Sink};
use crate::kernel::Code;
use crate::ops::aclnn::Handles;
use crate::ops::declared::{Kept, Operands, Parameter};
use crate::tensor::require;
use crate::trace::Label;
use crate::{Dispatch, Error, Kernel, Result};

/// The `extern "C++"` half of [`operators!`](crate::operators).
#[doc(hidden)]
#[macro_export]
macro_rules! __issue_to_cxx {
    ($promise:ident $on:ident $operands:ident $name:ident [$($format:ident)?] $($param:ident)*) => {
        // SAFETY: only `ASCEND_EXPORT` makes this symbol. The rest is the declaration's promise.
        $promise {
            unsafe extern "C" {
                #[link_name = concat!("ascend_export_", stringify!($name))]
                fn export() -> *const ::std::ffi::c_void;
            }
            let names = [concat!(stringify!($name), "GetWorkspaceSize"), stringify!($name)];
            $crate::bridge::__private::issue($on, names, export, $operands, move |handles, words| {
                $($crate::ops::declared::$format::apply(handles);)?
                $(words.push($crate::ops::declared::Kept::lower(&$param, handles));)*
            })
        }
    };
}

/// The arguments of phase one, and the names of their types.
#[derive(Default)]
#[doc(hidden)]
pub struct Words {
    values: SmallVec<[u64; 16]>,
    types: SmallVec<[&'static str; 16]>,
}

#[doc(hidden)]
impl Words {
    pub fn push<C: CType>(&mut self, value: C) {
        let mut word = 0u64;
        // SAFETY: each of those types fits in a word, and has no padding.
        unsafe { (&raw mut word).cast::<C>().write(value) };
        self.values.push(word);
        self.types.push(C::NAME);
    }
}

/// `names` are those of the two phases.
///
/// # Errors
///
/// As [`operators!`](crate::operators) says.
///
/// # Safety
///
/// `export` is the function of an `ASCEND_EXPORT`, and its operator keeps the promise of `operators!`
/// for these operands.
#[track_caller]
pub unsafe fn issue(
    on: &impl Dispatch,
    names: [&'static str; 2],
    export: unsafe extern "C" fn() -> *const c_void,
    operands: Operands<'_>,
    lower: impl Fn(&mut Handles<'_>, &mut Words) + Send + Sync + 'static,
) -> Result<()> {
    // A graph keeps its steps, and so this.
    let kept = OnceLock::<scope::Kept>::new();
    let work = move |call: Call<'_>| {
        let is_stored = matches!(call.sink, Sink::Stored { .. });
        let graph = is_stored.then(|| kept.get_or_init(Default::default).clone());
        // SAFETY: the caller's promise; the function gives the address of a static.
        unsafe { run(call, names, &*export().cast(), graph, &lower) }
    };
    on.route().issue(names[1], &operands.list, work)
}

/// # Safety
///
/// As for [`issue`].
unsafe fn run(
    call: Call<'_>,
    [first, name]: [&'static str; 2],
    operator: &ffi::Operator,
    graph: Option<scope::Kept>,
    lower: impl FnOnce(&mut Handles<'_>, &mut Words),
) -> Result<()> {
    let device = call.device();
    let (mut handles, mut words) = (Handles::new(device.api(), call.operands), Words::default());
    lower(&mut handles, &mut words);
    handles.expect_whole(name)?;
    let signature = ffi::signature_of(operator).to_string_lossy();
    signature::compare(&words.types, &signature).map_err(|problem| Error::Operands {
        operator: name,
        problem,
        at: call.origin,
    })?;

    let (mut size, mut executor) = (0u64, 0usize);
    words.push((&raw mut size).cast::<c_void>());
    words.push((&raw mut executor).cast::<c_void>());
    // SAFETY: there is a word of the right type for each parameter, and the handles are live.
    let plan = || unsafe { ffi::plan(operator, &words.values) };
    with_device(device, || cann::call(first, plan))??;

    let mut unused = Some(executor);
    let queued =
        call.submit_with_scratch(Label::Operator(name), size as usize, |raw, workspace| {
            let (workspace, stream) = (workspace.expose_provenance(), StreamHandle(raw.handle));
            scope::queuing(call, raw, graph, || {
                unused = None;
                // SAFETY: the executor is fresh, and this takes it. The operands and the workspace are
                // kept and ordered for the work, and the caller answers for what it does with them.
                cann::call(name, || unsafe {
                    ffi::run(operator, workspace, size, executor, stream)
                })
            })
        });
    let Some(executor @ 1..) = unused else {
        return queued;
    };
    // SAFETY: no phase two has taken it.
    let discard = || unsafe { ffi::discard(operator, executor) }.map(|()| 0);
    queued.and(with_device(device, || cann::call(name, discard))?)
}

/// A kernel's function on the operator's device, and what keeps that loaded.
pub struct Function(
    RawFunction,
    #[expect(dead_code, reason = "it is held for its drop")] Code,
);

impl<'a, S> Parameter<'a> for &Kernel<S> {
    type Kept = Function;

    fn keep(self, operands: &mut Operands<'a>) -> Result<Function> {
        require!(
            "operators!",
            !self.code.kernel_type().is_cooperative(),
            "the blocks of kernel `{}` wait for each other, so only `launch!` can launch it",
            self.name()
        );
        let function = RawFunction(self.code.function(operands.device)?);
        Ok(Function(function, self.code.clone()))
    }
}

impl Kept for Function {
    type C = ascend_sys::aclrtFuncHandle;

    fn lower(&self, _: &mut Handles<'_>) -> Self::C {
        self.0.0
    }
}
