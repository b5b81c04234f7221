//! The pass that inserts the frees that Rust's drops imply.
//!
//! The lowering marks where each place is filled, moved from and dropped. This pass follows the
//! control flow to learn what a place holds at each drop. A full one is freed and an empty one is
//! not. One that may be either gets a flag, as it does in rustc.

use ascend_core::DType;

use super::ir::{Class, Expr, Function, Head, Kind, Mark, Stmt};
use super::ty::Ty;

pub(super) fn insert(function: &mut Function) {
    let mut flow = Flow::default();
    flow.block(&mut function.body, Some(Vec::new()));

    let flag = |place| {
        let name = Kind::Variable(function.names.variable("held"), Class::Mutable);
        (place, Expr::new(Ty::Scalar(DType::Bool), name))
    };
    let flags: Vec<_> = flow.uncertain.into_iter().map(flag).collect();
    let declare =
        |(_, flag): &(Expr, Expr)| Stmt::Declare(flag.clone(), Some(Expr::boolean(false)));
    let body = rewrite(std::mem::take(&mut function.body), &flags);
    function.body = flags.iter().map(declare).chain(body).collect();
}

/// The places that may be full at one point, each with whether it surely is. `None` where control
/// never comes.
type State = Option<Vec<(Expr, bool)>>;

#[derive(Default)]
struct Flow {
    /// For each enclosing loop: the states at its `break`s, and at its `continue`s.
    loops: Vec<(State, State)>,
    /// The places that need a flag.
    uncertain: Vec<Expr>,
}

impl Flow {
    fn block(&mut self, block: &mut [Stmt], state: State) -> State {
        block
            .iter_mut()
            .fold(state, |state, statement| self.statement(statement, state?))
    }

    fn statement(&mut self, statement: &mut Stmt, mut full: Vec<(Expr, bool)>) -> State {
        match statement {
            Stmt::Mark(mark, place) => {
                let known = full.iter().position(|(other, _)| other == place);
                let surely = known.map(|at| full.remove(at).1);
                match mark {
                    Mark::Filled => full.push((place.clone(), true)),
                    Mark::Moved => {}
                    Mark::Dropped {
                        maybe_full,
                        maybe_empty,
                    } => {
                        *maybe_full |= surely.is_some();
                        *maybe_empty |= surely != Some(true);
                        if *maybe_full && *maybe_empty && !self.uncertain.contains(place) {
                            self.uncertain.push(place.clone());
                        }
                    }
                }
                Some(full)
            }
            Stmt::If(_, then, otherwise) => {
                let then = self.block(then, Some(full.clone()));
                join(then, self.block(otherwise, Some(full)))
            }
            Stmt::Loop(head, body) => self.repeat(head, body, Some(full)),
            Stmt::Break(depth) => join_into(&mut self.loops[*depth].0, full),
            Stmt::Continue(depth) => join_into(&mut self.loops[*depth].1, full),
            Stmt::Return(_) | Stmt::Trap => None,
            _ => Some(full),
        }
    }

    /// Goes round until the state at the head no longer changes.
    fn repeat(&mut self, head: &Head, body: &mut [Stmt], mut at_head: State) -> State {
        loop {
            self.loops.push((None, None));
            let at_end = self.block(body, at_head.clone());
            let (at_breaks, at_continues) = self.loops.pop().expect("pushed above");
            let next = join(at_head.clone(), join(at_end, at_continues));
            if next == at_head {
                return join(
                    at_breaks,
                    at_head.filter(|_| !matches!(head, Head::Forever)),
                );
            }
            at_head = next;
        }
    }
}

/// Keeps the order of `a`, so that a join that adds nothing gives an equal state.
fn join(a: State, b: State) -> State {
    match (a, b) {
        (Some(mut a), Some(mut b)) => {
            for (place, surely) in &mut a {
                let also = b.iter().position(|(other, _)| other == place);
                *surely &= also.is_some_and(|at| b.remove(at).1);
            }
            a.extend(b.into_iter().map(|(place, _)| (place, false)));
            Some(a)
        }
        (a, b) => a.or(b),
    }
}

/// Records a jump, after which control goes no further.
fn join_into(target: &mut State, full: Vec<(Expr, bool)>) -> State {
    *target = join(target.take(), Some(full));
    None
}

fn rewrite(block: Vec<Stmt>, flags: &[(Expr, Expr)]) -> Vec<Stmt> {
    let statement = |statement| match statement {
        Stmt::If(test, then, otherwise) => vec![Stmt::If(
            test,
            rewrite(then, flags),
            rewrite(otherwise, flags),
        )],
        Stmt::Loop(head, body) => vec![Stmt::Loop(head, rewrite(body, flags))],
        Stmt::Mark(mark, place) => {
            let flag = flags.iter().find(|row| row.0 == place).map(|row| &row.1);
            let set = |value| flag.map(|flag| Stmt::Assign(flag.clone(), Expr::boolean(value)));
            match (mark, flag) {
                (Mark::Filled, _) => Vec::from_iter(set(true)),
                (Mark::Moved, _) => Vec::from_iter(set(false)),
                (
                    Mark::Dropped {
                        maybe_full: false, ..
                    },
                    _,
                ) => Vec::new(),
                (Mark::Dropped { maybe_empty, .. }, _) => {
                    let free = [Stmt::Free(place)].into_iter().chain(set(false)).collect();
                    match flag.filter(|_| maybe_empty) {
                        Some(flag) => vec![Stmt::If(flag.clone(), free, Vec::new())],
                        None => free,
                    }
                }
            }
        }
        other => vec![other],
    };
    block.into_iter().flat_map(statement).collect()
}
