//! `launch!(kernel<<<blocks, target>>>(arguments))`.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Result, Token};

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
    let pair = |input: ParseStream| {
        let (blocks, _, target): (Expr, Token![,], Expr) =
            (input.parse()?, input.parse()?, input.parse()?);
        Ok((blocks, target))
    };
    let (blocks, target) = pair
        .parse2(configuration.iter().cloned().collect())
        .map_err(|error: Error| Error::new(error.span(), USAGE))?;

    // The arguments keep their own parentheses, so a wrong count is reported there.
    let call = quote_spanned!(arguments.span()=> .launch #arguments);
    Ok(quote!(#root::kernel::__private::configure(&(#kernel), #blocks, #target) #call))
}

fn all_are(mark: char, tokens: &[TokenTree]) -> bool {
    let is_mark = |token: &TokenTree| matches!(token, TokenTree::Punct(p) if p.as_char() == mark);
    tokens.iter().all(is_mark)
}
