//! The run-time compiler. The mock's binaries are shared objects for the host.

mod arrays;
mod extent;
mod host;
mod kernels;
mod tokens;
mod unit;
mod unsupported;

use std::ffi::{CStr, c_char, c_int};

use ascend_core::{Chip, Error};

pub use extent::Extent;
pub(super) use host::{ENTRY_PREFIX, TYPE_PREFIX};
pub use host::{compile, compile_for, compiler, compiler_version};
pub use kernels::{EntryPoint, kernels_in};
pub use tokens::{Token, closing, nesting, tokens};
pub(super) use unit::HALVES;
pub use unit::{Unit, bare_name};

use super::{give, refuse};
use crate::*;

const ARCHITECTURES: [&CStr; 2] = [c"--npu-arch=dav-2201", c"--npu-arch=dav-3510"];
/// Options that ask for what the mock always does.
const DEFAULTS: [&CStr; 2] = [c"-std=c++17", c"--cce-auto-sync"];
const MANUAL_SYNC: &CStr = c"--cce-auto-sync=off";

/// What an `aclrtcProg` of the mock points at.
#[derive(Default)]
struct Program {
    name: String,
    source: String,
    headers: Vec<(String, String)>,
    binary: Vec<u8>,
    /// With its closing zero.
    log: Vec<u8>,
}

pub(crate) unsafe extern "C" fn aclrtcCreateProg(
    program: *mut aclrtcProg,
    source: *const c_char,
    name: *const c_char,
    header_count: c_int,
    headers: *mut *const c_char,
    header_names: *mut *const c_char,
) -> aclError {
    let create = || {
        let lacks_headers = header_count != 0 && (headers.is_null() || header_names.is_null());
        if source.is_null() || name.is_null() || header_count < 0 || lacks_headers {
            return Err(Error::Invalid(
                "a program takes a source, a name, and a name and a text for each header".into(),
            ));
        }
        let text = |text| {
            // SAFETY: CANN's contract: all are C strings.
            unsafe { CStr::from_ptr(text) }
                .to_string_lossy()
                .into_owned()
        };
        // SAFETY: CANN's contract: both lists have that many.
        let header = |at| unsafe { (text(*header_names.add(at)), text(*headers.add(at))) };
        Ok(Box::into_raw(Box::new(Program {
            name: text(name),
            source: text(source),
            headers: (0..header_count as usize).map(header).collect(),
            log: vec![0],
            ..Program::default()
        }))
        .cast())
    };
    // SAFETY: CANN's contract for the out parameter.
    unsafe { give(program, create) }
}

/// # Safety
///
/// `program` is null, or live and used by this thread alone.
unsafe fn with_program(
    program: aclrtcProg,
    body: impl FnOnce(&mut Program) -> aclError,
) -> aclError {
    // SAFETY: the caller's promise.
    let program = unsafe { program.cast::<Program>().as_mut() };
    program.map_or_else(
        || refuse(ACL_ERROR_RTC_INVALID_PROG, "the program is null"),
        body,
    )
}

pub(crate) unsafe extern "C" fn aclrtcCompileProg(
    program: aclrtcProg,
    option_count: c_int,
    options: *mut *const c_char,
) -> aclError {
    // SAFETY: CANN's contract: there are that many C strings.
    let option = |at| unsafe { CStr::from_ptr(*options.offset(at as isize)) };
    let others = (0..option_count)
        .map(option)
        .filter(|option| !DEFAULTS.contains(option) && *option != MANUAL_SYNC);
    let auto_sync = (0..option_count).all(|at| option(at) != MANUAL_SYNC);
    let chip = match others.collect::<Vec<_>>()[..] {
        [option] if option == ARCHITECTURES[0] => Chip::ASCEND_910B1,
        [option] if option == ARCHITECTURES[1] => Chip::ASCEND_950,
        _ => {
            let why = format!(
                "the mock takes one of {ARCHITECTURES:?}, any of {DEFAULTS:?}, and {MANUAL_SYNC:?}"
            );
            return refuse(ACL_ERROR_RTC_INVALID_OPTION, &why);
        }
    };
    let compile = |Program {
                       name,
                       source,
                       headers,
                       ..
                   }: &Program| {
        Unit {
            name,
            source,
            headers,
            auto_sync,
        }
        .compile(chip)
    };
    let build = |program: &mut Program| match compile(program) {
        Ok(binary) => {
            program.binary = binary;
            ACL_SUCCESS
        }
        Err(log) => {
            program.log = format!("{log}\0").into_bytes();
            refuse(ACL_ERROR_RTC_COMPILATION, "the program does not compile")
        }
    };
    // SAFETY: CANN's contract for the handle.
    unsafe { with_program(program, build) }
}

macro_rules! outputs {
    ($($field:ident: $size:ident, $read:ident;)*) => {$(
        pub(crate) unsafe extern "C" fn $size(program: aclrtcProg, size: *mut usize) -> aclError {
            // SAFETY: CANN's contract for the handle and the out parameter.
            unsafe { with_program(program, |program| give(size, || Ok(program.$field.len()))) }
        }

        pub(crate) unsafe extern "C" fn $read(program: aclrtcProg, out: *mut c_char) -> aclError {
            // SAFETY: CANN's contract: `out` has the size that the other call gave.
            unsafe {
                with_program(program, |program| {
                    out.copy_from(program.$field.as_ptr().cast(), program.$field.len());
                    ACL_SUCCESS
                })
            }
        }
    )*};
}
outputs! {
    binary: aclrtcGetBinDataSize, aclrtcGetBinData;
    log: aclrtcGetCompileLogSize, aclrtcGetCompileLog;
}

pub(crate) unsafe extern "C" fn aclrtcDestroyProg(program: *mut aclrtcProg) -> aclError {
    // SAFETY: CANN's contract: it points at a live program, which is not used again.
    drop(unsafe { Box::from_raw(program.replace(std::ptr::null_mut()).cast::<Program>()) });
    ACL_SUCCESS
}
