//! Expressions.

use super::super::ir::{Expr, Kind};
use super::super::ty::Ty;
use super::{Printer, field_names, scalar};

/// How tightly an expression's text holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    /// Also the operators whose precedence readers forget, such as `&` and `<<`.
    Loose,
    Logic,
    Comparison,
    Sum,
    Product,
    Tight,
}

/// An expression's text.
pub(super) struct Text {
    pub(super) text: String,
    binding: Binding,
}

impl Text {
    pub(super) fn tight(text: String) -> Self {
        let binding = Binding::Tight;
        Self { text, binding }
    }

    pub(super) fn loose(text: String) -> Self {
        let binding = Binding::Loose;
        Self { text, binding }
    }

    pub(super) fn infix(left: Self, op: &str, right: Self) -> Self {
        use Binding::*;
        // With the loosest text that each side may be.
        let (binding, on_left, on_right) = match op {
            "*" | "/" | "%" => (Product, Product, Tight),
            "+" | "-" => (Sum, Sum, Product),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => (Comparison, Sum, Sum),
            "&&" => (Logic, Logic, Logic),
            "||" => (Loose, Comparison, Comparison),
            _ => (Loose, Tight, Tight),
        };
        let text = format!(
            "{} {op} {}",
            left.at_least(on_left),
            right.at_least(on_right)
        );
        Self { text, binding }
    }

    pub(super) fn operand(self) -> String {
        self.at_least(Binding::Tight)
    }

    fn at_least(self, binding: Binding) -> String {
        if self.binding < binding {
            format!("({})", self.text)
        } else {
            self.text
        }
    }
}

impl Printer {
    pub(super) fn expr(&mut self, expr: &Expr) -> String {
        self.text(expr).text
    }

    /// Prints `whole.member`.
    fn member(&mut self, whole: &Expr, member: &str) -> String {
        match &*whole.kind {
            Kind::Deref(pointer) => format!("{}->{member}", self.text(pointer).operand()),
            _ => format!("{}.{member}", self.text(whole).operand()),
        }
    }

    pub(super) fn text(&mut self, expr: &Expr) -> Text {
        let dtype = |expr: &Expr| match expr.ty {
            Ty::Scalar(dtype) => dtype,
            _ => unreachable!("operators take only scalars"),
        };
        Text::tight(match &*expr.kind {
            Kind::Variable(name, _) | Kind::Named(name, _) => name.clone(),
            Kind::Constant(bits) => return scalar::constant(dtype(expr), *bits),
            Kind::Text(text) => literal(text),
            Kind::Unary(op, operand) => return scalar::unary(op, dtype(expr), self.text(operand)),
            Kind::Binary(op, left, right) => {
                let known = match *right.unnamed().kind {
                    Kind::Constant(bits) => Some(bits),
                    _ => None,
                };
                return scalar::binary(op, dtype(left), self.text(left), self.text(right), known);
            }
            Kind::Cast(operand) => {
                return scalar::cast(dtype(expr), dtype(operand), self.text(operand));
            }
            Kind::Select(test, then, otherwise) => {
                let [test, then, otherwise] =
                    [test, then, otherwise].map(|part| self.text(part).at_least(Binding::Logic));
                return Text::loose(format!("{test} ? {then} : {otherwise}"));
            }
            Kind::Deref(pointer) => {
                return Text::loose(format!("*{}", self.text(pointer).operand()));
            }
            Kind::Borrow(place) => return Text::loose(format!("&{}", self.text(place).operand())),
            Kind::Part(whole, at) => match &whole.ty {
                Ty::Struct(_, fields) => self.member(whole, &field_names(fields)[*at]),
                _ => self.member(whole, &format!("items[{at}]")),
            },
            Kind::Index(array, index) => {
                format!("{}[{}]", self.text(array).operand(), self.expr(index))
            }
            Kind::Aggregate(parts) => match expr.ty {
                Ty::Array(..) => format!("{}{{{{{}}}}}", self.ty(&expr.ty), self.list(parts)),
                _ => format!("{}{{{}}}", self.ty(&expr.ty), self.list(parts)),
            },
            Kind::Repeat(element) => {
                format!("{}::Filled({})", self.ty(&expr.ty), self.expr(element))
            }
            Kind::Call(name, arguments) => format!("{name}({})", self.list(arguments)),
            Kind::Template(template, arguments) => self.template(template, &expr.ty, arguments),
        })
    }

    fn list(&mut self, exprs: &[Expr]) -> String {
        let texts: Vec<_> = exprs.iter().map(|expr| self.expr(expr)).collect();
        texts.join(", ")
    }

    fn template(&mut self, template: &str, result: &Ty, arguments: &[(&str, Expr)]) -> String {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('{') {
            let (name, after) = after.split_once('}').expect("a template closes its braces");
            let whole_argument =
                (before.ends_with('(') || before.ends_with(", ")) && after.starts_with([',', ')']);
            let argument = arguments.iter().find(|row| row.0 == name);
            text += before;
            text += &match (name, argument) {
                (_, Some((_, argument))) if whole_argument => self.expr(argument),
                (_, Some((_, argument))) => self.text(argument).operand(),
                ("Result", None) => self.ty(result),
                _ => {
                    let element = result.element().or_else(|| arguments[0].1.ty.element());
                    scalar::spelling(element.expect("`{T}` is for tensors")).into()
                }
            };
            rest = after;
        }
        text + rest
    }
}

/// Also escapes `;` and `_`, so that nothing that scans the source takes the text for code.
fn literal(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'\n' => "\\n".into(),
        b' '..=b'~' if !b"\"\\?;_".contains(&byte) => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
