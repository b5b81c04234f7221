//! The types of the kernel language, as values.

use std::ops::Range;
use std::rc::Rc;

use ascend_core::DType;

/// A type with every generic argument filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    /// A number or `bool`.
    Scalar(DType),
    /// A shared or mutable reference.
    Ref(Rc<Ty>),
    /// An array.
    Array(Rc<Ty>, usize),
    /// A struct or a tuple, with the name and type of each field.
    Struct(&'static str, Rc<[(String, Ty)]>),
    /// One of Ascend C's own types.
    Builtin(Builtin),
}

/// A type that only intrinsics look into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Builtin {
    /// How C++ spells it, with `{T}` for the element type.
    pub(super) spelling: Rc<str>,
    pub(super) element: Option<DType>,
    /// Whether it holds a queue's buffer, which a drop frees.
    pub(super) frees: bool,
}

impl Ty {
    /// A struct with these fields, in order.
    pub fn structure(name: &'static str, fields: Vec<(&str, Ty)>) -> Self {
        let fields = fields.into_iter().map(|(name, ty)| (name.to_owned(), ty));
        Self::Struct(name, fields.collect())
    }

    fn tuple(parts: Vec<Ty>) -> Self {
        let fields = parts.into_iter().enumerate();
        Self::Struct(
            "Tuple",
            fields.map(|(at, ty)| (at.to_string(), ty)).collect(),
        )
    }

    pub(in crate::kernel) fn builtin(spelling: &str, element: Option<DType>) -> Self {
        Self::Builtin(Builtin {
            spelling: spelling.into(),
            element,
            frees: false,
        })
    }

    pub(in crate::kernel) fn local_tensor(element: DType) -> Self {
        Self::builtin("AscendC::LocalTensor<{T}>", Some(element))
    }

    /// A tensor from a queue of this C++ type.
    pub(in crate::kernel) fn queue_tensor(queue: &str, element: DType) -> Self {
        let spelling = format!("QueueTensor<{queue}, {{T}}>").into();
        Self::Builtin(Builtin {
            spelling,
            element: Some(element),
            frees: true,
        })
    }

    pub(super) fn is_unit(&self) -> bool {
        *self == <()>::ty()
    }

    /// The types of the fields or elements.
    pub(in crate::kernel) fn parts(&self) -> Vec<&Ty> {
        match self {
            Self::Array(element, len) => vec![&**element; *len],
            Self::Struct(_, fields) => fields.iter().map(|(_, ty)| ty).collect(),
            _ => Vec::new(),
        }
    }

    /// The place among [`Self::parts`] of the field or element with this name.
    pub(super) fn position(&self, name: &str) -> usize {
        let position = match self {
            Self::Struct(_, fields) => fields.iter().position(|field| field.0 == name),
            _ => name.parse().ok(),
        };
        position.expect("rustc has found the field")
    }

    /// Whether dropping a value frees a buffer.
    pub(super) fn frees(&self) -> bool {
        match self {
            Self::Builtin(builtin) => builtin.frees,
            Self::Array(element, _) => element.frees(),
            _ => self.parts().into_iter().any(Self::frees),
        }
    }

    /// Whether it is only numbers, so that no function can change anything through it.
    pub(super) fn is_plain(&self) -> bool {
        match self {
            Self::Ref(_) | Self::Builtin(_) => false,
            Self::Array(element, _) => element.is_plain(),
            _ => self.parts().into_iter().all(Self::is_plain),
        }
    }

    /// How many references lead to the value.
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::Ref(target) => 1 + target.depth(),
            _ => 0,
        }
    }

    /// The element type of a tensor or queue.
    pub(super) fn element(&self) -> Option<DType> {
        match self {
            Self::Ref(target) => target.element(),
            Self::Builtin(builtin) => builtin.element,
            _ => None,
        }
    }
}

/// A type of the kernel language.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a type of the kernel language",
    label = "a kernel cannot have this type",
    note = "a struct needs `#[kernel]`, and a type parameter a bound such as `ascend::kernel::Plain`",
    note = "an AI core has no `f64`"
)]
pub trait Value {
    /// This type, as a value.
    #[doc(hidden)]
    fn ty() -> Ty;
}

impl<T: Value> Value for &T {
    fn ty() -> Ty {
        Ty::Ref(T::ty().into())
    }
}

impl<T: Value> Value for &mut T {
    fn ty() -> Ty {
        <&T>::ty()
    }
}

impl<T: Value, const N: usize> Value for [T; N] {
    fn ty() -> Ty {
        Ty::Array(T::ty().into(), N)
    }
}

impl Value for Range<usize> {
    fn ty() -> Ty {
        Ty::structure("Range", vec![("start", usize::ty()), ("end", usize::ty())])
    }
}

macro_rules! tuple {
    ($($part:ident $_name:ident)*) => {
        impl<$($part: Value),*> Value for ($($part,)*) {
            fn ty() -> Ty {
                Ty::tuple(vec![$($part::ty()),*])
            }
        }
    };
}
for_each_length!(tuple: A a B b C c D d E e F f G g H h);
