//! The path by which generated code reaches `ascend`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};

pub struct Root(TokenStream);

impl Root {
    /// The name that the user's `Cargo.toml` gives the dependency, or else its own.
    pub fn of_manifest() -> Self {
        let name = match crate_name("ascend") {
            Ok(FoundCrate::Name(name)) => name,
            Ok(FoundCrate::Itself) | Err(_) => "ascend".into(),
        };
        let name = format_ident!("{name}");
        Self(quote!(::#name))
    }

    pub fn new(path: syn::Path) -> Self {
        Self(quote!(#path))
    }

    /// The module of what generated code uses, spelled at `span`, so that errors and faults point
    /// at the user's token.
    pub fn at(&self, span: Span) -> TokenStream {
        let root = &self.0;
        let respan = |mut token: proc_macro2::TokenTree| {
            // `$crate` means something only with its own span.
            if token.to_string() != "$crate" {
                token.set_span(span);
            }
            token
        };
        let path = quote!(#root::kernel::__private);
        path.into_iter().map(respan).collect()
    }

    pub fn here(&self) -> TokenStream {
        self.at(Span::call_site())
    }
}
