//! The typed IR. Expressions change nothing, so C++ may evaluate them in any order; every effect
//! is a statement.

use ascend_core::DType;

use super::names::Names;
use super::ty::Ty;

pub(super) struct Program {
    /// Each function after those that it calls; the kernel's body is last.
    pub(super) functions: Vec<Function>,
    /// The names of the functions.
    pub(super) names: Names,
}

pub(super) struct Function {
    pub(super) name: String,
    pub(super) parameters: Vec<Expr>,
    pub(super) result: Ty,
    /// Each is a [`Kind::Named`].
    pub(super) constants: Vec<Expr>,
    pub(super) body: Vec<Stmt>,
    /// The names of the variables.
    pub(super) names: Names,
}

#[derive(Clone, PartialEq)]
pub(super) struct Expr {
    pub(super) ty: Ty,
    pub(super) kind: Box<Kind>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Variable(String, Class),
    /// The bits of a scalar, with zeros above them.
    Constant(u64),
    /// A constant that has a name.
    Named(String, Expr),
    /// A string literal.
    Text(String),
    /// A field, or an element whose index is known to be in bounds.
    Part(Expr, usize),
    Index(Expr, Expr),
    Deref(Expr),
    Borrow(Expr),
    Unary(&'static str, Expr),
    Binary(&'static str, Expr, Expr),
    Cast(Expr),
    Select(Expr, Expr, Expr),
    Aggregate(Vec<Expr>),
    Repeat(Expr),
    Call(String, Vec<Expr>),
    /// An intrinsic's template, with its arguments by name.
    Template(String, Vec<(&'static str, Expr)>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Class {
    /// Made by the lowering, for one use.
    Temporary,
    Immutable,
    Mutable,
    /// A C++ reference: another name for something that the function does not own.
    Alias,
}

pub(super) enum Stmt {
    Declare(Expr, Option<Expr>),
    Assign(Expr, Expr),
    /// A call or a template, for its effects, or any other expression, for its checks.
    Evaluate(Expr),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Loop(Head, Vec<Stmt>),
    /// Leaves the loop at this depth.
    Break(usize),
    Continue(usize),
    Return(Option<Expr>),
    Trap,
    /// Frees a queue's tensor.
    Free(Expr),
    /// What becomes of a queue's tensor. [`frees`](super::frees) replaces these.
    Mark(Mark, Expr),
}

pub(super) enum Head {
    Forever,
    While(Expr),
    /// A counter, its first value and its end.
    For(Expr, Expr, Expr),
}

#[derive(Clone, Copy)]
pub(super) enum Mark {
    /// The place now holds a tensor.
    Filled,
    /// The tensor has moved elsewhere.
    Moved,
    /// Rust drops the place here, if it holds a tensor.
    Dropped { maybe_full: bool, maybe_empty: bool },
}

impl Expr {
    pub(super) fn new(ty: Ty, kind: Kind) -> Self {
        Self {
            ty,
            kind: kind.into(),
        }
    }

    pub(super) fn unit() -> Self {
        Self::new(<() as super::ty::Value>::ty(), Kind::Aggregate(Vec::new()))
    }

    pub(super) fn boolean(value: bool) -> Self {
        Self::new(Ty::Scalar(DType::Bool), Kind::Constant(value.into()))
    }

    pub(super) fn not(self) -> Self {
        match *self.kind {
            Kind::Unary("!", operand) => operand,
            // With a NaN, a comparison and its opposite are both false.
            Kind::Binary(op, left, right)
                if left.ty != Ty::Scalar(DType::F32) && opposite(op).is_some() =>
            {
                Self::new(
                    self.ty,
                    Kind::Binary(opposite(op).unwrap_or(op), left, right),
                )
            }
            _ => Self::new(self.ty.clone(), Kind::Unary("!", self)),
        }
    }

    /// Its value, if it is a named constant.
    pub(super) fn unnamed(&self) -> &Self {
        match &*self.kind {
            Kind::Named(_, value) => value,
            _ => self,
        }
    }

    pub(super) fn part(&self, position: usize) -> Self {
        let ty = self.ty.parts()[position].clone();
        Self::new(ty, Kind::Part(self.clone(), position))
    }

    /// A tensor type that derefs to another derives from it in C++, so that deref is no operation.
    pub(super) fn deref(self) -> Self {
        match (&self.ty, &*self.kind) {
            (_, Kind::Borrow(place)) => place.clone(),
            (Ty::Ref(target), _) => Self::new((**target).clone(), Kind::Deref(self)),
            _ => self,
        }
    }

    /// Follows references until `depth` of them are left.
    pub(super) fn deref_to(mut self, depth: usize) -> Self {
        while self.ty.depth() > depth {
            self = self.deref();
        }
        self
    }

    pub(super) fn borrow(self) -> Self {
        match *self.kind {
            Kind::Deref(pointer) => pointer,
            _ => Self::new(Ty::Ref(self.ty.clone().into()), Kind::Borrow(self)),
        }
    }

    pub(super) fn is_temporary(&self) -> bool {
        matches!(*self.kind, Kind::Variable(_, Class::Temporary))
    }

    pub(super) fn is_place(&self) -> bool {
        match &*self.kind {
            Kind::Variable(..) | Kind::Deref(_) => true,
            Kind::Part(whole, _) | Kind::Index(whole, _) => whole.is_place(),
            _ => false,
        }
    }

    /// Whether it is one of the function's own variables, or a fixed part of one.
    pub(super) fn is_owned(&self) -> bool {
        match &*self.kind {
            Kind::Variable(_, class) => *class != Class::Alias,
            Kind::Part(whole, _) => whole.is_owned(),
            _ => false,
        }
    }

    /// Whether no statement can change its value.
    pub(super) fn is_stable(&self) -> bool {
        match &*self.kind {
            Kind::Constant(_) | Kind::Named(..) => true,
            Kind::Variable(_, Class::Temporary | Class::Immutable) => true,
            // One that calls and indexes nothing only reads a field.
            Kind::Template(template, arguments) if !template.contains(['(', '[']) => {
                (arguments.iter()).all(|(_, value)| value.ty.is_plain() && value.is_stable())
            }
            Kind::Part(operand, _) | Kind::Cast(operand) => operand.is_stable(),
            Kind::Borrow(place) => place.has_fixed_address(),
            _ => false,
        }
    }

    fn has_fixed_address(&self) -> bool {
        match &*self.kind {
            Kind::Variable(..) => true,
            Kind::Part(whole, _) => whole.has_fixed_address(),
            _ => false,
        }
    }

    /// The queue tensors in it.
    pub(super) fn tensors(&self) -> Vec<Self> {
        match (&self.ty, &*self.kind) {
            (ty, _) if !ty.frees() => Vec::new(),
            (Ty::Builtin(_), _) => vec![self.clone()],
            (_, Kind::Aggregate(parts)) => parts.iter().flat_map(Self::tensors).collect(),
            (ty, _) => (0..ty.parts().len())
                .flat_map(|at| self.part(at).tensors())
                .collect(),
        }
    }
}

fn opposite(comparison: &str) -> Option<&'static str> {
    const PAIRS: [[&str; 2]; 3] = [["==", "!="], ["<", ">="], [">", "<="]];
    let pair = PAIRS.iter().find(|pair| pair.contains(&comparison))?;
    pair.iter().copied().find(|other| *other != comparison)
}
