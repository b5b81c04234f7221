//! The macro that offers composite operators to C++, and the types of their parameters.

use std::ffi::{CStr, CString, c_char};
use std::sync::Mutex;

use ascend_sys::aclnn::dtype_of;
use ascend_sys::{aclDataType, aclTensor};

use super::composite::{Recording, null};
use super::signature::{self, CType};
use crate::sync::lock;
use crate::tensor::View;
use crate::{DType, Element, Error, Result, Tensor};

/// Offers composite operators to C++, each as the two phases of an `aclnn` operator.
///
/// A row has the operator's name, its parameters, and after `=` a composite that takes a
/// [`Dispatch`](crate::Dispatch) and those. It becomes the C functions `nameGetWorkspaceSize` and
/// `name`, which C++ declares with `ASCEND_IMPORT`. A row may have one type parameter, with the
/// element types that it stands for.
///
/// | In Rust | In C |
/// | --- | --- |
/// | `&Tensor<T>`, `Option<&Tensor<T>>` | an `aclTensor*` that is only read |
/// | `&mut Tensor<T>` | an `aclTensor*` that may be written |
/// | [`DType`], `&CStr` | `aclDataType`, `const char*` |
/// | `bool`, `i8`, `i32`, `i64`, `u32`, `u64`, `f32`, `f64` | the same |
///
/// # Blocking
///
/// Phase one blocks until the work that writes the composite's own tensors, such as weights, has
/// finished. Phase two returns before the work runs.
///
/// # Errors
///
/// Each phase turns an error or a panic into a CANN code, and `aclGetRecentErrMsg` then has its
/// text.
///
/// # Safety
///
/// No other function in the program has the name of either phase.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// fn gate<T: AnyFloat>(on: &impl Dispatch, x: &Tensor<T>, out: &mut Tensor<T>) -> ascend::Result<()> {
///     ops::copy(on, out, &ops::mul(on, x, &ops::sigmoid(on, x)?)?)
/// }
///
/// ascend::export_operators! {
///     // SAFETY: nothing else in the program has these names.
///     unsafe extern "C++" {
///         fn myGate<T: AnyFloat = f32 | f16>(x: &Tensor<T>, out: &mut Tensor<T>) = gate;
///     }
/// }
/// ```
#[macro_export]
macro_rules! export_operators {
    ($promise:ident extern "C++" {$(
        fn $name:ident $(<$T:ident: $bound:path = $first:ty $(| $more:ty)*>)? ($($param:ident: $type:ty),+ $(,)?) = $composite:path;
    )*}) => {$(
        #[allow(clippy::too_many_arguments, clippy::macro_metavars_in_unsafe)]
        const _: () = {
            use $crate::bridge::__private as __bridge;
            $(type $T = $first;)?
            static __DECLARATION: __bridge::Declaration = __bridge::Declaration::new(
                stringify!($name),
                &[$(<<$type as __bridge::Exported>::C as __bridge::CType>::NAME),+],
            );

            unsafe fn __record $(<$T: $bound + $crate::Element>)? (
                recording: &__bridge::Recording,
                $($param: <$type as __bridge::Exported>::C),+
            ) -> $crate::Result<()> {
                // SAFETY: the arguments are those of phase one.
                $(let mut $param = unsafe { <$type as __bridge::Exported>::hold($param, stringify!($param), recording) }?;)+
                $composite(recording.executor(), $(<$type as __bridge::Exported>::lend(&mut $param)),+)?;
                recording.finish(stringify!($name), &[$(<$type as __bridge::Exported>::view(&$param)),+])
            }

            #[$promise(export_name = concat!(stringify!($name), "GetWorkspaceSize"))]
            unsafe extern "C" fn __plan(
                $($param: <$type as __bridge::Exported>::C,)+
                size: *mut u64,
                executor: *mut *mut __bridge::aclOpExecutor,
            ) -> __bridge::aclnnStatus {
                let forms = $crate::export_operators!(@forms __record $($first $(, $more)*)?);
                // SAFETY: the caller keeps CANN's contract for a phase one.
                unsafe {
                    __bridge::phase_one(&__DECLARATION, size, executor, &forms, |record, recording| record(recording, $($param),+))
                }
            }

            #[$promise(export_name = stringify!($name))]
            unsafe extern "C" fn __run(
                workspace: *mut ::std::ffi::c_void,
                size: u64,
                executor: *mut __bridge::aclOpExecutor,
                stream: __bridge::aclrtStream,
            ) -> __bridge::aclnnStatus {
                // SAFETY: the caller keeps CANN's contract for a phase two.
                unsafe { __bridge::phase_two(stringify!($name), workspace, size, executor, stream) }
            }

            #[$promise(export_name = concat!("ascend_import_", stringify!($name)))]
            unsafe extern "C" fn __import(signature: *const ::std::ffi::c_char) {
                // SAFETY: `ASCEND_IMPORT` passes a C string.
                __DECLARATION.compare(unsafe { ::std::ffi::CStr::from_ptr(signature) });
            }
        };
    )*};
    (@forms $record:ident) => { [$record] };
    (@forms $record:ident $($type:ty),+) => { [$($record::<$type>),+] };
}

/// An exported operator's name and the C types of its parameters.
#[doc(hidden)]
pub struct Declaration {
    pub(super) name: &'static str,
    types: &'static [&'static str],
    /// How an `ASCEND_IMPORT` differs from it. That is found before `main`, with nobody to tell.
    disagreement: Mutex<Option<String>>,
}

#[doc(hidden)]
impl Declaration {
    pub const fn new(name: &'static str, types: &'static [&'static str]) -> Self {
        Self {
            name,
            types,
            disagreement: Mutex::new(None),
        }
    }

    pub fn compare(&self, imported: &CStr) {
        if let Err(problem) = signature::compare(self.types, &imported.to_string_lossy()) {
            *lock(&self.disagreement) = Some(problem);
        }
    }

    pub(super) fn expect_agreed(&self) -> Result<()> {
        let problem = lock(&self.disagreement).clone();
        problem.map_or(Ok(()), |problem| Err(Error::Invalid(problem)))
    }
}

#[diagnostic::on_unimplemented(
    message = "C++ cannot pass `{Self}` to an operator",
    note = "the documentation of `ascend::export_operators!` lists the types"
)]
#[doc(hidden)]
pub trait Exported {
    type C: CType;
    type Held;
    type Lent<'a>;

    /// # Safety
    ///
    /// A pointer is null, or points at what its type says.
    unsafe fn hold(value: Self::C, name: &'static str, to: &Recording) -> Result<Self::Held>;

    fn lend(held: &mut Self::Held) -> Self::Lent<'_>;

    /// The tensor that it is, if it is one.
    fn view(_held: &Self::Held) -> Option<&View> {
        None
    }
}

macro_rules! exported {
    ($([$($generics:tt)*] $type:ty, as $lent:ty: $c:ty => $held:ty, |$value:ident, $name:pat_param, $to:pat_param| $hold:expr, $lend:expr $(, $view:expr)?;)*) => {$(
        impl<$($generics)*> Exported for $type {
            type C = $c;
            type Held = $held;
            type Lent<'a> = $lent;

            unsafe fn hold($value: $c, $name: &'static str, $to: &Recording) -> Result<$held> {
                $hold
            }

            fn lend($value: &mut $held) -> Self::Lent<'_> {
                $lend
            }

            $(fn view($value: &$held) -> Option<&View> {
                $view
            })?
        }
    )*};
}

exported! {
    [T: Element] &Tensor<T>, as &'a Tensor<T>: *mut aclTensor => Tensor<T>,
        // SAFETY: the caller's promise.
        |tensor, name, to| unsafe { to.argument(name, tensor, false) }, tensor, Some(&tensor.view);
    [T: Element] &mut Tensor<T>, as &'a mut Tensor<T>: *mut aclTensor => Tensor<T>,
        // SAFETY: the caller's promise.
        |tensor, name, to| unsafe { to.argument(name, tensor, true) }, tensor, Some(&tensor.view);
    [T: Element] Option<&Tensor<T>>, as Option<&'a Tensor<T>>: *mut aclTensor => Option<Tensor<T>>,
        // SAFETY: the caller's promise.
        |tensor, name, to| (!tensor.is_null()).then(|| unsafe { to.argument(name, tensor, false) }).transpose(), tensor.as_ref(),
        tensor.as_ref().map(|tensor| &tensor.view);
    [] &CStr, as &'a CStr: *const c_char => CString,
        // SAFETY: the caller's promise.
        |text, name, _| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.into()).ok_or_else(|| null(name)), text;
    [] DType, as DType: aclDataType => DType,
        |code, name, _| dtype_of(code).ok_or_else(|| Error::Invalid(format!("`{name}` is {code}, which is no element type of Rust's"))), *code;
}

macro_rules! plain {
    ($($type:ty),*) => {
        exported! { $([] $type, as $type: $type => $type, |value, _, _| Ok(value), *value;)* }
    };
}

plain!(bool, i8, i32, i64, u32, u64, f32, f64);
