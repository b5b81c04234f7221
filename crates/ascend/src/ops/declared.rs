//! Operators that users declare. All but [`Scalar`] is here for the macro alone.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use ascend_sys::aclDataType;
pub use ascend_sys::aclnn::{Operator, aclOpExecutor, aclnnStatus};
use ascend_sys::aclnn::{aclIntArray, aclScalar, aclTensor, data_type};

use super::aclnn::{self, Handles};
use crate::executor::Operand;
use crate::hazard::Mode;
use crate::{DType, Device, Dispatch, Element, Result, Tensor, TensorMut};

/// Declares `aclnn` operators that [`ops`](crate::ops) lacks, from CANN or from a custom package, as
/// safe functions on tensors.
///
/// A row has the operator's name and the parameters of its phase one, without the last two. The
/// function takes a [`Dispatch`] before them, so it works in a plan too.
///
/// | In Rust | In C |
/// | --- | --- |
/// | `&Tensor<T>`, `Option<&Tensor<T>>` | an `aclTensor*` that is only read |
/// | `&mut Tensor<T>`, `&mut TensorMut<T>` | an `aclTensor*` that is written |
/// | [`Scalar<T>`](crate::ops::Scalar), `&[i64]` | `aclScalar*`, `aclIntArray*` |
/// | [`DType`], `&CStr` | `aclDataType`, a `char*` that is only read |
/// | `bool`, `i8`, `i32`, `i64`, `u32`, `u64`, `f32`, `f64` | the same |
/// | `&Kernel<S>`, for C++ alone | `aclrtFuncHandle` |
///
/// Tensors have the format ND. With `in ChannelsFirst` after the parameters, they have NC, NCL, NCHW
/// or NCDHW, by their rank. After `=` comes the routine that a mock device calls in the operator's
/// place: a function with the same parameters, made of operators and kernels.
///
/// With the `cxx` feature, `extern "C++"` declares operators that are linked into the program, and
/// that C++ offers with `ASCEND_EXPORT`. They run on the mock too, and their parameters are checked.
///
/// Each function returns before the work runs.
///
/// # Errors
///
/// Each function gives [`Error::Cann`](crate::Error::Cann) if phase one refuses its arguments, and
/// [`Error::Backend`](crate::Error::Backend) if the back end has no such operator. One in C++ gives
/// [`Error::Operands`](crate::Error::Operands) if the two declarations disagree, and
/// [`Error::Exception`](crate::Error::Exception) if it throws. Also as for
/// [any operator](crate::ops#errors).
///
/// # Safety
///
/// The parameters are those of the C function. For any arguments that its phase one accepts, and any
/// values of their elements, the operator stays within its tensors and writes only those that are `&mut`.
/// One in C++ touches no element in phase one. Its phase two queues on the stream that it is given, waits
/// for no other, and uses the SDK only through exported operators.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
/// use ascend::ops::Scalar;
///
/// ascend::operators! {
///     // SAFETY: this is the signature in CANN's header, and phase one checks the shapes.
///     unsafe extern "aclnn" {
///         /// `out = start + weight * (end - start)`
///         fn aclnnLerps(start: &Tensor<f32>, end: &Tensor<f32>, weight: Scalar<f32>, out: &mut Tensor<f32>) = lerp;
///     }
/// }
///
/// fn lerp(on: &impl Dispatch, start: &Tensor<f32>, end: &Tensor<f32>, weight: Scalar<f32>, out: &mut Tensor<f32>) -> ascend::Result<()> {
///     let step = ops::scale(on, &ops::sub(on, end, start)?, weight.0)?;
///     ops::copy(on, out, &ops::add(on, start, &step)?)
/// }
///
/// # let stream = Device::mock()?.stream()?;
/// let (start, end) = (ops::full(&stream, 2.0, &[1])?, ops::full(&stream, 6.0, &[1])?);
/// let mut out = Tensor::zeros(&stream, &[1])?;
/// aclnnLerps(&stream, &start, &end, Scalar(0.25), &mut out)?;
/// assert_eq!(out.to_vec(&stream)?, [3.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[macro_export]
macro_rules! operators {
    ($promise:ident extern $abi:tt {$(
        $(#[$attribute:meta])*
        $visibility:vis fn $name:ident $(<$($T:ident: $bound:path),+>)? ($($param:ident: $type:ty),* $(,)?)
        $(in $format:ident)? $(= $routine:path)?;
    )*}) => {$(
        $(#[$attribute])*
        #[allow(non_snake_case, clippy::too_many_arguments, clippy::macro_metavars_in_unsafe)]
        #[track_caller]
        $visibility fn $name $(<$($T: $bound),+>)? (on: &impl $crate::Dispatch, $($param: $type),*) -> $crate::Result<()> {
            use $crate::ops::declared as __declared;
            $crate::operators!(@mock $($routine)? => on, $($param),*);
            let mut operands = __declared::Operands::new($crate::Dispatch::device(on));
            $(let $param = __declared::Parameter::keep($param, &mut operands)?;)*
            $crate::operators!(@issue $abi $promise on operands $name [$($format)?] $($param)*)
        }
    )*};
    (@issue "aclnn" $promise:ident $on:ident $operands:ident $name:ident [$($format:ident)?] $($param:ident)*) => {
        // SAFETY: `Erased` is a function pointer. The rest is the declaration's promise.
        $promise {
            use $crate::ops::declared as __declared;
            static OPERATOR: __declared::Operator<__declared::Erased> =
                // SAFETY: as above.
                unsafe { __declared::Operator::new(stringify!($name)) };
            $operands.issue($on, &OPERATOR, move |plan, handles, size, executor| {
                $(__declared::$format::apply(handles);)?
                let plan: unsafe extern "C" fn($($crate::operators!(@infer $param),)* _, _) -> __declared::aclnnStatus =
                    ::std::mem::transmute_copy(&plan);
                plan($(__declared::Kept::lower(&$param, handles),)* size, executor)
            })
        }
    };
    (@issue "C++" $($rest:tt)*) => { $crate::__issue_to_cxx!($($rest)*) };
    (@infer $param:ident) => { _ };
    (@mock => $($argument:ident),* $(,)?) => {};
    (@mock $routine:path => $on:ident, $($argument:ident),*) => {
        if $crate::Dispatch::device($on).is_mock() {
            return $routine($on, $($argument),*);
        }
    };
}

#[cfg(not(feature = "cxx"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __issue_to_cxx {
    ($($rest:tt)*) => {
        compile_error!("an operator in C++ needs the `cxx` feature of `ascend`")
    };
}

/// A number that an operator declared with [`operators!`](crate::operators) takes as an `aclScalar`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar<T>(pub T);

/// Phase one, before it is given its declared type.
pub type Erased = unsafe extern "C" fn();

pub struct ChannelsFirst;

impl ChannelsFirst {
    pub fn apply(handles: &mut Handles<'_>) {
        handles.format = aclnn::channels_first;
    }
}

/// The tensors of one call, in the order of its parameters.
pub struct Operands<'a> {
    pub(crate) list: Vec<Operand<'a>>,
    /// The device that the call is for.
    pub device: &'a Device,
}

impl<'a> Operands<'a> {
    pub fn new(device: &'a Device) -> Self {
        let list = Vec::new();
        Self { list, device }
    }

    /// # Safety
    ///
    /// `phase_one` calls the function that it is given, and the operator then uses nothing but the
    /// elements of these operands, in their modes.
    #[track_caller]
    pub unsafe fn issue(
        self,
        on: &impl Dispatch,
        operator: &'static Operator<Erased>,
        phase_one: impl Fn(Erased, &mut Handles<'_>, *mut u64, *mut *mut aclOpExecutor) -> aclnnStatus
        + Send
        + Sync
        + 'static,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        on.route()
            .issue(operator.name(), &self.list, move |call| unsafe {
                aclnn::run(call, operator, &phase_one)
            })
    }
}

#[diagnostic::on_unimplemented(
    message = "an operator cannot take `{Self}`",
    note = "the documentation of `ascend::operators!` lists the types"
)]
pub trait Parameter<'a> {
    type Kept: Kept;
    #[track_caller]
    fn keep(self, operands: &mut Operands<'a>) -> Result<Self::Kept>;
}

/// What a plan keeps of an argument.
pub trait Kept: Send + Sync + 'static {
    type C;
    fn lower(&self, handles: &mut Handles<'_>) -> Self::C;
}

/// Whether a tensor was given.
pub struct Given(bool);

macro_rules! parameters {
    ($([$($generics:tt)*] $type:ty => $kept:ty, |$value:pat_param, $operands:pat_param| $keep:expr;)*) => {$(
        impl<'a, $($generics)*> Parameter<'a> for $type {
            type Kept = $kept;
            fn keep(self, $operands: &mut Operands<'a>) -> Result<$kept> {
                let $value = self;
                Ok($keep)
            }
        }
    )*};
}

parameters! {
    [T: Element] &'a Tensor<T> => Given, |tensor, operands| Some(tensor).keep(operands)?;
    [T: Element] Option<&'a Tensor<T>> => Given, |tensor, operands| {
        operands.list.extend(tensor.map(|tensor| tensor.operand(Mode::Read)));
        Given(tensor.is_some())
    };
    [T: Element] &'a mut Tensor<T> => Given, |tensor, operands| {
        tensor.view_mut()?;
        operands.list.push(Tensor::operand(tensor, Mode::Update));
        Given(true)
    };
    [T: Element] &'a mut TensorMut<'_, T> => Given, |tensor, operands| {
        operands.list.push(TensorMut::operand(tensor, Mode::Update));
        Given(true)
    };
    [] &[i64] => Vec<i64>, |values, _| values.to_vec();
    [] &CStr => CString, |text, _| text.to_owned();
    [T: Element] Scalar<T> => Self, |value, _| value;
    [] DType => Self, |value, _| value;
}

macro_rules! kept {
    ($([$($generics:tt)*] $type:ty => $c:ty, |$value:pat_param, $handles:pat_param| $lower:expr;)*) => {$(
        impl<$($generics)*> Kept for $type {
            type C = $c;
            fn lower(&self, $handles: &mut Handles<'_>) -> $c {
                let $value = self;
                $lower
            }
        }
    )*};
}

kept! {
    [] Given => *mut aclTensor, |given, handles| if given.0 { handles.tensor() } else { null_mut() };
    [] Vec<i64> => *mut aclIntArray, |values, handles| handles.array(values);
    [] CString => *const c_char, |text, _| text.as_ptr();
    [T: Element] Scalar<T> => *mut aclScalar, |value, handles| handles.scalar(&aclnn::Scalar::new(value.0));
    [] DType => aclDataType, |dtype, _| data_type(*dtype);
}

macro_rules! plain {
    ($($type:ty),*) => {
        parameters! { $([] $type => Self, |value, _| value;)* }
        kept! { $([] $type => Self, |value, _| *value;)* }
    };
}

plain!(bool, i8, i32, i64, u32, u64, f32, f64);
