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
    pub(super) rank: usize,
    pub(super) has_strides: bool,
    /// The shape, the storage's shape, and the strides if there are any.
    pub(super) lists: SmallVec<[i64; 12]>,
}

impl Given {
    fn shape(&self) -> Vec<i64> {
        self.lists[..self.rank].to_vec()
    }

    fn storage_shape(&self) -> Vec<i64> {
        let end = self.lists.len() - usize::from(self.has_strides) * self.rank;
        self.lists[self.rank..end].to_vec()
    }

    fn strides(&self) -> Vec<i64> {
        if self.has_strides {
            return self.lists[self.lists.len() - self.rank..].to_vec();
        }
        let (mut strides, mut step) = (self.shape(), 1i64);
        for stride in strides.iter_mut().rev() {
            (*stride, step) = (step, step.wrapping_mul(*stride));
        }
        strides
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
    ($($name:ident = $list:ident;)*) => {$(
        pub(crate) unsafe extern "C" fn $name(tensor: *const aclTensor, values: *mut *mut i64, count: *mut u64) -> aclnnStatus {
            // SAFETY: CANN's contract for the handle.
            let (Some(stored), false) = (unsafe { tensor.cast::<Stored>().as_ref() }, values.is_null() || count.is_null()) else {
                return refuse_null();
            };
            let list = stored.given.$list();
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
    aclGetViewShape = shape;
    aclGetViewStrides = strides;
    aclGetStorageShape = storage_shape;
}

pub(crate) extern "C" fn aclDataTypeSize(data_type: aclDataType) -> usize {
    dtype_of(data_type).map_or(0, |dtype| dtype.size())
}
