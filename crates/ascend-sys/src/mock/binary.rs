//! Loading of binaries, which on the mock are what its own compiler made.

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::io::Write;
use std::sync::{Arc, Mutex, PoisonError};

use ascend_core::aicore::{KernelType, NativeKernel};
use ascend_core::{Chip, Context, Error, Fault, Kernel};
use libloading::Library;

use super::compiler::{ENTRY_PREFIX, HALVES, TYPE_PREFIX};
use super::{Function, give, status};
use crate::*;

/// What an `aclrtBinHandle` of the mock points at.
struct Binary {
    library: Arc<Library>,
    /// The cube cores' code, if a mixed kernel was built for each type of core.
    cube_half: Option<Arc<Library>>,
    is_for_ai_cpu: bool,
    functions: Mutex<HashMap<String, Box<Function>>>,
}

/// A kernel, and the library that holds its code.
struct Compiled {
    kernel: NativeKernel,
    _library: Arc<Library>,
    _cube_half: Option<Arc<Library>>,
}

impl Kernel for Compiled {
    fn name(&self) -> &str {
        self.kernel.name()
    }

    fn unit(&self) -> ascend_core::Unit {
        self.kernel.unit()
    }

    fn on_ai_core(&self) -> Option<&NativeKernel> {
        Some(&self.kernel)
    }

    fn run(
        &self,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &std::sync::atomic::AtomicBool,
    ) -> Result<(), Fault> {
        self.kernel.run(chip, blocks, args, stop)
    }
}

/// # Safety
///
/// Loading a shared object runs its initialisers.
unsafe fn open(bytes: &[u8]) -> Result<Library, Box<dyn std::error::Error>> {
    if !bytes
        .windows(ENTRY_PREFIX.len())
        .any(|part| part == ENTRY_PREFIX.as_bytes())
    {
        return Err("it has no kernel that was built for the mock. The mock cannot run an NPU's machine code: compile the source for it".into());
    }
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { Library::new(file.path()) }?)
}

/// The two libraries of a binary that has one for each type of core.
fn halves(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (both, first) = bytes.strip_suffix(HALVES)?.split_last_chunk()?;
    both.split_at_checked(usize::from_le_bytes(*first))
}

pub(crate) unsafe extern "C" fn aclrtBinaryLoadFromData(
    data: *const c_void,
    size: usize,
    options: *const aclrtBinaryLoadOptions,
    binary: *mut aclrtBinHandle,
) -> aclError {
    let load = || {
        Context::current()?;
        if data.is_null() {
            return Err(Error::Invalid("the binary is null".into()));
        }
        // SAFETY: CANN's contract: `data` holds that many bytes, of code that the caller trusts.
        let bytes = unsafe { std::slice::from_raw_parts(data.cast(), size) };
        let load = |bytes| {
            // SAFETY: as above.
            unsafe { open(bytes) }
                .map_err(|why| Error::Invalid(format!("cannot load the binary: {why}")))
        };
        let (library, cube_half) = match halves(bytes) {
            Some((vector, cube)) => (load(vector)?, Some(Arc::new(load(cube)?))),
            None => (load(bytes)?, None),
        };
        // SAFETY: CANN's contract: the list is null, or has that many options.
        let is_for_ai_cpu = unsafe {
            options.as_ref().is_some_and(|list| {
                (0..list.numOpt).any(|at| {
                    (*list.options.add(at)).r#type == ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE
                })
            })
        };
        Ok(Box::into_raw(Box::new(Binary {
            is_for_ai_cpu,
            library: Arc::new(library),
            cube_half,
            functions: Mutex::default(),
        }))
        .cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(binary, load) }
}

pub(crate) unsafe extern "C" fn aclrtBinaryGetFunction(
    binary: aclrtBinHandle,
    name: *const c_char,
    function: *mut aclrtFuncHandle,
) -> aclError {
    // SAFETY: CANN's contract.
    unsafe { find_function(binary, name, false, function) }
}

pub(crate) unsafe extern "C" fn aclrtRegisterCpuFunc(
    binary: aclrtBinHandle,
    symbol: *const c_char,
    _name: *const c_char,
    function: *mut aclrtFuncHandle,
) -> aclError {
    // SAFETY: CANN's contract.
    unsafe { find_function(binary, symbol, true, function) }
}

/// # Safety
///
/// As for `aclrtBinaryGetFunction`.
unsafe fn find_function(
    binary: aclrtBinHandle,
    name: *const c_char,
    on_ai_cpu: bool,
    function: *mut aclrtFuncHandle,
) -> aclError {
    let find = || {
        // SAFETY: CANN's contract: the handle is null or a live binary.
        let (Some(binary), false) = (unsafe { binary.cast::<Binary>().as_ref() }, name.is_null())
        else {
            return Err(Error::Invalid("the binary or the name is null".into()));
        };
        if binary.is_for_ai_cpu != on_ai_cpu {
            let why = "a binary for the AI CPU, and no other, takes aclrtRegisterCpuFunc";
            return Err(Error::Invalid(why.into()));
        }
        // SAFETY: CANN's contract: it is a C string.
        let name = unsafe { CStr::from_ptr(name) }
            .to_string_lossy()
            .into_owned();
        // SAFETY: the mock's compiler gives this prefix only to entries.
        let entry = unsafe { binary.library.get(format!("{ENTRY_PREFIX}{name}").as_str()) };
        let missing = |_| Error::Invalid(format!("the binary has no kernel {name:?}"));
        // SAFETY: and this one only to their types.
        let kernel_type = unsafe {
            let symbol = format!("{TYPE_PREFIX}{name}");
            **binary
                .library
                .get::<*const KernelType>(symbol.as_str())
                .map_err(missing)?
        };
        let entry = *entry.map_err(missing)?;
        // SAFETY: our `kernel_operator.h` keeps to the table, and the library stays loaded.
        let mut kernel = unsafe { NativeKernel::new(name.clone(), entry, kernel_type) };
        if let Some(half) = &binary.cube_half {
            // SAFETY: as for the other half.
            unsafe {
                kernel.set_cube_half(
                    *half
                        .get(format!("{ENTRY_PREFIX}{name}").as_str())
                        .map_err(missing)?,
                )
            };
        }
        let compiled = Compiled {
            kernel,
            _library: binary.library.clone(),
            _cube_half: binary.cube_half.clone(),
        };
        let mut functions = binary
            .functions
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let kept = functions
            .entry(name)
            .or_insert_with(|| super::kernel::function(compiled, on_ai_cpu));
        Ok(std::ptr::from_ref::<Function>(kept).cast_mut().cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(function, find) }
}

pub(crate) unsafe extern "C" fn aclrtBinaryUnLoad(binary: aclrtBinHandle) -> aclError {
    status(|| {
        if binary.is_null() {
            return Err(Error::Invalid("the binary is null".into()));
        }
        // SAFETY: CANN's contract: the binary is live, and is not used again.
        drop(unsafe { Box::from_raw(binary.cast::<Binary>()) });
        Ok(())
    })
}
