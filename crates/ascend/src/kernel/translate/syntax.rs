//! What `#[kernel]` says about a function: its syntax tree, and the facts that rustc inferred.
//!
//! A number in the tree is a slot: the index of a [`Fact`].

use std::marker::PhantomData;

use super::ty::{Ty, Value};
use crate::kernel::packing::Plain;

/// A function's parameters (each with the slot of its type) and body. Slot 0 is its result's type.
#[allow(missing_docs)]
pub struct Syntax {
    pub parameters: &'static [(usize, Pattern)],
    pub body: Node,
}

type Child = &'static Node;

/// An expression or statement, named as in Rust. A loop is named by its depth.
#[allow(missing_docs)]
pub enum Node {
    Local(usize),
    /// With its name, if it has a plain one.
    Constant(usize, Option<&'static str>),
    Unary(&'static str, Child),
    Binary(&'static str, Child, Child),
    Cast(usize, Child),
    Borrow(Child),
    Deref(Child),
    Field(Child, &'static str),
    Index(Child, Child),
    /// A tuple, array, range or struct, with its parts in the order written.
    Aggregate(usize, &'static [(&'static str, Node)]),
    Repeat(usize, Child),
    /// A method's receiver is its first argument.
    Call(usize, &'static [Node]),
    Assign(Option<&'static str>, Child, Child),
    Let(Pattern, Option<Child>),
    Block(&'static [Node], Option<Child>),
    If(Child, Child, Option<Child>),
    /// Without a condition, a `loop`.
    While(Option<Child>, Child),
    For(Pattern, Child, Child, Child),
    Break(usize, Option<Child>),
    Continue(usize),
    Return(Option<Child>),
    Trap,
    /// Text and values, in turn. The flag asks for a value in hexadecimal.
    Print(&'static [&'static str], &'static [(bool, Node)]),
}

/// A pattern that always matches.
#[allow(missing_docs)]
pub enum Pattern {
    Ignore,
    Bind {
        slot: usize,
        name: &'static str,
        mutable: bool,
    },
    Parts(&'static [(&'static str, Pattern)]),
}

/// What the probe found out about one place in the tree.
pub enum Fact {
    /// A type.
    Type(Ty),
    /// A constant's type, and the bits of each scalar in it.
    Constant(Ty, Vec<u64>),
    /// The function that a call reaches.
    Callee(fn() -> Function),
}

/// One function, with every generic argument filled in.
pub struct Function(pub(super) Description);

pub(super) enum Description {
    Written {
        name: &'static str,
        syntax: &'static Syntax,
        facts: Vec<Fact>,
    },
    Intrinsic(Intrinsic),
}

/// A function of the SDK that is printed from a template.
///
/// `{name}` stands for that argument, `{Result}` for the result's type, and `{T}` for the element
/// type of the result or else of the first argument. A template is one of:
/// - an expression that changes nothing;
/// - statements, which declare `{result}` if there is one;
/// - `{Architecture}`, or `{Has Name}` for whether the chip has what Ascend C calls so: constants;
/// - statements followed by `{self}`, for a method that hands its receiver back.
pub(super) struct Intrinsic {
    pub(super) template: String,
    pub(super) parameters: Vec<(&'static str, Ty)>,
    pub(super) result: Ty,
}

impl Function {
    /// A function that is written in the kernel language.
    pub fn new(name: &'static str, syntax: &'static Syntax, facts: Vec<Fact>) -> Self {
        Self(Description::Written {
            name,
            syntax,
            facts,
        })
    }

    pub(in crate::kernel) fn intrinsic(
        template: impl Into<String>,
        parameters: Vec<(&'static str, Ty)>,
        result: Ty,
    ) -> Self {
        let template = template.into();
        Self(Description::Intrinsic(Intrinsic {
            template,
            parameters,
            result,
        }))
    }
}

/// A closure that captures nothing and describes a function.
pub trait Describe: Fn() -> Function + Copy {}

impl<D: Fn() -> Function + Copy> Describe for D {}

/// What a companion returns: the function's result type, and its description.
pub struct Call<R, D>(PhantomData<(R, D)>);

impl<R, D: Describe> Call<R, D> {
    /// Keeps only the closure's type.
    pub fn new(_: D) -> Self {
        Self(PhantomData)
    }
}

/// A variable whose type the probe fixes.
pub struct Slot<T>(PhantomData<T>);

const NEVER_RUN: &str = "a probe is never run";

impl<T> Slot<T> {
    /// A slot whose type is yet to be inferred.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self(PhantomData)
    }

    /// Reads the slot as a type.
    pub fn ty(&self) -> Fact
    where
        T: Value,
    {
        Fact::Type(T::ty())
    }

    /// Reads the slot as the type of `value`.
    pub fn constant(&self, value: T) -> Fact
    where
        T: Plain,
    {
        let mut scalars = Vec::new();
        value.write(&mut scalars);
        Fact::Constant(T::ty(), scalars)
    }

    /// Reads the slot as a callee. To prove `Send`, rustc must check the callee's body before the
    /// caller's, so it refuses any recursion.
    pub fn callee(&self) -> Fact
    where
        T: Describe + Send,
    {
        const { assert!(size_of::<T>() == 0) };
        // SAFETY: the closure has no size and is `Copy`, so it holds nothing.
        Fact::Callee(|| unsafe { std::mem::zeroed::<T>() }())
    }

    /// In a probe: a value of the slot's type.
    pub fn get(&self) -> T {
        unreachable!("{NEVER_RUN}")
    }

    /// In a probe: gives the slot the type of `value`.
    pub fn is(&self, value: T) -> T {
        value
    }

    /// In a probe: gives the slot the callee of a call. The tuple keeps the type that is expected of
    /// the result from being forced on the call, where a coercion would have come between them.
    pub fn call<R>(&self, _: Call<R, T>) -> (R,) {
        unreachable!("{NEVER_RUN}")
    }
}

/// In a probe: stands for `return` and `panic!`.
pub fn leave<T>(_: T) -> ! {
    unreachable!("{NEVER_RUN}")
}
