//! `launch!(kernel<<<blocks, target>>>(arguments))`.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Error, Expr, Result, Token};

use crate::refuse;

const USAGE: &str = "expected `launch!(kernel<<<blocks, &stream>>>(arguments))`";

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let usage = || Error::new(Span::call_site(), USAGE);
    let tokens: Vec<TokenTree> = input.into_iter().collect();
    let [root, head @ .., TokenTree::Group(arguments)] = &tokens[..] else {
        return Err(usage());
    };
    let open = head.windows(3).position(|three| all_are('<', three));
    let (kernel, rest) = head.split_at(open.ok_or_else(usage)?);
    let (configuration, close) = rest[3..].split_last_chunk::<3>().ok_or_else(usage)?;
    if !all_are('>', close) || arguments.delimiter() != Delimiter::Parenthesis {
        return Err(usage());
    }

    let kernel: Expr = syn::parse2(kernel.iter().cloned().collect())?;
    let values = Punctuated::<Expr, Token![,]>::parse_terminated
        .parse2(configuration.iter().cloned().collect())
        .map_err(|error| Error::new(error.span(), USAGE))?;
    let (blocks, target) = match Vec::from_iter(&values)[..] {
        [blocks, target] => (blocks, target),
        [_, extra, _, ..] => {
            let lacks = "a launch names no threads, shared memory or L2 control";
            return refuse(extra, format!("{USAGE}: {lacks}"));
        }
        _ => return Err(usage()),
    };

    // The arguments keep their own parentheses, so a wrong count is reported there.
    let call = quote_spanned!(arguments.span()=> .launch #arguments);
    let configure = Ident::new("__configure", kernel.span());
    Ok(quote!({
        use #root::kernel::__private::Configure as _;
        (#kernel).#configure(#blocks, #target) #call
    }))
}

fn all_are(mark: char, tokens: &[TokenTree]) -> bool {
    let is_mark = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == mark);
    tokens.iter().all(is_mark)
}
