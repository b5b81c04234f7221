//! The two phases of an `aclnn` call. The operators' `unsafe` code is here and in `declared`.
//!
//! Phase one runs anew for each call, in a plan too: it may act on the operands' addresses, and not
//! every executor of CANN's can be made repeatable.

use std::ptr;

use ascend_sys::aclnn::{
    Operator, aclIntArray, aclOpExecutor, aclScalar, aclTensor, aclTensorList,
};
use ascend_sys::aclnn::{aclnnStatus, data_type};
use ascend_sys::{ACL_FORMAT_ND, Api, aclFormat};
use smallvec::SmallVec;

use crate::error::CalledAt;
use crate::executor::{Bound, Call};
use crate::raw::STORAGE_ALIGN;
use crate::trace::Label;
use crate::{DType, Element, Error, Result};

/// Issues an operator. Each name in a list is a local variable, and stands for its handle in the call.
///
/// Soundness rests on the lists: the operator must only read the tensors in `reads`, must fill the new
/// tensors in `fills` whole, and must stay within all of them for any values of their elements.
/// `updates` and `replaces` hold `TensorMut`s, which it may read, or must fill whole.
/// `optional` holds `Option<&Tensor>`s that it only reads, `arrays` holds owned lists of `i64`, and
/// `format` gives each tensor's format from its rank. `list` is a slice of tensors that it only reads.
macro_rules! aclnn {
    (
        $on:expr, $name:ident($($argument:expr),*)
        $(, reads: [$($read:ident),*])?
        $(, fills: [$($fill:ident),*])?
        $(, updates: [$($update:ident),*])?
        $(, replaces: [$($replace:ident),*])?
        $(, optional: [$($optional:ident),*])?
        $(, list: $list:ident)?
        $(, scalars: [$($scalar:ident),*])?
        $(, arrays: [$($array:ident),*])?
        $(, format: $format:expr)? $(,)?
    ) => {{
        use $crate::hazard::Mode;
        let operands = [
            $($($read.operand(Mode::Read),)*)?
            $($($fill.operand(Mode::Overwrite),)*)?
            $($($update.operand(Mode::Update),)*)?
            $($($replace.operand(Mode::Overwrite),)*)?
        ];
        $(
            let given = [$($optional.map(|tensor| tensor.operand(Mode::Read))),*].into_iter().flatten();
            let operands: smallvec::SmallVec<[_; 8]> = operands.into_iter().chain(given).collect();
            $(let $optional = $optional.is_some();)*
        )?
        $(
            let listed = $list.iter().map(|tensor| tensor.operand(Mode::Read));
            let operands: Vec<_> = operands.into_iter().chain(listed).collect();
        )?
        $($(let $scalar = $crate::ops::aclnn::Scalar::new($scalar);)*)?
        $on.route().issue(stringify!($name), &operands, move |call| {
            // SAFETY: the function has its declared type and gets live handles. The rest is the
            // promise of the lists.
            unsafe {
                $crate::ops::aclnn::run(call, &ascend_sys::aclnn::$name, |plan, handles, size, executor| {
                    $(handles.format = $format;)?
                    $($(let $read = handles.tensor();)*)?
                    $($(let $fill = handles.tensor();)*)?
                    $($(let $update = handles.tensor();)*)?
                    $($(let $replace = handles.tensor();)*)?
                    $($(let $optional = if $optional { handles.tensor() } else { std::ptr::null_mut() };)*)?
                    $(let $list = handles.list();)?
                    $($(let $scalar = handles.scalar(&$scalar);)*)?
                    $($(let $array = handles.array(&$array);)*)?
                    plan($($argument,)* size, executor)
                })
            }
        })
    }};
}
pub(super) use aclnn;

/// The format of a tensor whose channels follow its batch, by its rank.
pub(super) fn channels_first(rank: usize) -> aclFormat {
    match rank {
        2 => ascend_sys::ACL_FORMAT_NC,
        3 => ascend_sys::ACL_FORMAT_NCL,
        4 => ascend_sys::ACL_FORMAT_NCHW,
        5 => ascend_sys::ACL_FORMAT_NCDHW,
        _ => ACL_FORMAT_ND,
    }
}

/// A number of any element type.
pub(super) struct Scalar {
    bits: u64,
    dtype: DType,
}

impl Scalar {
    #[inline]
    pub(super) fn new<T: Element>(value: T) -> Self {
        let mut bits = 0;
        bytemuck::bytes_of_mut(&mut bits)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        Self {
            bits,
            dtype: T::DTYPE,
        }
    }

    #[inline]
    fn describe(&self, api: &Api) -> *mut aclScalar {
        let mut bits = self.bits;
        // SAFETY: `bits` starts with a value of this type, and is copied.
        unsafe { api.aclCreateScalar((&raw mut bits).cast(), data_type(self.dtype)) }
    }
}

#[inline]
fn describe(
    Bound {
        span,
        layout,
        dtype,
        ..
    }: &Bound<'_>,
    format: fn(usize) -> aclFormat,
    api: &Api,
) -> *mut aclTensor {
    let (shape, strides) = (layout.shape.signed(), layout.strides.signed());
    // The storage must be aligned. So is the start of its buffer, which it therefore does not leave.
    let skipped = span.address().addr() % STORAGE_ALIGN;
    let [offset, stored] = [skipped, skipped + span.bytes]
        .map(|bytes| (bytes >> dtype.size().trailing_zeros()) as i64);
    let rank = layout.shape.len() as u64;
    let fractals;
    let (format, stored) = match layout.format {
        crate::Format::Nd => (format(layout.shape.len()), std::slice::from_ref(&stored)),
        crate::Format::Nz => {
            fractals = layout.storage_shape(*dtype);
            (ascend_sys::ACL_FORMAT_FRACTAL_NZ, fractals.signed())
        }
    };
    // SAFETY: the lists have these lengths, and are copied. The memory is not touched.
    unsafe {
        api.aclCreateTensor(
            shape.as_ptr(),
            rank,
            data_type(*dtype),
            strides.as_ptr(),
            offset,
            format,
            stored.as_ptr(),
            stored.len() as u64,
            span.address().wrapping_byte_sub(skipped),
        )
    }
}

/// The handles of one call, which are freed after both phases.
pub struct Handles<'a> {
    api: &'a Api,
    operands: &'a [Bound<'a>],
    /// The format of each tensor from here on, by its rank.
    pub(super) format: fn(usize) -> aclFormat,
    tensors: SmallVec<[*mut aclTensor; 8]>,
    scalars: SmallVec<[*mut aclScalar; 2]>,
    arrays: SmallVec<[*mut aclIntArray; 4]>,
    list: *mut aclTensorList,
    /// Not null between the phases.
    executor: *mut aclOpExecutor,
    /// Whether CANN made every handle. Phase one would take a null for an absent argument.
    is_whole: bool,
}

impl<'a> Handles<'a> {
    #[inline]
    pub(crate) fn new(api: &'a Api, operands: &'a [Bound<'a>]) -> Self {
        Self {
            api,
            operands,
            format: |_| ACL_FORMAT_ND,
            tensors: SmallVec::new(),
            scalars: SmallVec::new(),
            arrays: SmallVec::new(),
            list: ptr::null_mut(),
            executor: ptr::null_mut(),
            is_whole: true,
        }
    }

    #[inline]
    pub(crate) fn expect_whole(&self, operator: &str) -> Result<()> {
        match self.is_whole {
            true => Ok(()),
            false => Err(Error::Backend(format!(
                "CANN could not describe an argument of {operator}"
            ))),
        }
    }

    /// The next of the call's operands.
    #[inline]
    pub(crate) fn tensor(&mut self) -> *mut aclTensor {
        let handle = describe(&self.operands[self.tensors.len()], self.format, self.api);
        keep(handle, &mut self.tensors, &mut self.is_whole)
    }

    /// The rest of the call's operands, as one list. A call has at most one.
    pub(super) fn list(&mut self) -> *mut aclTensorList {
        let first = self.tensors.len();
        while self.tensors.len() < self.operands.len() {
            self.tensor();
        }
        let rest = &self.tensors[first..];
        // SAFETY: the list has this length, and its handles are live.
        self.list = unsafe {
            self.api
                .aclCreateTensorList(rest.as_ptr().cast(), rest.len() as u64)
        };
        if !self.list.is_null() {
            // The list frees them.
            self.tensors.truncate(first);
        }
        self.list
    }

    #[inline]
    pub(super) fn scalar(&mut self, scalar: &Scalar) -> *mut aclScalar {
        keep(
            scalar.describe(self.api),
            &mut self.scalars,
            &mut self.is_whole,
        )
    }

    pub(super) fn array(&mut self, values: &[i64]) -> *mut aclIntArray {
        // SAFETY: the list has this length, and is copied.
        let handle = unsafe {
            self.api
                .aclCreateIntArray(values.as_ptr(), values.len() as u64)
        };
        keep(handle, &mut self.arrays, &mut self.is_whole)
    }
}

#[inline]
fn keep<T, const N: usize>(
    handle: *mut T,
    kept: &mut SmallVec<[*mut T; N]>,
    is_whole: &mut bool,
) -> *mut T {
    *is_whole &= !handle.is_null();
    kept.push(handle);
    handle
}

impl Drop for Handles<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each handle is live and is not used again. Freeing a live handle does not fail.
        unsafe {
            if !self.executor.is_null() {
                self.api.aclDestroyAclOpExecutor(self.executor);
            }
            if !self.list.is_null() {
                self.api.aclDestroyTensorList(self.list);
            }
            for &tensor in &self.tensors {
                self.api.aclDestroyTensor(tensor);
            }
            for &scalar in &self.scalars {
                self.api.aclDestroyScalar(scalar);
            }
            for &array in &self.arrays {
                self.api.aclDestroyIntArray(array);
            }
        }
    }
}

/// Runs both phases, with the scratch memory that phase one asks for.
///
/// # Safety
///
/// `phase_one` calls the function that it is given, and the operator then uses nothing but the
/// elements of the call's operands, in their modes.
#[inline]
pub(super) unsafe fn run<P: Copy>(
    call: Call<'_>,
    operator: &Operator<P>,
    phase_one: impl FnOnce(P, &mut Handles<'_>, *mut u64, *mut *mut aclOpExecutor) -> aclnnStatus,
) -> Result<()> {
    let (context, name) = (&call.device().0.context, operator.name());
    let api = context.backend.api;
    let phases = operator.find(api).map_err(Error::Backend)?;

    let mut handles = Handles::new(api, call.operands);
    let (mut size, mut executor) = (0, ptr::null_mut());
    let planned = context.call(name, |_| {
        phase_one(phases.plan, &mut handles, &mut size, &mut executor)
    });
    planned.called_at(call.origin)?;
    handles.executor = executor;
    handles.expect_whole(name)?;

    call.submit_with_scratch(Label::Operator(name), size as usize, |raw, address| {
        raw.context.call(name, |_| {
            handles.executor = ptr::null_mut();
            // SAFETY: the executor is fresh, and this takes it. The operands and the workspace are
            // kept and ordered for the work, and the caller answers for what it does with them.
            unsafe { (phases.run)(address, size, executor, raw.handle) }
        })
    })
}
