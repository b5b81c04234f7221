//! Variables, their parts, and borrows.

use proc_macro2::Ident;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Result, UnOp};

use super::{Piece, Slot, Walker, probe_name};

impl Walker<'_> {
    fn binding(&self, path: &syn::ExprPath) -> Option<&(Ident, Slot)> {
        let used = path.path.get_ident()?.unraw();
        self.locals.iter().rfind(|(name, _)| name.unraw() == used)
    }

    pub(super) fn local(&self, path: &syn::ExprPath) -> Option<Piece> {
        let (name, Slot(index, _)) = self.binding(path)?;
        // A macro cannot see hygiene. This makes rustc pick the same variable as the tree does.
        let mut name = name.clone();
        name.set_span(name.span().located_at(path.span()));
        Some(Piece {
            probe: probe_name(&name).into_token_stream(),
            native: name.into_token_stream(),
            tree: quote!(Node::Local(#index)),
        })
    }

    pub(super) fn is_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Path(path) => self.binding(path).is_some(),
            Expr::Unary(unary) => matches!(unary.op, UnOp::Deref(_)),
            _ => inner_place(expr).is_some_and(|inner| self.is_place(inner)),
        }
    }

    /// Whether it is a variable, or is reached from one. A borrow of anything else in a `let` would
    /// lengthen the life of a temporary.
    pub(super) fn is_named(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Path(path) => self.binding(path).is_some(),
            _ => inner_place(expr).is_some_and(|inner| self.is_named(inner)),
        }
    }

    /// An expression whose address may be taken. rustc would make a constant one `'static`, but in
    /// Ascend C it is a local variable. The result of a call is never promoted.
    pub(super) fn addressed(&mut self, expr: &Expr) -> Result<Piece> {
        let mut piece = self.expr(expr)?;
        if !self.is_promotion_safe(expr) {
            let value = piece.native;
            piece.native = quote_spanned!(expr.span()=> ::core::convert::identity(#value));
        }
        Ok(piece)
    }

    fn is_promotion_safe(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Path(path) => self.binding(path).is_some(),
            Expr::Group(syn::ExprGroup { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) => {
                self.is_promotion_safe(expr)
            }
            // The whole of a field or element has been through `addressed` itself.
            Expr::Field(_) | Expr::Index(_) | Expr::Call(_) | Expr::MethodCall(_) => true,
            _ => inner_place(expr).is_some(),
        }
    }

    pub(super) fn borrow(&mut self, borrow: &syn::ExprReference) -> Result<Piece> {
        let (and, mutability) = (borrow.and_token, borrow.mutability);
        Ok(self.addressed(&borrow.expr)?.wrap(
            |e| quote!(#and #mutability #e),
            |e| quote!(Node::Borrow(&#e)),
        ))
    }
}

/// What a field, an element, a dereference or parentheses are applied to.
fn inner_place(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Field(syn::ExprField { base: inner, .. })
        | Expr::Index(syn::ExprIndex { expr: inner, .. })
        | Expr::Group(syn::ExprGroup { expr: inner, .. })
        | Expr::Paren(syn::ExprParen { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary {
            op: UnOp::Deref(_),
            expr: inner,
            ..
        }) => Some(inner),
        _ => None,
    }
}
