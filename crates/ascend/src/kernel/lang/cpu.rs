//! Global memory as the AI CPU sees it.
//!
//! An AI CPU kernel is one block. Its launch borrows each buffer as the kernel does, and is ordered
//! against all other work on it. So, unlike a kernel of many blocks, it may hold references into it.

use std::ops::{Index, IndexMut};

use super::element::KernelElement;
use super::native::{Arguments, fail};
use super::operators::At;
use crate::kernel;
use crate::kernel::packing::Plain;
use crate::kernel::translate::ty::{Ty, Value};

/// A buffer in a `#[kernel(aicpu)]`. `slice[index]` is one of its elements, with a bounds check.
///
/// # Faults
///
/// If an index is out of bounds.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel(aicpu)]
/// fn running_sum(values: &mut CpuSlice<i64>) {
///     for at in 1..values.len() {
///         values[at] += values[at - 1];
///     }
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut values = stream.upload(&[1, 2, 3])?;
/// launch!(running_sum<<<1, &stream>>>(&mut values))?;
/// assert_eq!(stream.download(&values)?, [1, 3, 6]);
/// # ascend::Result::<()>::Ok(())
/// ```
pub struct CpuSlice<T> {
    address: *mut T,
    len: usize,
    name: &'static str,
}

impl<T: KernelElement> CpuSlice<T> {
    /// Takes the next argument.
    ///
    /// # Safety
    ///
    /// It is a buffer of `T` of the running launch, and is written only if the launch may write it.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn take(arguments: &mut Arguments<'_>, name: &'static str) -> Self {
        let (address, len) = <(usize, usize)>::read(arguments.values());
        let address = std::ptr::with_exposed_provenance_mut(address);
        Self { address, len, name }
    }

    #[inline]
    #[track_caller]
    fn element(&self, At(index): At) -> *mut T {
        let Self { address, len, name } = *self;
        if index >= len {
            fail(format_args!(
                "index {index} is out of bounds of `{name}`, which has {len} {}",
                T::DTYPE
            ));
        }
        address.wrapping_add(index)
    }
}

impl<T: KernelElement> Value for CpuSlice<T> {
    fn ty() -> Ty {
        Ty::builtin("CpuSlice<{T}>", Some(T::DTYPE))
    }
}

#[kernel]
impl<T: KernelElement> CpuSlice<T> {
    /// The number of its elements.
    #[intrinsic("{self}.len")]
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: KernelElement> Index<At> for CpuSlice<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: At) -> &T {
        // SAFETY: the element is in bounds, and nothing else writes it, as the module's header says.
        unsafe { &*self.element(index) }
    }
}

impl<T: KernelElement> IndexMut<At> for CpuSlice<T> {
    #[inline]
    fn index_mut(&mut self, index: At) -> &mut T {
        // SAFETY: the element is in bounds, and nothing else uses it, as the module's header says.
        unsafe { &mut *self.element(index) }
    }
}
