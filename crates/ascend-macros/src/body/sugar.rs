//! Rewrites the richer forms of the language into its core, once for both outputs.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Pat, RangeLimits, Result, Stmt, Token, parse_quote_spanned};

use crate::{Root, refuse};

/// The plainer form of `expr`, if it has one.
pub fn expand(root: &Root, expr: &Expr) -> Result<Option<Expr>> {
    let span = expr.span();
    Ok(match expr {
        Expr::ForLoop(each) => for_loop(root, each),
        Expr::Match(choice) => Some(branches(root, choice)?),
        Expr::Macro(call) => assertion(&call.mac)?,
        Expr::Call(call) if matches!(&*call.func, Expr::Path(f) if f.path.is_ident("drop")) => {
            let value = &call.args;
            Some(parse_quote_spanned!(span=> { let __dropped = #value; }))
        }
        // The standard library's versions panic without a line, and only in some builds.
        Expr::MethodCall(syn::ExprMethodCall {
            receiver,
            method,
            args,
            ..
        }) if method == "div_ceil" || method == "next_multiple_of" => {
            let private = root.at(method.span());
            Some(parse_quote_spanned!(method.span()=> #private::#method(#receiver, #args)))
        }
        _ => None,
    })
}

fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            bare(expr)
        }
        other => other,
    }
}

/// The ends of `start..end`.
pub fn half_open(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match bare(expr) {
        Expr::Range(range) if matches!(range.limits, RangeLimits::HalfOpen(_)) => {
            range.start.as_deref().zip(range.end.as_deref())
        }
        _ => None,
    }
}

fn for_loop(root: &Root, each: &syn::ExprForLoop) -> Option<Expr> {
    let syn::ExprForLoop {
        label,
        pat,
        body,
        expr: source,
        ..
    } = each;
    let span = source.span();
    let private = root.at(span);
    let adapted = match bare(source) {
        Expr::MethodCall(call) => half_open(&call.receiver).map(|ends| (call, ends)),
        _ => None,
    };
    Some(match (bare(source), adapted) {
        (Expr::Range(range), _) => {
            let RangeLimits::Closed(_) = range.limits else {
                return None;
            };
            let (first, last) = range.start.as_ref().zip(range.end.as_ref())?;
            parse_quote_spanned!(span=> {
                let mut __next = #first;
                let __last = #last;
                let mut __more = __next <= __last;
                #label while __more {
                    let #pat = __next;
                    __more = __next < __last;
                    __next += 1;
                    #body
                }
            })
        }
        (_, Some((call, (start, end)))) if call.method == "rev" => parse_quote_spanned!(span=> {
            let __start = #start;
            let mut __next = #end;
            #label while __next > __start {
                __next -= 1;
                let #pat = __next;
                #body
            }
        }),
        (_, Some((call, (start, end)))) if call.method == "step_by" => {
            let step = &call.args;
            parse_quote_spanned!(span=> {
                let mut __next = #start;
                let __end = #end;
                let __step: usize = #step;
                assert!(__step != 0, "the step of a loop is 0");
                #label while __next < __end {
                    let #pat = __next;
                    if __end as usize - __next as usize > __step {
                        __next = __next + __step as _;
                    } else {
                        __next = __end;
                    }
                    #body
                }
            })
        }
        _ => parse_quote_spanned!(span=> {
            let __items = #source;
            #label for __turn in 0..#private::Sequence::turns(__items) {
                let #pat = #private::Sequence::turn(__items, __turn);
                #body
            }
        }),
    })
}

/// A `match` becomes a chain of `if`s, after an empty `match` that has rustc check the patterns.
fn branches(root: &Root, choice: &syn::ExprMatch) -> Result<Expr> {
    let span = choice.expr.span();
    let subject = quote_spanned!(span=> __subject);
    if let [first, second] = &choice.arms[..]
        && let [Some(first), Some(second)] = [first, second].map(Half::of)
        && first.name != second.name
    {
        let (value, test) = (&choice.expr, first.method("is"));
        let [first, second] = [first, second].map(|half| {
            let (take, Half { core, body, .. }) = (half.method("into"), half);
            quote!({ let #core = #subject.#take(); #body })
        });
        return Ok(parse_quote_spanned!(span=> {
            let #subject = #value;
            if #subject.#test() #first else #second
        }));
    }
    let mut chain = quote_spanned!(span=> { unreachable!() });
    for (from_last, arm) in choice.arms.iter().rev().enumerate() {
        if let Some(attribute) = arm.attrs.first() {
            return refuse(attribute, "an arm in a kernel has no attributes");
        }
        let (test, body) = (test(&subject, &arm.pat)?, &arm.body);
        let bind = binding(&arm.pat)
            .map(|name| quote_spanned!(span=> let #name = #subject; let _ = #name;));
        chain = match &arm.guard {
            None if from_last == 0 => quote!({ #bind #body }),
            None => quote!(if #test { #bind #body } else #chain),
            Some((_, guard)) => quote!(if (#test) && { #bind #guard } { #bind #body } else #chain),
        };
    }
    let (value, private) = (&choice.expr, root.at(span));
    let arms = choice.arms.iter().map(|arm| {
        let (pattern, guard) = (&arm.pat, arm.guard.as_ref().map(|_| quote!(if true)));
        quote!(#pattern #guard => {})
    });
    let check = quote_spanned!(span=> #[allow(unused_variables)] match #private::matchable(#subject) { #(#arms)* });
    let mut block: syn::ExprBlock = parse_quote_spanned!(span=> { let #subject = #value; #chain });
    block
        .block
        .stmts
        .insert(1, Stmt::Expr(Expr::Verbatim(check), None));
    Ok(block.into())
}

/// An arm such as `MixedCore::Cube(core) => ..`, of the one enum that kernels have.
struct Half<'a> {
    name: &'a syn::Ident,
    core: &'a Pat,
    body: &'a Expr,
}

impl<'a> Half<'a> {
    fn of(arm: &'a syn::Arm) -> Option<Self> {
        let (Pat::TupleStruct(variant), None) = (&arm.pat, &arm.guard) else {
            return None;
        };
        let mut path = variant.path.segments.iter().rev();
        let (name, owner) = (&path.next()?.ident, &path.next()?.ident);
        let core = variant.elems.first()?;
        let body = &arm.body;
        (owner.to_string().ends_with("Core") && variant.elems.len() == 1).then_some(Self {
            name,
            core,
            body,
        })
    }

    fn method(&self, verb: &str) -> syn::Ident {
        let name = self.name.to_string().to_lowercase();
        quote::format_ident!("__{verb}_{name}", span = self.name.span())
    }
}

/// Tells the check that [`branches`] makes from syntax that `syn` does not know.
pub fn is_native_check(tokens: &TokenStream) -> bool {
    syn::parse2::<syn::ExprMatch>(tokens.clone()).is_ok()
}

/// The variable that an arm binds. A name in capitals is a constant.
fn binding(pattern: &Pat) -> Option<&syn::Ident> {
    match pattern {
        Pat::Ident(name) if !name.ident.to_string().starts_with(char::is_uppercase) => {
            Some(&name.ident)
        }
        _ => None,
    }
}

fn test(subject: &TokenStream, pattern: &Pat) -> Result<TokenStream> {
    let span = pattern.span();
    Ok(match pattern {
        Pat::Wild(_) => quote!(true),
        Pat::Paren(inner) => test(subject, &inner.pat)?,
        Pat::Ident(syn::PatIdent {
            subpat: Some((_, inner)),
            ..
        }) => test(subject, inner)?,
        Pat::Ident(_) if binding(pattern).is_some() => quote!(true),
        Pat::Ident(_) | Pat::Path(_) | Pat::Lit(_) => quote_spanned!(span=> #subject == #pattern),
        Pat::Or(cases) => {
            let tests = cases.cases.iter().map(|case| test(subject, case));
            let tests = tests.collect::<Result<Vec<_>>>()?;
            quote!(#(#tests)||*)
        }
        Pat::Range(range) => {
            let below = match range.limits {
                RangeLimits::HalfOpen(_) => quote!(<),
                RangeLimits::Closed(_) => quote!(<=),
            };
            let start = range
                .start
                .iter()
                .map(|start| quote_spanned!(span=> #subject >= #start));
            let tests = start.chain(
                range
                    .end
                    .iter()
                    .map(|end| quote_spanned!(span=> #subject #below #end)),
            );
            quote!(#(#tests)&&*)
        }
        _ => return refuse(pattern, "a kernel matches on integers and `bool`"),
    })
}

/// Each assertion becomes an `if` around a `panic!`.
fn assertion(call: &syn::Macro) -> Result<Option<Expr>> {
    let span = call.path.span();
    let name = call.path.to_token_stream().to_string();
    let operand = |input: ParseStream| -> Result<Expr> {
        let operand = input.parse()?;
        input.parse::<Option<Token![,]>>().map(|_| operand)
    };
    let message = |input: ParseStream, default: TokenStream| {
        input
            .parse()
            .map(|given: TokenStream| if given.is_empty() { default } else { given })
    };
    call.parse_body_with(|input: ParseStream| {
        Ok(Some(match name.as_str() {
            "assert" => {
                let condition = operand(input)?;
                let text = format!("assertion failed: {}", condition.to_token_stream());
                let message = message(input, quote!("{}", #text))?;
                parse_quote_spanned!(span=> if !(#condition) { panic!(#message); })
            }
            "assert_eq" | "assert_ne" => {
                let (left, right) = (operand(input)?, operand(input)?);
                let op = if name == "assert_eq" {
                    quote!(==)
                } else {
                    quote!(!=)
                };
                let text = format!("assertion failed: {}", quote!(#left #op #right));
                let default =
                    quote_spanned!(span=> "{} (left: {:?}, right: {:?})", #text, __left, __right);
                let message = message(input, default)?;
                parse_quote_spanned!(span=> {
                    let (__left, __right) = (#left, #right);
                    if !(__left #op __right) { panic!(#message); }
                })
            }
            "unreachable" => {
                let message = message(input, quote!("entered unreachable code"))?;
                parse_quote_spanned!(span=> panic!(#message))
            }
            _ => return input.parse::<TokenStream>().map(|_| None),
        }))
    })
}
