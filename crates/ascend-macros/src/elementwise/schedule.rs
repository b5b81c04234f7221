//! Gives each step that an output needs a buffer and a statement.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::graph::{Form, Graph, Step, Value};
use crate::Root;

#[derive(Default)]
pub struct Schedule {
    pub statements: Vec<TokenStream>,
    /// The temporary buffers, with their element types.
    pub buffers: Vec<(Ident, TokenStream)>,
    /// Whether a comparison needs `__bits`.
    pub needs_bits: bool,
}

impl Schedule {
    /// `outputs` has the steps that are computed straight into a result. No step's destination is
    /// one of its operands.
    pub fn new(root: &Root, graph: &Graph, outputs: Vec<(usize, Ident)>) -> Self {
        let steps = &graph.steps;
        // For each step that is needed, the last one that reads it.
        let mut until = vec![None; steps.len()];
        let mut homes = vec![None; steps.len()];
        for (step, name) in outputs {
            (until[step], homes[step]) = (Some(usize::MAX), Some(name));
        }
        for (at, step) in steps.iter().enumerate().rev() {
            for operand in &step.operands {
                if let (Value::Tile(source), Some(_)) = (operand, until[at]) {
                    until[*source].get_or_insert(at);
                }
            }
        }

        let (mut schedule, mut busy_until) = (Self::default(), Vec::new());
        for (at, step) in steps.iter().enumerate() {
            let Some(until) = until[at] else { continue };
            if let Form::Input(name) = &step.form {
                homes[at] = Some(name.clone());
                continue;
            }
            let home = homes[at].take().unwrap_or_else(|| {
                let is_free = |&(busy, wide): &(usize, _)| busy < at && wide == &step.wide;
                let buffer = busy_until.iter().position(is_free).unwrap_or_else(|| {
                    let name = format_ident!("__tmp{}", busy_until.len());
                    schedule.buffers.push((name, step.wide.0.clone()));
                    busy_until.push((at, &step.wide));
                    busy_until.len() - 1
                });
                busy_until[buffer].0 = until;
                schedule.buffers[buffer].0.clone()
            });
            schedule.needs_bits |= matches!(step.form, Form::Choose(_));
            schedule
                .statements
                .push(statement(step, &home, &homes, root));
            homes[at] = Some(home);
        }
        schedule
    }
}

fn statement(step: &Step, to: &Ident, homes: &[Option<Ident>], root: &Root) -> TokenStream {
    let (span, private) = (step.span, root.at(step.span));
    let operands = Vec::from_iter(step.operands.iter().map(|operand| match operand {
        Value::Scalar(value, _) => value.clone(),
        Value::Tile(step) => {
            let home = &homes[*step];
            quote!(&#home)
        }
        _ => unreachable!("a step takes scalars and tiles"),
    }));
    match (&step.form, &step.operands[..], &operands[..]) {
        (Form::Instruction(name), [_, Value::Scalar(..)], [tile, scalar]) => {
            let [method, in_place] =
                ["scalar", "in_place"].map(|form| format_ident!("{name}_{form}", span = span));
            quote_spanned! {span=>
                if __pipe.has_all_instructions() {
                    #to.#method(#tile, #scalar, __count);
                } else {
                    #to.duplicate(#scalar, __count);
                    #to.#in_place(#tile, __count);
                }
            }
        }
        (Form::Instruction(name), ..) => {
            let method = Ident::new(name, span);
            quote_spanned!(span=> #to.#method(#(#operands,)* __count);)
        }
        (Form::Index, ..) => {
            quote_spanned!(span=> #private::lanes::count_from(&__pipe, &mut #to, __tile.start() as i32, __count);)
        }
        (Form::Choose(op), ..) => {
            let relation = Ident::new(
                match *op {
                    "<" => "LESS",
                    "<=" => "AT_MOST",
                    _ => "EQUAL",
                },
                span,
            );
            quote_spanned!(span=> #private::lanes::choose::<{ #private::lanes::#relation }>(&__pipe, &mut #to, &mut __bits, #(#operands,)* __count);)
        }
        (Form::Helper(name), ..) => {
            let name = Ident::new(name, span);
            quote_spanned!(span=> #private::lanes::#name(&__pipe, &mut #to, #(#operands,)* __count);)
        }
        (Form::Input(_), ..) => unreachable!("an input is not computed"),
    }
}
