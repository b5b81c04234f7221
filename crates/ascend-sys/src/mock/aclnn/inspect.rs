//! The calls that read a tensor's description back.

use std::ffi::c_void;
use std::sync::LazyLock;

use smallvec::SmallVec;

use super::meta::Stored;
use crate::aclnn::*;
use crate::mock::refuse;
use crate::*;

/// What `aclCreateTensor` was given, good or bad.
pub(super) struct Given {
    pub(super) storage: *mut c_void,
    pub(super) data_type: aclDataType,
    pub(super) offset: i64,
    pub(super) storage_shape: SmallVec<[i64; 2]>,
    /// The length and stride of each dimension, where there is no strided tensor to tell them.
    pub(super) axes: Vec<(i64, i64)>,
}

/// The length and stride of each dimension. Without `strides` there are no gaps.
#[cold]
pub(super) fn axes(shape: &[i64], strides: Option<&[i64]>) -> Vec<(i64, i64)> {
    let dense = |dim: usize| shape[dim + 1..].iter().copied().fold(1, i64::wrapping_mul);
    let stride = |dim| strides.map_or_else(|| dense(dim), |strides| strides[dim]);
    (0..shape.len())
        .map(|dim| (shape[dim], stride(dim)))
        .collect()
}

impl Stored {
    fn axes(&self) -> (Vec<i64>, Vec<i64>) {
        let signed = |(len, stride)| (len as i64, stride as i64);
        match &self.strided {
            Ok(tensor) => tensor.axes().map(signed).unzip(),
            Err(_) => self.given.axes.iter().copied().unzip(),
        }
    }
}

/// Memory that C++ may give to `delete[]`: that of the process's `operator new[]`, or else of `malloc`,
/// which is what a C++ library that was linked statically uses.
fn new_array(bytes: usize) -> *mut i64 {
    type Allocate = unsafe extern "C" fn(usize) -> *mut i64;
    unsafe extern "C" {
        fn malloc(bytes: usize) -> *mut i64;
    }
    static ALLOCATE: LazyLock<Allocate> = LazyLock::new(|| {
        #[cfg(unix)]
        // SAFETY: that is the mangled name of `operator new[](size_t)`.
        if let Ok(new) = unsafe { libloading::os::unix::Library::this().get::<Allocate>("_Znam") } {
            return *new;
        }
        malloc
    });
    // SAFETY: both take any size.
    unsafe { ALLOCATE(bytes.max(1)) }
}

fn refuse_null() -> aclnnStatus {
    refuse(
        ACLNN_ERR_PARAM_NULLPTR,
        "the tensor or an output pointer is null",
    )
}

macro_rules! values {
    ($($name:ident: $type:ty = $($field:ident).+;)*) => {$(
        pub(crate) unsafe extern "C" fn $name(tensor: *const aclTensor, out: *mut $type) -> aclnnStatus {
            // SAFETY: CANN's contract for the handle.
            let (Some(stored), false) = (unsafe { tensor.cast::<Stored>().as_ref() }, out.is_null()) else {
                return refuse_null();
            };
            // SAFETY: CANN's contract for the out parameter.
            unsafe { out.write(stored.$($field).+) };
            ACL_SUCCESS
        }
    )*};
}

values! {
    aclGetRawTensorAddr: *mut c_void = given.storage;
    aclGetViewOffset: i64 = given.offset;
    aclGetDataType: aclDataType = given.data_type;
    aclGetFormat: aclFormat = format;
}

macro_rules! lists {
    ($($name:ident = $list:expr;)*) => {$(
        pub(crate) unsafe extern "C" fn $name(tensor: *const aclTensor, values: *mut *mut i64, count: *mut u64) -> aclnnStatus {
            // SAFETY: CANN's contract for the handle.
            let (Some(stored), false) = (unsafe { tensor.cast::<Stored>().as_ref() }, values.is_null() || count.is_null()) else {
                return refuse_null();
            };
            let list: fn(&Stored) -> Vec<i64> = $list;
            let list = list(stored);
            let array = new_array(size_of_val(&*list));
            if array.is_null() {
                return refuse(ACLNN_ERR_INNER_NULLPTR, "the host's memory has run out");
            }
            // SAFETY: the array has room for the list, and the rest is CANN's contract.
            unsafe {
                array.copy_from(list.as_ptr(), list.len());
                values.write(array);
                count.write(list.len() as u64);
            }
            ACL_SUCCESS
        }
    )*};
}

lists! {
    aclGetViewShape = |stored| stored.axes().0;
    aclGetViewStrides = |stored| stored.axes().1;
    aclGetStorageShape = |stored| stored.given.storage_shape.to_vec();
}

pub(crate) extern "C" fn aclDataTypeSize(data_type: aclDataType) -> usize {
    dtype_of(data_type).map_or(0, |dtype| dtype.size())
}
