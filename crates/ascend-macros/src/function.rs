//! One function of the kernel language, and its companion.
//!
//! The companion has the function's signature and is never called. The *type* that it returns
//! describes the function. So a probe finds a callee, with its generic arguments, by ordinary type
//! inference, and a call of a function that has no companion does not compile.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Block, Expr, FnArg, Pat, Result, ReturnType, Signature, parse_quote};

use crate::body::Walker;
use crate::{Root, refuse};

/// The name of the companion of the method `name`. rustc shows it when a method has none.
pub fn companion_name(name: &Ident) -> Ident {
    format_ident!("{}_in_kernel", name, span = name.span())
}

/// Makes `block` the body that the mock runs, and returns the closure that describes it. `name` is
/// an expression for the function's name.
pub fn translate(
    root: &Root,
    name: TokenStream,
    attributes: &mut Vec<Attribute>,
    signature: &Signature,
    block: &mut Block,
) -> Result<TokenStream> {
    check(signature)?;
    let is_intrinsic = |attribute: &Attribute| attribute.path().is_ident("intrinsic");
    if let Some(at) = attributes.iter().position(is_intrinsic) {
        return intrinsic(root, signature, attributes.remove(at).parse_args()?);
    }
    let (native, describe) = Walker::function(root, name, signature, block)?;
    // Operators become calls, which leaves the user's parentheses with nothing to do.
    attributes.push(
        parse_quote!(#[allow(unused_parens, unused_braces, clippy::style, clippy::complexity)]),
    );
    block.stmts = vec![syn::Stmt::Expr(Expr::Verbatim(native), None)];
    Ok(describe)
}

/// The companion called `name`, for a closure from [`translate`].
pub fn companion(
    root: &Root,
    visibility: &syn::Visibility,
    name: Ident,
    signature: &Signature,
    describe: TokenStream,
) -> TokenStream {
    let private = root.here();
    let mut signature = signature.clone();
    let result = result_type(&signature);
    signature.ident = name;
    signature.constness = None;
    signature.output = parse_quote!(-> #private::Call<#result, impl #private::Describe>);
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            *input.pat = parse_quote!(_);
        }
    }
    quote! {
        #[doc(hidden)]
        #[allow(warnings, unused, clippy::all, clippy::pedantic)]
        #visibility #signature { #private::Call::new(#describe) }
    }
}

pub fn result_type(signature: &Signature) -> TokenStream {
    match &signature.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    }
}

fn check(signature: &Signature) -> Result<()> {
    if let Some(word) = &signature.asyncness {
        return refuse(word, "kernel code cannot be `async`");
    }
    if let Some(word) = &signature.unsafety {
        return refuse(word, "kernel code cannot be `unsafe`");
    }
    for input in &signature.inputs {
        if let FnArg::Typed(input) = input
            && let syn::Type::ImplTrait(ty) = &*input.ty
        {
            return refuse(
                ty,
                "kernel code has no `impl Trait`: name the type parameter",
            );
        }
    }
    Ok(())
}

/// Describes one of the SDK's own functions, whose Ascend C is a template. The constructor is
/// private to `ascend`, so no one else can make the mock and a card disagree.
fn intrinsic(root: &Root, signature: &Signature, template: Expr) -> Result<TokenStream> {
    let private = root.here();
    let parameters = signature.inputs.iter().map(|input| {
        let (name, ty) = match input {
            FnArg::Receiver(receiver) => ("self".to_owned(), &receiver.ty),
            FnArg::Typed(input) => match &*input.pat {
                Pat::Ident(name) => (name.ident.unraw().to_string(), &input.ty),
                other => return refuse(other, "an intrinsic names its parameters"),
            },
        };
        Ok(quote!((#name, <#ty as #private::Value>::ty())))
    });
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let result = result_type(signature);
    Ok(quote! {
        || #private::Function::intrinsic(
            #template,
            ::std::vec![#(#parameters),*],
            <#result as #private::Value>::ty(),
        )
    })
}
