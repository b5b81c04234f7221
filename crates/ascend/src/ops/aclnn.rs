//! The two phases of an `aclnn` call. All of the operators' `unsafe` code is here.
//!
//! Phase one runs anew for each call, in a plan too: it may act on the operands' addresses, and not
//! every executor of CANN's can be made repeatable.

use std::ffi::c_void;
use std::ptr;

use ascend_sys::aclnn::{Operator, aclOpExecutor, aclScalar, aclTensor};
use ascend_sys::aclnn::{aclnnStatus, data_type};
use ascend_sys::{ACL_FORMAT_ND, Api};

use crate::executor::{Bound, Call};
use crate::raw::STORAGE_ALIGN;
use crate::{DType, DeviceBuffer, Element, Error, Result};

/// Issues an operator. Each name in a list is a local variable, and stands for its handle in the call.
///
/// Soundness rests on the lists: the operator must only read the tensors in `reads`, must fill the new
/// tensors in `fills` whole, and must stay within all of them for any values of their elements.
/// `updates` and `replaces` hold `TensorMut`s, which it may read, or must fill whole.
macro_rules! aclnn {
    (
        $on:expr, $name:ident($($argument:expr),*)
        $(, reads: [$($read:ident),*])?
        $(, fills: [$($fill:ident),*])?
        $(, updates: [$($update:ident),*])?
        $(, replaces: [$($replace:ident),*])?
        $(, scalars: [$($scalar:ident),*])? $(,)?
    ) => {{
        use $crate::hazard::Mode;
        let operands = [
            $($($read.operand(Mode::Read),)*)?
            $($($fill.operand(Mode::Overwrite),)*)?
            $($($update.operand(Mode::Update),)*)?
            $($($replace.operand(Mode::Overwrite),)*)?
        ];
        let scalars = [$($($crate::ops::aclnn::Scalar::new($scalar)),*)?];
        $on.route().issue(stringify!($name), &operands, move |call| {
            // SAFETY: the function has its declared type and gets live handles. The rest is the
            // promise of the lists.
            unsafe {
                let operator = &ascend_sys::aclnn::$name;
                $crate::ops::aclnn::run(call, operator, &scalars, |plan, tensors, scalars, size, executor| {
                    let [$($($read,)*)? $($($fill,)*)? $($($update,)*)? $($($replace,)*)?] = tensors;
                    let [$($($scalar),*)?] = scalars;
                    plan($($argument,)* size, executor)
                })
            }
        })
    }};
}
pub(super) use aclnn;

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

    /// Null if CANN cannot make one, which phase one then refuses.
    #[inline]
    fn describe(&self, api: &Api) -> *mut aclScalar {
        let mut bits = self.bits;
        // SAFETY: `bits` starts with a value of this type, and is copied.
        unsafe { api.aclCreateScalar((&raw mut bits).cast(), data_type(self.dtype)) }
    }
}

/// Null if CANN cannot make one, which phase one then refuses.
#[inline]
fn describe(
    Bound {
        span,
        layout,
        dtype,
        ..
    }: &Bound<'_>,
    api: &Api,
) -> *mut aclTensor {
    let (shape, strides) = (layout.shape.signed(), layout.strides.signed());
    // The storage must be aligned. So is the start of its buffer, which it therefore does not leave.
    let skipped = span.address().addr() % STORAGE_ALIGN;
    let [offset, stored] =
        [skipped, skipped + span.bytes].map(|bytes| (bytes / dtype.size()) as i64);
    let rank = layout.shape.len() as u64;
    // SAFETY: the lists have these lengths, and are copied. The memory is not touched.
    unsafe {
        api.aclCreateTensor(
            shape.as_ptr(),
            rank,
            data_type(*dtype),
            strides.as_ptr(),
            offset,
            ACL_FORMAT_ND,
            &stored,
            1,
            span.address().wrapping_byte_sub(skipped),
        )
    }
}

/// The handles of one call, which are freed after both phases.
struct Handles<'a, const N: usize, const M: usize> {
    api: &'a Api,
    tensors: [*mut aclTensor; N],
    scalars: [*mut aclScalar; M],
    /// Not null between the phases.
    executor: *mut aclOpExecutor,
}

impl<const N: usize, const M: usize> Drop for Handles<'_, N, M> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: each handle is live and is not used again. Freeing a live handle does not fail.
        unsafe {
            if !self.executor.is_null() {
                self.api.aclDestroyAclOpExecutor(self.executor);
            }
            for tensor in self.tensors {
                self.api.aclDestroyTensor(tensor);
            }
            for scalar in self.scalars {
                self.api.aclDestroyScalar(scalar);
            }
        }
    }
}

/// Runs both phases, with a workspace from the pool.
///
/// # Safety
///
/// `phase_one` calls the function that it is given, and the operator then uses nothing but the
/// elements of the call's `N` operands, in their modes.
#[inline]
pub(super) unsafe fn run<P: Copy, const N: usize, const M: usize>(
    call: Call<'_>,
    operator: &Operator<P>,
    scalars: &[Scalar; M],
    phase_one: impl FnOnce(
        P,
        [*mut aclTensor; N],
        [*mut aclScalar; M],
        *mut u64,
        *mut *mut aclOpExecutor,
    ) -> aclnnStatus,
) -> Result<()> {
    let (context, name) = (&call.stream.device().0.context, operator.name());
    let api = context.backend.api;
    let phases = operator.find(api).map_err(Error::Backend)?;

    let mut handles = Handles {
        api,
        tensors: std::array::from_fn(|index| describe(&call.operands[index], api)),
        scalars: scalars.each_ref().map(|scalar| scalar.describe(api)),
        executor: ptr::null_mut(),
    };
    let (mut size, mut executor) = (0, ptr::null_mut());
    context.call(name, |_| {
        phase_one(
            phases.plan,
            handles.tensors,
            handles.scalars,
            &mut size,
            &mut executor,
        )
    })?;
    handles.executor = executor;

    let workspace = (size > 0).then(|| DeviceBuffer::<u8>::unwritten(call.stream, size as usize));
    let workspace = workspace.transpose()?;
    let span = workspace.as_ref().map(DeviceBuffer::span);
    let address: *mut c_void = span.map_or(ptr::null_mut(), |span| span.address());
    call.submit(span, |raw| {
        context.call(name, |_| {
            handles.executor = ptr::null_mut();
            // SAFETY: the executor is fresh, and this takes it. The operands and the workspace are
            // kept and ordered for the work, and the caller answers for what it does with them.
            unsafe { (phases.run)(address, size, executor, raw.handle) }
        })
    })
}
