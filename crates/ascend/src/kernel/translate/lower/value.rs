//! Expressions.

use ascend_core::DType;

use super::super::ir::{Class, Expr, Kind, Stmt};
use super::super::syntax::{Fact, Node};
use super::super::ty::Ty;
use super::Lowering;

impl Lowering<'_> {
    /// The node's value. A place stays a place: what takes the value marks it as moved.
    pub(super) fn value(&mut self, node: &Node) -> Option<Expr> {
        Some(match *node {
            Node::Local(slot) => self.locals[&slot].clone(),
            Node::Constant(slot, name) => self.constant(slot, name),
            Node::Unary("!", operand) => self.value(operand)?.not(),
            Node::Unary(op, operand) => {
                let operand = self.value(operand)?;
                Expr::new(operand.ty.clone(), Kind::Unary(op, operand))
            }
            Node::Binary(op @ ("&&" | "||"), left, right) => self.short_circuit(op, left, right)?,
            Node::Binary(op, left, right) => {
                let left = self.operand(left, [right])?;
                binary(op, left, self.value(right)?)
            }
            Node::Cast(slot, operand) => Expr::new(self.ty(slot), Kind::Cast(self.value(operand)?)),
            Node::Borrow(place) => {
                let place = self.value(place)?;
                self.place(place).borrow()
            }
            Node::Deref(pointer) => self.value(pointer)?.deref(),
            Node::Field(whole, name) => {
                let whole = self.value(whole)?.deref_to(0);
                let position = whole.ty.position(name);
                self.place(whole).part(position)
            }
            Node::Index(array, index) => {
                let array = self.value(array)?.deref_to(0);
                let array = self.place(array).borrow();
                let array = self.before(array, [index]).deref();
                let element = match &array.ty {
                    Ty::Array(element, _) => (**element).clone(),
                    slice => Ty::Scalar(
                        slice
                            .element()
                            .expect("only arrays and slices take an index"),
                    ),
                };
                Expr::new(element, Kind::Index(array, self.value(index)?))
            }
            Node::Aggregate(slot, written) => {
                let ty = self.ty(slot);
                let mut parts = vec![Expr::unit(); written.len()];
                for (at, (name, node)) in written.iter().enumerate() {
                    let part =
                        self.operand(node, written[at + 1..].iter().map(|later| &later.1))?;
                    let position = ty.position(name);
                    parts[position] = self.coerce(part, ty.parts()[position]);
                }
                Expr::new(ty, Kind::Aggregate(parts))
            }
            Node::Repeat(slot, element) => match (self.ty(slot), self.value(element)?) {
                (ty @ Ty::Array(_, 1), element) => Expr::new(ty, Kind::Aggregate(vec![element])),
                (ty @ Ty::Array(_, 0), element) => {
                    self.discard(element);
                    Expr::new(ty, Kind::Aggregate(Vec::new()))
                }
                (ty, element) => Expr::new(ty, Kind::Repeat(element)),
            },
            Node::Call(slot, arguments) => self.call(slot, arguments, None)?,
            _ => self.control_value(node)?,
        })
    }

    fn constant(&mut self, slot: usize, name: Option<&'static str>) -> Expr {
        let Fact::Constant(ty, scalars) = &self.facts[slot] else {
            unreachable!("the slot holds a constant");
        };
        let value = constant(ty, &mut scalars.iter());
        let (Some(name), Ty::Scalar(_)) = (name, ty) else {
            return value;
        };
        let is_it = |row: &&(&str, Expr)| row.0 == name && *row.1.unnamed() == value;
        if let Some((_, named)) = self.constants.iter().find(is_it) {
            return named.clone();
        }
        let named = Expr::new(ty.clone(), Kind::Named(self.names.constant(name), value));
        self.constants.push((name, named.clone()));
        named
    }

    /// A value that is used only after the `later` nodes have run.
    pub(super) fn operand<'n>(
        &mut self,
        node: &Node,
        later: impl IntoIterator<Item = &'n Node>,
    ) -> Option<Expr> {
        let value = self.value(node)?;
        Some(self.before(value, later))
    }

    /// Keeps `value` from changing while the `later` nodes run.
    pub(super) fn before<'n>(
        &mut self,
        value: Expr,
        later: impl IntoIterator<Item = &'n Node>,
    ) -> Expr {
        if (value.is_stable() && !value.ty.frees())
            || later.into_iter().all(|node| self.changes_nothing(node))
        {
            return value;
        }
        self.hold(value)
    }

    fn changes_nothing(&mut self, node: &Node) -> bool {
        match *node {
            Node::Local(_) | Node::Constant(..) => true,
            Node::If(test, then, Some(otherwise)) => {
                self.changes_nothing(test) && [then, otherwise].into_iter().all(is_constant)
            }
            Node::Unary(_, a)
            | Node::Cast(_, a)
            | Node::Borrow(a)
            | Node::Deref(a)
            | Node::Field(a, _) => self.changes_nothing(a),
            Node::Binary(_, a, b) | Node::Index(a, b) => {
                self.changes_nothing(a) && self.changes_nothing(b)
            }
            Node::Aggregate(_, parts) => parts.iter().all(|part| self.changes_nothing(&part.1)),
            Node::Call(slot, arguments) => {
                self.callee(slot).is_pure() && arguments.iter().all(|a| self.changes_nothing(a))
            }
            _ => false,
        }
    }

    /// Moves a value into a temporary of the statement.
    pub(super) fn hold(&mut self, value: Expr) -> Expr {
        self.hold_as("tmp", value)
    }

    pub(super) fn hold_as(&mut self, name: &str, value: Expr) -> Expr {
        if value.is_temporary() {
            return value;
        }
        let temporary = self.variable(name, value.ty.clone(), Class::Temporary);
        self.declare(&temporary, Some(value), self.innermost());
        temporary
    }

    /// Gives a value an address.
    pub(super) fn place(&mut self, value: Expr) -> Expr {
        if value.is_place() {
            value
        } else {
            self.hold(value)
        }
    }

    /// Adds or follows references, as Rust does for a receiver, a pattern or a coercion.
    pub(super) fn coerce(&mut self, value: Expr, ty: &Ty) -> Expr {
        match value.ty.depth() < ty.depth() {
            true => self.place(value).borrow(),
            false => value.deref_to(ty.depth()),
        }
    }

    /// Ends a value that nothing uses. It may still own a tensor, or hold a check that fails.
    pub(super) fn discard(&mut self, value: Expr) {
        if value.ty.frees() {
            self.hold(value);
        } else if !value.is_stable() && !value.is_owned() && value != Expr::unit() {
            self.out.push(Stmt::Evaluate(value));
        }
    }

    fn short_circuit(&mut self, op: &'static str, left: &Node, right: &Node) -> Option<Expr> {
        let left = self.condition(left)?;
        let (mut statements, right) = self.nested(|this| this.condition(right));
        if let (true, Some(right)) = (statements.is_empty(), &right) {
            return Some(binary(op, left, right.clone()));
        }
        let result = self.variable("test", left.ty.clone(), Class::Temporary);
        self.out.push(Stmt::Declare(result.clone(), Some(left)));
        statements.extend(right.map(|right| Stmt::Assign(result.clone(), right)));
        let undecided = if op == "&&" {
            result.clone()
        } else {
            result.clone().not()
        };
        self.out.push(Stmt::If(undecided, statements, Vec::new()));
        Some(result)
    }

    /// A condition's temporaries are dropped before anything depends on it.
    pub(super) fn condition(&mut self, node: &Node) -> Option<Expr> {
        self.scoped(|this| {
            let test = this.value(node)?;
            Some(this.before_drops(test, this.innermost()))
        })
    }

    /// Takes a value now, if the scopes from this depth on have tensors that it may read.
    pub(super) fn before_drops(&mut self, value: Expr, depth: usize) -> Expr {
        let frees = self.scopes[depth..]
            .iter()
            .flatten()
            .any(|variable| variable.ty.frees());
        if frees && !value.is_stable() {
            self.hold(value)
        } else {
            value
        }
    }
}

/// Whether a branch is only a constant.
fn is_constant(node: &Node) -> bool {
    matches!(node, Node::Block([], Some(Node::Constant(..))))
}

pub(super) fn binary(op: &'static str, left: Expr, right: Expr) -> Expr {
    if let ("==" | "!=", Kind::Constant(a), Kind::Constant(b)) =
        (op, &*left.unnamed().kind, &*right.unnamed().kind)
        && left.ty != Ty::Scalar(DType::F32)
    {
        return Expr::boolean((a == b) == (op == "=="));
    }
    let compares = matches!(op, "==" | "!=" | "<" | "<=" | ">" | ">=");
    let ty = if compares {
        Ty::Scalar(DType::Bool)
    } else {
        left.ty.clone()
    };
    Expr::new(ty, Kind::Binary(op, left, right))
}

fn constant(ty: &Ty, scalars: &mut std::slice::Iter<'_, u64>) -> Expr {
    let kind = match ty {
        Ty::Scalar(dtype) => {
            let bits = scalars.next().expect("a constant has each of its scalars");
            Kind::Constant(bits & (u64::MAX >> (64 - 8 * dtype.size())))
        }
        _ => Kind::Aggregate(
            ty.parts()
                .into_iter()
                .map(|part| constant(part, scalars))
                .collect(),
        ),
    };
    Expr::new(ty.clone(), kind)
}
