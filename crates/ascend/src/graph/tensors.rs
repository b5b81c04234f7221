//! What a graph takes and gives.

use crate::tensor::View;
use crate::{AnyTensor, DType, Element, Tensor};

/// The inputs or the outputs of a [`Graph`](crate::Graph): a [`Tensor`], an [`AnyTensor`], or a tuple,
/// an array, a `Vec` or an `Option` of such, nested in any way. `()` is none.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an input or an output of a graph",
    note = "a graph owns its tensors, so pass them by value; `Tensor::from_buffer` makes one of a buffer"
)]
pub trait Tensors: sealed::Sealed {
    #[doc(hidden)]
    fn visit(&mut self, each: &mut dyn FnMut(&mut View, DType));
}

mod sealed {
    pub trait Sealed {}
}

/// The tensors in order, each with one more reference to its memory.
pub(super) fn views_of(tensors: &mut impl Tensors) -> Vec<View> {
    let mut views = Vec::new();
    tensors.visit(&mut |view, _| views.push(view.clone()));
    views
}

/// Puts `views` in the places of the tensors, in order.
pub(super) fn replace(tensors: &mut impl Tensors, views: impl IntoIterator<Item = View>) {
    let mut views = views.into_iter();
    tensors.visit(&mut |view, _| *view = views.next().expect("a view for each tensor"));
}

macro_rules! tensors {
    ($([$($generics:tt)*] $type:ty: |$it:pat_param, $each:ident| $body:expr;)*) => {$(
        impl<$($generics)*> sealed::Sealed for $type {}

        impl<$($generics)*> Tensors for $type {
            fn visit(&mut self, $each: &mut dyn FnMut(&mut View, DType)) {
                let $it = self;
                $body
            }
        }
    )*};
}

tensors! {
    [T: Element] Tensor<T>: |it, each| each(&mut it.view, T::DTYPE);
    [] AnyTensor: |it, each| { let dtype = it.dtype(); each(&mut it.view, dtype) };
    [A: Tensors] Vec<A>: |all, each| all.iter_mut().for_each(|it| it.visit(each));
    [A: Tensors] Option<A>: |all, each| all.iter_mut().for_each(|it| it.visit(each));
    [A: Tensors, const N: usize] [A; N]: |all, each| all.iter_mut().for_each(|it| it.visit(each));
    [] (): |(), _each| ();
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_name:ident $($type:ident $name:ident)*) => {
        tensors! {
            [$first: Tensors, $($type: Tensors),*] ($first, $($type),*): |($first_name, $($name),*), each| {
                $first_name.visit(each);
                $($name.visit(each);)*
            };
        }
        tuples!($($type $name)*);
    };
}
tuples!(A a B b C c D d E e F f G g H h);
