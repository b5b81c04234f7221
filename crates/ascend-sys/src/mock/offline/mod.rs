//! Offline models: loading their stand-ins, describing them, and running them.

mod describe;
mod execute;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ascend_core::offline::Source;
use ascend_core::{Context, Error, OfflineModel, Plant};

use super::{outcome, refuse};
use crate::*;
pub(crate) use describe::*;
pub(crate) use execute::*;

/// The bytes of a model file's header.
const HEADER: usize = 256;

struct Loaded {
    model: Arc<OfflineModel>,
    context: usize,
    /// The batch size that was last set, or 0.
    batch: AtomicUsize,
}

/// A call's code, whose message has been kept. These calls have codes of their own.
struct Refused(aclError);

type Answer<T> = Result<T, Refused>;

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(outcome(Err(error)))
    }
}

fn refused(code: aclError, why: impl AsRef<str>) -> Refused {
    Refused(refuse(code, why.as_ref()))
}

fn null() -> Refused {
    refused(ACL_ERROR_INVALID_PARAM, "an argument is null")
}

/// As [`status`](super::status), or as [`release`](super::release) for a call that `frees`.
fn answer(frees: bool, body: impl FnOnce() -> Answer<()>) -> aclError {
    let planted = Plant::at_call(frees).map_err(Refused::from);
    let result = planted.and_then(|()| body());
    result.map_or_else(|Refused(code)| code, |()| ACL_SUCCESS)
}

/// Frees a handle that came from a `Box<T>`.
///
/// # Safety
///
/// It is null or such a handle, and is not used again.
unsafe fn free<T>(handle: *const T) -> aclError {
    if handle.is_null() {
        return null().0;
    }
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(handle.cast_mut()) });
    ACL_SUCCESS
}

fn models() -> MutexGuard<'static, BTreeMap<u32, Arc<Loaded>>> {
    static MODELS: Mutex<BTreeMap<u32, Arc<Loaded>>> = Mutex::new(BTreeMap::new());
    MODELS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn loaded(id: u32) -> Answer<Arc<Loaded>> {
    let why = format!("no loaded model has the id {id}");
    let found = models().get(&id).cloned();
    found.ok_or_else(|| refused(ACL_ERROR_GE_EXEC_MODEL_ID_INVALID, why))
}

/// As [`loaded`], for the calls that need the context which loaded it.
fn loaded_here(id: u32) -> Answer<Arc<Loaded>> {
    let (loaded, why) = (loaded(id)?, "the model was loaded in another context");
    match loaded.context == Context::current()?.id() {
        true => Ok(loaded),
        false => Err(refused(ACL_ERROR_RT_MODEL_CONTEXT, why)),
    }
}

fn load(source: &Source<'_>, name: String) -> Answer<u32> {
    static NEXT_ID: AtomicU32 = AtomicU32::new(1);
    let context = Context::current()?;
    let stand_in = context.device().stand_ins.find(source);
    let stand_in = stand_in.ok_or_else(|| without_stand_in(source))?;
    let loaded = Loaded {
        model: Arc::new(OfflineModel::load(context.device(), name, stand_in)?),
        context: context.id(),
        batch: AtomicUsize::new(0),
    };
    let id = NEXT_ID.fetch_add(1, Relaxed);
    models().insert(id, Arc::new(loaded));
    Ok(id)
}

/// What CANN says of something that is no model, or else that the mock cannot run it.
fn without_stand_in(source: &Source<'_>) -> Refused {
    let mut header = [0; HEADER];
    let read = match source {
        Source::Bytes(bytes) => (&**bytes).read_exact(&mut header),
        Source::File(path) => match path.is_file().then(|| File::open(path)) {
            Some(Ok(mut file)) => file.read_exact(&mut header),
            _ => {
                let why = format!("{} is not a file that can be read", path.display());
                return refused(ACL_ERROR_GE_EXEC_MODEL_PATH_INVALID, why);
            }
        },
    };
    match (read, header.starts_with(MODEL_MAGIC)) {
        (Err(_), _) => refused(
            ACL_ERROR_GE_EXEC_MODEL_DATA_SIZE_INVALID,
            "it is shorter than a model's header",
        ),
        (_, false) => refused(ACL_ERROR_GE_PARAM_INVALID, "it has no model's header"),
        (_, true) => refused(
            ACL_ERROR_FEATURE_UNSUPPORTED,
            "the mock cannot run a real offline model, whose format is the vendor's own; \
             register a stand-in for it with `Mock::register_model`, or run on a card",
        ),
    }
}

pub(crate) unsafe extern "C" fn aclmdlLoadFromFile(path: *const c_char, id: *mut u32) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract: a pointer that is not null is valid.
        let (path, id) = unsafe {
            let path = (!path.is_null()).then(|| CStr::from_ptr(path));
            path.zip(id.as_mut()).ok_or_else(null)?
        };
        #[cfg(unix)]
        let path: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(path.to_bytes());
        #[cfg(not(unix))]
        let path = &*path.to_string_lossy();
        let path = Path::new(path);
        load(&Source::file(path), path.display().to_string()).map(|new| *id = new)
    })
}

pub(crate) unsafe extern "C" fn aclmdlLoadFromMem(
    model: *const c_void,
    size: usize,
    id: *mut u32,
) -> aclError {
    answer(false, || {
        if model.is_null() || size == 0 {
            return Err(refused(ACL_ERROR_INVALID_PARAM, "the model has no bytes"));
        }
        // SAFETY: CANN's contract for the pointers.
        let (bytes, id) = unsafe { (std::slice::from_raw_parts(model.cast(), size), id.as_mut()) };
        let id = id.ok_or_else(null)?;
        load(&Source::Bytes(bytes.into()), format!("{size} bytes")).map(|new| *id = new)
    })
}

pub(crate) extern "C" fn aclmdlUnload(id: u32) -> aclError {
    answer(true, || {
        let loaded = loaded_here(id)?;
        models().remove(&id);
        Ok(loaded.model.unload()?)
    })
}
