//! Reading a description of a tensor that C++ made.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use ascend_sys::aclnn::dtype_of;
use ascend_sys::*;

use super::ffi;
use crate::driver::Backend;
use crate::raw::STORAGE_ALIGN;
use crate::tensor::{Checked, Dims, Layout};
use crate::{DType, Error, Format, Result};

/// The formats that only give names to the dimensions of a strided tensor.
const STRIDED: [aclFormat; 8] = [
    ACL_FORMAT_ND,
    ACL_FORMAT_NC,
    ACL_FORMAT_NCL,
    ACL_FORMAT_NCHW,
    ACL_FORMAT_NHWC,
    ACL_FORMAT_HWCN,
    ACL_FORMAT_NCDHW,
    ACL_FORMAT_NDHWC,
];

/// A view whose elements lie within its storage.
pub(super) struct Described {
    pub(super) storage: *mut c_void,
    pub(super) dtype: DType,
    pub(super) layout: Layout,
    /// The bytes of the storage from the first element to the last.
    pub(super) reach: Range<usize>,
}

/// What CANN says of a tensor.
#[derive(Default)]
struct Raw {
    storage: *mut c_void,
    dtype: aclDataType,
    format: aclFormat,
    offset: i64,
    shape: Vec<i64>,
    strides: Vec<i64>,
    stored: Vec<i64>,
}

impl Described {
    /// Errors call it `name`.
    ///
    /// # Safety
    ///
    /// `tensor` is a live handle of this back end.
    pub(super) unsafe fn read(
        backend: Backend,
        name: &str,
        tensor: *const aclTensor,
    ) -> Result<Self> {
        let (api, mut raw) = (backend.api, Raw::default());
        macro_rules! get {
            ($call:ident($($out:expr),*)) => {
                // SAFETY: the caller's promise, and the out parameters are valid.
                backend.check(stringify!($call), unsafe { api.$call(tensor, $(&mut $out),*) })?
            };
            ($call:ident as $list:expr) => {
                let (mut values, mut count) = (ptr::null_mut(), 0);
                get!($call(values, count));
                // SAFETY: CANN has made this list with `new[]`, for the caller to delete.
                unsafe {
                    $list.extend((0..count as usize).map(|at| *values.add(at)));
                    ffi::delete_list(values);
                }
            };
        }
        get!(aclGetRawTensorAddr(raw.storage));
        get!(aclGetDataType(raw.dtype));
        get!(aclGetFormat(raw.format));
        get!(aclGetViewOffset(raw.offset));
        get!(aclGetViewShape as raw.shape);
        get!(aclGetViewStrides as raw.strides);
        get!(aclGetStorageShape as raw.stored);
        let checked = raw.check();
        checked.map_err(|problem| Error::Invalid(format!("`{name}` cannot be used: {problem}")))
    }

    /// The addresses from its first element to its last.
    pub(super) fn addresses(&self) -> Range<usize> {
        let start = self.storage.expose_provenance();
        start + self.reach.start..start + self.reach.end
    }
}

fn unsigned(what: &str, values: &[i64]) -> Checked<Vec<usize>> {
    let all: Result<_, _> = values.iter().map(|&value| value.try_into()).collect();
    all.map_err(|_| format!("its {what} is {values:?}, and must not be negative"))
}

impl Raw {
    fn check(self) -> Checked<Described> {
        let (storage, code) = (self.storage, self.dtype);
        let dtype = dtype_of(code).ok_or_else(|| format!("Rust has no element type {code}"))?;
        let mut layout = Layout::dense(&unsigned("shape", &self.shape)?)?;
        let stored = unsigned("storage's shape", &self.stored)?;
        let room = Layout::dense(&stored)?.len();
        layout.offset = unsigned("offset", &[self.offset])?[0];
        let strides = Dims::new(&unsigned("list of strides", &self.strides)?)?;

        let reach = if self.format == ACL_FORMAT_FRACTAL_NZ {
            let is_dense = Layout { strides, ..layout }.is_contiguous() && layout.offset == 0;
            layout.format = Format::Nz;
            let is_matrix = (2..=6).contains(&layout.shape.len());
            if !is_dense || !is_matrix || *layout.storage_shape(dtype) != *stored {
                return Err(format!(
                    "it has {layout}, but is not all of a storage in fractals: that has the shape {stored:?}"
                ));
            }
            0..room
        } else if STRIDED.contains(&self.format) {
            layout.strides = strides;
            expect_within(&layout, room)?;
            // The stride of a dimension with one index or none is never used, and may be anything.
            let unused = |dim: usize| layout.shape[dim] == 1 || layout.shape.contains(&0);
            for (dim, stride) in layout.strides.iter_mut().enumerate() {
                *stride = if unused(dim) {
                    room.min(*stride)
                } else {
                    *stride
                };
            }
            layout.reach()
        } else {
            return Err(format!(
                "it has format {}, but Rust has only NZ and the strided formats",
                self.format
            ));
        };
        let is_aligned = !storage.is_null() && storage.addr().is_multiple_of(STORAGE_ALIGN);
        let reach = reach.start * dtype.size()..reach.end * dtype.size();
        if !reach.is_empty() && (!is_aligned || storage.addr().checked_add(reach.end).is_none()) {
            return Err(format!(
                "its storage is at {storage:p}, which is null, or is not aligned to {STORAGE_ALIGN} bytes; \
                 give a view its offset in elements"
            ));
        }
        Ok(Described {
            storage,
            dtype,
            layout,
            reach,
        })
    }
}

/// Fails unless `layout` is one that views of a dense tensor of `room` elements could give.
fn expect_within(layout: &Layout, room: usize) -> Checked<()> {
    if layout.strides.len() != layout.shape.len() {
        return Err(format!("it has {layout}, which differ in number"));
    }
    if layout.len() == 0 {
        return Ok(());
    }
    let axes = layout.strides.iter().zip(layout.shape.iter());
    let mut axes = Vec::from_iter(axes.filter(|&(&stride, &len)| stride > 0 && len > 1));
    axes.sort();
    let mut extent = 1usize;
    for (&stride, &len) in axes {
        if stride < extent {
            return Err(format!(
                "its {layout} make rows that run into each other; pass a contiguous copy"
            ));
        }
        extent = extent.saturating_add(stride.saturating_mul(len - 1));
    }
    match layout.offset.saturating_add(extent) <= room {
        true => Ok(()),
        false => Err(format!(
            "with {layout} at offset {}, it does not lie within its storage of {room} elements",
            layout.offset
        )),
    }
}
