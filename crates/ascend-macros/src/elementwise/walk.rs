//! Follows an elementwise kernel's body. It takes both branches of an `if`, and then chooses between
//! what they gave and what they assigned.

use proc_macro2::{Ident, Span};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, ExprClosure, Lit, Pat, Result, Stmt, UnOp};

use super::functions;
use super::graph::{Graph, Value, Wide};
use crate::refuse;

const LANGUAGE: &str = "an elementwise kernel is made of `let`, `if`, assignments, operators, numbers, constants and methods such as `exp` and `max`; write anything else as a `#[kernel]`";
const METHODS: &str = "they have `min`, `max`, `clamp`, `abs` and `relu`, and floats also have `exp`, `ln`, `sqrt`, `powf`, `sin`, `tanh` and the others that the book lists under \"Elementwise kernels\"";

#[derive(Clone)]
pub struct Variable {
    pub name: Ident,
    pub value: Value,
    pub is_mutable: bool,
}

pub struct Walk {
    pub graph: Graph,
    /// Those in scope, innermost last.
    pub variables: Vec<Variable>,
}

impl Walk {
    pub fn block(&mut self, block: &Block) -> Result<Value> {
        let (outer, mut result) = (self.variables.len(), Value::Tuple(Vec::new()));
        for statement in &block.stmts {
            result = Value::Tuple(Vec::new());
            match statement {
                Stmt::Local(syn::Local {
                    attrs,
                    pat,
                    init:
                        Some(syn::LocalInit {
                            expr,
                            diverge: None,
                            ..
                        }),
                    ..
                }) if attrs.is_empty() => {
                    let value = self.value(expr)?;
                    self.bind(pat, value)?;
                }
                Stmt::Expr(expr, Some(_)) => drop(self.value(expr)?),
                Stmt::Expr(expr, None) => result = self.value(expr)?,
                _ => return refuse(statement, LANGUAGE),
            }
        }
        self.variables.truncate(outer);
        Ok(result)
    }

    fn bind(&mut self, pattern: &Pat, value: Value) -> Result<()> {
        match (pattern, value) {
            (Pat::Wild(_), _) => {}
            (Pat::Ident(name), value) => self.variables.push(Variable {
                name: name.ident.clone(),
                value,
                is_mutable: name.mutability.is_some(),
            }),
            (Pat::Tuple(tuple), Value::Tuple(parts)) if tuple.elems.len() == parts.len() => {
                return tuple
                    .elems
                    .iter()
                    .zip(parts)
                    .try_for_each(|(pattern, part)| self.bind(pattern, part));
            }
            _ => {
                return refuse(
                    pattern,
                    "an elementwise kernel binds a name, or one for each part of a tuple, and states no types",
                );
            }
        }
        Ok(())
    }

    fn variable(&mut self, expr: &Expr) -> Option<&mut Variable> {
        match expr {
            Expr::Path(path) => self
                .variables
                .iter_mut()
                .rfind(|variable| path.path.is_ident(&variable.name)),
            Expr::Unary(syn::ExprUnary {
                op: UnOp::Deref(_),
                expr,
                ..
            }) => self.variable(expr),
            _ => None,
        }
    }

    fn assign(&mut self, place: &Expr, value: Value) -> Result<Value> {
        match self.variable(place) {
            Some(variable) if variable.is_mutable => variable.value = value,
            _ => {
                return refuse(
                    place,
                    "an elementwise kernel assigns to a `mut` variable, or through a `&mut` parameter",
                );
            }
        }
        Ok(Value::Tuple(Vec::new()))
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn scalar(&mut self, expr: &Expr) -> Result<proc_macro2::TokenStream> {
        match self.value(expr)? {
            Value::Scalar(value, _) => Ok(value),
            _ => refuse(
                expr,
                "this must be the same for every element: a `#[scalar]` or a constant",
            ),
        }
    }

    fn value(&mut self, expr: &Expr) -> Result<Value> {
        if let Some(variable) = self.variable(expr) {
            return Ok(variable.value.clone());
        }
        let span = expr.span();
        Ok(match expr {
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.value(expr)?
            }
            Expr::Lit(syn::ExprLit {
                lit: Lit::Int(int), ..
            }) => {
                let wide = if int.suffix() == "i16" {
                    Wide::short()
                } else {
                    Wide::int()
                };
                Value::Scalar(quote!(#expr), Some(wide))
            }
            Expr::Lit(_) | Expr::Const(_) | Expr::Path(_) => Value::Scalar(quote!(#expr), None),
            Expr::Field(syn::ExprField { base, member, .. }) => {
                let base = self.scalar(base)?;
                Value::Scalar(quote!(#base.#member), None)
            }
            Expr::Index(index) => {
                let (array, at) = (self.scalar(&index.expr)?, self.scalar(&index.index)?);
                Value::Scalar(quote_spanned!(span=> #array[#at]), None)
            }
            Expr::Tuple(tuple) => Value::Tuple(self.values(&tuple.elems)?),
            Expr::Block(block) if block.label.is_none() => self.block(&block.block)?,
            Expr::Cast(syn::ExprCast { expr, ty, .. }) => {
                match (self.value(expr)?, ty.to_token_stream().to_string().as_str()) {
                    (Value::Scalar(value, _), _) => Value::Scalar(
                        quote_spanned!(span=> (#value as #ty)),
                        Some(Wide(quote!(#ty))),
                    ),
                    (value, "f32" | "i32" | "i16") => {
                        self.graph.cast(value, Wide(quote!(#ty)), span)?
                    }
                    _ => {
                        return refuse(
                            ty,
                            "an element is cast to `f32`, `i32` or `i16`; a float is rounded to its output's type by itself",
                        );
                    }
                }
            }
            Expr::Unary(unary) => match (unary.op, self.value(&unary.expr)?) {
                (UnOp::Neg(_), value) => self.graph.negate(value, span)?,
                (UnOp::Not(_), value) => value.not(),
                _ => return refuse(expr, LANGUAGE),
            },
            Expr::Binary(binary) => self.binary(binary)?,
            Expr::Assign(assign) => {
                let value = self.value(&assign.right)?;
                self.assign(&assign.left, value)?
            }
            Expr::If(branch) => self.branches(branch)?,
            Expr::MethodCall(call) => {
                let operands = self.values(std::iter::once(&*call.receiver).chain(&call.args))?;
                self.method(&call.method, operands)?
            }
            _ => return refuse(expr, LANGUAGE),
        })
    }

    fn branches(&mut self, branch: &syn::ExprIf) -> Result<Value> {
        let (test, span) = (self.value(&branch.cond)?, branch.cond.span());
        let before = self.variables.clone();
        let then = self.block(&branch.then_branch)?;
        let after_then = std::mem::replace(&mut self.variables, before);
        let otherwise = match &branch.else_branch {
            Some((_, otherwise)) => self.value(otherwise)?,
            None => Value::Tuple(Vec::new()),
        };
        for (variable, then) in self.variables.iter_mut().zip(after_then) {
            variable.value = self
                .graph
                .choose(&test, then.value, variable.value.clone(), span)?;
        }
        self.graph.choose(&test, then, otherwise, span)
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Value> {
        let (symbol, span) = (binary.op.to_token_stream().to_string(), binary.op.span());
        let (left, before) = (self.value(&binary.left)?, self.variables.clone());
        let right = self.value(&binary.right)?;
        let is_unchanged = || {
            before
                .iter()
                .zip(&self.variables)
                .all(|(a, b)| a.value == b.value)
        };
        match symbol.as_str() {
            "&&" | "||" if !is_unchanged() => {
                refuse(&binary.right, "a condition assigns to nothing")
            }
            "+=" | "-=" | "*=" | "/=" | "%=" => {
                let value = self.operator(&symbol[..1], left, right, span)?;
                self.assign(&binary.left, value)
            }
            _ => self.operator(&symbol, left, right, span),
        }
    }

    fn operator(&mut self, op: &str, left: Value, right: Value, span: Span) -> Result<Value> {
        let is_assignment = op.ends_with('=') && !["==", "!=", "<=", ">="].contains(&op);
        if let (Value::Scalar(left, wide), Value::Scalar(right, other), false) =
            (&left, &right, is_assignment)
        {
            let op: proc_macro2::TokenStream = op.parse()?;
            return Ok(Value::Scalar(
                quote_spanned!(span=> (#left #op #right)),
                wide.clone().or(other.clone()),
            ));
        }
        let graph = &mut self.graph;
        match op {
            "+" => graph.instruction("add", vec![left, right], span),
            "-" => graph.instruction("sub", vec![left, right], span),
            "*" => graph.instruction("mul", vec![left, right], span),
            "/" | "%" if graph.wide([&left, &right]).is_integer() => {
                let wide = graph.wide([&left, &right]);
                let operands = graph.division(left, right, span)?;
                let both = self.call(&functions::division(span), operands)?;
                let result = both.into_parts().swap_remove(usize::from(op == "%"));
                self.graph.cast(result, wide, span)
            }
            "/" => graph.instruction("div", vec![left, right], span),
            "%" => Err(syn::Error::new(span, "`%` takes integers")),
            "<" => graph.compare("<", left, right, span),
            ">" => graph.compare("<", right, left, span),
            "<=" => graph.compare("<=", left, right, span),
            ">=" => graph.compare("<=", right, left, span),
            "==" => graph.compare("==", left, right, span),
            "!=" => graph.compare("==", left, right, span).map(Value::not),
            "&&" => Ok(left.and(right)),
            "||" => Ok(left.or(right)),
            _ => Err(syn::Error::new(span, format!("elements have no `{op}`"))),
        }
    }

    fn method(&mut self, method: &Ident, operands: Vec<Value>) -> Result<Value> {
        let (name, span) = (method.to_string(), method.span());
        match (name.as_str(), &operands[..]) {
            ("min" | "max", [Value::Scalar(a, wide), Value::Scalar(b, _)]) if wide.is_some() => {
                return Ok(Value::Scalar(
                    quote_spanned!(span=> #a.#method(#b)),
                    wide.clone(),
                ));
            }
            ("powi", [base, Value::Scalar(power, _)]) => {
                let power = power.to_string().replace(['(', ')', ' '], "");
                let Ok(power) = power.parse() else {
                    return refuse(method, "`powi` takes a literal; use `powf`");
                };
                return self.power(base.clone(), power, span);
            }
            _ => {}
        }
        let Some(function) = functions::find(&name, self.graph.wide(&operands).is_integer(), span)
        else {
            return match (name.as_str(), operands.len()) {
                ("abs" | "exp" | "ln" | "sqrt", 1) | ("min" | "max", 2) => {
                    self.graph.instruction(&name, operands, span)
                }
                _ => refuse(method, format!("elements have no such `{name}`; {METHODS}")),
            };
        };
        if function.inputs.len() != operands.len() {
            return refuse(
                method,
                format!("`{name}` takes {} arguments", function.inputs.len() - 1),
            );
        }
        self.call(&function, operands)
    }

    fn call(&mut self, function: &ExprClosure, operands: Vec<Value>) -> Result<Value> {
        let outer = std::mem::take(&mut self.variables);
        for (pattern, operand) in function.inputs.iter().zip(operands) {
            self.bind(pattern, operand)?;
        }
        let result = self.value(&function.body);
        self.variables = outer;
        result
    }

    fn power(&mut self, base: Value, power: i32, span: Span) -> Result<Value> {
        let one = Value::Scalar(quote_spanned!(span=> 1.0_f32), None);
        let (mut result, bits) = (None, power.unsigned_abs());
        for bit in (0..u32::BITS - bits.leading_zeros()).rev() {
            let squared = result
                .map(|value: Value| self.operator("*", value.clone(), value, span))
                .transpose()?;
            result = match (squared, bits >> bit & 1) {
                (Some(squared), 1) => Some(self.operator("*", squared, base.clone(), span)?),
                (squared, _) => squared.or(Some(base.clone())),
            };
        }
        match result {
            Some(result) if power < 0 => self.operator("/", one, result, span),
            result => Ok(result.unwrap_or(one)),
        }
    }
}
