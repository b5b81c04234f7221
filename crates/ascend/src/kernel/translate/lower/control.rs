//! Statements, branches and loops.

use super::super::ir::{Class, Expr, Head, Kind, Mark, Stmt};
use super::super::syntax::{Node, Pattern};
use super::super::ty::Ty;
use super::call::Target;
use super::value::binary;
use super::{Lowering, class_of, name_of};

/// Where the value of a block, branch or loop goes.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Nowhere,
    Return,
    /// One of `Lowering::results`.
    Result(usize),
}

pub(super) struct Loop {
    /// The depth of its outermost scope.
    scope: usize,
    destination: Destination,
    /// Whether control can come out at its end.
    ends: bool,
}

impl Lowering<'_> {
    pub(super) fn lower_into(&mut self, node: &Node, destination: Destination) -> Option<()> {
        match *node {
            Node::Block(statements, tail) => self.scoped(|this| {
                for statement in statements {
                    this.scoped(|this| this.lower_into(statement, Destination::Nowhere))?;
                }
                this.scoped(|this| this.lower_optional(tail, destination))
            }),
            Node::Let(ref pattern, value) => self.declaration(pattern, value, self.innermost() - 1),
            Node::Assign(op, place, value) => self.assign(op, place, value),
            Node::If(test, then, otherwise) => {
                let test = self.condition(test)?;
                // The other branch may have what the chip lacks.
                if let Kind::Constant(holds) = *test.unnamed().kind {
                    let taken = if holds != 0 { Some(then) } else { otherwise };
                    return self.scoped(|this| this.lower_optional(taken, destination));
                }
                let (then, then_ends) = self.nested(|this| this.lower_into(then, destination));
                let (otherwise, otherwise_ends) =
                    self.nested(|this| this.lower_optional(otherwise, destination));
                self.out.push(Stmt::If(test, then, otherwise));
                then_ends.or(otherwise_ends)
            }
            Node::While(test, body) => self.repeat(destination, test.is_some(), |this| {
                let Some(test) =
                    test.map_or(Some(Expr::boolean(true)), |test| this.condition(test))
                else {
                    return Head::Forever;
                };
                let head = match this.out.is_empty() {
                    true if test == Expr::boolean(true) => Head::Forever,
                    true => Head::While(test),
                    false => {
                        let exit = vec![Stmt::Break(this.loops.len() - 1)];
                        this.out.push(Stmt::If(test.not(), exit, Vec::new()));
                        Head::Forever
                    }
                };
                this.lower_into(body, Destination::Nowhere);
                head
            }),
            Node::For(ref pattern, start, end, body) => self.count(pattern, start, end, body),
            Node::Break(depth, value) => {
                let Loop {
                    scope, destination, ..
                } = self.loops[depth];
                self.lower_optional(value, destination)?;
                self.loops[depth].ends = true;
                self.jump(scope, Stmt::Break(depth))
            }
            Node::Continue(depth) => self.jump(self.loops[depth].scope, Stmt::Continue(depth)),
            Node::Return(value) if self.ty(0).is_unit() => {
                self.lower_optional(value, Destination::Nowhere)?;
                self.jump(0, Stmt::Return(None))
            }
            Node::Return(value) => self.lower_optional(value, Destination::Return),
            Node::Print(texts, values) => self.print(texts, values),
            Node::Trap => self.jump(self.scopes.len(), Stmt::Trap),
            _ => {
                let value = self.value(node)?;
                self.store(value, destination)
            }
        }
    }

    fn lower_optional(&mut self, node: Option<&Node>, destination: Destination) -> Option<()> {
        node.map_or(Some(()), |node| self.lower_into(node, destination))
    }

    /// The value of a block, branch or loop, by way of a variable that is declared before it.
    pub(super) fn control_value(&mut self, node: &Node) -> Option<Expr> {
        let (at, result) = (self.out.len(), self.results.len());
        self.results.push((self.names.variable("tmp"), None));
        let ends = self.lower_into(node, Destination::Result(result));
        let (name, Some(ty)) = self.results[result].clone() else {
            return ends.map(|()| Expr::unit());
        };
        let variable = Expr::new(ty, Kind::Variable(name, Class::Temporary));
        if let Some(value) = sole_value(&self.out[at..], &variable) {
            self.out.truncate(at);
            // `{ x }` is a copy, which a borrow must not take for `x`.
            return Some(Expr::new(variable.ty, Kind::Cast(value)));
        }
        self.out.insert(at, Stmt::Declare(variable.clone(), None));
        ends?;
        self.own(&variable, self.innermost());
        Some(variable)
    }

    fn store(&mut self, value: Expr, destination: Destination) -> Option<()> {
        match destination {
            Destination::Result(result) if !value.ty.is_unit() => {
                let (name, known) = &mut self.results[result];
                let ty = known
                    .take()
                    .map_or(value.ty.clone(), |known| common(known, &value.ty));
                let value = value.deref_to(ty.depth());
                let variable =
                    Expr::new(ty.clone(), Kind::Variable(name.clone(), Class::Temporary));
                *known = Some(ty);
                self.out.push(Stmt::Assign(variable, value.clone()));
                self.mark(Mark::Moved, &value);
            }
            Destination::Return => {
                let value = self.before_drops(value.deref_to(self.ty(0).depth()), 0);
                self.mark(Mark::Moved, &value);
                return self.jump(0, Stmt::Return(Some(value)));
            }
            _ => self.discard(value),
        }
        Some(())
    }

    /// Leaves the scopes from this depth on.
    fn jump(&mut self, scope: usize, jump: Stmt) -> Option<()> {
        self.leave(scope);
        self.out.push(jump);
        None
    }

    fn declaration(&mut self, pattern: &Pattern, value: Option<&Node>, scope: usize) -> Option<()> {
        match (pattern, value) {
            (&Pattern::Bind { slot, name, .. }, Some(&Node::Call(callee, arguments)))
                if self.callee(callee).declares() && self.ty(slot).depth() == 0 =>
            {
                let target = Target {
                    name,
                    class: class_of(pattern),
                    scope,
                };
                let variable = self.call(callee, arguments, Some(target))?;
                self.locals.insert(slot, variable);
            }
            // `let (a, b) = (x, y)` needs no tuple, unless `_` leaves a part in it to be dropped.
            (Pattern::Parts(patterns), Some(Node::Aggregate(_, parts)))
                if patterns.len() == parts.len()
                    && patterns
                        .iter()
                        .zip(*parts)
                        .all(|(a, b)| a.0 == b.0 && matches!(a.1, Pattern::Bind { .. })) =>
            {
                for ((_, pattern), (_, part)) in patterns.iter().zip(*parts) {
                    self.declaration(pattern, Some(part), scope)?;
                }
            }
            (_, Some(value)) => {
                let value = self.value(value)?;
                self.bind(pattern, Some(value), scope);
            }
            (_, None) => self.bind(pattern, None, scope),
        }
        Some(())
    }

    /// Rust evaluates the value before the place.
    fn assign(&mut self, op: Option<&'static str>, place: &Node, value: &Node) -> Option<()> {
        let mut value = self.operand(value, [place])?;
        if value.ty.frees() {
            value = self.hold(value);
        }
        let place = self.value(place)?;
        let value = match op {
            Some(op) => binary(op, place.clone(), value),
            None => value.deref_to(place.ty.depth()),
        };
        self.drop_place(&place);
        self.out.push(Stmt::Assign(place.clone(), value.clone()));
        self.mark(Mark::Moved, &value);
        if place.is_owned() {
            self.mark(Mark::Filled, &place);
        }
        Some(())
    }

    fn count(&mut self, pattern: &Pattern, start: &Node, end: &Node, body: &Node) -> Option<()> {
        let start = self.operand(start, [end])?;
        let mut end = self.value(end)?;
        if !end.is_stable() {
            end = self.hold_as("end", end);
        }
        // The body may change its own copy of the counter, but not the counter.
        let direct = matches!(pattern, Pattern::Bind { mutable: false, .. });
        let counter = self.variable(
            if direct { name_of(pattern) } else { "turn" },
            start.ty.clone(),
            Class::Immutable,
        );
        self.repeat(Destination::Nowhere, true, |this| {
            match *pattern {
                Pattern::Bind { slot, .. } if direct => {
                    drop(this.locals.insert(slot, counter.clone()))
                }
                _ => this.bind(pattern, Some(counter.clone()), this.innermost()),
            }
            this.lower_into(body, Destination::Nowhere);
            Head::For(counter, start, end)
        })
    }

    fn repeat(
        &mut self,
        destination: Destination,
        ends: bool,
        lower: impl FnOnce(&mut Self) -> Head,
    ) -> Option<()> {
        self.loops.push(Loop {
            scope: self.scopes.len(),
            destination,
            ends,
        });
        let (body, head) = self.nested(|this| Some(lower(this)));
        self.out.push(Stmt::Loop(head?, body));
        self.loops.pop()?.ends.then_some(())
    }
}

/// The expression, if all that `block` does is to give `variable` a scalar.
fn sole_value(block: &[Stmt], variable: &Expr) -> Option<Expr> {
    match block {
        [Stmt::Assign(place, value)] if place == variable && matches!(value.ty, Ty::Scalar(_)) => {
            Some(value.clone())
        }
        [Stmt::If(test, then, otherwise)] => {
            let (then, otherwise) = (
                sole_value(then, variable)?,
                sole_value(otherwise, variable)?,
            );
            Some(Expr::new(
                variable.ty.clone(),
                Kind::Select(test.clone(), then, otherwise),
            ))
        }
        _ => None,
    }
}

/// The type of two branches. They differ only as references to two kinds of local tensor.
fn common(a: Ty, b: &Ty) -> Ty {
    match a.element() {
        Some(element) if a != *b && a.depth() == b.depth() => {
            Ty::Ref(Ty::local_tensor(element).into())
        }
        _ => a,
    }
}
