//! Tells whoever writes `x[i]`, as in CUDA, what to write instead.
//!
//! Each `Index` here wants an index of a trait that nothing implements, so rustc shows its note.

use std::ops::{Index, IndexMut};

use crate::kernel::{Global, LocalTensor};
use crate::{DeviceBuffer, Tensor};

#[diagnostic::on_unimplemented(
    message = "the host cannot index device memory",
    label = "the elements are on the device",
    note = "read them with `stream.download(&buffer)?` or `tensor.to_vec(&stream)?`, and write them with `stream.memcpy`",
    note = "a part is `buffer.slice(range)?` or `tensor.narrow(dim, range)?`"
)]
pub trait HostIndex {}

#[diagnostic::on_unimplemented(
    message = "an AI core does not index its tensors",
    label = "it works on whole tiles",
    note = "`load` a tile, use instructions on it and `store` it, or write a `#[kernel(elementwise)]`",
    note = "`get(index)` and `set(index, value)` reach one element, slowly"
)]
pub trait CoreIndex {}

macro_rules! unindexed {
    ($($memory:ident: $index:ident),*) => {$(
        #[doc(hidden)]
        impl<T, I: $index> Index<I> for $memory<T> {
            type Output = T;

            fn index(&self, _: I) -> &T {
                unreachable!("no type is such an index")
            }
        }

        #[doc(hidden)]
        impl<T, I: $index> IndexMut<I> for $memory<T> {
            fn index_mut(&mut self, _: I) -> &mut T {
                unreachable!("no type is such an index")
            }
        }
    )*};
}
unindexed!(DeviceBuffer: HostIndex, Tensor: HostIndex, Global: CoreIndex, LocalTensor: CoreIndex);
