//! From the C types of an operator's parameters to the core's.

use std::ffi::{CStr, c_char};

use ascend_core::ops::{Formatted, Image, Operand, Scalar, Support, Tensor};
use ascend_core::{Chip, DType};

use super::meta::{Described, Stored, known_type};
use super::{Failure, failure};
use crate::aclnn::*;
use crate::*;

/// A C type that stands for a `T`.
pub(super) trait Argument<T: Value>: Sized {
    /// The value of the parameter called `name`.
    ///
    /// # Safety
    ///
    /// A handle is null, or live for as long as the value is used.
    unsafe fn read(self, name: &'static str) -> Result<T, Failure>;

    /// As [`Self::read`], if the types of its tensors are among those that `row` gives `chip`.
    ///
    /// # Safety
    ///
    /// As for [`Self::read`].
    #[inline]
    unsafe fn read_for(self, name: &'static str, row: &Support, chip: &Chip) -> Result<T, Failure> {
        // SAFETY: the caller's promise.
        let value = unsafe { self.read(name)? };
        value
            .tensors()
            .try_for_each(|tensor| row.check(chip, tensor))
            .map_err(failure)?;
        Ok(value)
    }
}

/// What an argument is read as.
pub(super) trait Value {
    /// The tensors in it.
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        std::iter::empty()
    }
}

impl Value for Operand<'_> {
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        std::iter::once(*self)
    }
}

impl Value for Image<'_> {
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        self.0.tensors()
    }
}

impl Value for Formatted<'_> {
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        std::iter::once(match *self {
            Self::Nd(operand) => operand,
            Self::Nz(name, fractals) => fractals.operand(name),
        })
    }
}

impl<T: Value> Value for Option<T> {
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        self.iter().flat_map(T::tensors)
    }
}

impl Value for Vec<Operand<'_>> {
    fn tensors(&self) -> impl Iterator<Item = Operand<'_>> {
        self.iter().copied()
    }
}

impl Value for &[i64] {}
impl Value for &CStr {}
impl Value for Scalar {}
impl Value for DType {}

fn null(name: &str) -> Failure {
    (ACLNN_ERR_PARAM_NULLPTR, format!("`{name}` is null"))
}

fn invalid(name: &str, why: &str) -> Failure {
    (ACLNN_ERR_PARAM_INVALID, format!("`{name}` {why}"))
}

/// # Safety
///
/// `handle` is null, or live during `'a`.
unsafe fn described<'a, T>(handle: *const Described<T>, name: &str) -> Result<&'a T, Failure> {
    // SAFETY: the caller's promise.
    match unsafe { handle.as_ref() } {
        Some(described) => described.as_ref().map_err(|why| invalid(name, why)),
        None => Err(null(name)),
    }
}

impl<'a> Argument<Operand<'a>> for *const aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Operand<'a>, Failure> {
        // SAFETY: the caller's promise.
        let tensor = unsafe { described::<Tensor>(self.cast(), name)? };
        Ok(Operand { name, tensor })
    }
}

impl<'a> Argument<Operand<'a>> for *mut aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Operand<'a>, Failure> {
        // SAFETY: the caller's promise.
        unsafe { Argument::read(self.cast_const(), name) }
    }
}

impl<'a> Argument<Image<'a>> for *const aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Image<'a>, Failure> {
        // SAFETY: the caller's promise. Reading the operand has shown that the handle is not null.
        let (operand, format) =
            unsafe { (Argument::read(self, name)?, (*self.cast::<Stored>()).format) };
        match format {
            ACL_FORMAT_NCL | ACL_FORMAT_NCHW | ACL_FORMAT_NCDHW => Ok(Image(operand)),
            _ => Err(invalid(
                name,
                &format!("has format {format}, but must be NCL, NCHW or NCDHW"),
            )),
        }
    }
}

impl<'a> Argument<Image<'a>> for *mut aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Image<'a>, Failure> {
        // SAFETY: the caller's promise.
        unsafe { Argument::read(self.cast_const(), name) }
    }
}

impl<'a> Argument<Option<Operand<'a>>> for *const aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Option<Operand<'a>>, Failure> {
        // SAFETY: the caller's promise.
        (!self.is_null())
            .then(|| unsafe { Argument::read(self, name) })
            .transpose()
    }
}

impl<'a> Argument<Option<Operand<'a>>> for *mut aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Option<Operand<'a>>, Failure> {
        // SAFETY: the caller's promise.
        unsafe { Argument::read(self.cast_const(), name) }
    }
}

impl<'a> Argument<Option<&'a [i64]>> for *const aclIntArray {
    unsafe fn read(self, _name: &'static str) -> Result<Option<&'a [i64]>, Failure> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.cast::<Vec<i64>>().as_ref() }.map(Vec::as_slice))
    }
}

impl<'a> Argument<&'a [i64]> for *const aclIntArray {
    unsafe fn read(self, name: &'static str) -> Result<&'a [i64], Failure> {
        // SAFETY: the caller's promise.
        let list: Option<_> = unsafe { Argument::read(self, name)? };
        list.ok_or_else(|| null(name))
    }
}

impl<'a> Argument<&'a CStr> for *mut c_char {
    unsafe fn read(self, name: &'static str) -> Result<&'a CStr, Failure> {
        // SAFETY: the caller's promise.
        let text = (!self.is_null()).then(|| unsafe { CStr::from_ptr(self) });
        text.ok_or_else(|| null(name))
    }
}

impl Argument<Scalar> for *const aclScalar {
    unsafe fn read(self, name: &'static str) -> Result<Scalar, Failure> {
        // SAFETY: the caller's promise.
        unsafe { described(self.cast(), name).copied() }
    }
}

impl Argument<Option<Scalar>> for *const aclScalar {
    unsafe fn read(self, name: &'static str) -> Result<Option<Scalar>, Failure> {
        // SAFETY: the caller's promise.
        (!self.is_null())
            .then(|| unsafe { Argument::read(self, name) })
            .transpose()
    }
}

impl<'a> Argument<Vec<Operand<'a>>> for *const aclTensorList {
    unsafe fn read(self, name: &'static str) -> Result<Vec<Operand<'a>>, Failure> {
        // SAFETY: the caller's promise, which covers the tensors that the list owns.
        unsafe {
            let list = self
                .cast::<Vec<*const aclTensor>>()
                .as_ref()
                .ok_or_else(|| null(name))?;
            list.iter()
                .map(|&tensor| Argument::read(tensor, name))
                .collect()
        }
    }
}

impl<'a> Argument<Formatted<'a>> for *const aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Formatted<'a>, Failure> {
        // SAFETY: the caller's promise.
        unsafe {
            let stored = self.cast::<Stored>().as_ref();
            match stored.and_then(|stored| stored.fractals.as_deref()) {
                Some(fractals) => Ok(Formatted::Nz(name, fractals)),
                None => Argument::read(self, name).map(Formatted::Nd),
            }
        }
    }
}

impl<'a> Argument<Formatted<'a>> for *mut aclTensor {
    unsafe fn read(self, name: &'static str) -> Result<Formatted<'a>, Failure> {
        // SAFETY: the caller's promise.
        unsafe { Argument::read(self.cast_const(), name) }
    }
}

impl Argument<DType> for aclDataType {
    unsafe fn read(self, name: &'static str) -> Result<DType, Failure> {
        known_type(self).map_err(|why| invalid(name, &why))
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        impl Value for $type {}

        impl Argument<$type> for $type {
            unsafe fn read(self, _name: &'static str) -> Result<Self, Failure> {
                Ok(self)
            }
        }
    )*};
}

plain!(bool, i8, i32, i64, u64, f32, f64);
