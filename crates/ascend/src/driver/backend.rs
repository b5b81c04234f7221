//! The two back ends, and the choice between them.

use std::ffi::CStr;
use std::path::Path;
use std::ptr;

use ascend_sys::{ACL_ERROR_REPEAT_INITIALIZE, ACL_SUCCESS, Api, aclError, is_task_fault};

use crate::{Error, Result};

/// Who answers the calls.
#[derive(Clone, Copy)]
pub(crate) struct Backend {
    pub(crate) api: &'static Api,
    pub(crate) is_mock: bool,
}

impl Backend {
    pub(crate) const MOCK: Self = Self {
        api: Api::MOCK,
        is_mock: true,
    };

    /// The back end of the machine's devices.
    pub(crate) fn of_machine() -> Result<Self> {
        let has_cann = ["/dev/davinci_manager", "/usr/local/Ascend"].map(Path::new);
        let forced = std::env::var_os("ASCEND_BACKEND").unwrap_or_default();
        match forced.to_str() {
            Some("mock") => Ok(Self::MOCK),
            Some("") if !has_cann.iter().any(|path| path.exists()) => Ok(Self::MOCK),
            Some("" | "cann") => Err(Error::Backend(
                "this version cannot drive CANN; set ASCEND_BACKEND=mock to use the mock".into(),
            )),
            _ => Err(Error::Backend(format!(
                "ASCEND_BACKEND is {forced:?}; it must be \"cann\" or \"mock\""
            ))),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        if self.is_mock { "the mock" } else { "CANN" }
    }

    /// Starts the runtime, unless someone in the process has.
    pub(crate) fn start(self) -> Result<()> {
        // SAFETY: a null path asks for the default configuration.
        match self.check("aclInit", unsafe { self.api.aclInit(ptr::null()) }) {
            Err(error) if error.code() != Some(ACL_ERROR_REPEAT_INITIALIZE) => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) fn device_count(self) -> Result<usize> {
        self.start()?;
        let mut count = 0;
        // SAFETY: the out parameter is valid.
        let code = unsafe { self.api.aclrtGetDeviceCount(&mut count) };
        self.check("aclrtGetDeviceCount", code)?;
        Ok(count as usize)
    }

    /// Turns the code of a call that this thread just made into a `Result`.
    #[inline]
    pub(crate) fn check(self, call: &'static str, code: aclError) -> Result<()> {
        match code {
            ACL_SUCCESS => Ok(()),
            _ => Err(self.error(call, code)),
        }
    }

    #[cold]
    fn error(self, call: &'static str, code: aclError) -> Error {
        // SAFETY: the text is null or a C string that lives until this thread's next call.
        let message = unsafe {
            let text = self.api.aclGetRecentErrMsg();
            let text = if text.is_null() {
                c"no details"
            } else {
                CStr::from_ptr(text)
            };
            text.to_string_lossy().trim().to_owned()
        };
        match is_task_fault(code) {
            true => Error::Fault { code, message },
            false => Error::Cann {
                call,
                code,
                message,
            },
        }
    }
}
