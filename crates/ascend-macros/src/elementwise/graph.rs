//! The steps that compute a tile, and the operators that make them.
//!
//! A macro sees no types. So it goes by their names: `i32` and `i16` are integers, and all else is a
//! float. rustc checks the steps, so a wrong guess is a compile error.

use std::rc::Rc;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Error, Result, Type};

/// The type in which an element is computed.
#[derive(Clone)]
pub struct Wide(pub TokenStream);

impl PartialEq for Wide {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl Wide {
    pub fn of(element: &Type, private: &TokenStream) -> Self {
        match element.to_token_stream().to_string().as_str() {
            "f32" | "f16" | "bf16" => Self::float(),
            "i32" | "i16" => Self(quote!(#element)),
            _ => Self(quote!(<#element as #private::Lane>::Wide)),
        }
    }

    pub fn float() -> Self {
        Self(quote!(f32))
    }

    pub fn int() -> Self {
        Self(quote!(i32))
    }

    pub fn short() -> Self {
        Self(quote!(i16))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.0.to_string().as_str(), "i32" | "i16")
    }
}

#[derive(Clone)]
pub enum Value {
    /// The same for every element. With its type, if that is known.
    Scalar(TokenStream, Option<Wide>),
    /// The result of this step.
    Tile(usize),
    /// It is never stored: each use of it becomes a choice between two tiles.
    Test(Rc<Test>),
    Tuple(Vec<Value>),
}

pub enum Test {
    /// `<`, `<=` or `==`, between floats.
    Compare(&'static str, Value, Value),
    Not(Value),
    And(Value, Value),
}

#[derive(PartialEq)]
pub enum Form {
    Input(Ident),
    Index,
    /// The instruction with this method. Only the second of two operands, or the only one of
    /// `duplicate`, may be a scalar.
    Instruction(String),
    /// The third operand where the first two compare so, and the fourth elsewhere.
    Choose(&'static str),
    /// The function of `lanes` with this name.
    Helper(&'static str),
}

pub struct Step {
    pub form: Form,
    pub wide: Wide,
    pub operands: Vec<Value>,
    pub span: Span,
}

pub struct Graph {
    pub private: TokenStream,
    pub steps: Vec<Step>,
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(a, _), Self::Scalar(b, _)) => a.to_string() == b.to_string(),
            (Self::Tile(a), Self::Tile(b)) => a == b,
            (Self::Test(a), Self::Test(b)) => Rc::ptr_eq(a, b),
            (Self::Tuple(a), Self::Tuple(b)) => a == b,
            _ => false,
        }
    }
}

impl Value {
    pub fn into_parts(self) -> Vec<Self> {
        match self {
            Self::Tuple(parts) => parts,
            one => vec![one],
        }
    }

    pub fn not(self) -> Self {
        match self {
            Self::Scalar(value, wide) => Self::Scalar(quote!((!#value)), wide),
            test => Self::Test(Test::Not(test).into()),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self::Test(Test::And(self, other).into())
    }

    pub fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    fn float(value: f32) -> Self {
        Self::Scalar(quote!(#value), Some(Wide::float()))
    }
}

impl Graph {
    pub fn new(private: TokenStream) -> Self {
        Self {
            private,
            steps: Vec::new(),
        }
    }

    /// Work that has been done before is not done again.
    pub fn step(&mut self, form: Form, wide: Wide, operands: Vec<Value>, span: Span) -> Value {
        let is_same =
            |step: &Step| step.form == form && step.wide == wide && step.operands == operands;
        Value::Tile(self.steps.iter().position(is_same).unwrap_or_else(|| {
            self.steps.push(Step {
                form,
                wide,
                operands,
                span,
            });
            self.steps.len() - 1
        }))
    }

    /// The type of a tile among `values`, or else of a scalar.
    pub fn wide<'v>(&self, values: impl IntoIterator<Item = &'v Value> + Clone) -> Wide {
        let of_tile = values.clone().into_iter().find_map(|value| match value {
            Value::Tile(step) => Some(&self.steps[*step].wide),
            _ => None,
        });
        let of_scalar = values.into_iter().find_map(|value| match value {
            Value::Scalar(_, wide) => wide.as_ref(),
            _ => None,
        });
        of_tile.or(of_scalar).cloned().unwrap_or_else(Wide::float)
    }

    fn tile(&mut self, value: Value, wide: &Wide, span: Span) -> Result<Value> {
        match value {
            Value::Scalar(..) => Ok(self.step(
                Form::Instruction("duplicate".into()),
                wide.clone(),
                vec![value],
                span,
            )),
            Value::Tile(_) => Ok(value),
            _ => Err(Error::new(
                span,
                "this takes numbers; make one of a condition with `if` or `as f32`",
            )),
        }
    }

    /// A step of its own for an output, since it is computed in that output's buffer.
    pub fn output(
        &mut self,
        value: Value,
        wide: &Wide,
        taken: &[usize],
        span: Span,
    ) -> Result<usize> {
        let Value::Tile(step) = self.tile(value, wide, span)? else {
            unreachable!("it is a tile");
        };
        if !taken.contains(&step) && !matches!(self.steps[step].form, Form::Input(_)) {
            return Ok(step);
        }
        let operands = vec![Value::Tile(step), self.unit("ONE", wide, span)];
        self.steps.push(Step {
            form: Form::Instruction("mul".into()),
            wide: wide.clone(),
            operands,
            span,
        });
        Ok(self.steps.len() - 1)
    }

    fn unit(&self, name: &str, wide: &Wide, span: Span) -> Value {
        let (private, ty, name) = (&self.private, &wide.0, Ident::new(name, span));
        Value::Scalar(
            quote!(<#ty as #private::Computed>::#name),
            Some(wide.clone()),
        )
    }

    pub fn negate(&mut self, value: Value, span: Span) -> Result<Value> {
        if let Value::Scalar(value, wide) = value {
            return Ok(Value::Scalar(quote_spanned!(span=> (-#value)), wide));
        }
        let factor = self.unit("MINUS_ONE", &self.wide([&value]), span);
        self.instruction("mul", vec![value, factor], span)
    }

    pub fn instruction(
        &mut self,
        name: &str,
        mut operands: Vec<Value>,
        span: Span,
    ) -> Result<Value> {
        let wide = self.wide(&operands);
        let commutes = matches!(name, "add" | "mul" | "max" | "min");
        match &mut operands[..] {
            [Value::Scalar(..), _] if commutes => operands.reverse(),
            [_, right @ Value::Scalar(..)] if name == "sub" => {
                *right = self.negate(right.clone(), span)?;
                return self.instruction("add", operands, span);
            }
            _ => {}
        }
        for (at, operand) in operands.iter_mut().enumerate() {
            if !(commutes && at == 1 && matches!(operand, Value::Scalar(..))) {
                *operand = self.tile(operand.clone(), &wide, span)?;
            }
        }
        Ok(self.step(Form::Instruction(name.into()), wide, operands, span))
    }

    /// What an integer division starts from: the dividend as an `f32` and as an `i32`, and the divisor.
    pub fn division(&mut self, left: Value, right: Value, span: Span) -> Result<Vec<Value>> {
        let wide = self.wide([&left, &right]);
        // A tile of divisors could have a zero in an element that an `if` does not take.
        let Value::Scalar(divisor, _) = right else {
            return Err(Error::new(
                span,
                "integer elements are divided only by a scalar",
            ));
        };
        // The product is for rustc, which then checks the divisor's type.
        let (private, ty) = (&self.private, &wide.0);
        let divisor = quote_spanned!(span=> ((<#ty as #private::Computed>::ONE * #divisor) as i32));
        let divisor = Value::Scalar(divisor, Some(Wide::int()));
        let left = self.tile(left, &wide, span)?;
        let left = self.cast(left, Wide::int(), span)?;
        let operands = vec![left.clone(), divisor.clone()];
        let near = self.step(Form::Helper("dividend"), Wide::float(), operands, span);
        Ok(vec![near, left, divisor])
    }

    pub fn cast(&mut self, value: Value, to: Wide, span: Span) -> Result<Value> {
        let value = match value {
            Value::Tile(_) => value,
            test => self.choose(&test, Value::float(1.0), Value::float(0.0), span)?,
        };
        let from = self.wide([&value]);
        let form = match (from.is_integer(), to.is_integer()) {
            (false, false) => return Ok(value),
            _ if from == to => return Ok(value),
            (true, false) if from == Wide::int() => Form::Instruction("cast".into()),
            (false, true) if to == Wide::int() => Form::Instruction("cast_trunc".into()),
            (true, false) => Form::Helper("short_to_float"),
            (false, true) => Form::Helper("float_to_short"),
            _ if to == Wide::short() => Form::Helper("int_to_short"),
            // An `f32` holds each `i16`.
            _ => {
                let float = self.cast(value, Wide::float(), span)?;
                return self.cast(float, to, span);
            }
        };
        Ok(self.step(form, to, vec![value], span))
    }

    /// `op` is `<`, `<=` or `==`.
    pub fn compare(
        &mut self,
        op: &'static str,
        left: Value,
        right: Value,
        span: Span,
    ) -> Result<Value> {
        if !self.wide([&left, &right]).is_integer() {
            return Ok(Value::Test(Test::Compare(op, left, right).into()));
        }
        // The vector unit orders no integers, and `f32` would round them. But a difference is zero
        // in both types or in neither.
        let gap = match op {
            "<" => vec![
                self.instruction("min", vec![left, right.clone()], span)?,
                right,
            ],
            "<=" => vec![
                self.instruction("max", vec![left, right.clone()], span)?,
                right,
            ],
            _ => vec![left, right],
        };
        let gap = self.instruction("sub", gap, span)?;
        let gap = self.cast(gap, Wide::float(), span)?;
        let is_zero = self.compare("==", gap, Value::float(0.0), span)?;
        Ok(if op == "<" { is_zero.not() } else { is_zero })
    }

    /// `if test { a } else { b }`, where both have been computed.
    pub fn choose(&mut self, test: &Value, a: Value, b: Value, span: Span) -> Result<Value> {
        let wide = self.wide([&a, &b]);
        Ok(match (test, a, b) {
            (_, a, b) if a == b => a,
            (_, Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
                let parts = a
                    .into_iter()
                    .zip(b)
                    .map(|(a, b)| self.choose(test, a, b, span));
                Value::Tuple(parts.collect::<Result<_>>()?)
            }
            (_, Value::Tuple(_), _) | (_, _, Value::Tuple(_)) => {
                return Err(Error::new(
                    span,
                    "the branches give different numbers of values",
                ));
            }
            (Value::Scalar(test, _), Value::Scalar(a, wide), Value::Scalar(b, other)) => {
                Value::Scalar(
                    quote_spanned!(span=> (if #test { #a } else { #b })),
                    wide.or(other),
                )
            }
            (_, a @ Value::Test(_), b) | (_, a, b @ Value::Test(_)) => {
                test.clone().and(a).or(test.clone().not().and(b))
            }
            // The vector unit selects only floats.
            (_, a, b) if wide.is_integer() => {
                let mut terms = Vec::new();
                for (test, value) in [(test.clone(), a), (test.clone().not(), b)] {
                    let factor = self.choose(&test, Value::float(1.0), Value::float(0.0), span)?;
                    let factor = self.tile(factor, &Wide::float(), span)?;
                    let factor = self.cast(factor, wide.clone(), span)?;
                    terms.push(self.instruction("mul", vec![factor, value], span)?);
                }
                self.instruction("add", terms, span)?
            }
            (Value::Scalar(..), a, b) => {
                let flag = self.choose(test, Value::float(1.0), Value::float(0.0), span)?;
                let is_clear = self.compare("==", flag, Value::float(0.0), span)?;
                self.choose(&is_clear, b, a, span)?
            }
            (Value::Test(test), a, b) => match &**test {
                Test::Not(test) => self.choose(test, b, a, span)?,
                Test::And(first, second) => {
                    let inner = self.choose(second, a, b.clone(), span)?;
                    self.choose(first, inner, b, span)?
                }
                Test::Compare(op, left, right) => {
                    let operands = [left.clone(), right.clone(), a, b]
                        .map(|value| self.tile(value, &Wide::float(), span));
                    let operands = operands.into_iter().collect::<Result<_>>()?;
                    self.step(Form::Choose(op), Wide::float(), operands, span)
                }
            },
            _ => {
                return Err(Error::new(
                    span,
                    "this takes a condition, such as `x > 0.0`",
                ));
            }
        })
    }
}
