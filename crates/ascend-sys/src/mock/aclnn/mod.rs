//! The two phases of each operator in the list, answered by `ascend_core::ops`.

mod argument;
mod inspect;
mod meta;

use std::ffi::{c_char, c_void};
use std::ptr::NonNull;

use ascend_core::Stream;
use ascend_core::ops::{self, Plan, Refusal, Support};

use super::{refuse, with_stream};
use crate::aclnn::*;
use crate::*;
use argument::Argument;
pub(crate) use inspect::*;
pub(crate) use meta::*;

/// The code of a refused call, and why.
type Failure = (aclnnStatus, String);

macro_rules! phases {
    ($($(#[$doc:meta])* fn $name:ident($($param:ident: $type:ty),*) = $plan:ident;)*) => {
        /// The address of the mock's function with this name.
        pub(crate) fn operator_symbol(name: &str) -> Option<NonNull<c_void>> {
            let operator = name.strip_suffix("GetWorkspaceSize");
            let (plan, run): (*mut c_void, Run) = match operator.unwrap_or(name) {
                $(stringify!($name) => {
                    unsafe extern "C" fn plan($($param: $type,)* size: *mut u64, executor: *mut *mut aclOpExecutor) -> aclnnStatus {
                        // SAFETY: CANN's contract for the arguments and the two results.
                        unsafe {
                            phase_one(stringify!($name), size, executor, || {
                                // An operator with no row does not compile.
                                const ROW: &Support = &ops::by_chip::$name;
                                let chip = ROW.chip().map_err(failure)?;
                                ops::$plan($(
                                    $param.read_for(stringify!($param), const { ROW.of_parameter(stringify!($param)) }, chip)?
                                ),*).map_err(failure)
                            })
                        }
                    }
                    unsafe extern "C" fn run(workspace: *mut c_void, size: u64, executor: *mut aclOpExecutor, stream: aclrtStream) -> aclnnStatus {
                        // SAFETY: CANN's contract for the arguments.
                        unsafe { phase_two(stringify!($name), workspace, size, executor, stream) }
                    }
                    (plan as *mut c_void, run)
                })*
                _ => return None,
            };
            NonNull::new(if operator.is_some() { plan } else { run as *mut c_void })
        }
    };
}

with_operators!(phases);

fn failure(refusal: Refusal) -> Failure {
    match refusal {
        Refusal::Invalid(why) => (ACLNN_ERR_PARAM_INVALID, why),
        Refusal::Tiling(why) => (ACLNN_ERR_INNER_TILING_ERROR, why),
        Refusal::Chip(_) => (ACLNN_ERR_RUNTIME_ERROR, refusal.to_string()),
    }
}

#[cold]
fn fail(name: &str, (code, why): Failure) -> aclnnStatus {
    refuse(code, &format!("{name}: {why}"))
}

/// # Safety
///
/// `size` and `executor` are null or valid for a write.
unsafe fn phase_one(
    name: &str,
    size: *mut u64,
    executor: *mut *mut aclOpExecutor,
    plan: impl FnOnce() -> Result<Box<Plan>, Failure>,
) -> aclnnStatus {
    if size.is_null() || executor.is_null() {
        let why = "the place for the workspace's size or for the executor is null";
        return fail(name, (ACLNN_ERR_PARAM_NULLPTR, why.into()));
    }
    match plan() {
        // SAFETY: the caller's promise.
        Ok(plan) => unsafe {
            size.write(plan.workspace_size() as u64);
            executor.write(Box::into_raw(plan).cast());
            ACL_SUCCESS
        },
        Err(failure) => fail(name, failure),
    }
}

/// Takes the executor, whether or not the operator is queued.
///
/// # Safety
///
/// `executor` is null, or from a first phase and not used since. `stream` is null or live. Nothing
/// races with the operator.
unsafe fn phase_two(
    name: &'static str,
    workspace: *mut c_void,
    size: u64,
    executor: *mut aclOpExecutor,
    stream: aclrtStream,
) -> aclnnStatus {
    if executor.is_null() {
        return fail(
            name,
            (ACLNN_ERR_PARAM_NULLPTR, "the executor is null".into()),
        );
    }
    // SAFETY: the caller's promise.
    let plan = unsafe { Box::from_raw(executor.cast::<Plan>()) };
    let (needed, given) = (
        plan.workspace_size() as u64,
        if workspace.is_null() { 0 } else { size },
    );
    if given < needed {
        let why =
            format!("the first phase asked for a workspace of {needed} bytes, but it has {given}");
        return fail(name, (ACLNN_ERR_PARAM_INVALID, why));
    }
    let submit = |stream: &Stream| {
        ascend_core::Plant::at_call(false)?;
        // SAFETY: the caller's promise.
        stream.submit(unsafe { plan.bind(name, stream.device().id(), workspace.cast()) })
    };
    // SAFETY: the caller's promise.
    match unsafe { with_stream(stream, submit) } {
        Ok(()) => ACL_SUCCESS,
        Err(error) => fail(name, (ACLNN_ERR_RUNTIME_ERROR, error.to_string())),
    }
}
