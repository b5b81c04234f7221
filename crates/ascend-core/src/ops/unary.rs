//! Functions of each element.

use super::arithmetic::{binary_routine, computed_as, in_type};
use super::operand::require;
use super::types::{FLOATS, NUMBERS, REALS, is_float};
use super::view::View;
use super::walk::map;
use super::{Operand, Plan, Planned, Scalar};
use crate::DType::{self, *};
use crate::simd::{self, BinaryOp, Function, Unary, UnaryOp};

/// An elementary function costs about so many additions.
const WORK: usize = 4;

/// Where a function's routine for the floats of the AI cores comes from.
#[derive(Clone, Copy)]
enum Source {
    Unit(UnaryOp),
    Library(Function),
}
use Source::*;

/// The types of a result, given the input's.
#[derive(Clone, Copy)]
enum Gives {
    Same,
    OneOf(&'static [DType]),
}
use Gives::*;

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident: $gives:expr, $source:expr, $double:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name(x: Operand, out: Operand) -> Planned {
            function(x, out, $gives, $source, $double)
        }
    )*};
}

functions! {
    /// `e^x`.
    exp: OneOf(REALS), Unit(UnaryOp::Exp), Some(f64::exp);
    /// The natural logarithm.
    log: OneOf(REALS), Unit(UnaryOp::Ln), Some(f64::ln);
    /// `√x`.
    sqrt: OneOf(REALS), Unit(UnaryOp::Sqrt), Some(f64::sqrt);
    /// `1 / √x`.
    rsqrt: OneOf(REALS), Library(Function::Rsqrt), Some(|x| x.sqrt().recip());
    /// `1 / x`.
    reciprocal: OneOf(REALS), Library(Function::Reciprocal), Some(f64::recip);
    /// The sine.
    sin: OneOf(REALS), Library(Function::Sin), Some(f64::sin);
    /// The cosine.
    cos: OneOf(REALS), Library(Function::Cos), Some(f64::cos);
    /// The hyperbolic tangent.
    tanh: OneOf(FLOATS), Library(Function::Tanh), None;
    /// `1 / (1 + e^-x)`.
    sigmoid: OneOf(REALS), Unit(UnaryOp::Sigmoid), Some(|x| (1.0 + (-x).exp()).recip());
    /// `x / (1 + e^-x)`.
    silu: Same, Unit(UnaryOp::Silu), None;
    /// `max(x, 0)`.
    relu: Same, Unit(UnaryOp::Relu), None;
    /// The magnitude.
    abs: Same, Unit(UnaryOp::Abs), None;
    /// The greatest integer that is no greater.
    floor: Same, Library(Function::Floor), Some(f64::floor);
    /// The least integer that is no less.
    ceil: Same, Library(Function::Ceil), Some(f64::ceil);
    /// The nearest integer, with ties to even.
    round: Same, Unit(UnaryOp::Rint), Some(f64::round_ties_even);
}

/// GELU: exact if `approximate` is 0, and by way of `tanh` if that is 1.
pub fn gelu(x: Operand, approximate: i64, out: Operand) -> Planned {
    require!(
        matches!(approximate, 0 | 1),
        "`approximate` is {approximate}, but must be 0 for the exact form, or 1 for that with tanh"
    );
    let form = [Function::Gelu, Function::GeluTanh][approximate as usize];
    function(x, out, Same, Library(form), None)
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
    let dtype = computed_as(x.dtype);
    let (mul, factor) = (
        binary_routine(BinaryOp::Mul, dtype),
        Scalar::from(-1.0).to(dtype),
    );
    // SAFETY: `map` passes valid runs of the factor's type.
    map([out, x], dtype, 1, &|out, [x], count| unsafe {
        mul.run_scalar(out, x, factor.bytes().as_ptr(), count)
    });
}

/// `double` computes `f64`, which the AI cores leave to scalar code too.
fn function(
    x: Operand,
    out: Operand,
    gives: Gives,
    source: Source,
    double: Option<fn(f64) -> f64>,
) -> Planned {
    match gives {
        Same => out.expect_type(&[x.dtype])?,
        OneOf(types) => out.expect_type(types)?,
    }
    out.expect_shape(&x.shape)?;
    let plan = Plan::new([out], [x], move |[out], [x]| {
        let dtype = match (x.dtype, out.dtype) {
            (F64, _) | (_, F64) => F64,
            (input, output) if input == output => computed_as(input),
            _ => F32,
        };
        let (routine, dtype): (Option<Unary>, _) = match source {
            Unit(UnaryOp::Abs) if dtype == F64 => (Some(simd::abs_f64()), F64),
            _ if dtype == F64 => (None, F64),
            Unit(op) => (simd::unary(op, dtype), dtype),
            Library(_) if !is_float(dtype) => (None, dtype),
            Library(function) => (Some(simd::function(function)), F32),
        };
        // SAFETY: `map` passes valid, aligned runs of `dtype`, which is the routine's.
        map([out, x], dtype, WORK, &|out, [x], count| unsafe {
            match (routine, double) {
                (Some(routine), _) => routine.run(out, x, count),
                (_, Some(double)) if is_float(dtype) => (0..count).for_each(|at| {
                    out.cast::<f64>()
                        .add(at)
                        .write(double(x.cast::<f64>().add(at).read()))
                }),
                // An integer is already round.
                _ => out.copy_from(x, count * dtype.size()),
            }
        });
        Ok(())
    });
    Ok(plan.in_place())
}
