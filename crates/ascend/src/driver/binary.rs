//! A binary that is loaded on a device, and the run-time compiler.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::sync::Arc;

use ascend_sys::*;

use super::{Backend, Context, call};
use crate::{Error, Result};

/// It holds its context, so that no reset of ours comes before its end.
pub(crate) struct RawBinary {
    context: Arc<Context>,
    handle: aclrtBinHandle,
    is_for_ai_cpu: bool,
    /// CANN may read them as late as the first use of a function.
    bytes: Vec<u8>,
}

/// A kernel, for as long as its binary is loaded.
#[derive(Clone, Copy)]
pub(crate) struct RawFunction(pub(crate) aclrtFuncHandle);

// SAFETY: any thread may use these handles, with their context current.
unsafe impl Send for RawBinary {}
// SAFETY: as above.
unsafe impl Sync for RawBinary {}
// SAFETY: as above.
unsafe impl Send for RawFunction {}
// SAFETY: as above.
unsafe impl Sync for RawFunction {}

impl RawBinary {
    /// Stands for the magic of a binary for the AI CPU, which has none.
    pub(crate) const AI_CPU: u32 = 0;

    /// # Safety
    ///
    /// `bytes` is a compiler's output, and the result is dropped only once its launches have ended.
    pub(crate) unsafe fn load(context: &Arc<Context>, magic: u32, bytes: Vec<u8>) -> Result<Self> {
        /// The mode for a binary in memory, whose kernels are registered one by one.
        const FROM_DATA: u32 = 2;

        let (r#type, value) = match magic {
            Self::AI_CPU => (ACL_RT_BINARY_LOAD_OPT_CPU_KERNEL_MODE, [FROM_DATA, 0, 0, 0]),
            _ => (ACL_RT_BINARY_LOAD_OPT_MAGIC, [magic, 0, 0, 0]),
        };
        let mut option = aclrtBinaryLoadOption { r#type, value };
        let options = aclrtBinaryLoadOptions {
            options: &mut option,
            numOpt: 1,
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the pointers are valid, and the caller answers for the bytes.
        unsafe {
            call!(
                context,
                aclrtBinaryLoadFromData(bytes.as_ptr().cast(), bytes.len(), &options, &mut handle)
            )
        }?;
        Ok(Self {
            context: context.clone(),
            handle,
            is_for_ai_cpu: magic == Self::AI_CPU,
            bytes,
        })
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn function(&self, name: &str) -> Result<RawFunction> {
        let (name, mut function) = (c_string(name, name)?, ptr::null_mut());
        // SAFETY: the binary is live, and the pointers are valid.
        unsafe {
            let (context, name) = (&self.context, name.as_ptr());
            match self.is_for_ai_cpu {
                true => call!(
                    context,
                    aclrtRegisterCpuFunc(self.handle, name, name, &mut function)
                ),
                false => call!(
                    context,
                    aclrtBinaryGetFunction(self.handle, name, &mut function)
                ),
            }
        }?;
        Ok(RawFunction(function))
    }
}

impl Drop for RawBinary {
    fn drop(&mut self) {
        // SAFETY: the promise made to `load`.
        let unloaded = unsafe { call!(self.context, aclrtBinaryUnLoad(self.handle)) };
        self.context.defer(|| "a kernel's binary".into(), unloaded);
    }
}

fn c_string(kernel: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| Error::Compile {
        kernel: kernel.into(),
        log: error.to_string(),
    })
}

type Sizer = unsafe fn(&Api, aclrtcProg, *mut usize) -> aclError;
type Reader = unsafe fn(&Api, aclrtcProg, *mut c_char) -> aclError;

impl Backend {
    /// Compiles with `aclrtc`, which needs no device.
    pub(crate) fn compile(
        self,
        name: &str,
        source: &str,
        headers: &[(String, String)],
        options: &[&str],
    ) -> Result<Vec<u8>> {
        let file = format!(
            "{}.asc",
            name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        );
        let (file, source) = (c_string(name, &file)?, c_string(name, source)?);
        let (names, texts) = headers
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
            .unzip();
        let [names, texts, options] = [names, texts, options.to_vec()].map(|list| {
            list.into_iter()
                .map(|text| c_string(name, text))
                .collect::<Result<Vec<_>>>()
        });
        let lists = [names?, texts?, options?];
        let [mut names, mut texts, mut options] = lists
            .each_ref()
            .map(|list| Vec::from_iter(list.iter().map(|text| text.as_ptr())));
        let (api, mut program) = (self.api, ptr::null_mut());
        let (count, names, texts) = match headers.len() {
            0 => (0, ptr::null_mut(), ptr::null_mut()),
            count => (count as _, names.as_mut_ptr(), texts.as_mut_ptr()),
        };
        // SAFETY: the pointers are valid, each output gets the room that it asks for, and the program
        // is destroyed last.
        unsafe {
            self.check(
                "aclrtcCreateProg",
                api.aclrtcCreateProg(
                    &mut program,
                    source.as_ptr(),
                    file.as_ptr(),
                    count,
                    texts,
                    names,
                ),
            )?;
            let read = |call, measure: Sizer, fill: Reader| {
                let mut size = 0;
                self.check(call, measure(api, program, &mut size))?;
                // A log's size may leave out its closing zero.
                let mut bytes = vec![0_u8; size + 1];
                self.check(call, fill(api, program, bytes.as_mut_ptr().cast()))?;
                Ok::<_, Error>(bytes)
            };
            let result = match self.check(
                "aclrtcCompileProg",
                api.aclrtcCompileProg(program, options.len() as _, options.as_mut_ptr()),
            ) {
                Ok(()) => read(
                    "aclrtcGetBinData",
                    Api::aclrtcGetBinDataSize,
                    Api::aclrtcGetBinData,
                )
                .map(|mut bytes| {
                    bytes.pop();
                    bytes
                }),
                Err(error) => {
                    let log = read(
                        "aclrtcGetCompileLog",
                        Api::aclrtcGetCompileLogSize,
                        Api::aclrtcGetCompileLog,
                    )
                    .unwrap_or_default();
                    let log = CStr::from_bytes_until_nul(&log)
                        .unwrap_or_default()
                        .to_string_lossy();
                    Err(Error::Compile {
                        kernel: name.into(),
                        log: format!("{error}\n{log}"),
                    })
                }
            };
            let destroyed = self.check("aclrtcDestroyProg", api.aclrtcDestroyProg(&mut program));
            result.and_then(|binary| destroyed.map(|()| binary))
        }
    }
}
