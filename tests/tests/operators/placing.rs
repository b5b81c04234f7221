//! Operators that index, join and make tensors.

use ascend::Result;
use ascend::ops::Order;
use ascend::prelude::*;

table! {
    |on, c, T|
    floats {
        "linspace" => ops::linspace::<T>(on, c.arg(0), c.arg(1), c.arg(2)),
        "uniform" => deciles(on, &ops::uniform::<T>(on, c.arg(0)..c.arg(1), &[100_000], 7)?),
        "normal" => deciles(on, &ops::normal::<T>(on, c.arg(0), c.arg(1), &[100_000], 7)?),
    }
    any {
        "gather" => ops::gather::<T>(on, &c.tensor(0), c.arg(1), &c.tensor(2)),
        "index_select" => ops::index_select::<T>(on, &c.tensor(0), c.arg(1), &c.tensor(2)),
        "scatter" => ops::scatter::<T>(on, &c.tensor(0), c.arg(1), &c.tensor(2), &c.tensor(3)),
        "scatter_add" => ops::scatter_add::<T>(on, &c.tensor(0), c.arg(1), &c.tensor(2), &c.tensor(3)),
        "concat" => ops::concat::<T>(on, &[&c.tensor(0), &c.tensor(1), &c.tensor(0)], c.arg(2)),
        "pad" => ops::pad::<T>(on, &c.tensor(0), &c.arg::<Vec<_>>(1), c.scalar(2)),
        "arange" => ops::arange::<T>(on, c.arg(0), c.arg(1), c.arg(2)),
    }
}

fn deciles<T: Element>(on: &Executor, x: &Tensor<T>) -> Result<Tensor<T>> {
    let (sorted, _) = ops::sort(on, x, 0, Order::Ascending)?;
    sorted.reshape(&[10, x.len() / 10])?.select(1, x.len() / 20)
}
