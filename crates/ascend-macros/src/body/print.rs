//! `print!` and `println!`.

use quote::{quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, LitStr, Result, Token};

use super::{Piece, Pieces, Walker};
use crate::refuse;

const FORMS: &str = "a kernel prints a value with `{}`, `{name}`, `{:x}` or `{name:x}`, as a card's `printf` has no widths";

impl Walker<'_> {
    pub(super) fn print(&mut self, call: &syn::Macro) -> Result<Piece> {
        let span = call.path.span();
        let (format, given) = call.parse_body_with(|input: ParseStream| {
            if input.is_empty() {
                return Ok((LitStr::new("", span), Punctuated::new()));
            }
            let format = input.parse()?;
            input.parse::<Option<Token![,]>>()?;
            Ok((
                format,
                Punctuated::<Expr, Token![,]>::parse_terminated(input)?,
            ))
        })?;
        let (mut texts, holes) = split(&format)?;
        if call.path.is_ident("println") {
            texts.last_mut().expect("there is a last text").push('\n');
        }

        let (private, mut given, mut values) = (self.root.at(span), given.into_iter(), Vec::new());
        for hole in holes {
            let (name, is_hexadecimal) = hole
                .strip_suffix(":x")
                .map_or((&*hole, false), |name| (name, true));
            let value = match (name, syn::parse_str::<syn::Ident>(name)) {
                ("", _) => given
                    .next()
                    .ok_or_else(|| syn::Error::new(format.span(), "a `{}` has no value"))?,
                (_, Ok(mut name)) => {
                    name.set_span(format.span());
                    syn::parse_quote!(#name)
                }
                _ => return refuse(format, FORMS),
            };
            values.push(self.expr(&value)?.wrap(
                |e| match is_hexadecimal {
                    true => quote_spanned!(value.span()=> #private::hexadecimal(#e)),
                    false => quote_spanned!(value.span()=> #private::printed(#e)),
                },
                |e| quote!((#is_hexadecimal, #e)),
            ));
        }
        if let Some(extra) = given.next() {
            return refuse(extra, "the text has no `{}` for this value");
        }
        let Pieces {
            native,
            probe,
            tree,
        } = values.into_iter().collect();
        let escaped = texts
            .iter()
            .map(|text| text.replace('{', "{{").replace('}', "}}"));
        let format = escaped.collect::<Vec<_>>().join("{}");
        Ok(Piece {
            native: quote_spanned!(span=> #private::print(::core::format_args!(#format, #(#native),*))),
            probe: quote!({ #(#probe;)* }),
            tree: quote!(Node::Print(&[#(#texts),*], &[#(#tree),*])),
        })
    }
}

/// The texts around the pairs of braces, and what is inside each pair.
fn split(format: &LitStr) -> Result<(Vec<String>, Vec<String>)> {
    let (mut texts, mut holes, mut text) = (Vec::new(), Vec::new(), String::new());
    let value = format.value();
    let mut rest = value.as_str();
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match (first, rest.split_once('}')) {
            ('{' | '}', _) if rest.starts_with(first) => {
                text.push(first);
                rest = &rest[1..];
            }
            ('{', Some((hole, after))) => {
                texts.push(std::mem::take(&mut text));
                holes.push(hole.to_owned());
                rest = after;
            }
            ('{' | '}', _) => return refuse(format, "a brace that is text is written twice"),
            ('\0', _) => return refuse(format, "a card's `printf` stops at `\\0`"),
            _ => text.push(first),
        }
    }
    texts.push(text);
    Ok((texts, holes))
}
