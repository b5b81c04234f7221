//! Lowers `#[kernel(elementwise)]` to an ordinary kernel: queues, a loop over tiles, and one
//! instruction for each operation. An operation's name is its instruction's.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    BinOp, Expr, FnArg, ItemFn, Pat, Result, ReturnType, Stmt, Type, UnOp, parse_quote_spanned,
};

use crate::{Root, refuse};

/// The queue buffers that one position has.
const QUEUE_BUFFERS: usize = 8;
/// The 4-byte elements that the kernel's buffers may hold in all, on any chip.
const CAPACITY: usize = 44 * 1024;
const MAX_TILE: usize = 2048;
const LANGUAGE: &str = "an elementwise kernel is made of `let`, `+ - * /`, numbers, constants and methods such as `exp` and `max`; write anything else as a `#[kernel]`";

#[derive(Clone)]
enum Operand {
    /// The same for every element.
    Scalar(TokenStream),
    /// The tile of this input.
    Input(Ident),
    /// The result of this step.
    Step(usize),
}

/// One instruction.
struct Step {
    method: Ident,
    operands: Vec<Operand>,
}

struct Lowering<'a> {
    root: &'a Root,
    /// The type in which the arithmetic is done.
    wide: TokenStream,
    names: Vec<(Ident, Operand)>,
    steps: Vec<Step>,
}

pub fn lower(root: &Root, mut item: ItemFn) -> Result<ItemFn> {
    let span = item.sig.ident.span();
    let private = root.at(span);
    let ReturnType::Type(_, result) = std::mem::replace(&mut item.sig.output, ReturnType::Default)
    else {
        return refuse(&item.sig.ident, "an elementwise kernel returns its element");
    };
    let wide = quote_spanned!(result.span()=> <#result as #private::Lane>::Wide);
    let mut lowering = Lowering {
        root,
        wide: wide.clone(),
        names: Vec::new(),
        steps: Vec::new(),
    };

    let (mut parameters, mut widen_scalars) = (Vec::new(), Vec::new());
    let (mut inputs, mut types) = (Vec::<Ident>::new(), Vec::<Type>::new());
    for input in &item.sig.inputs {
        let FnArg::Typed(syn::PatType { attrs, pat, ty, .. }) = input else {
            return refuse(input, "a kernel is a free function");
        };
        let Pat::Ident(syn::PatIdent { ident: name, .. }) = &**pat else {
            return refuse(pat, "a kernel's parameter is a plain name");
        };
        if attrs
            .iter()
            .any(|attribute| attribute.path().is_ident("scalar"))
        {
            parameters.push(quote!(#name: #ty));
            if ty.to_token_stream().to_string() == result.to_token_stream().to_string() {
                widen_scalars.push(quote_spanned!(span=> let #name = #private::widen(#name);));
            }
            lowering
                .names
                .push((name.clone(), Operand::Scalar(quote!(#name))));
        } else if inputs.len() == QUEUE_BUFFERS {
            return refuse(
                input,
                format!(
                    "an elementwise kernel has at most {QUEUE_BUFFERS} inputs, one for each queue of a core"
                ),
            );
        } else {
            parameters.push(quote!(#name: &#private::Global<#ty>));
            lowering
                .names
                .push((name.clone(), Operand::Input(format_ident!("__{name}_wide"))));
            inputs.push(name.clone());
            types.push((**ty).clone());
        }
    }
    lowering.body(&item.block)?;
    let (instructions, temporaries) = lowering.instructions(span);

    let buffers = if inputs.len() * 2 <= QUEUE_BUFFERS {
        2_usize
    } else {
        1
    };
    let all_buffers = inputs.len() * (buffers + 1) + 3 + temporaries.len();
    let tile = MAX_TILE.min(CAPACITY / all_buffers / 64 * 64);
    let named = |suffix: &str| -> Vec<_> {
        inputs
            .iter()
            .map(|name| format_ident!("__{name}_{suffix}"))
            .collect()
    };
    let (queues, stages, locals, wides) = (
        named("queue"),
        named("stage"),
        named("local"),
        named("wide"),
    );
    let out = if lowering.names.iter().any(|(name, _)| name == "out") {
        "__out"
    } else {
        "out"
    };
    let out = Ident::new(out, span);

    item.sig.inputs = parse_quote_spanned!(span=> __core: #private::VectorCore<'_>, #(#parameters,)* #out: &mut #private::Global<#result>);
    item.block = parse_quote_spanned!(span=> {
        #(#widen_scalars)*
        let __tiles = __core.tiles(#out.len(), #tile);
        let __pipe = __core.pipe();
        #(let #queues = __pipe.queue::<#private::VecIn, #types>(#buffers, #tile);)*
        let __queue_out = __pipe.queue::<#private::VecOut, #result>(2, #tile);
        #(let mut #stages = __pipe.stage::<#types>(#tile);)*
        let mut __stage_out = __pipe.stage::<#result>(#tile);
        #(let mut #temporaries = __pipe.buffer::<#wide>(#tile);)*
        for __tile in __tiles {
            #(#queues.alloc().load(#inputs, __tile).enque();)*
            let __count = __tile.len();
            #(let #locals = #queues.deque();)*
            #(let #wides = #stages.widened(&#locals, __count);)*
            let mut __local_out = __queue_out.alloc();
            let mut __wide_out = __stage_out.destination(&mut __local_out);
            #(#instructions)*
            __stage_out.narrow_into(&mut __local_out, __count);
            __local_out.enque();
            __queue_out.deque().store(#out, __tile);
        }
    });
    Ok(item)
}

impl Lowering<'_> {
    /// Leaves the result in the last step.
    fn body(&mut self, block: &syn::Block) -> Result<()> {
        let [declarations @ .., Stmt::Expr(result, None)] = &block.stmts[..] else {
            return refuse(block, "an elementwise kernel ends with its result");
        };
        for statement in declarations {
            let Stmt::Local(syn::Local {
                pat: Pat::Ident(name),
                init: Some(init),
                ..
            }) = statement
            else {
                return refuse(statement, LANGUAGE);
            };
            let value = self.operand(&init.expr)?;
            self.names.push((name.ident.clone(), value));
        }
        let span = result.span();
        match self.operand(result)? {
            Operand::Step(step) => self.steps.truncate(step + 1),
            scalar @ Operand::Scalar(_) => drop(self.tensor(scalar, span)),
            input => drop(self.scaled(input, "ONE", span)),
        }
        Ok(())
    }

    fn operand(&mut self, expr: &Expr) -> Result<Operand> {
        let span = expr.span();
        Ok(match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.operand(expr)?
            }
            Expr::Lit(_) | Expr::Const(_) => Operand::Scalar(quote!(#expr)),
            Expr::Path(path) => match self
                .names
                .iter()
                .rfind(|(name, _)| path.path.is_ident(name))
            {
                Some((_, operand)) => operand.clone(),
                None => Operand::Scalar(quote!(#expr)),
            },
            Expr::Cast(syn::ExprCast {
                expr: value, ty, ..
            }) => match self.operand(value)? {
                Operand::Scalar(value) => Operand::Scalar(quote_spanned!(span=> (#value as #ty))),
                _ => {
                    return refuse(
                        expr,
                        "elements need no cast: `f16` and `bf16` are computed as `f32`",
                    );
                }
            },
            Expr::Unary(syn::ExprUnary {
                op: UnOp::Neg(_),
                expr,
                ..
            }) => match self.operand(expr)? {
                Operand::Scalar(value) => Operand::Scalar(quote_spanned!(span=> (-#value))),
                tensor => self.scaled(tensor, "MINUS_ONE", span),
            },
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::MethodCall(call) => {
                let all = std::iter::once(&*call.receiver).chain(&call.args);
                let mut operands = all
                    .map(|expr| self.operand(expr))
                    .collect::<Result<Vec<_>>>()?;
                operands[0] = self.tensor(operands[0].clone(), span);
                self.step(&call.method.to_string(), call.method.span(), operands)
            }
            _ => return refuse(expr, LANGUAGE),
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Operand> {
        use Operand::Scalar;
        let (op, span) = (binary.op, binary.op.span());
        let name = match op {
            BinOp::Add(_) => "add",
            BinOp::Sub(_) => "sub",
            BinOp::Mul(_) => "mul",
            BinOp::Div(_) => "div",
            _ => return refuse(op, LANGUAGE),
        };
        Ok(
            match (
                name,
                self.operand(&binary.left)?,
                self.operand(&binary.right)?,
            ) {
                (_, Scalar(left), Scalar(right)) => {
                    Scalar(quote_spanned!(span=> (#left #op #right)))
                }
                ("add" | "mul", scalar @ Scalar(_), tensor)
                | ("add" | "mul", tensor, scalar @ Scalar(_)) => {
                    self.step(name, span, vec![tensor, scalar])
                }
                (_, left, right) => {
                    let operands = vec![self.tensor(left, span), self.tensor(right, span)];
                    self.step(name, span, operands)
                }
            },
        )
    }

    fn step(&mut self, name: &str, span: Span, operands: Vec<Operand>) -> Operand {
        let suffix = if matches!(operands[..], [_, Operand::Scalar(_)]) {
            "_scalar"
        } else {
            ""
        };
        let method = format_ident!("{name}{suffix}", span = span);
        self.steps.push(Step { method, operands });
        Operand::Step(self.steps.len() - 1)
    }

    fn tensor(&mut self, operand: Operand, span: Span) -> Operand {
        match operand {
            Operand::Scalar(_) => self.step("duplicate", span, vec![operand]),
            tensor => tensor,
        }
    }

    fn scaled(&mut self, tensor: Operand, factor: &str, span: Span) -> Operand {
        let (private, wide, factor) = (self.root.at(span), &self.wide, Ident::new(factor, span));
        let factor = Operand::Scalar(quote!(<#wide as #private::Computed>::#factor));
        self.step("mul", span, vec![tensor, factor])
    }

    /// The statements, and the temporary buffers that they use. A buffer is used again after the
    /// last step that reads it.
    fn instructions(&self, span: Span) -> (Vec<TokenStream>, Vec<Ident>) {
        let last_reader = |result: usize| {
            let reads = |step: &Step| {
                step.operands
                    .iter()
                    .any(|o| matches!(o, Operand::Step(s) if *s == result))
            };
            self.steps.iter().rposition(reads).unwrap_or(result)
        };
        let mut buffers: Vec<(Ident, usize)> = Vec::new();
        let mut results: Vec<Ident> = Vec::new();
        let mut statements = Vec::new();
        for (index, Step { method, operands }) in self.steps.iter().enumerate() {
            let destination = if index + 1 == self.steps.len() {
                Ident::new("__wide_out", span)
            } else if let Some(free) = buffers.iter_mut().find(|(_, until)| *until < index) {
                free.1 = last_reader(index);
                free.0.clone()
            } else {
                let name = format_ident!("__tmp{}", buffers.len(), span = span);
                buffers.push((name.clone(), last_reader(index)));
                name
            };
            let operands = operands.iter().map(|operand| match operand {
                Operand::Scalar(value) => value.clone(),
                Operand::Input(name) => quote!(&#name),
                Operand::Step(step) => {
                    let name = &results[*step];
                    quote!(&#name)
                }
            });
            statements.push(
                quote_spanned!(method.span()=> #destination.#method(#(#operands,)* __count);),
            );
            results.push(destination);
        }
        (
            statements,
            buffers.into_iter().map(|(name, _)| name).collect(),
        )
    }
}
