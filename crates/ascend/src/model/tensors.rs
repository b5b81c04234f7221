//! What a run of a model takes and gives.

use crate::{AnyTensor, DType, Element, Tensor};

/// The inputs of a [`Model`](crate::Model): `&tensor`, `&any_tensor`, a reference to a slice, an
/// array or a `Vec` of those, or a tuple of inputs.
pub trait ModelInputs {
    #[doc(hidden)]
    fn list(&self, list: &mut Vec<AnyTensor>);
}

/// The outputs of a [`Model`](crate::Model): a [`Tensor`], an [`AnyTensor`], a tuple of those, or a
/// `Vec<AnyTensor>`, which fits any model.
pub trait ModelOutputs {
    /// Lists the type of each tensor where that is known, for a model with `count` outputs.
    #[doc(hidden)]
    fn types(count: usize, list: &mut Vec<Option<DType>>);

    #[doc(hidden)]
    fn take(list: &mut impl Iterator<Item = AnyTensor>) -> Self;
}

impl<T: Element> ModelInputs for Tensor<T> {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        list.push(self.clone().into());
    }
}

impl ModelInputs for AnyTensor {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        list.push(self.clone());
    }
}

impl<I: ModelInputs + ?Sized> ModelInputs for &I {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        I::list(self, list);
    }
}

impl<I: ModelInputs> ModelInputs for [I] {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        self.iter().for_each(|input| input.list(list));
    }
}

impl<I: ModelInputs, const N: usize> ModelInputs for [I; N] {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        self[..].list(list);
    }
}

impl<I: ModelInputs> ModelInputs for Vec<I> {
    fn list(&self, list: &mut Vec<AnyTensor>) {
        self[..].list(list);
    }
}

impl<T: Element> ModelOutputs for Tensor<T> {
    fn types(_: usize, list: &mut Vec<Option<DType>>) {
        list.push(Some(T::DTYPE));
    }

    fn take(list: &mut impl Iterator<Item = AnyTensor>) -> Self {
        AnyTensor::take(list).shared()
    }
}

impl ModelOutputs for AnyTensor {
    fn types(_: usize, list: &mut Vec<Option<DType>>) {
        list.push(None);
    }

    fn take(list: &mut impl Iterator<Item = AnyTensor>) -> Self {
        list.next().expect("a tensor for each type")
    }
}

/// In a tuple, it takes all outputs that are left.
impl ModelOutputs for Vec<AnyTensor> {
    fn types(count: usize, list: &mut Vec<Option<DType>>) {
        list.resize(count.max(list.len()), None);
    }

    fn take(list: &mut impl Iterator<Item = AnyTensor>) -> Self {
        list.collect()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: ModelInputs, $($rest: ModelInputs),*> ModelInputs for ($first, $($rest,)*) {
            fn list(&self, list: &mut Vec<AnyTensor>) {
                let ($first, $($rest,)*) = self;
                $first.list(list);
                $($rest.list(list);)*
            }
        }

        impl<$first: ModelOutputs, $($rest: ModelOutputs),*> ModelOutputs for ($first, $($rest,)*) {
            fn types(count: usize, list: &mut Vec<Option<DType>>) {
                $first::types(count, list);
                $($rest::types(count, list);)*
            }

            fn take(list: &mut impl Iterator<Item = AnyTensor>) -> Self {
                ($first::take(list), $($rest::take(list),)*)
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
