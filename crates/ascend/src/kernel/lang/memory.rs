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
///
/// # Faults
///
/// Any copy to or from one, by a queue's tensor or a [`LocalTensor`], can raise these:
///
/// - Its elements pass the end of the global tensor, or of the local one.
/// - The local tensor does not start at a multiple of 32 bytes.
/// - It stores elements that were never written.
/// - It races with another unit's use of the same bytes, because no queue or flag orders them.
/// - Another block uses the same global elements, and one of the two writes.
/// - On a 310P or a 910A, which have no padded copy: rows, the gaps between them, or an atomic
///   store are no multiple of 32 bytes.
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
    ///
    /// # Faults
    ///
    /// If `index` is out of bounds, or another block writes that element.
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
    ///
    /// # Faults
    ///
    /// If `index` is out of bounds, another block uses that element, or another block writes in its
    /// line.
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
///
/// An instruction is a method of its destination, and its last argument is an
/// [`Extent`](crate::kernel::Extent). The element type decides which there are. A new tensor counts
/// as unwritten, and so does what is computed from unwritten elements.
///
/// # Faults
///
/// Any instruction can raise these:
///
/// - Its count or its [`Repeats`](crate::kernel::Repeats) pass the end of an operand.
/// - An operand does not start at a multiple of 32 bytes.
/// - It has over 255 repeats, a stride that the instruction cannot take, or repeats that read what
///   an earlier one wrote.
/// - It shifts by less than 0, or by more than the element's width.
/// - Nothing of a source was ever written.
/// - It races with a copy of the same bytes, because no queue or flag orders them.
/// - The chip lacks it for this element type. The Atlas A2, the A3 and the 950 have them all.
///
/// # Examples
///
/// ```
/// use ascend::prelude::*;
///
/// #[kernel]
/// fn norm(core: VectorCore, x: &Global<f32>, out: &mut Global<f32>) {
///     let (pipe, len) = (core.pipe(), x.len());
///     let xs = pipe.queue::<VecIn, f32>(1, len);
///     let (mut sum, mut work) = (pipe.buffer::<f32>(1), pipe.buffer::<f32>(len / 16 + 64));
///     let mut squares = pipe.buffer::<f32>(len);
///     xs.alloc().load(x, 0..len).enque();
///     let input = xs.deque();
///     squares.mul(&input, &input, len);
///     sum.reduce_sum(&squares, &mut work, len);
///     sum.sqrt_in_place(1);
///     out.set(0, sum.get(0));
/// }
///
/// let stream = Device::mock()?.stream()?;
/// let mut out = stream.zeros(1)?;
/// launch!(norm<<<1, &stream>>>(&stream.upload(&[3.0, 4.0])?, &mut out))?;
/// assert_eq!(stream.download(&out)?, [5.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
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
    ///
    /// # Faults
    ///
    /// If the range does not lie within the tensor.
    #[intrinsic("Slice({self}, {range}.start, {range}.end)")]
    #[inline]
    #[track_caller]
    pub fn slice<S: Span>(&self, range: S) -> View<'_, T> {
        View::new(self.part(range.ends()))
    }

    /// Some of its elements, to write.
    ///
    /// # Faults
    ///
    /// If the range does not lie within the tensor.
    #[intrinsic("Slice({self}, {range}.start, {range}.end)")]
    #[inline]
    #[track_caller]
    pub fn slice_mut<S: Span>(&mut self, range: S) -> ViewMut<'_, T> {
        ViewMut::new(self.part(range.ends()))
    }

    /// The elements before `middle`, and the rest.
    ///
    /// # Faults
    ///
    /// If `middle` is past the end.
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
    ///
    /// # Faults
    ///
    /// If `index` is out of bounds, or the element was never written.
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
    ///
    /// # Faults
    ///
    /// If `index` is out of bounds.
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
