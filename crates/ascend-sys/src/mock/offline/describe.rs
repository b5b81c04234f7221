//! A model's description.

use std::ffi::{CString, c_char};
use std::sync::atomic::Ordering::Relaxed;

use ascend_core::DType;
use ascend_core::offline::{Port, StandIn};

use super::{Answer, answer, free, loaded, null, refused};
use crate::aclnn::data_type;
use crate::*;

const INPUTS: usize = 0;
const OUTPUTS: usize = 1;

#[derive(Default)]
struct Description {
    id: u32,
    /// The inputs and the outputs, each with its name for C.
    ports: [Vec<(Port, CString)>; 2],
    batch_sizes: Vec<usize>,
}

/// The input that the vendor's converter adds to a model with a dynamic batch, to carry its size.
pub(super) fn selector(stand_in: &StandIn) -> Option<Port> {
    (!stand_in.batch_sizes.is_empty()).then(|| Port {
        name: BATCH_INPUT.into(),
        dtype: DType::I64,
        dims: vec![1],
    })
}

impl Description {
    /// # Safety
    ///
    /// `handle` is null, or a description that is not destroyed during `'a`.
    unsafe fn of<'a>(handle: *const aclmdlDesc) -> Answer<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { handle.cast::<Self>().as_ref() }.ok_or_else(null)
    }

    fn port(&self, side: usize, index: usize) -> Answer<&(Port, CString)> {
        let why = format!("the model has no input or output {index}");
        (self.ports[side].get(index)).ok_or_else(|| refused(ACL_ERROR_INVALID_PARAM, why))
    }

    fn largest_batch(&self) -> Option<usize> {
        self.batch_sizes.iter().copied().max()
    }
}

pub(crate) extern "C" fn aclmdlCreateDesc() -> *mut aclmdlDesc {
    Box::into_raw(Box::<Description>::default()).cast()
}

pub(crate) unsafe extern "C" fn aclmdlDestroyDesc(handle: *mut aclmdlDesc) -> aclError {
    // SAFETY: CANN's contract for the handle.
    unsafe { free::<Description>(handle.cast()) }
}

pub(crate) unsafe extern "C" fn aclmdlGetDesc(handle: *mut aclmdlDesc, id: u32) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract for the handle.
        let description = unsafe { handle.cast::<Description>().as_mut() }.ok_or_else(null)?;
        let stand_in = &loaded(id)?.model.stand_in;
        let named = |port: Port| (port.clone(), CString::new(port.name).unwrap_or_default());
        let inputs = stand_in.inputs.iter().cloned().chain(selector(stand_in));
        let outputs = stand_in.outputs.iter().cloned();
        *description = Description {
            id,
            ports: [inputs.map(named).collect(), outputs.map(named).collect()],
            batch_sizes: stand_in.batch_sizes.clone(),
        };
        Ok(())
    })
}

macro_rules! sides {
    ($($side:ident: $count:ident, $name:ident, $dtype:ident, $size:ident;)*) => {$(
        pub(crate) unsafe extern "C" fn $count(handle: *mut aclmdlDesc) -> usize {
            // SAFETY: CANN's contract for the handle.
            unsafe { Description::of(handle) }.map_or(0, |it| it.ports[$side].len())
        }

        pub(crate) unsafe extern "C" fn $name(handle: *const aclmdlDesc, index: usize) -> *const c_char {
            // SAFETY: CANN's contract for the handle.
            let port = unsafe { Description::of(handle) }.and_then(|it| it.port($side, index));
            port.map_or(c"", |(_, name)| name).as_ptr()
        }

        pub(crate) unsafe extern "C" fn $dtype(handle: *const aclmdlDesc, index: usize) -> aclDataType {
            // SAFETY: CANN's contract for the handle.
            let port = unsafe { Description::of(handle) }.and_then(|it| it.port($side, index));
            port.map_or(ACL_DT_UNDEFINED, |(port, _)| data_type(port.dtype))
        }

        pub(crate) unsafe extern "C" fn $size(handle: *mut aclmdlDesc, index: usize) -> usize {
            let size = |it: &Description| Ok(it.port($side, index)?.0.bytes(it.largest_batch().unwrap_or(0)));
            // SAFETY: CANN's contract for the handle.
            unsafe { Description::of(handle) }.and_then(size).unwrap_or(0)
        }
    )*};
}

sides! {
    INPUTS: aclmdlGetNumInputs, aclmdlGetInputNameByIndex, aclmdlGetInputDataType, aclmdlGetInputSizeByIndex;
    OUTPUTS: aclmdlGetNumOutputs, aclmdlGetOutputNameByIndex, aclmdlGetOutputDataType, aclmdlGetOutputSizeByIndex;
}

/// Gives a port's shape, with the size that `batch` picks for each length that varies.
///
/// # Safety
///
/// `handle` is null or live, and `out` is null or valid for a write.
unsafe fn give_dims(
    handle: *const aclmdlDesc,
    (side, index): (usize, usize),
    out: *mut aclmdlIODims,
    batch: impl FnOnce(&Description) -> Answer<Option<usize>>,
) -> aclError {
    answer(false, || {
        // SAFETY: the caller's promise.
        let description = unsafe { Description::of(handle) }?;
        let ((port, _), batch) = (description.port(side, index)?, batch(description)?);
        let mut dims = aclmdlIODims {
            name: [0; _],
            dimCount: port.dims.len(),
            dims: [0; _],
        };
        let [name @ .., _] = &mut dims.name;
        (name.iter_mut().zip(port.name.bytes())).for_each(|(to, from)| *to = from as c_char);
        for (to, &dim) in dims.dims.iter_mut().zip(&port.dims) {
            *to = batch.filter(|_| dim < 0).map_or(dim, |batch| batch as i64);
        }
        // SAFETY: the caller's promise.
        (!out.is_null())
            .then(|| unsafe { out.write(dims) })
            .ok_or_else(null)
    })
}

pub(crate) unsafe extern "C" fn aclmdlGetInputDimsV2(
    handle: *const aclmdlDesc,
    index: usize,
    out: *mut aclmdlIODims,
) -> aclError {
    // SAFETY: CANN's contract for the pointers.
    unsafe { give_dims(handle, (INPUTS, index), out, |_| Ok(None)) }
}

pub(crate) unsafe extern "C" fn aclmdlGetOutputDims(
    handle: *const aclmdlDesc,
    index: usize,
    out: *mut aclmdlIODims,
) -> aclError {
    // SAFETY: CANN's contract for the pointers.
    unsafe { give_dims(handle, (OUTPUTS, index), out, |it| Ok(it.largest_batch())) }
}

pub(crate) unsafe extern "C" fn aclmdlGetCurOutputDims(
    handle: *const aclmdlDesc,
    index: usize,
    out: *mut aclmdlIODims,
) -> aclError {
    let current = |it: &Description| match loaded(it.id)?.batch.load(Relaxed) {
        0 => Ok(it.largest_batch()),
        batch => Ok(Some(batch)),
    };
    // SAFETY: CANN's contract for the pointers.
    unsafe { give_dims(handle, (OUTPUTS, index), out, current) }
}

pub(crate) unsafe extern "C" fn aclmdlGetDynamicBatch(
    handle: *const aclmdlDesc,
    out: *mut aclmdlBatch,
) -> aclError {
    answer(false, || {
        // SAFETY: CANN's contract for the handle.
        let sizes = &unsafe { Description::of(handle) }?.batch_sizes;
        let batch = aclmdlBatch {
            batchCount: sizes.len(),
            batch: std::array::from_fn(|index| sizes.get(index).map_or(0, |&size| size as u64)),
        };
        // SAFETY: CANN's contract for the out parameter.
        (!out.is_null())
            .then(|| unsafe { out.write(batch) })
            .ok_or_else(null)
    })
}
