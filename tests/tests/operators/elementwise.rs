//! Functions of one, two or three elements.

use ascend::prelude::*;

table! {
    |on, c, T|
    floats {
        "exp" => ops::exp::<T>(on, &c.tensor(0)),
        "log" => ops::log::<T>(on, &c.tensor(0)),
        "sqrt" => ops::sqrt::<T>(on, &c.tensor(0)),
        "rsqrt" => ops::rsqrt::<T>(on, &c.tensor(0)),
        "reciprocal" => ops::reciprocal::<T>(on, &c.tensor(0)),
        "sin" => ops::sin::<T>(on, &c.tensor(0)),
        "cos" => ops::cos::<T>(on, &c.tensor(0)),
        "tanh" => ops::tanh::<T>(on, &c.tensor(0)),
        "floor" => ops::floor::<T>(on, &c.tensor(0)),
        "ceil" => ops::ceil::<T>(on, &c.tensor(0)),
        "round" => ops::round::<T>(on, &c.tensor(0)),
        "sigmoid" => ops::sigmoid::<T>(on, &c.tensor(0)),
        "gelu" => ops::gelu::<T>(on, &c.tensor(0)),
        "gelu_tanh" => ops::gelu_tanh::<T>(on, &c.tensor(0)),
        "div_scalar" => ops::div_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
    }
    any {
        "neg" => ops::neg::<T>(on, &c.tensor(0)),
        "abs" => ops::abs::<T>(on, &c.tensor(0)),
        "relu" => ops::relu::<T>(on, &c.tensor(0)),
        "logical_not" => ops::logical_not::<T>(on, &c.tensor(0)),
        "eq" => ops::eq::<T>(on, &c.tensor(0), &c.tensor(1)),
        "ne" => ops::ne::<T>(on, &c.tensor(0), &c.tensor(1)),
        "lt" => ops::lt::<T>(on, &c.tensor(0), &c.tensor(1)),
        "le" => ops::le::<T>(on, &c.tensor(0), &c.tensor(1)),
        "gt" => ops::gt::<T>(on, &c.tensor(0), &c.tensor(1)),
        "ge" => ops::ge::<T>(on, &c.tensor(0), &c.tensor(1)),
        "logical_and" => ops::logical_and::<T>(on, &c.tensor(0), &c.tensor(1)),
        "logical_or" => ops::logical_or::<T>(on, &c.tensor(0), &c.tensor(1)),
        "logical_xor" => ops::logical_xor::<T>(on, &c.tensor(0), &c.tensor(1)),
        "maximum" => ops::maximum::<T>(on, &c.tensor(0), &c.tensor(1)),
        "minimum" => ops::minimum::<T>(on, &c.tensor(0), &c.tensor(1)),
        "pow" => ops::pow::<T>(on, &c.tensor(0), &c.tensor(1)),
        "eq_scalar" => ops::eq_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "ne_scalar" => ops::ne_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "lt_scalar" => ops::lt_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "le_scalar" => ops::le_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "gt_scalar" => ops::gt_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "ge_scalar" => ops::ge_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "add_scalar" => ops::add_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "sub_scalar" => ops::sub_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "mul_scalar" => ops::mul_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "pow_scalar" => ops::pow_scalar::<T>(on, &c.tensor(0), c.scalar(1)),
        "where_cond" => ops::where_cond::<T>(on, &c.tensor(2), &c.tensor(0), &c.tensor(1)),
        "clamp" => ops::clamp::<T>(on, &c.tensor(0), c.scalar::<T>(1), c.scalar::<T>(2)),
        "clamp from below" => ops::clamp::<T>(on, &c.tensor(0), c.scalar::<T>(1), None),
        "clamp from above" => ops::clamp::<T>(on, &c.tensor(0), None, c.scalar::<T>(1)),
    }
}
