//! Expressions that compute a value.
//!
//! Each operator becomes a call. That fixes its meaning in debug and release builds alike, limits
//! it to the types that a card's scalar unit has, and gives a fault its line.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, RangeLimits, Result, UnOp};

use super::{Piece, Pieces, Slot, Walker, member_name, sugar};
use crate::function::companion_name;
use crate::refuse;

/// Each binary operator, with the function that stands for it.
const OPERATORS: [(&str, &str); 16] = [
    ("+", "add"),
    ("-", "sub"),
    ("*", "mul"),
    ("/", "div"),
    ("%", "rem"),
    ("&", "and"),
    ("|", "or"),
    ("^", "xor"),
    ("<<", "shl"),
    (">>", "shr"),
    ("==", "eq"),
    ("!=", "ne"),
    ("<", "lt"),
    ("<=", "le"),
    (">", "gt"),
    (">=", "ge"),
];

impl Piece {
    /// Puts the same Rust around the native form and the probe.
    pub(super) fn wrap(
        self,
        rust: impl Fn(TokenStream) -> TokenStream,
        tree: impl Fn(TokenStream) -> TokenStream,
    ) -> Self {
        Self {
            native: rust(self.native),
            probe: rust(self.probe),
            tree: tree(self.tree),
        }
    }

    /// As [`Self::wrap`], for two operands.
    pub(super) fn join(
        self,
        other: Self,
        rust: impl Fn(TokenStream, TokenStream) -> TokenStream,
        tree: impl Fn(TokenStream, TokenStream) -> TokenStream,
    ) -> Self {
        Self {
            native: rust(self.native, other.native),
            probe: rust(self.probe, other.probe),
            tree: tree(self.tree, other.tree),
        }
    }

    /// Has the probe fix the slot's type to this expression's.
    fn probed(self, Slot(_, slot): &Slot) -> Self {
        let probe = self.probe;
        Self {
            probe: quote_spanned!(slot.span()=> #slot.is(#probe)),
            ..self
        }
    }
}

impl Walker<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Result<Piece> {
        if let Some(plainer) = sugar::expand(self.root, expr)? {
            return self.expr(&plainer);
        }
        let span = expr.span();
        let private = self.root.at(span);
        Ok(match expr {
            Expr::Group(syn::ExprGroup { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) => {
                self.expr(expr)?
                    .wrap(|e| quote_spanned!(span=> (#e)), |e| e)
            }
            _ if is_literal(expr) => self.constant(expr, quote!(#expr)),
            Expr::Const(_) => self.constant(expr, quote!(#expr)),
            Expr::Path(path) => match self.local(path) {
                Some(local) => local,
                None => self.constant(expr, quote_spanned!(span=> const { #expr })),
            },
            Expr::Unary(unary) => self.expr(&unary.expr)?.wrap(
                |e| match unary.op {
                    UnOp::Neg(_) => quote_spanned!(span=> #private::neg(#e)),
                    UnOp::Not(_) => quote_spanned!(span=> #private::not(#e)),
                    op => quote!(#op #e),
                },
                |e| match unary.op {
                    UnOp::Neg(_) => quote!(Node::Unary("-", &#e)),
                    UnOp::Not(_) => quote!(Node::Unary("!", &#e)),
                    _ => quote!(Node::Deref(&#e)),
                },
            ),
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assign) if self.is_place(&assign.left) => {
                let (place, value) = (self.expr(&assign.left)?, self.expr(&assign.right)?);
                place.join(
                    value,
                    |p, v| quote_spanned!(span=> #p = #v),
                    |p, v| quote!(Node::Assign(None, &#p, &#v)),
                )
            }
            Expr::Assign(assign) => {
                return refuse(
                    &assign.left,
                    "a kernel assigns to one variable, field or element at a time",
                );
            }
            Expr::Cast(syn::ExprCast { expr, ty, .. }) => {
                let slot @ Slot(index, _) = &self.type_slot(ty.span());
                let rust = |e| quote_spanned!(span=> #private::castable(#e) as #ty);
                self.expr(expr)?
                    .wrap(rust, |e| quote!(Node::Cast(#index, &#e)))
                    .probed(slot)
            }
            Expr::Reference(borrow) if self.is_named(&borrow.expr) => self.borrow(borrow)?,
            Expr::Reference(_) => {
                return refuse(
                    expr,
                    "a kernel borrows a temporary only as an argument: give it a name with `let`",
                );
            }
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let name = member_name(member);
                self.addressed(base)?
                    .wrap(|e| quote!(#e.#member), |e| quote!(Node::Field(&#e, #name)))
            }
            Expr::Index(index) => self.addressed(&index.expr)?.join(
                self.expr(&index.index)?,
                |array, at| quote_spanned!(span=> #array[#private::At(#at)]),
                |array, at| quote!(Node::Index(&#array, &#at)),
            ),
            Expr::Tuple(tuple) => self.aggregate(
                span,
                numbered(&tuple.elems),
                |parts| quote_spanned!(span=> (#(#parts,)*)),
            )?,
            Expr::Array(array) => self.aggregate(
                span,
                numbered(&array.elems),
                |parts| quote_spanned!(span=> [#(#parts),*]),
            )?,
            Expr::Struct(syn::ExprStruct {
                rest: Some(rest), ..
            }) => return refuse(rest, "a kernel names every field of a struct"),
            Expr::Struct(syn::ExprStruct { path, fields, .. }) => {
                let members: Vec<_> = fields.iter().map(|field| &field.member).collect();
                let parts = fields
                    .iter()
                    .map(|field| (member_name(&field.member), &field.expr));
                self.aggregate(
                    span,
                    parts.collect(),
                    |parts| quote_spanned!(span=> #path { #(#members: #parts),* }),
                )?
            }
            Expr::Range(syn::ExprRange {
                start: Some(start),
                end: Some(end),
                limits: RangeLimits::HalfOpen(_),
                ..
            }) => {
                let parts = vec![("start".to_owned(), &**start), ("end".to_owned(), &**end)];
                self.aggregate(span, parts, |parts| quote_spanned!(span=> #(#parts)..*))?
            }
            Expr::Range(_) => return refuse(expr, "a range in a kernel has the form `start..end`"),
            Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
                let slot @ Slot(index, _) = &self.type_slot(span);
                let rust = |e| quote_spanned!(span=> [#e; #len]);
                self.expr(expr)?
                    .wrap(rust, |e| quote!(Node::Repeat(#index, &#e)))
                    .probed(slot)
            }
            Expr::Call(call) => self.call(call)?,
            Expr::MethodCall(call) => self.method_call(call)?,
            _ => self.control(expr)?,
        })
    }

    /// A value that rustc works out.
    fn constant(&mut self, expr: &Expr, value: TokenStream) -> Piece {
        let span = expr.span();
        let Slot(index, slot) = self.slot(span, quote_spanned!(span=> constant(#value)));
        let name = match expr {
            Expr::Path(path) => path.path.get_ident().map(|name| name.unraw().to_string()),
            _ => None,
        };
        let name = name.map_or(quote!(None), |name| quote!(Some(#name)));
        Piece {
            native: quote!(#expr),
            probe: quote_spanned!(span=> #slot.get()),
            tree: quote!(Node::Constant(#index, #name)),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Piece> {
        let (left, right) = (self.expr(&binary.left)?, self.expr(&binary.right)?);
        let (op, span) = (binary.op, binary.op.span());
        let (symbol, private) = (op.to_token_stream().to_string(), self.root.at(span));
        let function = |symbol: &str| {
            let row = OPERATORS.iter().find(|row| row.0 == symbol);
            row.map(|row| Ident::new(row.1, span))
        };
        let tree = |l, r| quote!(Node::Binary(#symbol, &#l, &#r));
        if matches!(op, BinOp::And(_) | BinOp::Or(_)) {
            return Ok(left.join(right, |l, r| quote!(#l #op #r), tree));
        }
        if let Some(function) = function(&symbol) {
            return Ok(left.join(
                right,
                |l, r| quote_spanned!(span=> #private::#function(#l, #r)),
                tree,
            ));
        }
        let symbol = symbol.trim_end_matches('=');
        let Some(function) = function(symbol).filter(|_| self.is_place(&binary.left)) else {
            return refuse(
                &binary.left,
                "a kernel assigns to a variable, field or element",
            );
        };
        Ok(left.join(
            right,
            |place, value| {
                quote_spanned!(span=> match (#value, &mut #place) {
                    (__value, __place) => *__place = #private::#function(*__place, __value),
                })
            },
            |place, value| quote!(Node::Assign(Some(#symbol), &#place, &#value)),
        ))
    }

    fn aggregate(
        &mut self,
        span: Span,
        parts: Vec<(String, &Expr)>,
        rust: impl Fn(&[TokenStream]) -> TokenStream,
    ) -> Result<Piece> {
        let slot @ Slot(index, _) = &self.type_slot(span);
        let pieces = parts.iter().map(|(_, part)| self.expr(part));
        let Pieces {
            native,
            probe,
            tree,
        } = pieces.collect::<Result<_>>()?;
        let names = parts.iter().map(|(name, _)| name);
        let tree = quote!(Node::Aggregate(#index, &[#((#names, #tree)),*]));
        Ok(Piece {
            native: rust(&native),
            probe: rust(&probe),
            tree,
        }
        .probed(slot))
    }

    fn arguments<'e>(&mut self, arguments: impl IntoIterator<Item = &'e Expr>) -> Result<Pieces> {
        let argument = |argument: &Expr| match argument {
            Expr::Reference(borrow) => self.borrow(borrow),
            other => self.expr(other),
        };
        arguments.into_iter().map(argument).collect()
    }

    fn call(&mut self, call: &syn::ExprCall) -> Result<Piece> {
        let Expr::Path(callee) = &*call.func else {
            return refuse(&call.func, "a kernel calls functions by name");
        };
        if callee.path.is_ident(self.name) {
            return refuse(
                callee,
                "a kernel cannot recurse, since an AI core has no room for it: use a loop",
            );
        }
        let mut companion = callee.clone();
        let segments = &mut companion.path.segments;
        let on_type = callee.qself.is_some()
            || segments
                .iter()
                .nth_back(1)
                .is_some_and(|owner| names_a_type(&owner.ident));
        let last = segments.last_mut().expect("a path has a segment");
        let span = last.ident.span();
        if on_type {
            last.ident = companion_name(&last.ident);
        } else {
            let arguments = std::mem::take(&mut last.arguments);
            segments.push(syn::PathSegment {
                ident: Ident::new("in_kernel", span),
                arguments,
            });
        }
        let Slot(index, slot) = self.slot(span, quote_spanned!(span=> callee()));
        let Pieces {
            native,
            probe,
            tree,
        } = self.arguments(&call.args)?;
        let span = call.paren_token.span.join();
        let probe = quote_spanned!(span=> #companion(#(#probe),*));
        Ok(Piece {
            native: quote_spanned!(span=> #callee(#(#native),*)),
            probe: quote_spanned!(span=> #slot.call(#probe).0),
            tree: quote!(Node::Call(#index, &[#(#tree),*])),
        })
    }

    fn method_call(&mut self, call: &syn::ExprMethodCall) -> Result<Piece> {
        let (method, generics) = (&call.method, &call.turbofish);
        let Slot(index, slot) = self.slot(method.span(), quote_spanned!(method.span()=> callee()));
        let Piece {
            native: on_native,
            probe: on_probe,
            tree: on_tree,
        } = self.addressed(&call.receiver)?;
        let Pieces {
            native,
            probe,
            tree,
        } = self.arguments(&call.args)?;
        let (span, companion) = (call.paren_token.span.join(), companion_name(method));
        let probe = quote_spanned!(span=> #on_probe.#companion #generics(#(#probe),*));
        Ok(Piece {
            native: quote_spanned!(span=> #on_native.#method #generics(#(#native),*)),
            probe: quote_spanned!(span=> #slot.call(#probe).0),
            tree: quote!(Node::Call(#index, &[#on_tree, #(#tree),*])),
        })
    }
}

fn numbered<'e>(parts: impl IntoIterator<Item = &'e Expr>) -> Vec<(String, &'e Expr)> {
    (0..)
        .map(|index: usize| index.to_string())
        .zip(parts)
        .collect()
}

/// A minus sign belongs to its literal, or `-128i8` would overflow.
fn is_literal(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(literal) => matches!(literal.lit, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_)),
        Expr::Unary(syn::ExprUnary {
            op: UnOp::Neg(_),
            expr,
            ..
        }) => matches!(**expr, Expr::Lit(_)) && is_literal(expr),
        _ => false,
    }
}

/// Tells `Type::function` from `module::function`. A wrong guess is a compile error.
fn names_a_type(name: &Ident) -> bool {
    let name = name.to_string();
    let width = name
        .strip_prefix(['i', 'u', 'f'])
        .or(name.strip_prefix("bf"));
    name.starts_with(char::is_uppercase)
        || width.is_some_and(|width| matches!(width, "8" | "16" | "32" | "64" | "size"))
}
