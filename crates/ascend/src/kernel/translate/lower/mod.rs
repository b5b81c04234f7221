//! From the syntax tree to the IR: makes Rust's order of evaluation, its automatic references and
//! its drops explicit.
//!
//! A step that gives `None` has diverged, as a `return` does, and nothing after it is lowered.

mod call;
mod control;
mod printing;
mod value;

use std::collections::HashMap;
use std::rc::Rc;

use ascend_core::Chip;

use super::ir::{Class, Expr, Function, Kind, Mark, Program, Stmt};
use super::names::Names;
use super::print;
use super::syntax::{self, Description, Fact, Intrinsic, Pattern, Syntax};
use super::ty::Ty;
use control::{Destination, Loop};

/// Lowers a kernel's body, and all that it calls.
pub(super) fn program(body: fn() -> syntax::Function, chip: &'static Chip) -> Program {
    let (functions, names) = (Vec::new(), print::reserved_names());
    let mut linker = Linker {
        program: Program { functions, names },
        chip,
        known: HashMap::new(),
    };
    linker.callee(body);
    linker.program
}

/// Lowers each function once, when it is first called.
struct Linker {
    program: Program,
    chip: &'static Chip,
    /// By the address of the code that describes them.
    known: HashMap<usize, Rc<Callee>>,
}

enum Callee {
    Written {
        name: String,
        parameters: Vec<Ty>,
        result: Ty,
    },
    Intrinsic(Intrinsic),
}

impl Linker {
    fn callee(&mut self, describe: fn() -> syntax::Function) -> Rc<Callee> {
        if let Some(callee) = self.known.get(&(describe as usize)) {
            return callee.clone();
        }
        let callee = Rc::new(match describe().0 {
            Description::Intrinsic(intrinsic) => Callee::Intrinsic(intrinsic),
            Description::Written {
                name,
                syntax,
                facts,
            } => {
                let lowering = Lowering {
                    linker: self,
                    facts: &facts,
                    names: Names::default(),
                    locals: HashMap::new(),
                    constants: Vec::new(),
                    scopes: Vec::new(),
                    loops: Vec::new(),
                    results: Vec::new(),
                    out: Vec::new(),
                };
                lowering.function(name, syntax)
            }
        });
        self.known.insert(describe as usize, callee.clone());
        callee
    }
}

/// The lowering of one function.
struct Lowering<'a> {
    linker: &'a mut Linker,
    facts: &'a [Fact],
    names: Names,
    /// The Rust variables, by slot.
    locals: HashMap<usize, Expr>,
    /// The named constants so far, by their names in Rust.
    constants: Vec<(&'static str, Expr)>,
    /// For each open scope, the variables that it drops. A statement is the scope of its
    /// temporaries.
    scopes: Vec<Vec<Expr>>,
    loops: Vec<Loop>,
    /// The name and, once known, the type of each variable that takes the value of a branch or loop.
    results: Vec<(String, Option<Ty>)>,
    /// The statements of the C++ block in hand.
    out: Vec<Stmt>,
}

impl Lowering<'_> {
    fn function(mut self, name: &str, syntax: &Syntax) -> Callee {
        let mut parameters = Vec::new();
        self.scoped(|this| {
            for (slot, pattern) in syntax.parameters {
                parameters.push(this.parameter(this.ty(*slot), pattern));
            }
            let unit = this.ty(0).is_unit();
            this.lower_into(
                &syntax.body,
                if unit {
                    Destination::Nowhere
                } else {
                    Destination::Return
                },
            )
        });
        let (name, result) = (self.linker.program.names.item(name), self.ty(0));
        let types = syntax
            .parameters
            .iter()
            .map(|(slot, _)| self.ty(*slot))
            .collect();
        let callee = Callee::Written {
            name: name.clone(),
            parameters: types,
            result: result.clone(),
        };
        let (body, names) = (self.out, self.names);
        self.linker.program.functions.push(Function {
            name,
            parameters,
            result,
            constants: self.constants.into_iter().map(|row| row.1).collect(),
            body,
            names,
        });
        callee
    }

    /// A Rust reference is passed as a C++ reference.
    fn parameter(&mut self, ty: Ty, pattern: &Pattern) -> Expr {
        let variable = match &ty {
            Ty::Ref(target) => self.variable(name_of(pattern), (**target).clone(), Class::Alias),
            _ => self.variable(name_of(pattern), ty.clone(), class_of(pattern)),
        };
        self.own(&variable, 0);
        let value = if ty.depth() > 0 {
            variable.clone().borrow()
        } else {
            variable.clone()
        };
        match *pattern {
            Pattern::Bind { slot, mutable, .. } if !mutable || ty.depth() == 0 => {
                drop(self.locals.insert(slot, value))
            }
            _ => self.bind(pattern, Some(value), 0),
        }
        variable
    }

    fn ty(&self, slot: usize) -> Ty {
        match &self.facts[slot] {
            Fact::Type(ty) | Fact::Constant(ty, _) => ty.clone(),
            Fact::Callee(_) => unreachable!("the slot holds a type"),
        }
    }

    fn variable(&mut self, name: &str, ty: Ty, class: Class) -> Expr {
        Expr::new(ty, Kind::Variable(self.names.variable(name), class))
    }

    /// Declares a pattern's variables, which the scope at this depth drops.
    fn bind(&mut self, pattern: &Pattern, value: Option<Expr>, scope: usize) {
        match *pattern {
            // `_` moves nothing out of a place.
            Pattern::Ignore => match value {
                Some(value) if !(value.is_place() && value.ty.frees()) => self.discard(value),
                _ => {}
            },
            Pattern::Bind {
                slot,
                name,
                mutable,
            } => {
                let ty = self.ty(slot);
                let local = match value.map(|value| self.coerce(value, &ty)) {
                    // A macro's own variable is only another name for a value that cannot change.
                    Some(value)
                        if name.starts_with("__")
                            && !mutable
                            && ty.is_plain()
                            && value.is_owned()
                            && value.is_stable() =>
                    {
                        value
                    }
                    Some(value) if ty.depth() > 0 && !mutable => {
                        let target = value.deref();
                        let alias = self.variable(name, target.ty.clone(), Class::Alias);
                        self.out.push(Stmt::Declare(alias.clone(), Some(target)));
                        alias.borrow()
                    }
                    value => {
                        let variable = self.variable(name, ty, class_of(pattern));
                        self.declare(&variable, value, scope);
                        variable
                    }
                };
                self.locals.insert(slot, local);
            }
            Pattern::Parts(parts) => {
                let whole = value.map(|value| self.place(value.deref_to(0)));
                for (field, part) in parts {
                    let value = whole
                        .as_ref()
                        .map(|whole| whole.part(whole.ty.position(field)));
                    self.bind(part, value, scope);
                }
            }
        }
    }

    fn declare(&mut self, variable: &Expr, value: Option<Expr>, scope: usize) {
        self.out
            .push(Stmt::Declare(variable.clone(), value.clone()));
        match value {
            Some(value) => {
                self.mark(Mark::Moved, &value);
                self.own(variable, scope);
            }
            None => self.scopes[scope].push(variable.clone()),
        }
    }

    /// Notes that `variable` has been filled, and that the scope at this depth drops it.
    fn own(&mut self, variable: &Expr, scope: usize) {
        if variable.is_owned() {
            self.mark(Mark::Filled, variable);
            self.scopes[scope].push(variable.clone());
        }
    }

    fn mark(&mut self, mark: Mark, value: &Expr) {
        let marks = value
            .tensors()
            .into_iter()
            .map(|tensor| Stmt::Mark(mark, tensor));
        self.out.extend(marks);
    }

    fn drop_place(&mut self, place: &Expr) {
        if place.is_owned() {
            self.mark(
                Mark::Dropped {
                    maybe_full: false,
                    maybe_empty: false,
                },
                place,
            );
        } else {
            // Rust moves nothing out of a reference or a computed index, so these are full.
            self.out.extend(place.tensors().into_iter().map(Stmt::Free));
        }
    }

    /// Drops what the scopes from this depth on hold, as a jump out of them does.
    fn leave(&mut self, depth: usize) {
        for variable in self.scopes[depth..].concat().iter().rev() {
            self.drop_place(variable);
        }
    }

    fn innermost(&self) -> usize {
        self.scopes.len() - 1
    }

    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.scopes.push(Vec::new());
        let result = lower(self);
        if result.is_some() {
            self.leave(self.innermost());
        }
        self.scopes.pop();
        result
    }

    /// Lowers into a C++ block of its own.
    fn nested<T>(&mut self, lower: impl FnOnce(&mut Self) -> Option<T>) -> (Vec<Stmt>, Option<T>) {
        let outer = std::mem::take(&mut self.out);
        let result = self.scoped(lower);
        (std::mem::replace(&mut self.out, outer), result)
    }
}

fn name_of(pattern: &Pattern) -> &'static str {
    match pattern {
        Pattern::Bind { name, .. } => name,
        _ => "value",
    }
}

fn class_of(pattern: &Pattern) -> Class {
    match pattern {
        Pattern::Bind { mutable: true, .. } => Class::Mutable,
        _ => Class::Immutable,
    }
}
