//! What stands behind CANN's names in C++: the back end to call, and the text of the last error.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

use ascend_core::Origin;
use ascend_sys::{ACL_ERROR_API_NOT_SUPPORT, ACL_SUCCESS, aclError};
use once_cell::sync::OnceCell;

use super::executors::ascendDestroyExecutor;
use super::scope;
use crate::driver::Backend;
use crate::{Error, Result};

thread_local! {
    /// The last failure's code, until its text is taken, and that text.
    static FAILURE: RefCell<(Option<aclError>, CString)> = RefCell::default();
}

/// The back end of this thread's C++ code.
pub(super) fn backend() -> Result<Backend> {
    static MACHINE: OnceCell<Backend> = OnceCell::new();
    match scope::current(|scope| scope.device.0.context.backend) {
        Some(backend) => Ok(backend),
        None => MACHINE.get_or_try_init(Backend::of_machine).copied(),
    }
}

/// Tells the mock whose task may come next. Gives 0 for CANN, 1 for the mock, and 2 for no back end.
pub(super) fn begin_call() -> usize {
    let line = scope::current(|scope| scope.origin).flatten();
    let origin = Origin::default();
    Origin { line, ..origin }.announce();
    backend().map_or(2, |backend| backend.is_mock().into())
}

/// The address of the function of this name, or 0.
pub(super) fn find(name: &str) -> usize {
    let found = backend().and_then(|backend| match name {
        "aclDestroyAclOpExecutor" => Ok(ascendDestroyExecutor as *mut _),
        "aclGetRecentErrMsg" => Ok(ascendGetRecentErrMsg as *mut _),
        _ => backend.api.address(name).map_err(Error::Backend),
    });
    found.map_or_else(
        |why| {
            set_error(ACL_ERROR_API_NOT_SUPPORT, why.to_string().as_bytes());
            0
        },
        <*mut _>::expose_provenance,
    )
}

/// Takes over the text of a call that has just failed.
pub(super) fn note_failure(code: aclError) {
    let text = text_of_cann();
    if let Some(text) = &text {
        set_error(code, text.as_bytes());
    }
    scope::note_fault(&failure("", code, text));
}

pub(super) fn set_error(code: aclError, text: &[u8]) {
    let text = String::from_utf8_lossy(text).replace('\0', "\\0");
    let text = CString::new(text).unwrap_or_default();
    // A thread that is ending has nowhere to keep the text, but still gets the code.
    let _ = FAILURE.try_with(|kept| kept.replace((Some(code), text)));
}

fn text_of_cann() -> Option<String> {
    // SAFETY: the text is null or a C string that lives until this thread's next call.
    let text = unsafe { CStr::from_ptr(backend().ok()?.api.aclGetRecentErrMsg().as_ref()?) };
    Some(text.to_string_lossy().trim().into())
}

#[unsafe(no_mangle)]
extern "C" fn ascendGetRecentErrMsg() -> *const c_char {
    if let Some(text) = text_of_cann() {
        set_error(ACL_SUCCESS, text.as_bytes());
    }
    let take = |kept: &RefCell<(Option<aclError>, CString)>| {
        let (code, text) = &mut *kept.borrow_mut();
        code.take().map(|_| text.as_ptr())
    };
    FAILURE.try_with(take).ok().flatten().unwrap_or_default()
}

/// Calls one phase of an operator of C++, and turns its code or its exception into an error.
pub(super) fn call(
    name: &'static str,
    phase: impl FnOnce() -> Result<aclError, cxx::Exception>,
) -> Result<()> {
    FAILURE.with_borrow_mut(|(code, _)| *code = None);
    match phase() {
        Ok(ACL_SUCCESS) => Ok(()),
        Ok(code) => {
            // A failure with another code is one that the operator got over.
            let text = FAILURE.with_borrow_mut(|(kept, text)| {
                (kept.take() == Some(code)).then(|| text.to_string_lossy().into())
            });
            Err(failure(name, code, text.or_else(text_of_cann)))
        }
        Err(exception) => Err(Error::Exception {
            call: name,
            message: exception.what().into(),
        }),
    }
}

fn failure(call: &'static str, code: aclError, text: Option<String>) -> Error {
    Error::of_call(call, code, text.unwrap_or_else(|| "no details".into()))
}
