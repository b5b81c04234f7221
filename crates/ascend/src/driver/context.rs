//! One user's hold on a context.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ascend_sys::{ACL_HBM_MEM, Api, aclError, aclrtContext, aclrtDevAttr};

use super::event::EventPool;
use super::peer::Peers;
use super::{Backend, call};
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

/// The most errors from `Drop` that are kept until someone asks.
const MAX_DEFERRED: usize = 64;

/// On what terms a context is held.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tenure {
    /// It is the device's default context, which CANN ends when its last user resets the device. Other
    /// CANN users in the process have it too, so streams and memory can pass between them and us.
    Shared,
    /// As `Shared`, and the device ends with it.
    PrivateMock,
    /// Its owner keeps it alive, and ends it.
    Adopted(aclrtContext),
}

pub(crate) struct Context {
    pub(crate) backend: Backend,
    pub(crate) device: i32,
    pub(super) events: EventPool,
    pub(super) peers: Peers,
    /// Whether a fault stops all its streams.
    pub(super) stops: AtomicBool,
    pub(crate) handle: aclrtContext,
    tenure: Tenure,
    deferred: Mutex<Vec<Error>>,
}

// SAFETY: CANN lets any thread make a context current, and several at once.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub(crate) fn open(backend: Backend, device: i32, tenure: Tenure) -> Result<Arc<Self>> {
        let (api, mut handle) = (backend.api, ptr::null_mut());
        if let Tenure::Adopted(theirs) = tenure {
            handle = theirs;
        } else {
            backend.start()?;
            let theirs = current(api);
            // SAFETY: the out parameter is valid.
            let opened = unsafe {
                backend.check("aclrtSetDevice", api.aclrtSetDevice(device))?;
                backend.check(
                    "aclrtGetCurrentContext",
                    api.aclrtGetCurrentContext(&mut handle),
                )
            };
            restore(api, theirs);
            opened?;
        }
        Ok(Arc::new(Self {
            backend,
            device,
            events: EventPool::default(),
            peers: Peers::default(),
            stops: AtomicBool::new(false),
            handle,
            tenure,
            deferred: Mutex::default(),
        }))
    }

    /// Runs `body` with this context current, and checks the code that it returns. A context that
    /// someone else had made current is current again afterwards.
    #[inline]
    pub(crate) fn call(
        &self,
        name: &'static str,
        body: impl FnOnce(&Api) -> aclError,
    ) -> Result<()> {
        super::refuse_in_callback()?;
        let (backend, api) = (self.backend, self.backend.api);
        let theirs = current(api);
        if theirs == self.handle {
            return backend.check(name, body(api));
        }
        self.make_current()?;
        let result = backend.check(name, body(api));
        restore(api, theirs);
        result
    }

    #[cold]
    fn make_current(&self) -> Result<()> {
        // SAFETY: our count on the device, or its owner, keeps the context alive.
        let code = unsafe { self.backend.api.aclrtSetCurrentContext(self.handle) };
        self.backend.check("aclrtSetCurrentContext", code)
    }

    pub(crate) fn soc_name(&self) -> Result<String> {
        let mut name = String::from("Ascend NPU");
        self.call("aclrtGetSocName", |api| {
            // SAFETY: the result is null or a C string that lives as long as the library.
            if let Some(text) = unsafe { api.aclrtGetSocName().as_ref().map(|t| CStr::from_ptr(t)) }
            {
                name = text.to_string_lossy().into_owned();
            }
            0
        })?;
        Ok(name)
    }

    pub(crate) fn attribute(&self, attribute: aclrtDevAttr) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the out parameter is valid.
        unsafe {
            call!(
                self,
                aclrtGetDeviceInfo(self.device as u32, attribute, &mut value)
            )
        }?;
        Ok(value as usize)
    }

    /// Where the hardware counts cross-core flags.
    pub(crate) fn hardware_sync_address(&self) -> Result<*mut std::ffi::c_void> {
        let mut address = ptr::null_mut();
        // SAFETY: the out parameter is valid.
        unsafe { call!(self, aclrtGetHardwareSyncAddr(&mut address)) }?;
        Ok(address)
    }

    /// The free and the total bytes of global memory.
    pub(crate) fn memory_info(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the out parameters are valid.
        unsafe { call!(self, aclrtGetMemInfo(ACL_HBM_MEM, &mut free, &mut total)) }?;
        Ok((free, total))
    }

    /// Keeps an error that arose in a `Drop`, for [`Context::take_deferred`].
    pub(crate) fn defer(&self, what: impl FnOnce() -> String, result: Result<()>) {
        if let Err(cause) = result {
            let (what, cause) = (what(), Arc::new(cause));
            let mut deferred = lock(&self.deferred);
            let error = Error::Dropped { what, cause };
            let is_new = deferred
                .iter()
                .all(|known| known.to_string() != error.to_string());
            if is_new && deferred.len() < MAX_DEFERRED {
                deferred.push(error);
            }
        }
    }

    /// Returns the oldest error that arose in a `Drop`.
    pub(crate) fn take_deferred(&self) -> Result<()> {
        let mut deferred = lock(&self.deferred);
        match deferred.is_empty() {
            true => Ok(()),
            false => Err(deferred.remove(0)),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.defer(|| "an event".into(), self.events.destroy_all(self));
        if !matches!(self.tenure, Tenure::Adopted(_)) {
            // SAFETY: everything that we made in the context held it, and so is gone.
            let reset = unsafe { call!(self, aclrtResetDevice(self.device)) };
            self.defer(|| "the device".into(), reset);
        }
        if self.tenure == Tenure::PrivateMock
            && let Ok(mock) = ascend_core::Device::get(self.device)
        {
            mock.remove_private();
        }
        while let Err(error) = self.take_deferred() {
            // No caller is left to return it to. A closed stderr is no reason to panic.
            let _ = std::panic::catch_unwind(|| eprintln!("ascend: {error}"));
        }
    }
}

/// This thread's current context, or null.
#[inline]
fn current(api: &Api) -> aclrtContext {
    let mut context = ptr::null_mut();
    // SAFETY: the out parameter is valid. With no context the call fails and leaves it null.
    if unsafe { api.aclrtGetCurrentContext(&mut context) } != 0 {
        // SAFETY: it takes no argument. Taking the text keeps it out of a later error's.
        unsafe { api.aclGetRecentErrMsg() };
    }
    context
}

fn restore(api: &Api, context: aclrtContext) {
    // SAFETY: CANN looks the handle up before it uses it, so one that has ended is only refused.
    if !context.is_null() && unsafe { api.aclrtSetCurrentContext(context) } != 0 {
        // SAFETY: as in `current`.
        unsafe { api.aclGetRecentErrMsg() };
    }
}
