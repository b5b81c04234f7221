//! Arithmetic, copies, and what a language model needs.

use ascend::Bool;
use ascend::prelude::*;

table! {
    |on, c, T|
    floats {
        "div" => ops::div::<T>(on, &c.tensor(0), &c.tensor(1)),
        "scale" => ops::scale::<T>(on, &c.tensor(0), c.arg(1)),
        "silu" => ops::silu::<T>(on, &c.tensor(0)),
        "softmax" => ops::softmax::<T>(on, &c.tensor(0), c.arg(1)),
        "rms_norm" => ops::rms_norm::<T>(on, &c.tensor(0), &c.tensor(1), 0.1),
        "matmul" => ops::matmul::<T>(on, &c.tensor(0), &c.tensor(1)),
    }
    any {
        "add" => ops::add::<T>(on, &c.tensor(0), &c.tensor(1)),
        "sub" => ops::sub::<T>(on, &c.tensor(0), &c.tensor(1)),
        "mul" => ops::mul::<T>(on, &c.tensor(0), &c.tensor(1)),
        "add_assign" => c.updated::<T>(on, |x| ops::add_assign(on, x, &c.tensor(1))),
        "copy" => c.updated::<T>(on, |x| ops::copy(on, x, &c.tensor(1))),
        "zero" => c.updated::<T>(on, |x| ops::zero(on, x)),
        "fill" => c.updated::<T>(on, |x| ops::fill(on, x, c.scalar(1))),
        "cast to bf16" => ops::cast::<bf16>(on, &c.tensor::<T>(0)),
        "cast to bool" => ops::cast::<Bool>(on, &c.tensor::<T>(0)),
        "cast to i32" => ops::cast::<i32>(on, &c.tensor::<T>(0)),
        "embedding" => ops::embedding::<T>(on, &c.tensor(0), &c.tensor(1)),
        "argmax" => ops::argmax::<T>(on, &c.tensor(0), c.arg(1)),
    }
}
