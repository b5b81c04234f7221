//! Functions of each element.

use super::arithmetic::{binary_routine, in_type, paired_as};
use super::operand::require;
use super::tabulated::Tables;
use super::types::{FLOATS, NUMBERS, REALS, is_float};
use super::view::View;
use super::walk::map;
use super::{Operand, Plan, Planned, Scalar};
use crate::DType::{self, *};
use crate::simd::{self, BinaryOp, Function, UnaryOp};

/// An elementary function costs about so many additions.
const WORK: usize = 4;

/// Where a function's routines come from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Unit(UnaryOp),
    Library(Function),
}
use Source::*;

/// The functions that take longer to compute than to look up.
const COSTLY: [Source; 8] = [
    Unit(UnaryOp::Ln),
    Unit(UnaryOp::Sigmoid),
    Unit(UnaryOp::Silu),
    Library(Function::Sin),
    Library(Function::Cos),
    Library(Function::Tanh),
    Library(Function::Gelu),
    Library(Function::GeluTanh),
];
static TABLES: [Tables; COSTLY.len()] = [const { Tables::new() }; _];

/// The types of a result, given the input's.
#[derive(Clone, Copy)]
enum Gives {
    Same,
    OneOf(&'static [DType]),
}
use Gives::*;

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident: $gives:expr, $source:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(x: Operand, out: Operand) -> Planned {
            function(x, out, $gives, $source)
        }
    )*};
}

functions! {
    /// `e^x`.
    exp: OneOf(REALS), Unit(UnaryOp::Exp);
    /// The natural logarithm.
    log: OneOf(REALS), Unit(UnaryOp::Ln);
    /// `√x`.
    sqrt: OneOf(REALS), Unit(UnaryOp::Sqrt);
    /// `1 / √x`.
    rsqrt: OneOf(REALS), Library(Function::Rsqrt);
    /// `1 / x`.
    reciprocal: OneOf(REALS), Library(Function::Reciprocal);
    /// The sine.
    sin: OneOf(REALS), Library(Function::Sin);
    /// The cosine.
    cos: OneOf(REALS), Library(Function::Cos);
    /// The hyperbolic tangent.
    tanh: OneOf(FLOATS), Library(Function::Tanh);
    /// `1 / (1 + e^-x)`.
    sigmoid: OneOf(REALS), Unit(UnaryOp::Sigmoid);
    /// `x / (1 + e^-x)`.
    silu: Same, Unit(UnaryOp::Silu);
    /// `max(x, 0)`.
    relu: Same, Unit(UnaryOp::Relu);
    /// The magnitude.
    abs: Same, Unit(UnaryOp::Abs);
    /// The greatest integer that is no greater.
    floor: Same, Library(Function::Floor);
    /// The least integer that is no less.
    ceil: Same, Library(Function::Ceil);
    /// The nearest integer, with ties to even.
    round: Same, Unit(UnaryOp::Rint);
}

/// GELU: exact if `approximate` is 0, and by way of `tanh` if that is 1.
pub fn gelu(x: Operand, approximate: i64, out: Operand) -> Planned {
    require!(
        matches!(approximate, 0 | 1),
        "`approximate` is {approximate}, but must be 0 for the exact form, or 1 for that with tanh"
    );
    let form = [Function::Gelu, Function::GeluTanh][approximate as usize];
    function(x, out, Same, Library(form))
}

/// `out = -x`.
pub fn neg(x: Operand, out: Operand) -> Planned {
    out.expect_type(NUMBERS)?;
    out.expect_shape(&x.shape)?;
    let plan = Plan::new([out], [x], |[out], [x]| {
        in_type(x.dtype, out, |out| negate(out, x))
    });
    Ok(plan.in_place())
}

fn negate(out: &View, x: &View) {
    let dtype = paired_as(x.dtype);
    let (mul, factor) = (
        binary_routine(BinaryOp::Mul, dtype),
        Scalar::from(-1.0).to(dtype),
    );
    // SAFETY: `map` passes valid runs of the factor's type.
    map([out, x], dtype, 1, &|out, [x], count| unsafe {
        mul.run_scalar(out, x, factor.bytes().as_ptr(), count)
    });
}

fn function(x: Operand, out: Operand, gives: Gives, source: Source) -> Planned {
    match gives {
        Same => out.expect_type(&[x.dtype])?,
        OneOf(types) => out.expect_type(types)?,
    }
    out.expect_shape(&x.shape)?;
    let plan = Plan::new([out], [x], move |[out], [x]| {
        let dtype = match (x.dtype, out.dtype) {
            (F64, _) | (_, F64) => F64,
            (input, output) if input == output => paired_as(input),
            _ => F32,
        };
        let (routine, dtype) = match (source, dtype) {
            (Unit(op), F64) => (simd::unary_f64(op), F64),
            (Unit(op), I8) => (simd::unary_i8(op), I8),
            (Unit(op), _) => (simd::unary(op, dtype), dtype),
            (Library(function), F64) => (simd::function_f64(function), F64),
            (Library(function), F32 | F16 | Bf16) => (Some(simd::function(function)), F32),
            (Library(_), _) => (None, dtype),
        };
        assert!(routine.is_some() || !is_float(dtype));
        if Tables::suit(out, x)
            && let Some(routine) = routine
            && let Some(index) = COSTLY.iter().position(|&costly| costly == source)
        {
            // SAFETY: `dtype` is the routine's, and for such views it is `f32` or their own.
            unsafe { TABLES[index].apply(out, x, routine, dtype) };
            return Ok(());
        }
        // SAFETY: `map` passes valid runs of `dtype`, which is the routine's.
        map([out, x], dtype, WORK, &|out, [x], count| unsafe {
            match routine {
                Some(routine) => routine.run(out, x, count),
                // An integer is already round, and an unsigned one is its own magnitude.
                None => out.copy_from(x, count * dtype.size()),
            }
        });
        Ok(())
    });
    Ok(plan.in_place())
}
