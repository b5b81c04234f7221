//! Statements, branches and loops.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Label, Lifetime, Pat, Result, Stmt};

use super::{Piece, Pieces, Walker, sugar};
use crate::refuse;

impl Walker<'_> {
    /// The inside of a block.
    pub(super) fn statements(&mut self, statements: &[&Stmt]) -> Result<Piece> {
        let outer = self.locals.len();
        let (tail, statements) = match statements {
            [rest @ .., Stmt::Expr(tail, None)] if !matches!(tail, Expr::Verbatim(_)) => {
                (Some(tail), rest)
            }
            all => (None, all),
        };
        let statements = statements.iter().map(|statement| self.statement(statement));
        let Pieces {
            native,
            probe,
            tree,
        } = statements.collect::<Result<_>>()?;
        let Piece {
            native: native_tail,
            probe: probe_tail,
            tree: tail,
        } = self.optional(tail)?;
        self.locals.truncate(outer);
        Ok(Piece {
            native: quote!(#(#native)* #native_tail),
            probe: quote!(#(#probe)* #probe_tail),
            tree: quote!(Node::Block(&[#(#tree),*], #tail)),
        })
    }

    fn block(&mut self, block: &Block) -> Result<Piece> {
        let span = block.brace_token.span.join();
        let inside = self.statements(&block.stmts.iter().collect::<Vec<_>>())?;
        Ok(inside.wrap(|e| quote_spanned!(span=> { #e }), |e| e))
    }

    fn optional(&mut self, expr: Option<&Expr>) -> Result<Piece> {
        Ok(match expr {
            Some(expr) => self.expr(expr)?.wrap(|e| e, |e| quote!(Some(&#e))),
            None => Piece {
                native: quote!(),
                probe: quote!(),
                tree: quote!(None),
            },
        })
    }

    fn statement(&mut self, statement: &Stmt) -> Result<Piece> {
        refuse_conditions(statement)?;
        let expr = match statement {
            Stmt::Local(local) => return self.declaration(local),
            Stmt::Expr(expr, _) => expr,
            Stmt::Macro(call) => &Expr::Macro(syn::ExprMacro {
                attrs: Vec::new(),
                mac: call.mac.clone(),
            }),
            Stmt::Item(item) => {
                return refuse(
                    item,
                    "the only items inside a kernel function are `const` and `use`, at its top level",
                );
            }
        };
        Ok(self.expr(expr)?.wrap(|e| quote!(#e;), |e| e))
    }

    fn declaration(&mut self, local: &syn::Local) -> Result<Piece> {
        if let Some((word, _)) = local.init.as_ref().and_then(|init| init.diverge.as_ref()) {
            return refuse(word, "`let`-`else` is not part of the kernel language");
        }
        let (pattern, annotation) = match &local.pat {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(: #ty)),
            pattern => (pattern, quote!()),
        };
        let value = self.optional(local.init.as_ref().map(|init| &*init.expr))?;
        let (pattern, bindings) = self.bind(pattern)?;
        let (word, equals) = (
            local.let_token,
            local.init.as_ref().map(|init| init.eq_token),
        );
        let (attributes, end) = (&local.attrs, local.semi_token);
        let mut piece = pattern.join(
            value,
            |pattern, value| quote!(#(#attributes)* #word #pattern #annotation #equals #value #end),
            |pattern, value| quote!(Node::Let(#pattern, #value)),
        );
        piece.probe.extend(bindings);
        Ok(piece)
    }

    pub(super) fn control(&mut self, expr: &Expr) -> Result<Piece> {
        let span = expr.span();
        let mut piece = match expr {
            Expr::Block(syn::ExprBlock {
                label: None, block, ..
            }) => self.block(block)?,
            Expr::If(branch) => {
                let (condition, then) =
                    (self.expr(&branch.cond)?, self.block(&branch.then_branch)?);
                let word = branch.else_branch.as_ref().map(|(word, _)| word);
                let otherwise = self.optional(branch.else_branch.as_ref().map(|(_, e)| &**e))?;
                condition
                    .join(
                        then,
                        |c, t| quote_spanned!(span=> if #c #t),
                        |c, t| quote!(&#c, &#t),
                    )
                    .join(
                        otherwise,
                        |i, o| quote!(#i #word #o),
                        |i, o| quote!(Node::If(#i, #o)),
                    )
            }
            Expr::Loop(syn::ExprLoop { label, body, .. }) => self.in_loop(label, |walker| {
                let rust = |body| quote_spanned!(span=> #label loop #body);
                Ok(walker
                    .turn(body)?
                    .wrap(rust, |body| quote!(Node::While(None, &#body))))
            })?,
            Expr::While(syn::ExprWhile {
                label, cond, body, ..
            }) => self.in_loop(label, |walker| {
                Ok(walker.expr(cond)?.join(
                    walker.turn(body)?,
                    |condition, body| quote_spanned!(span=> #label while #condition #body),
                    |condition, body| quote!(Node::While(Some(&#condition), &#body)),
                ))
            })?,
            Expr::ForLoop(each) => self.counted_loop(each)?,
            Expr::Break(syn::ExprBreak {
                label, expr: value, ..
            }) => {
                let target = self.target(expr, label)?;
                let rust = |value| quote_spanned!(span=> break #label #value);
                self.optional(value.as_deref())?
                    .wrap(rust, |value| quote!(Node::Break(#target, #value)))
            }
            Expr::Continue(syn::ExprContinue { label, .. }) => {
                let target = self.target(expr, label)?;
                Piece {
                    native: quote!(#expr),
                    probe: quote!(#expr),
                    tree: quote!(Node::Continue(#target)),
                }
            }
            Expr::Return(exit) => {
                let Piece {
                    native,
                    probe,
                    tree,
                } = self.optional(exit.expr.as_deref())?;
                let (result, private) = (&self.facts[0].0, self.root.here());
                let probe = exit.expr.as_ref().map_or(quote!(()), |_| probe);
                Piece {
                    native: quote_spanned!(span=> return #native),
                    probe: quote!(#private::leave(#result.is(#probe))),
                    tree: quote!(Node::Return(#tree)),
                }
            }
            Expr::Macro(call) if call.mac.path.is_ident("panic") => {
                let (message, private) = (&call.mac.tokens, self.root.at(span));
                let message = if message.is_empty() {
                    &quote!("explicit panic")
                } else {
                    message
                };
                Piece {
                    native: quote_spanned!(span=> #private::fail(::core::format_args!(#message))),
                    probe: quote!(#private::leave(())),
                    tree: quote!(Node::Trap),
                }
            }
            Expr::Macro(call)
                if ["print", "println"]
                    .iter()
                    .any(|name| call.mac.path.is_ident(name)) =>
            {
                self.print(&call.mac)?
            }
            // A check that only rustc needs to see, from the expansion of a `match`.
            Expr::Verbatim(check) if sugar::is_native_check(check) => Piece {
                native: check.clone(),
                probe: quote!(()),
                tree: quote!(Node::Block(&[], None)),
            },
            _ => {
                return refuse(
                    expr,
                    format!("{} not part of the kernel language", kind(expr)),
                );
            }
        };
        if matches!(expr, Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_)) {
            let (private, native) = (self.root.at(span), piece.native);
            let start = quote_spanned!(span=> #private::Turns::start());
            piece.native = quote!({ let mut __turns = #start; #native });
        }
        Ok(piece)
    }

    /// The body of a loop. The mock counts its turns, to end a kernel that would not.
    fn turn(&mut self, body: &Block) -> Result<Piece> {
        let mut piece = self.block(body)?;
        let (line, turns, native) = (body.brace_token.span.open(), quote!(__turns), piece.native);
        let count = quote_spanned!(line=> #turns.turn(););
        piece.native = quote!({ #count #native });
        Ok(piece)
    }

    /// `for pattern in start..end`; every other `for` has been rewritten by now.
    fn counted_loop(&mut self, each: &syn::ExprForLoop) -> Result<Piece> {
        let Some((start, end)) = sugar::half_open(&each.expr) else {
            return refuse(
                &each.expr,
                "a loop in a kernel needs both ends of its range",
            );
        };
        let (label, span) = (&each.label, each.expr.span());
        let private = self.root.at(span);
        let range = self.expr(start)?.join(
            self.expr(end)?,
            |start, end| quote_spanned!(span=> #private::counted(#start, #end)),
            |start, end| quote!(&#start, &#end),
        );
        let outer = self.locals.len();
        let (pattern, bindings) = self.bind(&each.pat)?;
        let mut body = self.in_loop(label, |walker| walker.turn(&each.body))?;
        self.locals.truncate(outer);
        let probe = body.probe;
        body.probe = quote!({ #bindings #probe });
        Ok(pattern
            .join(
                range,
                |p, r| quote_spanned!(span=> #label for #p in #r),
                |p, r| quote!(#p, #r),
            )
            .join(
                body,
                |head, body| quote!(#head #body),
                |head, body| quote!(Node::For(#head, &#body)),
            ))
    }

    fn in_loop(
        &mut self,
        label: &Option<Label>,
        walk: impl FnOnce(&mut Self) -> Result<Piece>,
    ) -> Result<Piece> {
        self.loops
            .push(label.as_ref().map(|label| label.name.ident.clone()));
        let piece = walk(self);
        self.loops.pop();
        piece
    }

    /// The depth of the loop that a `break` or `continue` means.
    fn target(&self, exit: &Expr, label: &Option<Lifetime>) -> Result<usize> {
        let meant = |name: &Option<_>| {
            label
                .as_ref()
                .is_none_or(|label| name.as_ref() == Some(&label.ident))
        };
        match self.loops.iter().rposition(meant) {
            Some(depth) => Ok(depth),
            None => refuse(exit, "there is no such loop around this"),
        }
    }
}

/// The tree is made before `cfg` is applied, so it would keep what the mock drops.
fn refuse_conditions(statement: &Stmt) -> Result<()> {
    let attributes = |input: syn::parse::ParseStream| {
        let attributes = input.call(syn::Attribute::parse_outer)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    let attributes = syn::parse::Parser::parse2(attributes, quote!(#statement))?;
    match attributes
        .iter()
        .find(|attribute| attribute.path().is_ident("cfg"))
    {
        Some(condition) => refuse(
            condition,
            "`cfg` goes on a whole kernel: inside one, write `if const { cfg!(..) }`",
        ),
        None => Ok(()),
    }
}

fn kind(expr: &Expr) -> &'static str {
    match expr {
        Expr::Closure(_) => "closures are",
        Expr::Macro(_) => {
            "macros other than `assert!`, `assert_eq!`, `assert_ne!`, `panic!`, `unreachable!`, `print!` and `println!` are"
        }
        Expr::Lit(_) => "text is",
        Expr::Let(_) => "`if let` and `while let` are",
        Expr::Try(_) => "`?` is",
        Expr::Unsafe(_) => "`unsafe` is",
        Expr::Block(_) => "labelled blocks are",
        _ => "this expression is",
    }
}
