//! C++ calls a composite operator of Rust's.
//!
//! The caller's stream and memory stay its own. The work goes to that stream untracked, as the work of
//! any `aclnn` operator does: nothing waits for it, and its faults are for the caller to collect.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use ascend_sys::*;

use super::export::Declaration;
use super::tensor::Described;
use super::untracked::Untracked;
use super::{cann, executors, scope};
use crate::driver::{Context, RawStream, Tenure, panic_message, refuse_in_callback};
use crate::raw::STORAGE_ALIGN;
use crate::sync::lock;
use crate::tensor::View;
use crate::{DType, Device, Dispatch, Element, Error, Executor, Result, Tensor};

/// A tensor that phase one was given.
struct Argument {
    name: &'static str,
    addresses: Range<usize>,
    is_written: bool,
}

/// Phase one, for one choice of the operator's element type.
#[doc(hidden)]
pub struct Recording {
    executor: Executor,
    arguments: RefCell<Vec<Argument>>,
    /// The tensor that ended it, its element type, and the one that was wanted.
    misfit: Cell<Option<(&'static str, DType, DType)>>,
}

/// What lies between the two phases.
pub(super) struct Prepared {
    pub(super) name: &'static str,
    arguments: Vec<Argument>,
    work: Untracked,
}

pub(super) fn null(name: &str) -> Error {
    Error::Cann {
        call: "reading an argument",
        code: ACLNN_ERR_PARAM_NULLPTR,
        message: format!("`{name}` is null"),
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

#[doc(hidden)]
impl Recording {
    pub fn executor(&self) -> &Executor {
        &self.executor
    }

    /// Fails if the composite has replaced one of its tensors.
    #[track_caller]
    pub fn finish(&self, name: &'static str, parameters: &[Option<&View>]) -> Result<()> {
        let views = Vec::from_iter(parameters.iter().copied().flatten());
        self.executor.check_arguments(name, views.into_iter())
    }

    /// # Safety
    ///
    /// `tensor` is null or a live handle.
    pub(super) unsafe fn argument<T: Element>(
        &self,
        name: &'static str,
        tensor: *const aclTensor,
        is_written: bool,
    ) -> Result<Tensor<T>> {
        if tensor.is_null() {
            return Err(null(name));
        }
        let backend = self.executor.device().0.context.backend;
        // SAFETY: the caller's promise.
        let it = unsafe { Described::read(backend, name, tensor) }?;
        if it.dtype != T::DTYPE {
            self.misfit.set(Some((name, it.dtype, T::DTYPE)));
            return Err(wrong_type(name, it.dtype, &[T::DTYPE]));
        }
        let (addresses, arguments) = (it.addresses(), &mut *self.arguments.borrow_mut());
        let clashes = |other: &&Argument| {
            (is_written || other.is_written) && overlap(&addresses, &other.addresses)
        };
        if let Some(other) = arguments.iter().find(clashes) {
            return Err(Error::Invalid(format!(
                "`{}` and `{name}` overlap in memory, and one of them is written; give that its own",
                other.name
            )));
        }
        arguments.push(Argument {
            name,
            addresses,
            is_written,
        });
        Ok(Tensor::new(self.executor.argument(it.layout.at_start())))
    }
}

fn wrong_type(name: &str, given: DType, wanted: &[DType]) -> Error {
    let wanted = Vec::from_iter(wanted.iter().map(DType::to_string)).join(" or ");
    Error::Invalid(format!("`{name}` is {given}, but must be {wanted}"))
}

/// Runs what C++ has called, and turns an error or a panic into a code and a text.
pub(super) fn at_border(name: &str, body: impl FnOnce() -> Result<()>) -> aclnnStatus {
    let (code, text) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return ACL_SUCCESS,
        Ok(Err(error)) => {
            scope::note_fault(&error);
            let code = error.code().unwrap_or(match error {
                Error::Exception { .. } | Error::Compile { .. } | Error::Backend(_) => {
                    ACLNN_ERR_INNER
                }
                _ => ACLNN_ERR_PARAM_INVALID,
            });
            (code, format!("{name}: {error}"))
        }
        Err(panic) => {
            let text = format!("{name} panicked: {}", panic_message(&*panic));
            // The payload's destructor could panic in turn.
            std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(panic))));
            (ACLNN_ERR_INNER, text)
        }
    };
    cann::set_error(code, text.as_bytes());
    code
}

/// The index of the device whose context is current, and that context.
fn current_context() -> Result<(i32, aclrtContext)> {
    refuse_in_callback()?;
    let backend = cann::backend()?;
    let (api, mut index, mut context) = (backend.api, 0, std::ptr::null_mut());
    // SAFETY: the out parameters are valid.
    unsafe {
        backend.check(
            "aclrtGetCurrentContext",
            api.aclrtGetCurrentContext(&mut context),
        )?;
        backend.check("aclrtGetDevice", api.aclrtGetDevice(&mut index))?;
    }
    Ok((index, context))
}

fn current_device() -> Result<Device> {
    /// Those that only C++ has opened. Their kernels stay loaded, as CANN's own operators' do.
    static KEPT: Mutex<BTreeMap<i32, Device>> = Mutex::new(BTreeMap::new());

    let (index, _) = current_context()?;
    let chosen = scope::current(|scope| scope.device.clone());
    match chosen.filter(|device| device.0.context.device == index) {
        Some(device) => Ok(device),
        None => {
            let kept = &mut *lock(&KEPT);
            let device = kept
                .get(&index)
                .cloned()
                .map_or_else(|| Device::new(index as usize), Ok)?;
            Ok(kept.entry(index).or_insert(device).clone())
        }
    }
}

/// `record` runs the composite in one of its `forms`, which differ in their element types.
///
/// # Safety
///
/// `size` and `executor` are null or valid for a write.
pub unsafe fn phase_one<Form: Copy>(
    declaration: &Declaration,
    size: *mut u64,
    executor: *mut *mut aclOpExecutor,
    forms: &[Form],
    record: impl Fn(Form, &Recording) -> Result<()>,
) -> aclnnStatus {
    let name = declaration.name;
    at_border(name, || {
        declaration.expect_agreed()?;
        // SAFETY: the caller's promise.
        let (size, executor) = unsafe { (size.as_mut(), executor.as_mut()) };
        let executor = executor.ok_or_else(|| null("executor"))?;
        *executor = std::ptr::null_mut();
        let size = size.ok_or_else(|| null("workspaceSize"))?;

        let device = current_device()?;
        let recording = first_to_fit(&device, forms, record)?;
        let arguments = recording.arguments.into_inner();
        let memory = arguments.iter().map(|it| it.addresses.clone());
        let work = Untracked::new(device, recording.executor.program.take(), memory)?;
        *size = work.workspace_size() as u64;
        *executor = executors::keep(Prepared {
            name,
            arguments,
            work,
        });
        Ok(())
    })
}

fn first_to_fit<Form: Copy>(
    device: &Device,
    forms: &[Form],
    record: impl Fn(Form, &Recording) -> Result<()>,
) -> Result<Recording> {
    let mut misfits = Vec::new();
    for &form in forms {
        let recording = Recording {
            executor: Executor::new(device),
            arguments: RefCell::default(),
            misfit: Cell::default(),
        };
        let recorded = record(form, &recording);
        match recording.misfit.get() {
            Some(misfit) => misfits.push((recording.arguments.borrow().len(), misfit)),
            None => return recorded.map(|()| recording),
        }
    }
    // The forms that came furthest tell what was meant.
    let furthest = misfits.iter().max_by_key(|(reached, _)| *reached);
    let &(_, (name, given, _)) = furthest.expect("an operator has a form");
    let there = misfits.iter().filter(|(_, misfit)| misfit.0 == name);
    let mut wanted = Vec::from_iter(there.map(|(_, misfit)| misfit.2));
    wanted.dedup();
    Err(wrong_type(name, given, &wanted))
}

/// Takes the executor, whether or not the work is queued.
///
/// # Safety
///
/// `stream` is null or live. The tensors of phase one and the workspace are memory of its device,
/// which stays allocated and is not raced for until the work has finished.
pub unsafe fn phase_two(
    name: &'static str,
    workspace: *mut c_void,
    size: u64,
    executor: *mut aclOpExecutor,
    stream: aclrtStream,
) -> aclnnStatus {
    at_border(name, || {
        if executor.is_null() {
            return Err(null("executor"));
        }
        let prepared = executors::take(executor, Some(name))?;
        prepared.check_workspace(workspace, size)?;
        // SAFETY: the caller's promise.
        unsafe {
            let stream = RawStream::adopt(&prepared.context()?, stream);
            prepared.work.queue(&stream, workspace)
        }
    })
}

impl Prepared {
    fn check_workspace(&self, workspace: *mut c_void, size: u64) -> Result<()> {
        let (needed, start) = (self.work.workspace_size(), workspace.addr());
        let given = if workspace.is_null() { 0 } else { size };
        let used = start..start.saturating_add(needed);
        let clash = self
            .arguments
            .iter()
            .find(|it| overlap(&used, &it.addresses));
        let problem = if given < needed as u64 {
            format!("phase one asked for a workspace of {needed} bytes, but it has {given}")
        } else if needed > 0 && !start.is_multiple_of(STORAGE_ALIGN) {
            format!("the workspace at {workspace:p} is not aligned to {STORAGE_ALIGN} bytes")
        } else if let Some(Argument { name, .. }) = clash {
            format!("the workspace overlaps `{name}`; give it memory of its own")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(problem))
    }

    /// The caller's context, which need not be the one that the device uses.
    fn context(&self) -> Result<Arc<Context>> {
        let (own, (index, current)) = (&self.work.device.0.context, current_context()?);
        if index != own.device {
            return Err(Error::Invalid(format!(
                "phase one was for {}, but device {index} is current",
                self.work.device.0.name
            )));
        }
        match current == own.handle {
            true => Ok(own.clone()),
            false => Context::open(own.backend, index, Tenure::Adopted(current)),
        }
    }
}
