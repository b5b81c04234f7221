//! Tensors in global memory and in the unified buffer.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use ascend_core::aicore::{self, Local};

use super::element::{KernelElement, from_bytes, to_bytes};
use super::native::Handle;
use super::tile::Span;
use crate::kernel;
use crate::kernel::translate::ty::{Ty, Value};

/// A buffer in global memory, as a kernel sees it. A kernel takes `&Global<T>` to read one, and
/// `&mut Global<T>` to write it too.
#[doc(alias = "GlobalTensor")]
pub struct Global<T> {
    pub(super) handle: Handle,
    pub(super) raw: aicore::Global,
    element: PhantomData<T>,
}

impl<T> Global<T> {
    #[inline]
    pub(super) fn new(handle: Handle, raw: aicore::Global) -> Self {
        Self {
            handle,
            raw,
            element: PhantomData,
        }
    }
}

impl<T: KernelElement> Value for Global<T> {
    fn ty() -> Ty {
        Ty::builtin("Global<{T}>", Some(T::DTYPE))
    }
}

#[kernel]
impl<T: KernelElement> Global<T> {
    /// The number of its elements.
    #[intrinsic("{self}.len")]
    #[inline]
    pub fn len(&self) -> usize {
        self.raw.len as usize
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Reads one element with the scalar unit. Each read goes to memory, so copy longer runs in.
    #[doc(alias = "GetValue")]
    #[intrinsic("{self}.Get({index})")]
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        let mut value = [0; 8];
        self.handle
            .read_global(T::DTYPE, &self.raw, index as u64, &mut value);
        from_bytes(value)
    }

    /// Writes one element with the scalar unit. A card writes back the whole 64-byte line around it,
    /// so no other block of the launch may write any of that line.
    #[doc(alias = "SetValue")]
    #[intrinsic("SetGlobal({self}, {index}, {value});")]
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        self.handle
            .write_global(T::DTYPE, &self.raw, index as u64, &to_bytes(value));
    }
}

/// Elements in the unified buffer, on which the vector instructions work.
///
/// Like a slice, it is always behind a reference. A queue's tensor, a [`View`] and a [`ViewMut`] all
/// deref to it.
pub struct LocalTensor<T> {
    pub(super) handle: Handle,
    pub(super) local: Local,
    element: PhantomData<T>,
}

impl<T: KernelElement> LocalTensor<T> {
    #[inline]
    pub(super) fn new(handle: Handle, local: Local) -> Self {
        Self {
            handle,
            local,
            element: PhantomData,
        }
    }

    #[inline]
    #[track_caller]
    pub(super) fn part(&self, (start, end): (u64, u64)) -> Self {
        let mut local = self.local;
        self.handle.slice(T::DTYPE, &mut local, start, end);
        Self::new(self.handle, local)
    }

    /// The elements from `start` on.
    #[inline]
    #[track_caller]
    pub(super) fn rest(&self, start: usize) -> Self {
        self.part((
            start as u64,
            u64::from(self.local.bytes) / size_of::<T>() as u64,
        ))
    }
}

#[kernel]
impl<T: KernelElement> LocalTensor<T> {
    /// Some of its elements. An instruction needs them to start at a multiple of 32 bytes.
    #[intrinsic("Slice({self}, {range}.start, {range}.end)")]
    #[inline]
    #[track_caller]
    pub fn slice<S: Span>(&self, range: S) -> View<'_, T> {
        View::new(self.part(range.ends()))
    }

    /// Some of its elements, to write.
    #[intrinsic("Slice({self}, {range}.start, {range}.end)")]
    #[inline]
    #[track_caller]
    pub fn slice_mut<S: Span>(&mut self, range: S) -> ViewMut<'_, T> {
        ViewMut::new(self.part(range.ends()))
    }

    /// The elements before `middle`, and the rest.
    #[intrinsic(
        "{Result} {result}; {result}.item_0 = Slice({self}, 0, {middle}); {result}.item_1 = Slice({self}, {middle}, {self}.GetSize());"
    )]
    #[inline]
    #[track_caller]
    pub fn split_at_mut(&mut self, middle: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
        (
            ViewMut::new(self.part((0, middle as u64))),
            ViewMut::new(self.rest(middle)),
        )
    }

    /// Reads one element with the scalar unit.
    #[doc(alias = "GetValue")]
    #[intrinsic("{self}.GetValue(Checked({self}, {index}))")]
    #[inline]
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        let mut value = [0; 8];
        self.handle
            .read_local(T::DTYPE, self.local, index as u64, &mut value);
        from_bytes(value)
    }

    /// Writes one element with the scalar unit.
    #[doc(alias = "SetValue")]
    #[intrinsic("{self}.SetValue(Checked({self}, {index}), {value});")]
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        self.handle
            .write_local(T::DTYPE, self.local, index as u64, &to_bytes(value));
    }
}

impl<T: KernelElement> Value for LocalTensor<T> {
    fn ty() -> Ty {
        Ty::local_tensor(T::DTYPE)
    }
}

macro_rules! view {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        pub struct $name<'a, T>(LocalTensor<T>, PhantomData<&'a ()>);

        impl<T> $name<'_, T> {
            #[inline]
            pub(super) fn new(tensor: LocalTensor<T>) -> Self {
                Self(tensor, PhantomData)
            }
        }

        impl<T> Deref for $name<'_, T> {
            type Target = LocalTensor<T>;

            #[inline]
            fn deref(&self) -> &LocalTensor<T> {
                &self.0
            }
        }

        impl<T: KernelElement> Value for $name<'_, T> {
            fn ty() -> Ty {
                LocalTensor::<T>::ty()
            }
        }
    };
}

view! {
    /// A [`LocalTensor`] to read, from [`LocalTensor::slice`].
    View
}

view! {
    /// A [`LocalTensor`] to read and write, from [`LocalTensor::slice_mut`] or
    /// [`Pipe::buffer`](crate::kernel::Pipe::buffer).
    ViewMut
}

impl<T> DerefMut for ViewMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut LocalTensor<T> {
        &mut self.0
    }
}
