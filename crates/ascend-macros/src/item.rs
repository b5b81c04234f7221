//! What kernels are built from: helper functions, structs and methods.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Fields, ImplItem, ItemFn, ItemImpl, ItemStruct, Result, Type, parse_quote};

use crate::function::{companion, companion_name, translate};
use crate::{Root, refuse};

/// The companion hangs on a type of the function's name, so one `use` imports both.
pub fn helper(root: &Root, mut item: ItemFn) -> Result<TokenStream> {
    let label = item.sig.ident.unraw().to_string();
    let (attributes, block) = (&mut item.attrs, &mut item.block);
    let describe = translate(root, quote!(#label), attributes, &item.sig, block)?;
    let (name, visibility) = (&item.sig.ident, &item.vis);
    let in_kernel = format_ident!("in_kernel");
    let companion = companion(root, visibility, in_kernel, &item.sig, describe);
    Ok(quote! {
        #item
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name {}
        impl #name { #companion }
    })
}

pub fn methods(root: &Root, mut item: ItemImpl) -> Result<TokenStream> {
    if let Some((_, name, _)) = &item.trait_ {
        return refuse(
            name,
            "kernel code has no traits of its own: use an inherent `impl`",
        );
    }
    let owner = match &*item.self_ty {
        Type::Path(ty) => ty.path.segments.last().map(|last| last.ident.unraw()),
        _ => None,
    };
    let mut companions = Vec::new();
    for member in &mut item.items {
        let ImplItem::Fn(method) = member else {
            continue;
        };
        let label = format!("{}_{}", owner.to_token_stream(), method.sig.ident.unraw());
        let (attributes, block) = (&mut method.attrs, &mut method.block);
        let describe = translate(root, quote!(#label), attributes, &method.sig, block)?;
        let name = companion_name(&method.sig.ident);
        let companion = companion(root, &method.vis, name, &method.sig, describe);
        let conditions = method.attrs.iter().filter(|a| a.path().is_ident("cfg"));
        companions.push(ImplItem::Verbatim(quote!(#(#conditions)* #companion)));
    }
    item.items.extend(companions);
    Ok(item.into_token_stream())
}

pub fn structure(root: &Root, item: ItemStruct) -> Result<TokenStream> {
    let Fields::Named(fields) = &item.fields else {
        return refuse(&item.ident, "a struct in a kernel has named fields");
    };
    let (private, name) = (root.here(), &item.ident);
    let label = name.unraw().to_string();
    let names: Vec<_> = fields.named.iter().flat_map(|field| &field.ident).collect();
    let labels = names.iter().map(|name| name.unraw().to_string());
    let types = fields.named.iter().map(|field| {
        let (ty, private) = (&field.ty, root.at(field.ty.span()));
        quote_spanned!(ty.span()=> <#ty as #private::Value>::ty())
    });

    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    let mut value = item.generics.clone();
    for syn::TypeParam { ident, .. } in item.generics.type_params() {
        let bound = parse_quote!(#ident: #private::Value);
        value.make_where_clause().predicates.push(bound);
    }
    let (value_bounds, mut plain) = (&value.where_clause, value.clone());
    for syn::Field { ty, .. } in &fields.named {
        // The binder keeps a bound that is false, as for a queue, from being an error.
        let bound = parse_quote!(for<'any> #ty: #private::Plain);
        plain.make_where_clause().predicates.push(bound);
    }
    let plain_bounds = &plain.where_clause;
    let refusals = quote_spanned! {name.span()=>
        // Both would run code that the translation cannot see.
        trait KernelStructsCannotImplementDrop {}
        impl<T: ::core::ops::Drop> KernelStructsCannotImplementDrop for T {}
        impl #parameters KernelStructsCannotImplementDrop for #name #arguments #bounds {}
        trait KernelStructsCannotImplementDeref {}
        impl<T: ::core::ops::Deref> KernelStructsCannotImplementDeref for T {}
        impl #parameters KernelStructsCannotImplementDeref for #name #arguments #bounds {}
    };
    Ok(quote! {
        #item
        #[allow(drop_bounds, dead_code)]
        const _: () = {
            impl #parameters #private::Value for #name #arguments #value_bounds {
                fn ty() -> #private::Ty {
                    #private::Ty::structure(#label, ::std::vec![#((#labels, #types)),*])
                }
            }
            // SAFETY: the fields, in the order of the description.
            unsafe impl #parameters #private::Plain for #name #arguments #plain_bounds {
                fn write(&self, packed: &mut impl #private::Sink) {
                    #(#private::Plain::write(&self.#names, packed);)*
                }
                fn read(packed: &mut #private::Unpacker<'_>) -> Self {
                    Self { #(#names: #private::Plain::read(packed)),* }
                }
            }
            #refusals
        };
    })
}
