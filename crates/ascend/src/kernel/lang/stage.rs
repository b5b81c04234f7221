//! How an elementwise kernel gets its tiles into the type that it computes in, and back. For an
//! element that already has that type, each step is nothing.

use super::element::Lane;
use super::memory::{LocalTensor, View, ViewMut};
use super::pipe::Pipe;
use super::vector::{cast, narrowing};
use crate::kernel::translate::ty::{Ty, Value};
use crate::{Element, kernel};

/// Room for one tile of `T` in its wide type, if that is another type.
pub struct Stage<'k, T: Lane>(Option<ViewMut<'k, T::Wide>>);

impl<T: Lane> Value for Stage<'_, T> {
    fn ty() -> Ty {
        LocalTensor::<T::Wide>::ty()
    }
}

#[inline]
fn is_narrow<T: Lane>() -> bool {
    T::DTYPE != T::Wide::DTYPE
}

fn either<T: Lane>(narrow: impl Into<String>, wide: &str) -> String {
    if is_narrow::<T>() {
        narrow.into()
    } else {
        wide.into()
    }
}

#[kernel]
impl<'k> Pipe<'k> {
    /// False on a 910A, which has few instructions with a scalar, and half the queue buffers.
    #[doc(hidden)]
    #[intrinsic("{Has Maxs}")]
    #[inline]
    pub fn has_all_instructions(&self) -> bool {
        self.handle.chip().has("Maxs")
    }

    /// As for a core.
    #[doc(hidden)]
    #[intrinsic("{Architecture}")]
    #[inline]
    pub fn architecture(&self) -> u32 {
        self.handle.chip().arch
    }

    #[doc(hidden)]
    #[intrinsic(either::<T>("{Result} {result} = NewBuffer<{T}>({self}, {len});", "{Result} {result};"))]
    #[inline]
    #[track_caller]
    pub fn stage<T: Lane>(&self, len: usize) -> Stage<'k, T> {
        Stage(if is_narrow::<T>() {
            Some(self.buffer(len))
        } else {
            None
        })
    }
}

#[kernel]
impl<T: Lane> Stage<'_, T> {
    /// The input `tile`, in the wide type.
    #[intrinsic(either::<T>(cast("{self}", "{tile}", "CAST_NONE") + " {Result} {result} = {self};", "{Result} {result} = {tile};"))]
    #[inline]
    #[track_caller]
    pub fn widened<'a>(&'a mut self, tile: &'a LocalTensor<T>, count: usize) -> View<'a, T::Wide> {
        if let Some(room) = &self.0 {
            room.convert(tile, count);
        }
        View::new(self.wide(tile))
    }

    /// Where the result for the output `tile` is computed.
    #[intrinsic(either::<T>("{self}", "{tile}"))]
    #[inline]
    pub fn destination<'a>(&'a mut self, tile: &'a mut LocalTensor<T>) -> ViewMut<'a, T::Wide> {
        ViewMut::new(self.wide(tile))
    }

    /// Brings the result into the output `tile`.
    #[intrinsic(either::<T>(cast("{tile}", "{self}", narrowing::<T>()), ""))]
    #[inline]
    #[track_caller]
    pub fn narrow_into(&self, tile: &mut LocalTensor<T>, count: usize) {
        if let Some(room) = &self.0 {
            tile.convert(room, count);
        }
    }
}

impl<T: Lane> Stage<'_, T> {
    #[inline]
    fn wide(&self, tile: &LocalTensor<T>) -> LocalTensor<T::Wide> {
        LocalTensor::new(
            tile.handle,
            self.0.as_ref().map_or(tile.local, |room| room.local),
        )
    }
}
