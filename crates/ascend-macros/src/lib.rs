//! The macros of the `ascend` SDK. Use them through `ascend`.
//!
//! They know the shape of the kernel language, and none of its types or instructions.

mod body;
mod elementwise;
mod entry;
mod function;
mod item;
mod launch;
mod root;

use proc_macro::TokenStream;
use syn::{Error, Item, Result};

use entry::Entry;
use root::Root;

/// Marks a function as a kernel, or a helper function, struct or `impl` block as part of one.
///
/// | Form | On | Makes |
/// | --- | --- | --- |
/// | `#[kernel]` | a function | a kernel that each block runs |
/// | `#[kernel(elementwise)]` | a function | a kernel that is written for one element |
/// | `#[kernel(aicpu)]` | a function | a kernel of scalar code for the AI CPU |
/// | `#[kernel(helper)]` | a function | a function that kernels can call |
/// | `#[kernel]` | a struct | a type that kernels can use, or take by value |
/// | `#[kernel]` | an `impl` block | methods that kernels can call |
///
/// The module `ascend::kernel` describes the language. The dependency may have any name in
/// `Cargo.toml`. Where the SDK is reached only through another crate's re-export, add `crate = path`.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// The body of `ascend::launch!`, which passes `$crate` first.
#[doc(hidden)]
#[proc_macro]
pub fn launch(input: TokenStream) -> TokenStream {
    launch::expand(input.into())
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

enum Form {
    Plain,
    Elementwise,
    AiCpu,
    Helper,
}

fn expand(options: TokenStream, item: TokenStream) -> Result<proc_macro2::TokenStream> {
    let (mut form, mut root) = (Form::Plain, None);
    let parser = syn::meta::parser(|option| {
        match option.path.require_ident()?.to_string().as_str() {
            "elementwise" => form = Form::Elementwise,
            "aicpu" => form = Form::AiCpu,
            "helper" => form = Form::Helper,
            "crate" => root = Some(Root::new(option.value()?.parse()?)),
            _ => {
                return Err(
                    option.error("expected `elementwise`, `aicpu`, `helper` or `crate = name`")
                );
            }
        }
        Ok(())
    });
    syn::parse::Parser::parse(parser, options)?;
    let root = root.unwrap_or_else(Root::of_manifest);

    match (form, syn::parse(item)?) {
        (Form::Plain, Item::Fn(kernel)) => entry::expand(&root, kernel, Entry::Blocks),
        (Form::AiCpu, Item::Fn(kernel)) => entry::expand(&root, kernel, Entry::AiCpu),
        (Form::Elementwise, Item::Fn(kernel)) => {
            let (kernel, form) = elementwise::lower(&root, kernel)?;
            entry::expand(&root, kernel, form)
        }
        (Form::Helper, Item::Fn(helper)) => item::helper(&root, helper),
        (Form::Plain, Item::Struct(item)) => item::structure(&root, item),
        (Form::Plain, Item::Impl(item)) => item::methods(&root, item),
        (Form::Plain, other) => refuse(
            other,
            "`#[kernel]` goes on a function, a struct or an `impl` block",
        ),
        (_, other) => refuse(other, "this form of `#[kernel]` goes on a function"),
    }
}

/// A compile error at these tokens.
fn refuse<T>(tokens: impl quote::ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(tokens, message))
}
