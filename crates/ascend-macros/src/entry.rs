//! A kernel: a function that returns its typed handle.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, ItemFn, Pat, Result, ReturnType, Type};

use crate::function::translate;
use crate::{Root, refuse};

/// The most parameters that `launch!` has a method for.
const MAX_PARAMETERS: usize = 24;

/// What a kernel was written as.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    Blocks,
    /// It writes this many of its last parameters whole, and does not read them.
    Elementwise {
        outputs: usize,
    },
    AiCpu,
}

/// One parameter after the core.
struct Parameter {
    name: String,
    /// Its place in the handle's signature.
    marker: TokenStream,
    /// The expression that takes it from the packed arguments.
    unpack: TokenStream,
}

pub fn expand(root: &Root, mut item: ItemFn, entry: Entry) -> Result<TokenStream> {
    let (form, core, outputs) = match entry {
        Entry::Blocks => (quote!(Blocks), Some(quote!(__packed.core(),)), 0),
        Entry::Elementwise { outputs } => {
            (quote!(Elementwise), Some(quote!(__packed.core(),)), outputs)
        }
        Entry::AiCpu => (quote!(AiCpu), None, 0),
    };
    let has_team = entry == Entry::Blocks && item.sig.inputs.iter().nth(1).is_some_and(is_team);
    let first = usize::from(core.is_some()) + usize::from(has_team);
    if let ReturnType::Type(_, ty) = &item.sig.output {
        let advice =
            "write to a `&mut Global<T>`, or use `#[kernel(elementwise)]` or `#[kernel(helper)]`";
        return refuse(ty, format!("a kernel returns nothing: {advice}"));
    }
    if core.is_some() && !item.sig.inputs.first().is_some_and(is_core) {
        let message = "a kernel's first parameter is its core, as in `core: VectorCore`";
        return refuse(&item.sig.ident, message);
    }
    if let Some(extra) = item.sig.inputs.iter().nth(MAX_PARAMETERS + first) {
        let advice = "put the scalars in a `#[kernel]` struct";
        return refuse(
            extra,
            format!("a kernel takes at most {MAX_PARAMETERS} arguments: {advice}"),
        );
    }
    let parameters = item.sig.inputs.iter().enumerate().skip(first);
    let first_output = item.sig.inputs.len() - outputs;
    let parameters =
        parameters.map(|(at, input)| parameter(root, input, entry, at >= first_output));
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    let names = parameters.iter().map(|parameter| &parameter.name);
    let markers = parameters.iter().map(|parameter| &parameter.marker);
    let unpack = parameters.iter().map(|parameter| &parameter.unpack);

    let label = item.sig.ident.unraw().to_string();
    let (attributes, block) = (&mut item.attrs, &mut item.block);
    let describe = translate(root, quote!(#label), attributes, &item.sig, block)?;

    let ItemFn {
        attrs,
        vis,
        sig,
        block,
    } = item;
    let (private, name, inputs) = (root.here(), &sig.ident, &sig.inputs);
    let kernel_type = match inputs.first() {
        Some(FnArg::Typed(input)) if core.is_some() => {
            let ty = &input.ty;
            quote_spanned!(ty.span()=> #private::kernel_type(<#ty as #private::Core<'_>>::KERNEL_TYPE, #has_team))
        }
        _ => quote!(#private::KernelType::AivOnly),
    };
    let team = has_team.then(|| quote!(__packed.team(#kernel_type),));
    let (generics, _, bounds) = sig.generics.split_for_impl();
    let arguments = sig
        .generics
        .params
        .iter()
        .filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        });
    let arguments = quote!(::<#(#arguments),*>);
    Ok(quote! {
        #(#attrs)*
        #vis fn #name #generics() -> #private::Kernel<(#(#markers,)*)> #bounds {
            fn __body #generics(#inputs) #bounds #block

            #[allow(warnings, unused, clippy::all, clippy::pedantic)]
            fn __describe #generics() -> #private::Function #bounds { (#describe)() }

            unsafe extern "C" fn __entry #generics(block: &#private::Block) #bounds {
                // SAFETY: the core is the caller, and the arguments are taken as they were packed.
                unsafe {
                    #private::enter(block, |__packed| __body #arguments(#core #team #(#unpack),*))
                }
            }

            static __LOADED: #private::Loaded = #private::Loaded::new();
            let definition = const {
                &#private::Definition {
                    name: #label,
                    parameters: &[#(#names),*],
                    form: #private::KernelForm::#form,
                    kernel_type: #kernel_type,
                    entry: __entry #arguments,
                    describe: __describe #arguments,
                }
            };
            // SAFETY: the signature, the entry and the description come from one parameter list.
            unsafe { #private::Kernel::define(definition, &__LOADED) }
        }
    })
}

fn type_name(input: &FnArg) -> Option<String> {
    let FnArg::Typed(input) = input else {
        return None;
    };
    Some(last_segment(&input.ty)?.ident.to_string())
}

fn is_core(input: &FnArg) -> bool {
    type_name(input).is_some_and(|name| name.ends_with("Core"))
}

fn is_team(input: &FnArg) -> bool {
    type_name(input).is_some_and(|name| name == "Team")
}

fn parameter(root: &Root, input: &FnArg, entry: Entry, is_output: bool) -> Result<Parameter> {
    let FnArg::Typed(input) = input else {
        return refuse(input, "a kernel is a free function");
    };
    let Pat::Ident(name) = &*input.pat else {
        return refuse(&input.pat, "a kernel's parameter is a plain name");
    };
    let (name, ty) = (name.ident.unraw().to_string(), &input.ty);
    let private = root.at(ty.span());
    let packed = quote!(__packed);
    let Type::Reference(reference) = ungrouped(ty) else {
        let unpack = quote_spanned!(ty.span()=> <#ty as #private::Plain>::read(#packed.values()));
        return Ok(Parameter {
            name,
            marker: quote!(#ty),
            unpack,
        });
    };
    let buffer = if entry == Entry::AiCpu {
        "CpuSlice"
    } else {
        "Global"
    };
    let global = last_segment(&reference.elem).filter(|last| last.ident == buffer);
    let Some(syn::PathArguments::AngleBracketed(element)) = global.map(|last| &last.arguments)
    else {
        return refuse(
            ty,
            format!("a kernel takes `&{buffer}<T>`, `&mut {buffer}<T>`, or plain data by value"),
        );
    };
    let (mutability, element) = (reference.mutability, &element.args);
    let marker = match (mutability, is_output) {
        (None, _) => quote!(#private::In<#element>),
        (Some(_), false) => quote!(#private::InOut<#element>),
        (Some(_), true) => quote!(#private::Out<#element>),
    };
    let is_written = mutability.is_some();
    let unpack = match entry {
        Entry::AiCpu => quote!(&#mutability #private::CpuSlice::<#element>::take(#packed, #name)),
        _ => quote!(&#mutability #packed.global::<#element>(#name, #is_written)),
    };
    Ok(Parameter {
        name,
        marker,
        unpack,
    })
}

fn last_segment(ty: &Type) -> Option<&syn::PathSegment> {
    match ungrouped(ty) {
        Type::Path(ty) => ty.path.segments.last(),
        _ => None,
    }
}

/// A type from a `macro_rules!` fragment arrives in an invisible group.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        other => other,
    }
}
