//! The two back ends, and the choice between them.

use std::ffi::CStr;
use std::panic::Location;
use std::ptr;

use ascend_sys::{ACL_ERROR_REPEAT_INITIALIZE, ACL_SUCCESS, Api, aclError, cann};

use crate::{Error, Result};

const USE_THE_MOCK: &str = "To run without a card, set ASCEND_BACKEND=mock";

/// Which back end the machine's devices have.
pub struct Choice {
    /// Whether it is the mock, and not CANN.
    pub is_mock: bool,
    /// The words that follow "because".
    pub why: String,
}

impl Choice {
    /// Chooses.
    ///
    /// # Errors
    ///
    /// [`Error::Backend`] if `ASCEND_BACKEND` names no back end.
    pub fn of_machine() -> Result<Self> {
        let forced = std::env::var_os("ASCEND_BACKEND").unwrap_or_default();
        let (is_mock, why) = match forced.to_str() {
            Some(name @ ("mock" | "cann")) => (name == "mock", format!("ASCEND_BACKEND is {name}")),
            Some("") => match cann::sign() {
                Some(sign) => (false, sign),
                None => (true, "the machine has neither an NPU nor CANN".into()),
            },
            _ => {
                return Err(Error::Backend(format!(
                    "ASCEND_BACKEND is {forced:?}; it must be \"cann\" or \"mock\""
                )));
            }
        };
        Ok(Self { is_mock, why })
    }
}

/// Who answers the calls.
#[derive(Clone, Copy)]
pub(crate) struct Backend {
    pub(crate) api: &'static Api,
}

impl Backend {
    pub(crate) fn mock() -> Self {
        Self { api: Api::mock() }
    }

    /// The back end of the machine's devices.
    pub(crate) fn of_machine() -> Result<Self> {
        let Choice { is_mock, why } = Choice::of_machine()?;
        if is_mock {
            return Ok(Self::mock());
        }
        let api = Api::cann().map_err(|error| {
            Error::Backend(format!(
                "{error}. CANN is the back end because {why}; `ascend-smi` says more. {USE_THE_MOCK}"
            ))
        })?;
        Ok(Self { api })
    }

    #[inline]
    pub(crate) fn is_mock(self) -> bool {
        self.api.is_mock()
    }

    /// Fails unless the machine has a device with this index.
    #[track_caller]
    pub(crate) fn check_index(self, index: usize) -> Result<()> {
        const NO_CARD: &str =
            "Check the driver with `npu-smi info`, and that a container is given its card";
        let backend = if self.is_mock() { "the mock" } else { "CANN" };
        match self.device_count() {
            Ok(count) if index < count => Ok(()),
            Ok(0) => Err(Error::Backend(format!(
                "CANN finds no NPU. {NO_CARD}. {USE_THE_MOCK}"
            ))),
            Ok(count) => Err(Error::NoSuchDevice {
                index,
                count,
                backend,
                at: Location::caller(),
            }),
            Err(Error::Cann {
                call,
                code,
                message,
            }) => {
                let message = format!("{message}\n{NO_CARD}. {USE_THE_MOCK}");
                Err(Error::Cann {
                    call,
                    code,
                    message,
                })
            }
            Err(error) => Err(error),
        }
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

    /// The device of this thread's current context.
    pub(crate) fn current_device(self) -> Option<usize> {
        let mut device = 0;
        // SAFETY: the out parameter is valid.
        let code = unsafe { self.api.aclrtGetDevice(&mut device) };
        self.check("aclrtGetDevice", code)
            .ok()
            .map(|()| device as usize)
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
        if let Some(why) = self.api.why_missing(call) {
            return Error::Backend(why);
        }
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
        Error::of_call(call, code, message)
    }
}
