//! Operators that work along dimensions.

use ascend::Result;
use ascend::ops::Order;
use ascend::prelude::*;

use crate::Case;

table! {
    |on, c, T|
    floats {
        "mean" => ops::mean::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "mean_keepdim" => ops::mean_keepdim::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "log_softmax" => ops::log_softmax::<T>(on, &c.tensor(0), c.arg(1)),
        "layer_norm" => ops::layer_norm::<T>(on, &c.tensor(0), &c.tensor(1), Some(&c.tensor(2)), 0.1),
        "layer_norm without bias" => ops::layer_norm::<T>(on, &c.tensor(0), &c.tensor(1), None, 0.1),
    }
    any {
        "sum" => ops::sum::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "sum_keepdim" => ops::sum_keepdim::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "max" => ops::max::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "max_keepdim" => ops::max_keepdim::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "min" => ops::min::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "min_keepdim" => ops::min_keepdim::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1)),
        "argmin" => ops::argmin::<T>(on, &c.tensor(0), c.arg(1)),
        "cumsum" => ops::cumsum::<T>(on, &c.tensor(0), c.arg(1)),
        "sort" => Ok(sort::<T>(on, c)?.0),
        "sort's indices" => Ok(sort::<T>(on, c)?.1),
        "top_k" => Ok(top_k::<T>(on, c)?.0),
        "top_k by indices" => ops::gather::<T>(on, &c.tensor(0), c.arg(1), &top_k::<T>(on, c)?.1),
    }
}

fn order(c: &Case) -> Order {
    if c.arg(2) {
        Order::Descending
    } else {
        Order::Ascending
    }
}

fn sort<T: Element>(on: &Executor, c: &Case) -> Result<(Tensor<T>, Tensor<i64>)> {
    ops::sort(on, &c.tensor(0), c.arg(1), order(c))
}

fn top_k<T: Element>(on: &Executor, c: &Case) -> Result<(Tensor<T>, Tensor<i64>)> {
    ops::top_k(on, &c.tensor(0), c.arg(3), c.arg(1), order(c))
}
