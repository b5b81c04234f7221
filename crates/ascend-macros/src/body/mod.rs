//! One walk over a function's body, with three results: the Rust that the mock runs, the syntax
//! tree as data, and the probe.
//!
//! The probe is a copy of the body that stands after a `return`. rustc infers its types but neither
//! borrow-checks nor runs it. Each fact that the tree needs (a type, a constant, a callee) has a
//! slot, whose type the probe fixes and the code before the `return` reads.

mod control;
mod expr;
mod place;
mod print;
mod sugar;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Block, FnArg, Item, Pat, Result, Signature, Stmt};

use crate::function::result_type;
use crate::{Root, refuse};

/// A piece of the body, in its three forms.
struct Piece {
    native: TokenStream,
    probe: TokenStream,
    tree: TokenStream,
}

/// Several pieces, form by form.
#[derive(Default)]
struct Pieces {
    native: Vec<TokenStream>,
    probe: Vec<TokenStream>,
    tree: Vec<TokenStream>,
}

impl FromIterator<Piece> for Pieces {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut all = Self::default();
        for piece in pieces {
            all.native.push(piece.native);
            all.probe.push(piece.probe);
            all.tree.push(piece.tree);
        }
        all
    }
}

/// A fact's number in the tree, and its variable in the probe.
#[derive(Clone)]
struct Slot(usize, Ident);

pub struct Walker<'a> {
    root: &'a Root,
    /// The function's own name, to refuse recursion.
    name: &'a Ident,
    /// For each slot: its variable, and the expression that reads its fact.
    facts: Vec<(Ident, TokenStream)>,
    /// The variables in scope, innermost last.
    locals: Vec<(Ident, Slot)>,
    /// The labels of the enclosing loops, innermost last.
    loops: Vec<Option<Ident>>,
}

impl<'a> Walker<'a> {
    /// Returns the statements that the mock runs, and the closure that describes the function.
    pub fn function(
        root: &'a Root,
        label: TokenStream,
        signature: &'a Signature,
        block: &Block,
    ) -> Result<(TokenStream, TokenStream)> {
        let mut walker = Walker {
            root,
            name: &signature.ident,
            facts: Vec::new(),
            locals: Vec::new(),
            loops: Vec::new(),
        };
        // The result's slot is the first.
        let Slot(_, result_slot) = walker.type_slot(signature.output.span());
        let parameters = signature.inputs.iter().map(|input| walker.parameter(input));
        let parameters = parameters.collect::<Result<Pieces>>()?;
        let is_item =
            |statement: &&Stmt| matches!(statement, Stmt::Item(Item::Const(_) | Item::Use(_)));
        let (items, statements): (Vec<_>, Vec<_>) = block.stmts.iter().partition(is_item);
        let Piece {
            native,
            probe,
            tree,
        } = walker.statements(&statements)?;

        let (private, result) = (root.here(), result_type(signature));
        let (declare, patterns) = (parameters.probe, parameters.tree);
        let (slots, facts): (Vec<_>, Vec<_>) = walker.facts.into_iter().unzip();
        let describe = quote! {
            || -> #private::Function {
                use #private::methods::*;
                #(#items)*
                #(let #slots = #private::Slot::new();)*
                return #private::Function::new(
                    #label,
                    {
                        use #private::{Node, Pattern};
                        const { &#private::Syntax { parameters: &[#(#patterns),*], body: #tree } }
                    },
                    ::std::vec![#(#facts),*],
                );
                #(#declare)*
                let _: #result = #result_slot.get();
                let _: #result = { #probe };
                ::core::unreachable!()
            }
        };
        Ok((quote!(#(#items)* #native), describe))
    }

    fn parameter(&mut self, input: &FnArg) -> Result<Piece> {
        let (pattern, ty) = match input {
            FnArg::Typed(input) => ((*input.pat).clone(), &input.ty),
            FnArg::Receiver(receiver) => {
                let pattern = syn::PatIdent {
                    attrs: Vec::new(),
                    by_ref: None,
                    mutability: receiver.mutability.filter(|_| receiver.reference.is_none()),
                    ident: receiver.self_token.into(),
                    subpat: None,
                };
                (Pat::Ident(pattern), &receiver.ty)
            }
        };
        let Slot(index, slot) = self.type_slot(ty.span());
        let (Piece { probe, tree, .. }, bindings) = self.bind(&pattern)?;
        Ok(Piece {
            native: TokenStream::new(),
            probe: quote!(let #probe: #ty = #slot.get(); #bindings),
            tree: quote!((#index, #tree)),
        })
    }

    /// A new slot. `read` is the method call that gives its fact.
    fn slot(&mut self, span: Span, read: TokenStream) -> Slot {
        let index = self.facts.len();
        let name = format_ident!("__slot{index}", span = span);
        self.facts.push((name.clone(), quote!(#name.#read)));
        Slot(index, name)
    }

    fn type_slot(&mut self, span: Span) -> Slot {
        self.slot(span, quote_spanned!(span=> ty()))
    }

    /// Brings a pattern's variables into scope. Also returns the statements that probe them.
    fn bind(&mut self, pattern: &Pat) -> Result<(Piece, TokenStream)> {
        let first = self.locals.len();
        let piece = self.pattern(pattern)?;
        let probes = self.locals[first..].iter().map(|(name, Slot(_, slot))| {
            let name = probe_name(name);
            quote!(#slot.is(#name);)
        });
        Ok((piece, probes.collect()))
    }

    fn pattern(&mut self, pattern: &Pat) -> Result<Piece> {
        let (probe, tree) = match pattern {
            Pat::Wild(_) => (quote!(_), quote!(Pattern::Ignore)),
            Pat::Paren(inner) => return self.pattern(&inner.pat),
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                let slot = self.type_slot(name.ident.span());
                let (index, label) = (slot.0, name.ident.unraw().to_string());
                let (mutable, probe) = (name.mutability.is_some(), probe_name(&name.ident));
                self.locals.push((name.ident.clone(), slot));
                let tree = quote!(Pattern::Bind { slot: #index, name: #label, mutable: #mutable });
                (quote!(#probe), tree)
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let parts = elems.iter().map(|part| self.pattern(part));
                let Pieces { probe, tree, .. } = parts.collect::<Result<_>>()?;
                let fields = (0..elems.len()).map(|index| index.to_string());
                let probe = match pattern {
                    Pat::Tuple(_) => quote!((#(#probe,)*)),
                    _ => quote!([#(#probe),*]),
                };
                (probe, quote!(Pattern::Parts(&[#((#fields, #tree)),*])))
            }
            Pat::Struct(syn::PatStruct { path, fields, .. }) => {
                let parts = fields.iter().map(|field| self.pattern(&field.pat));
                let Pieces { probe, tree, .. } = parts.collect::<Result<_>>()?;
                let members = fields.iter().map(|field| &field.member);
                let labels = members.clone().map(member_name);
                (
                    quote!(#path { #(#members: #probe,)* .. }),
                    quote!(Pattern::Parts(&[#((#labels, #tree)),*])),
                )
            }
            _ => {
                return refuse(
                    pattern,
                    "a kernel binds names, `_`, tuples, arrays and structs",
                );
            }
        };
        Ok(Piece {
            native: quote!(#pattern),
            probe,
            tree,
        })
    }
}

/// A closure cannot declare `self`, so the probe has another name for it.
fn probe_name(name: &Ident) -> Ident {
    match name == "self" {
        true => Ident::new("__self", name.span()),
        false => name.clone(),
    }
}

fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(position) => position.index.to_string(),
    }
}
