//! Lowers `#[kernel(elementwise)]` to an ordinary kernel: queues, a loop over tiles, and
//! instructions on whole tiles.
//!
//! [`walk`] follows the body, and leaves a [`graph`] of steps, of which [`schedule`] makes statements.

mod functions;
mod graph;
mod schedule;
mod walk;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{FnArg, ItemFn, Pat, Result, ReturnType, Stmt, Type, parse_quote_spanned};

use crate::entry::{Entry, ungrouped};
use crate::{Root, refuse};
use graph::{Form, Graph, Value, Wide};
use schedule::Schedule;
use walk::{Variable, Walk};

/// The queue buffers that one position has. A 910A has half as many.
const QUEUE_BUFFERS: usize = 8;
/// The 4-byte elements that the kernel's buffers may hold in all, on any chip.
const CAPACITY: usize = 44 * 1024;
/// Each tile has a fixed cost, on a card and on the mock. At 16 KiB of `f32` that is a small part.
const MAX_TILE: usize = 4096;

/// A buffer that is read or written, with its element type.
#[derive(Clone)]
struct Port(Ident, Type);

impl Port {
    /// Whether it is plainly of a type that `Lane` lacks. rustc would say so for each generated line.
    fn has_no_lane(&self) -> bool {
        let Self(_, ty) = self;
        let name = quote!(#ty).to_string();
        let others = "f64 bool i8 i64 isize u8 u16 u32 u64 usize";
        others.split(' ').any(|other| other == name)
    }
}

/// What the parameters come to.
#[derive(Default)]
struct Signature {
    parameters: Vec<TokenStream>,
    /// Statements that go before all else.
    prelude: Vec<TokenStream>,
    inputs: Vec<Port>,
    /// The buffers that are updated in place, and then those of the result.
    outputs: Vec<Port>,
    has_index: bool,
}

pub fn lower(root: &Root, mut item: ItemFn) -> Result<(ItemFn, Entry)> {
    let span = item.sig.ident.span();
    let private = root.at(span);
    let mut walk = Walk {
        graph: Graph::new(private.clone()),
        variables: Vec::new(),
    };
    let mut signature = Signature::default();
    for input in &item.sig.inputs {
        signature.parameter(input, &item, &mut walk)?;
    }
    let result = walk.block(&item.block)?;

    let updated = |Port(name, _): &Port| {
        walk.variables
            .iter()
            .find(|variable| variable.name == *name)
    };
    let mut values = Vec::from_iter(
        signature
            .outputs
            .iter()
            .filter_map(updated)
            .map(|variable| variable.value.clone()),
    );
    let (types, results) = match (
        std::mem::replace(&mut item.sig.output, ReturnType::Default),
        result,
    ) {
        (ReturnType::Default, result) => (Vec::new(), result.into_parts()),
        (ReturnType::Type(_, ty), result) => match ungrouped(&ty) {
            Type::Tuple(tuple) => (tuple.elems.iter().cloned().collect(), result.into_parts()),
            one => (vec![one.clone()], vec![result]),
        },
    };
    if let (Some(last @ Stmt::Expr(_, Some(_))), [_, ..]) = (item.block.stmts.last(), &types[..]) {
        return refuse(
            last,
            "the kernel's result is its last expression, with no `;` after it",
        );
    }
    if types.len() != results.len() {
        let (declared, given) = (types.len(), results.len());
        return refuse(
            &item.sig.ident,
            format!("the kernel declares {declared} results, but its body ends with {given}"),
        );
    }
    for (at, ty) in types.iter().enumerate() {
        let mut name = if types.len() == 1 {
            "out".into()
        } else {
            format!("out{at}")
        };
        while walk.variables.iter().any(|variable| variable.name == name) {
            name.insert(0, '_');
        }
        let name = Ident::new(&name, span);
        signature
            .parameters
            .push(quote!(#name: &mut #private::Global<#ty>));
        signature.outputs.push(Port(name, ty.clone()));
    }
    values.extend(results);
    if signature.outputs.is_empty() {
        return refuse(
            &item.sig.ident,
            "an elementwise kernel returns its element, or takes one as `&mut`",
        );
    }
    let mut ports = signature.inputs.iter().chain(&signature.outputs);
    if let Some(Port(_, ty)) = ports.find(|port| port.has_no_lane()) {
        let message = format!(
            "an elementwise kernel has elements of `f32`, `f16`, `bf16`, `i32` or `i16`, not `{}`; \
             a value that is the same for all elements takes `#[scalar]`",
            quote!(#ty)
        );
        return refuse(ty, message);
    }
    if signature.inputs.len().max(signature.outputs.len()) > QUEUE_BUFFERS {
        let limit = format!(
            "an elementwise kernel has at most {QUEUE_BUFFERS} inputs and {QUEUE_BUFFERS} outputs, one for each queue of a core"
        );
        return refuse(&item.sig.ident, limit);
    }

    let mut graph = walk.graph;
    let mut steps = Vec::new();
    for (value, Port(name, ty)) in values.into_iter().zip(&signature.outputs) {
        let step = graph.output(value, &Wide::of(ty, &private), &steps, name.span())?;
        steps.push(step);
    }
    let destinations = named(&signature.outputs, "result");
    let schedule = Schedule::new(root, &graph, steps.into_iter().zip(destinations).collect());
    let parameters = &signature.parameters;
    item.sig.inputs =
        parse_quote_spanned!(span=> __core: #private::VectorCore<'_>, #(#parameters),*);
    let body = signature.body(schedule, &private, span);
    item.block = parse_quote_spanned!(span=> { #body });
    Ok((
        item,
        Entry::Elementwise {
            outputs: types.len(),
        },
    ))
}

fn named(ports: &[Port], suffix: &str) -> Vec<Ident> {
    ports
        .iter()
        .map(|Port(name, _)| format_ident!("__{}_{suffix}", name))
        .collect()
}

impl Signature {
    fn parameter(&mut self, input: &FnArg, item: &ItemFn, walk: &mut Walk) -> Result<()> {
        let FnArg::Typed(syn::PatType { attrs, pat, ty, .. }) = input else {
            return refuse(input, "a kernel is a free function");
        };
        let Pat::Ident(syn::PatIdent {
            ident: name,
            mutability,
            ..
        }) = &**pat
        else {
            return refuse(pat, "a kernel's parameter is a plain name");
        };
        let (private, span) = (walk.graph.private.clone(), name.span());
        let is_marked = |mark| {
            attrs
                .iter()
                .any(|attribute| attribute.path().is_ident(mark))
        };
        let (element, in_place) = match ungrouped(ty) {
            Type::Reference(reference) if reference.mutability.is_some() => {
                (&*reference.elem, true)
            }
            Type::Reference(_) => {
                return refuse(
                    ty,
                    "an elementwise kernel takes an element by value, or as `&mut` to update it",
                );
            }
            element => (element, false),
        };
        let wide = Wide::of(element, &private);
        let value = if is_marked("scalar") {
            self.parameters.push(quote!(#name: #ty));
            let text = quote!(#element).to_string();
            let is_element = text.ends_with("f16")
                || item
                    .sig
                    .generics
                    .type_params()
                    .any(|generic| generic.ident == text);
            if is_element {
                self.prelude
                    .push(quote_spanned!(span=> let #name = #private::widen(#name);));
            }
            Value::Scalar(
                quote!(#name),
                (is_element || wide.is_integer()).then_some(wide),
            )
        } else if is_marked("index") {
            if quote!(#ty).to_string() != "i32" {
                return refuse(
                    ty,
                    "the index is an `i32`, the widest integer of the vector unit",
                );
            }
            self.has_index = true;
            walk.graph.step(Form::Index, wide, Vec::new(), span)
        } else {
            let (port, mutable) = (
                Port(name.clone(), element.clone()),
                in_place.then(|| quote!(mut)),
            );
            self.parameters
                .push(quote!(#name: &#mutable #private::Global<#element>));
            self.outputs.extend(in_place.then(|| port.clone()));
            self.inputs.push(port);
            walk.graph.step(
                Form::Input(format_ident!("__{}_wide", name)),
                wide,
                Vec::new(),
                span,
            )
        };
        let is_mutable = in_place || mutability.is_some();
        walk.variables.push(Variable {
            name: name.clone(),
            value,
            is_mutable,
        });
        Ok(())
    }

    fn body(
        &self,
        schedule: Schedule,
        private: &TokenStream,
        span: proc_macro2::Span,
    ) -> TokenStream {
        let Schedule {
            statements,
            buffers,
            needs_bits,
        } = schedule;
        let tiles =
            (self.inputs.len() + self.outputs.len()) * 3 + buffers.len() + usize::from(needs_bits);
        let tile = MAX_TILE.min(CAPACITY / tiles / 64 * 64).max(64);
        // Two buffers let a copy run beside the arithmetic.
        let [in_buffers, out_buffers] =
            [&self.inputs, &self.outputs].map(|ports| match ports.len() * 2 {
                all if all <= QUEUE_BUFFERS / 2 => quote!(2),
                all if all <= QUEUE_BUFFERS => {
                    quote_spanned!(span=> if __pipe.has_all_instructions() { 2 } else { 1 })
                }
                _ => quote!(1),
            });
        let parts = |ports: &[Port]| -> (Vec<_>, Vec<_>) {
            ports
                .iter()
                .cloned()
                .map(|Port(name, ty)| (name, ty))
                .unzip()
        };
        let ((inputs, in_types), (outputs, out_types)) =
            (parts(&self.inputs), parts(&self.outputs));
        let [in_queues, in_stages, in_locals, wides] =
            ["queue", "stage", "local", "wide"].map(|suffix| named(&self.inputs, suffix));
        let [out_queues, out_stages, out_locals, results] =
            ["results", "result_stage", "result_local", "result"]
                .map(|suffix| named(&self.outputs, suffix));
        let (buffers, buffer_types): (Vec<_>, Vec<_>) = buffers.into_iter().unzip();
        let (prelude, first) = (&self.prelude, &outputs[0]);
        let bits = needs_bits.then(
            || quote_spanned!(span=> let mut __bits = __pipe.buffer::<u8>(const { #tile / 8 });),
        );
        let index_fits = self.has_index.then(|| quote_spanned!(span=> assert!(#first.len() <= 2_147_483_648, "{} elements are too many for an index of i32", #first.len());));
        quote_spanned! {span=>
            #(#prelude)*
            #index_fits
            let __tiles = __core.tiles(#first.len(), #tile);
            let __pipe = __core.pipe();
            #(let #in_queues = __pipe.queue::<#private::VecIn, #in_types>(#in_buffers, #tile);)*
            #(let #out_queues = __pipe.queue::<#private::VecOut, #out_types>(#out_buffers, #tile);)*
            #(let mut #in_stages = __pipe.stage::<#in_types>(#tile);)*
            #(let mut #out_stages = __pipe.stage::<#out_types>(#tile);)*
            #(let mut #buffers = __pipe.buffer::<#buffer_types>(#tile);)*
            #bits
            for __tile in __tiles {
                #(#in_queues.alloc().load(#inputs, __tile).enque();)*
                let __count = __tile.len();
                #(let #in_locals = #in_queues.deque();)*
                #(let #wides = #in_stages.widened(&#in_locals, __count);)*
                #(let mut #out_locals = #out_queues.alloc();)*
                #(let mut #results = #out_stages.destination(&mut #out_locals);)*
                #(#statements)*
                #(
                    #out_stages.narrow_into(&mut #out_locals, __count);
                    #out_locals.enque();
                    #out_queues.deque().store(#outputs, __tile);
                )*
            }
        }
    }
}
