//! Offline models, their descriptions and their datasets.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use ascend_sys::*;

use super::{Context, RawStream, call};
use crate::{Error, Result};

/// A loaded model. It must be dropped only once its runs have ended.
pub(crate) struct RawOffline {
    context: Arc<Context>,
    id: u32,
}

/// An input or an output, as CANN describes it.
pub(crate) struct RawPort {
    pub(crate) name: String,
    pub(crate) data_type: aclDataType,
    /// A length that varies is negative.
    pub(crate) dims: Vec<i64>,
    /// What its buffer must have, for the largest batch.
    pub(crate) bytes: usize,
}

impl RawOffline {
    pub(crate) fn from_file(context: &Arc<Context>, path: &CStr) -> Result<Self> {
        let (context, mut id) = (context.clone(), 0);
        // SAFETY: the pointers are valid.
        unsafe { call!(context, aclmdlLoadFromFile(path.as_ptr(), &mut id)) }?;
        Ok(Self { context, id })
    }

    pub(crate) fn from_bytes(context: &Arc<Context>, bytes: &[u8]) -> Result<Self> {
        let (context, mut id, start) = (context.clone(), 0, bytes.as_ptr().cast());
        // SAFETY: the pointers are valid, and CANN is done with the bytes when it returns.
        unsafe { call!(context, aclmdlLoadFromMem(start, bytes.len(), &mut id)) }?;
        Ok(Self { context, id })
    }

    pub(crate) fn describe(&self) -> Result<Description<'_>> {
        let context = &*self.context;
        // SAFETY: it takes no argument.
        let handle = made(context, "aclmdlCreateDesc", |api| unsafe {
            api.aclmdlCreateDesc()
        })?;
        let description = Description { context, handle };
        // SAFETY: the description is live.
        unsafe { call!(context, aclmdlGetDesc(handle, self.id)) }?;
        Ok(description)
    }

    /// Sets the batch size for a run with `inputs`.
    ///
    /// # Safety
    ///
    /// The buffer at `index` is live, and is used for nothing but this batch size: the host writes it.
    pub(crate) unsafe fn set_batch(
        &self,
        inputs: &Dataset<'_>,
        index: usize,
        batch: usize,
    ) -> Result<()> {
        let (dataset, batch) = (inputs.handle, batch as u64);
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.context,
                aclmdlSetDynamicBatchSize(self.id, dataset, index, batch)
            )
        }
    }

    /// Queues a run. CANN copies the addresses out of the datasets.
    ///
    /// # Safety
    ///
    /// The buffers fit the model, and are kept and ordered for this work. So is the model itself,
    /// as something that each run writes.
    pub(crate) unsafe fn execute(
        &self,
        stream: &RawStream,
        inputs: &Dataset<'_>,
        outputs: &Dataset<'_>,
    ) -> Result<()> {
        let (inputs, outputs) = (inputs.handle, outputs.handle);
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                self.context,
                aclmdlExecuteAsync(self.id, inputs, outputs, stream.handle)
            )
        }
    }
}

impl Drop for RawOffline {
    fn drop(&mut self) {
        // SAFETY: its owner has waited for its runs.
        let unloaded = unsafe { call!(self.context, aclmdlUnload(self.id)) };
        self.context.defer(|| "a model".into(), unloaded);
    }
}

/// The handle from a call that gives null if it fails.
fn made<T>(context: &Context, name: &str, make: impl FnOnce(&Api) -> *mut T) -> Result<*mut T> {
    let (api, failed) = (context.backend.api, || format!("{name} failed"));
    let handle = Some(make(api)).filter(|handle| !handle.is_null());
    handle.ok_or_else(|| Error::Backend(api.why_missing(name).unwrap_or_else(failed)))
}

pub(crate) struct Description<'a> {
    context: &'a Context,
    handle: *mut aclmdlDesc,
}

type Getter<H, T> = unsafe fn(&Api, H, usize) -> T;
type DimsGetter = unsafe fn(&Api, *const aclmdlDesc, usize, *mut aclmdlIODims) -> aclError;

/// The calls that describe the inputs, or the outputs.
pub(crate) struct Side {
    count: unsafe fn(&Api, *mut aclmdlDesc) -> usize,
    name: Getter<*const aclmdlDesc, *const c_char>,
    data_type: Getter<*const aclmdlDesc, aclDataType>,
    bytes: Getter<*mut aclmdlDesc, usize>,
    dims: (&'static str, DimsGetter),
}

impl Side {
    pub(crate) const INPUTS: Self = Self {
        count: Api::aclmdlGetNumInputs,
        name: Api::aclmdlGetInputNameByIndex,
        data_type: Api::aclmdlGetInputDataType,
        bytes: Api::aclmdlGetInputSizeByIndex,
        // For a model that converts images itself, this is the shape of the image's bytes.
        dims: ("aclmdlGetInputDimsV2", Api::aclmdlGetInputDimsV2),
    };
    pub(crate) const OUTPUTS: Self = Self {
        count: Api::aclmdlGetNumOutputs,
        name: Api::aclmdlGetOutputNameByIndex,
        data_type: Api::aclmdlGetOutputDataType,
        bytes: Api::aclmdlGetOutputSizeByIndex,
        dims: ("aclmdlGetOutputDims", Api::aclmdlGetOutputDims),
    };
    /// The outputs at the batch size that was last set.
    pub(crate) const CURRENT_OUTPUTS: Self = Self {
        dims: ("aclmdlGetCurOutputDims", Api::aclmdlGetCurOutputDims),
        ..Self::OUTPUTS
    };
}

impl Description<'_> {
    pub(crate) fn ports(&self, side: &Side) -> Result<Vec<RawPort>> {
        let (api, handle) = (self.context.backend.api, self.handle);
        // SAFETY: the description is live, each index is in range, and the out parameter is valid. A
        // name is null or a C string that lives as long as the description.
        let port = |index| unsafe {
            let mut dims = aclmdlIODims {
                name: [0; _],
                dimCount: 0,
                dims: [0; _],
            };
            let (call, get) = side.dims;
            (self.context).call(call, |api| get(api, handle, index, &mut dims))?;
            let name = (side.name)(api, handle, index);
            let name = if name.is_null() {
                c""
            } else {
                CStr::from_ptr(name)
            };
            Ok(RawPort {
                name: name.to_string_lossy().into(),
                data_type: (side.data_type)(api, handle, index),
                dims: dims.dims.into_iter().take(dims.dimCount).collect(),
                bytes: (side.bytes)(api, handle, index),
            })
        };
        // SAFETY: the description is live.
        (0..unsafe { (side.count)(api, handle) })
            .map(port)
            .collect()
    }

    pub(crate) fn batch_sizes(&self) -> Result<Vec<usize>> {
        let mut sizes = aclmdlBatch {
            batchCount: 0,
            batch: [0; _],
        };
        // SAFETY: the description is live, and the out parameter is valid.
        unsafe { call!(self.context, aclmdlGetDynamicBatch(self.handle, &mut sizes)) }?;
        let listed = sizes.batch.into_iter().take(sizes.batchCount);
        Ok(listed.map(|size| size as usize).collect())
    }
}

impl Drop for Description<'_> {
    fn drop(&mut self) {
        // SAFETY: it is live and is not used again. Freeing a live handle does not fail.
        unsafe { self.context.backend.api.aclmdlDestroyDesc(self.handle) };
    }
}

/// The addresses and sizes of a run's inputs, or of its outputs.
pub(crate) struct Dataset<'a> {
    context: &'a Context,
    handle: *mut aclmdlDataset,
    buffers: Vec<*mut aclDataBuffer>,
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(
        context: &'a Context,
        memory: impl IntoIterator<Item = (*mut c_void, usize)>,
    ) -> Result<Self> {
        // SAFETY: the handles are live, and these calls do not touch the memory.
        unsafe {
            let handle = made(context, "aclmdlCreateDataset", |api| {
                api.aclmdlCreateDataset()
            })?;
            let mut dataset = Self {
                context,
                handle,
                buffers: Vec::new(),
            };
            for (address, size) in memory {
                let create = |api: &Api| api.aclCreateDataBuffer(address, size);
                let buffer = made(context, "aclCreateDataBuffer", create)?;
                dataset.buffers.push(buffer);
                call!(context, aclmdlAddDatasetBuffer(handle, buffer))?;
            }
            Ok(dataset)
        }
    }
}

impl Drop for Dataset<'_> {
    fn drop(&mut self) {
        let api = self.context.backend.api;
        // SAFETY: each handle is live and is not used again. Freeing a live handle does not fail.
        unsafe {
            api.aclmdlDestroyDataset(self.handle);
            for &buffer in &self.buffers {
                api.aclDestroyDataBuffer(buffer);
            }
        }
    }
}
