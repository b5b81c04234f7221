//! Datasets, and the runs that take them.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use ascend_core::memory::{Place, Region};
use ascend_core::offline::Port;
use ascend_core::{Context, Stream, Task};

use super::describe::selector;
use super::{Answer, answer, free, loaded_here, null, refused};
use crate::mock::with_stream;
use crate::*;

#[derive(Clone, Copy)]
struct Buffer {
    address: *mut c_void,
    size: usize,
}

#[derive(Default)]
struct Dataset {
    /// It does not own them.
    buffers: Vec<*const Buffer>,
    /// The batch size that was set for it, or 0.
    batch: usize,
}

pub(crate) extern "C" fn aclCreateDataBuffer(
    address: *mut c_void,
    size: usize,
) -> *mut aclDataBuffer {
    Box::into_raw(Box::new(Buffer { address, size })).cast()
}

pub(crate) unsafe extern "C" fn aclDestroyDataBuffer(buffer: *const aclDataBuffer) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { free::<Buffer>(buffer.cast()) }
}

pub(crate) extern "C" fn aclmdlCreateDataset() -> *mut aclmdlDataset {
    Box::into_raw(Box::<Dataset>::default()).cast()
}

pub(crate) unsafe extern "C" fn aclmdlDestroyDataset(dataset: *const aclmdlDataset) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { free::<Dataset>(dataset.cast()) }
}

pub(crate) unsafe extern "C" fn aclmdlAddDatasetBuffer(
    dataset: *mut aclmdlDataset,
    buffer: *mut aclDataBuffer,
) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract for the handle.
        let dataset = unsafe { dataset.cast::<Dataset>().as_mut() };
        let dataset = dataset.filter(|_| !buffer.is_null()).ok_or_else(null)?;
        dataset.buffers.push(buffer.cast());
        Ok(())
    })
}

impl Dataset {
    /// The memory for `port`, which is at `index`.
    ///
    /// # Safety
    ///
    /// The buffers are live, and nothing races with a run that uses their memory.
    unsafe fn region(&self, index: usize, port: &Port, batch: usize) -> Answer<Region> {
        let (name, needed) = (&port.name, port.bytes(batch));
        let invalid = |why| refused(ACL_ERROR_GE_PARAM_INVALID, why);
        let buffer = self.buffers.get(index);
        let buffer = buffer.ok_or_else(|| invalid(format!("`{name}` has no buffer")))?;
        // SAFETY: the caller's promise.
        let Buffer { address, size } = unsafe { **buffer };
        if size < needed {
            let why = format!("`{name}` takes {needed} bytes, but its buffer has {size}");
            return Err(invalid(why));
        }
        // SAFETY: the caller's promise. Pageable memory is refused below.
        let region = unsafe { Region::new(address.cast(), needed) }?;
        let device = Place::Device(Context::current()?.device().id());
        match [device, Place::Pinned].contains(&region.place()) {
            true => Ok(region),
            false => Err(invalid(format!("the device cannot reach `{name}`"))),
        }
    }

    /// # Safety
    ///
    /// As for [`region`](Self::region).
    unsafe fn regions(&self, ports: &[Port], batch: usize) -> Answer<Vec<Region>> {
        // SAFETY: the caller's promise.
        let region = |(index, port)| unsafe { self.region(index, port, batch) };
        ports.iter().enumerate().map(region).collect()
    }
}

pub(crate) unsafe extern "C" fn aclmdlSetDynamicBatchSize(
    id: u32,
    dataset: *mut aclmdlDataset,
    index: usize,
    batch: u64,
) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract for the handle.
        let dataset = unsafe { dataset.cast::<Dataset>().as_mut() }.ok_or_else(null)?;
        let (loaded, batch) = (loaded_here(id)?, batch as usize);
        let stand_in = &loaded.model.stand_in;
        let sizes = &stand_in.batch_sizes;
        let Some(port) = selector(stand_in).filter(|_| sizes.contains(&batch)) else {
            let why = format!("the model's batch sizes are {sizes:?}, and not {batch}");
            return Err(refused(ACL_ERROR_GE_DYNAMIC_BATCH_SIZE_INVALID, why));
        };
        if index != stand_in.inputs.len() {
            let why = format!("input {index} is not `{BATCH_INPUT}`");
            return Err(refused(ACL_ERROR_INVALID_PARAM, why));
        }
        // SAFETY: CANN's contract for the buffers.
        unsafe { dataset.region(index, &port, batch) }?;
        dataset.batch = batch;
        loaded.batch.store(batch, Relaxed);
        Ok(())
    })
}

/// # Safety
///
/// The datasets are null or live, and keep the contract of [`Dataset::region`].
unsafe fn task(id: u32, [inputs, outputs]: [*const aclmdlDataset; 2]) -> Answer<Task> {
    // SAFETY: the caller's promise.
    let both =
        unsafe { (inputs.cast::<Dataset>().as_ref()).zip(outputs.cast::<Dataset>().as_ref()) };
    let ((inputs, outputs), model) = (both.ok_or_else(null)?, loaded_here(id)?.model.clone());
    let (stand_in, batch) = (&model.stand_in, inputs.batch);
    let mut ports = stand_in.inputs.iter().chain(&stand_in.outputs);
    if batch == 0 && ports.any(|port| port.dims.contains(&-1)) {
        let why = "the model's shapes vary, and its inputs were given no batch size";
        return Err(refused(ACL_ERROR_GE_PARAM_INVALID, why));
    }
    let counts = [inputs, outputs].map(|dataset| dataset.buffers.len());
    let selectors = usize::from(!stand_in.batch_sizes.is_empty());
    let wanted = [stand_in.inputs.len() + selectors, stand_in.outputs.len()];
    if counts != wanted {
        let why = format!("the model's inputs and outputs take {wanted:?} buffers, not {counts:?}");
        return Err(refused(ACL_ERROR_GE_PARAM_INVALID, why));
    }
    // SAFETY: the caller's promise.
    let (inputs, outputs) = unsafe {
        let inputs = inputs.regions(&stand_in.inputs, batch)?;
        (inputs, outputs.regions(&stand_in.outputs, batch)?)
    };
    Ok(Task::inference(model, batch, inputs, outputs))
}

pub(crate) unsafe extern "C" fn aclmdlExecuteAsync(
    id: u32,
    inputs: *const aclmdlDataset,
    outputs: *mut aclmdlDataset,
    stream: aclrtStream,
) -> aclError {
    // SAFETY: CANN's contract for the handles and for races.
    answer(false, || unsafe {
        let task = task(id, [inputs, outputs])?;
        let queue = |stream: &Stream| {
            stream.refuse_if_diverted("run a model")?;
            stream.submit(task)
        };
        Ok(with_stream(stream, queue)?)
    })
}

pub(crate) unsafe extern "C" fn aclmdlExecute(
    id: u32,
    inputs: *const aclmdlDataset,
    outputs: *mut aclmdlDataset,
) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract for the handles and for races.
        let task = unsafe { task(id, [inputs, outputs]) }?;
        // It has no order against any of the caller's streams.
        let context = Context::current()?;
        let stream = context.create_stream(0)?;
        let ran = stream.submit(task).and_then(|()| stream.synchronize(None));
        Ok(ran.and(context.destroy_stream(std::ptr::from_ref::<Stream>(&stream)))?)
    })
}
