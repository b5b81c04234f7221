//! A tensor's bytes as another type, or as several tensors.

use super::super::element::KernelElement;
use super::super::memory::{View, ViewMut};
use super::super::native::fail;
use super::LocalTensor;
use crate::kernel;

impl<T: KernelElement> LocalTensor<T> {
    #[inline]
    #[track_caller]
    pub(super) fn as_elements<U: KernelElement>(&self) -> LocalTensor<U> {
        let mut local = self.local;
        if !(local.offset as usize).is_multiple_of(size_of::<U>()) {
            fail(format_args!(
                "a tensor that starts at byte {} cannot hold {}; slice it at a multiple of {} bytes",
                local.offset,
                U::DTYPE,
                size_of::<U>()
            ));
        }
        local.bytes -= local.bytes % size_of::<T>().max(size_of::<U>()) as u32;
        LocalTensor::new(self.handle, local)
    }
}

#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// The same bytes, as elements of another type.
    ///
    /// # Faults
    ///
    /// If the tensor does not start at a multiple of the size of `U`.
    #[doc(alias = "ReinterpretCast")]
    #[intrinsic("Reinterpret<{T}>({self})")]
    #[inline]
    #[track_caller]
    pub fn reinterpret<U: KernelElement>(&self) -> View<'_, U> {
        View::new(self.as_elements())
    }

    /// The same bytes, to write as elements of another type.
    ///
    /// # Faults
    ///
    /// If the tensor does not start at a multiple of the size of `U`.
    #[intrinsic("Reinterpret<{T}>({self})")]
    #[inline]
    #[track_caller]
    pub fn reinterpret_mut<U: KernelElement>(&mut self) -> ViewMut<'_, U> {
        ViewMut::new(self.as_elements())
    }

    /// The first `N` runs of `len` elements, each to write: `let [a, b, c] = work.parts_mut(64)`.
    ///
    /// # Faults
    ///
    /// If it has fewer than `N * len` elements.
    #[intrinsic("{Result} {result} = Parts<{Result}>({self}, {len});")]
    #[inline]
    #[track_caller]
    pub fn parts_mut<const N: usize>(&mut self, len: usize) -> [ViewMut<'_, T>; N] {
        let all = self.part((0, len.saturating_mul(N) as u64));
        std::array::from_fn(|at| {
            ViewMut::new(all.part(((at * len) as u64, ((at + 1) * len) as u64)))
        })
    }
}
