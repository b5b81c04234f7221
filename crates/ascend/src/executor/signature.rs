//! The types of a plan's arguments and results.

use crate::kernel::{In, InOut};
use crate::tensor::View;
use crate::{Element, HostTensor, Result, Tensor};

/// What a [`Plan`](crate::Plan) takes: [`In<T>`] for a `&Tensor<T>`, [`InOut<T>`] for a
/// `&mut Tensor<T>`, [`HostTensor<T>`] for a reference to one, or a tuple of signatures.
pub trait Signature: sealed::Sealed + 'static {
    /// The references that a run is given.
    type Arguments<'a>;

    #[doc(hidden)]
    type StandIns;

    #[doc(hidden)]
    fn stand_ins(list: &mut impl Iterator<Item = View>) -> Self::StandIns;

    #[doc(hidden)]
    fn lend(stand_ins: &mut Self::StandIns) -> Self::Arguments<'_>;

    /// Lists the tensors. Fails if one that may be written shares its memory.
    #[doc(hidden)]
    #[track_caller]
    fn views<'a>(arguments: Self::Arguments<'a>, list: &mut impl Extend<&'a View>) -> Result<()>;
}

/// The arguments of a [`Plan`](crate::Plan): `&tensor`, `&mut tensor`, `&host_tensor`, or a tuple of
/// arguments.
pub trait Arguments {
    /// Their types, without the borrow.
    type Signature: Signature;

    #[doc(hidden)]
    fn visit(&self, each: &mut impl FnMut(&View));
}

/// What a [`Plan`](crate::Plan) can return: a tensor, or a tuple of results, `()` included.
pub trait Results: sealed::Sealed {
    #[doc(hidden)]
    fn into_views(self, list: &mut Vec<View>);

    #[doc(hidden)]
    fn from_views(list: &mut impl Iterator<Item = View>) -> Self;
}

mod sealed {
    pub trait Sealed {}
}

impl<T> sealed::Sealed for In<T> {}
impl<T> sealed::Sealed for InOut<T> {}
impl<T> sealed::Sealed for Tensor<T> {}
impl<T> sealed::Sealed for HostTensor<T> {}

fn next(list: &mut impl Iterator<Item = View>) -> View {
    list.next().expect("a view for each tensor")
}

impl<T: Element> Signature for In<T> {
    type Arguments<'a> = &'a Tensor<T>;
    type StandIns = Tensor<T>;

    fn stand_ins(list: &mut impl Iterator<Item = View>) -> Tensor<T> {
        Tensor::new(next(list))
    }

    fn lend(stand_in: &mut Tensor<T>) -> &Tensor<T> {
        stand_in
    }

    fn views<'a>(tensor: Self::Arguments<'a>, list: &mut impl Extend<&'a View>) -> Result<()> {
        list.extend([&tensor.view]);
        Ok(())
    }
}

impl<T: Element> Signature for InOut<T> {
    type Arguments<'a> = &'a mut Tensor<T>;
    type StandIns = Tensor<T>;

    fn stand_ins(list: &mut impl Iterator<Item = View>) -> Tensor<T> {
        In::stand_ins(list)
    }

    fn lend(stand_in: &mut Tensor<T>) -> &mut Tensor<T> {
        stand_in
    }

    fn views<'a>(tensor: Self::Arguments<'a>, list: &mut impl Extend<&'a View>) -> Result<()> {
        tensor.view_mut()?;
        In::views(&*tensor, list)
    }
}

impl<T: Element> Signature for HostTensor<T> {
    type Arguments<'a> = &'a Self;
    type StandIns = Self;

    fn stand_ins(list: &mut impl Iterator<Item = View>) -> Self {
        Self::new(next(list))
    }

    fn lend(stand_in: &mut Self) -> &Self {
        stand_in
    }

    fn views<'a>(tensor: Self::Arguments<'a>, list: &mut impl Extend<&'a View>) -> Result<()> {
        list.extend([&tensor.view]);
        Ok(())
    }
}

macro_rules! arguments {
    ($($type:ty => $signature:ty),*) => {$(
        impl<T: Element> Arguments for $type {
            type Signature = $signature;

            fn visit(&self, each: &mut impl FnMut(&View)) {
                each(&self.view);
            }
        }
    )*};
}

arguments!(&Tensor<T> => In<T>, &mut Tensor<T> => InOut<T>, &HostTensor<T> => HostTensor<T>);

impl<T: Element> Results for Tensor<T> {
    fn into_views(self, list: &mut Vec<View>) {
        list.push(self.view);
    }

    fn from_views(list: &mut impl Iterator<Item = View>) -> Self {
        Self::new(next(list))
    }
}

macro_rules! tuples {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type),*> sealed::Sealed for ($($type,)*) {}

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($type: Signature),*> Signature for ($($type,)*) {
            type Arguments<'a> = ($($type::Arguments<'a>,)*);
            type StandIns = ($($type::StandIns,)*);

            fn stand_ins(list: &mut impl Iterator<Item = View>) -> Self::StandIns {
                ($($type::stand_ins(list),)*)
            }

            fn lend(stand_ins: &mut Self::StandIns) -> Self::Arguments<'_> {
                ($($type::lend(&mut stand_ins.$index),)*)
            }

            fn views<'a>(arguments: Self::Arguments<'a>, list: &mut impl Extend<&'a View>) -> Result<()> {
                $($type::views(arguments.$index, list)?;)*
                Ok(())
            }
        }

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($type: Arguments),*> Arguments for ($($type,)*) {
            type Signature = ($($type::Signature,)*);

            fn visit(&self, each: &mut impl FnMut(&View)) {
                $(self.$index.visit(each);)*
            }
        }

        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($type: Results),*> Results for ($($type,)*) {
            fn into_views(self, list: &mut Vec<View>) {
                $(self.$index.into_views(list);)*
            }

            fn from_views(list: &mut impl Iterator<Item = View>) -> Self {
                ($($type::from_views(list),)*)
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
