//! The calls that describe an operator's arguments.

use std::ffi::c_void;
use std::ptr::null_mut;

use ascend_core::DType;
use ascend_core::ops::{Fractals, Plan, Scalar, Tensor};
use smallvec::SmallVec;

use super::inspect::{Given, axes};
use crate::aclnn::*;
use crate::mock::refuse;
use crate::*;

/// What a handle points at. As in CANN, a bad description is refused only by the operator that gets
/// it. The error continues a sentence that starts with the parameter's name.
pub(super) type Described<T> = Result<T, String>;

/// What a tensor's handle points at. Most operators read it as its first field.
#[repr(C)]
pub(super) struct Stored {
    pub(super) strided: Described<Tensor>,
    pub(super) format: aclFormat,
    pub(super) fractals: Option<Box<Fractals>>,
    pub(super) given: Given,
}

#[inline]
pub(super) fn known_type(code: aclDataType) -> Described<DType> {
    dtype_of(code).ok_or_else(|| format!("has element type {code}, which the mock does not have"))
}

fn into_handle<T, Handle>(value: T) -> *mut Handle {
    Box::into_raw(Box::new(value)).cast()
}

/// # Safety
///
/// `handle` is null, or is from `into_handle` of a `T` and is not used again.
unsafe fn destroy<T>(handle: *const T) -> aclnnStatus {
    if !handle.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(handle.cast_mut()) });
    }
    ACL_SUCCESS
}

/// The list at `values`, unless that is null and the list is not empty.
///
/// # Safety
///
/// `values` is null, or has `count` elements during `'a`.
unsafe fn list<'a, T>(values: *const T, count: u64) -> Option<&'a [T]> {
    match count {
        0 => Some(&[]),
        // SAFETY: the caller's promise.
        _ => (!values.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(values, count as usize) }),
    }
}

#[allow(clippy::too_many_arguments)]
pub(crate) unsafe extern "C" fn aclCreateTensor(
    shape: *const i64,
    rank: u64,
    data_type: aclDataType,
    strides: *const i64,
    offset: i64,
    format: aclFormat,
    storage_shape: *const i64,
    storage_rank: u64,
    storage: *mut c_void,
) -> *mut aclTensor {
    // SAFETY: CANN's contract for the lists.
    let lists = unsafe {
        [
            list(shape, rank),
            list(strides, rank),
            list(storage_shape, storage_rank),
        ]
    };
    let [Some(shape), strides, Some(storage_shape)] = lists else {
        return null_mut();
    };
    // It is filled where it will stay: moving it takes as long as filling it.
    let mut stored = Box::write(
        Box::new_uninit(),
        Stored {
            strided: known_type(data_type).map(|dtype| Tensor::element(storage.cast(), dtype)),
            format,
            fractals: None,
            given: Given {
                storage,
                data_type,
                offset,
                storage_shape: SmallVec::new(),
                axes: Vec::new(),
            },
        },
    );
    for &len in storage_shape {
        stored.given.storage_shape.push(len);
    }
    if let Err(why) = stored.describe(shape, strides, storage_shape) {
        (stored.strided, stored.given.axes) = (Err(why), axes(shape, strides));
    }
    Box::into_raw(stored).cast()
}

impl Stored {
    /// Works out what the operators need from what was given.
    #[inline]
    fn describe(
        &mut self,
        shape: &[i64],
        strides: Option<&[i64]>,
        storage_shape: &[i64],
    ) -> Described<()> {
        let view = self.strided.as_mut().map_err(std::mem::take)?;
        view.widen_to(storage_shape, self.given.offset, shape, strides)?;
        match self.format {
            ACL_FORMAT_ND | ACL_FORMAT_NC | ACL_FORMAT_NCL | ACL_FORMAT_NCHW | ACL_FORMAT_NHWC
            | ACL_FORMAT_HWCN | ACL_FORMAT_NCDHW | ACL_FORMAT_NDHWC => Ok(()),
            ACL_FORMAT_FRACTAL_NZ => {
                self.fractals = Some(Box::new(Fractals::new(view, storage_shape)?));
                Err("has format NZ, which this operator does not take there".into())
            }
            format => Err(format!(
                "has format {format}, but the mock has only NZ and the strided formats"
            )),
        }
    }
}

pub(crate) unsafe extern "C" fn aclCreateScalar(
    value: *mut c_void,
    data_type: aclDataType,
) -> *mut aclScalar {
    if value.is_null() {
        return null_mut();
    }
    // SAFETY: CANN's contract: `value` is one element of that type.
    let bytes = |dtype: DType| unsafe { std::slice::from_raw_parts(value.cast(), dtype.size()) };
    into_handle(known_type(data_type).map(|dtype| Scalar::new(dtype, bytes(dtype))))
}

pub(crate) unsafe extern "C" fn aclCreateIntArray(
    values: *const i64,
    count: u64,
) -> *mut aclIntArray {
    // SAFETY: CANN's contract for the list.
    unsafe { list(values, count) }.map_or(null_mut(), |values| into_handle(values.to_vec()))
}

pub(crate) unsafe extern "C" fn aclCreateTensorList(
    tensors: *const *const aclTensor,
    count: u64,
) -> *mut aclTensorList {
    // SAFETY: CANN's contract for the list.
    unsafe { list(tensors, count) }.map_or(null_mut(), |tensors| into_handle(tensors.to_vec()))
}

pub(crate) unsafe extern "C" fn aclDestroyTensorList(list: *const aclTensorList) -> aclnnStatus {
    let list = list.cast::<Vec<*const aclTensor>>();
    // SAFETY: CANN's contract for the handle, which owns its tensors.
    unsafe {
        for &tensor in list.as_ref().into_iter().flatten() {
            aclDestroyTensor(tensor);
        }
        destroy(list)
    }
}

pub(crate) unsafe extern "C" fn aclDestroyTensor(tensor: *const aclTensor) -> aclnnStatus {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Stored>(tensor.cast()) }
}

pub(crate) unsafe extern "C" fn aclDestroyScalar(scalar: *const aclScalar) -> aclnnStatus {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Described<Scalar>>(scalar.cast()) }
}

pub(crate) unsafe extern "C" fn aclDestroyIntArray(array: *const aclIntArray) -> aclnnStatus {
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Vec<i64>>(array.cast()) }
}

pub(crate) unsafe extern "C" fn aclDestroyAclOpExecutor(
    executor: *mut aclOpExecutor,
) -> aclnnStatus {
    if executor.is_null() {
        return refuse(ACLNN_ERR_INNER_NULLPTR, "the executor is null");
    }
    // SAFETY: CANN's contract for the handle.
    unsafe { destroy::<Plan>(executor.cast()) }
}
