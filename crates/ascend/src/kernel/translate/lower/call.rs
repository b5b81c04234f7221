//! Calls. One that changes nothing stays an expression; any other becomes a statement.

use std::rc::Rc;

use ascend_core::Chip;

use super::super::ir::{Class, Expr, Kind, Mark, Stmt};
use super::super::syntax::{Fact, Node};
use super::super::ty::Ty;
use super::{Callee, Lowering};

/// The variable of a `let`, which a call may declare in place of a temporary.
pub(super) struct Target<'a> {
    pub(super) name: &'a str,
    pub(super) class: Class,
    pub(super) scope: usize,
}

impl Callee {
    pub(super) fn is_pure(&self) -> bool {
        match self {
            Self::Written {
                parameters, result, ..
            } => !result.is_unit() && parameters.iter().all(Ty::is_plain),
            Self::Intrinsic(intrinsic) => {
                !intrinsic.template.contains(';') && !intrinsic.result.is_unit()
            }
        }
    }

    /// Its value, if it only asks about the chip.
    fn fact_of(&self, chip: &Chip) -> Option<u64> {
        let Self::Intrinsic(intrinsic) = self else {
            return None;
        };
        match intrinsic.template.strip_suffix('}')? {
            "{Architecture" => Some(chip.arch.into()),
            "{Size L1" => Some(chip.l1 as u64),
            "{Size L0" => Some(chip.l0 as u64),
            "{Size L0C" => Some(chip.l0c as u64),
            "{NzLeftOperand" => Some(chip.has_nz_left_operand.into()),
            question => Some(chip.has(question.strip_prefix("{Has ")?).into()),
        }
    }

    /// Whether a call declares a variable for its result.
    pub(super) fn declares(&self) -> bool {
        match self {
            Self::Written { result, .. } => !self.is_pure() && !result.is_unit(),
            Self::Intrinsic(intrinsic) => intrinsic.template.contains("{result}"),
        }
    }

    pub(super) fn signature(&self) -> (Vec<&Ty>, &Ty) {
        match self {
            Self::Written {
                parameters, result, ..
            } => (parameters.iter().collect(), result),
            Self::Intrinsic(intrinsic) => (
                intrinsic.parameters.iter().map(|row| &row.1).collect(),
                &intrinsic.result,
            ),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn callee(&mut self, slot: usize) -> Rc<Callee> {
        match self.facts[slot] {
            Fact::Callee(describe) => self.linker.callee(describe),
            _ => unreachable!("the slot holds a callee"),
        }
    }

    pub(super) fn call(
        &mut self,
        slot: usize,
        nodes: &[Node],
        target: Option<Target<'_>>,
    ) -> Option<Expr> {
        let callee = self.callee(slot);
        let (parameters, result) = callee.signature();
        let (mut arguments, mut moved) = (Vec::new(), Vec::new());
        for (at, ty) in parameters.into_iter().enumerate() {
            let value = self.value(&nodes[at])?;
            let value = self.coerce(value, ty);
            let value = self.before(value, &nodes[at + 1..]);
            moved.push(value.clone());
            arguments.push(if ty.depth() > 0 { value.deref() } else { value });
        }

        if let Some(bits) = callee.fact_of(self.linker.chip) {
            return Some(Expr::new(result.clone(), Kind::Constant(bits)));
        }

        // A tensor that has no name takes that of its queue.
        let name = match arguments.first().map(|first| &*first.kind) {
            Some(Kind::Variable(source, _)) if result.frees() => format!("{source}_local"),
            _ => "tmp".into(),
        };
        let temporary = Target {
            name: &name,
            class: Class::Temporary,
            scope: self.innermost(),
        };
        let Target { name, class, scope } = target.unwrap_or(temporary);
        let variable = callee
            .declares()
            .then(|| self.variable(name, result.clone(), class));
        let mut handed_back = None;
        let kind = match &*callee {
            Callee::Written { name, .. } => Kind::Call(name.clone(), arguments),
            Callee::Intrinsic(intrinsic) => {
                let mut template = intrinsic.template.as_str();
                if let Some(statements) = template.strip_suffix("; {self}") {
                    template = &template[..=statements.len()];
                    arguments[0] = self.hold(moved.remove(0));
                    handed_back = Some(arguments[0].clone());
                }
                let names = intrinsic.parameters.iter().map(|row| row.0);
                let named = names
                    .zip(arguments)
                    .chain(variable.clone().map(|variable| ("result", variable)));
                Kind::Template(template.to_owned(), named.collect())
            }
        };
        let call = Expr::new(result.clone(), kind);
        if callee.is_pure() {
            return Some(call);
        }

        self.out.push(match (&*callee, &variable) {
            (Callee::Written { .. }, Some(variable)) => Stmt::Declare(variable.clone(), Some(call)),
            _ => Stmt::Evaluate(call),
        });
        for argument in &moved {
            self.mark(Mark::Moved, argument);
        }
        if let Some(variable) = &variable {
            self.own(variable, scope);
        }
        Some(variable.or(handed_back).unwrap_or_else(Expr::unit))
    }
}
