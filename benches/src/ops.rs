//! Operators, beside PyTorch, candle and NumPy. Both sides allocate each result.

use anyhow::{Result, ensure};
use ascend::prelude::*;
use serde_json::json;

use crate::measure::{Measurement, compare, per_step};
use crate::{Row, child, sweep};

pub const ROWS: &[Row] = &[
    Row {
        name: "ops_vs_candle",
        target: 3.0,
        measure: || sweep::mean(sweep::CANDLE),
    },
    Row {
        name: "ops_vs_torch",
        target: 1.5,
        measure: || sweep::mean(sweep::TORCH),
    },
    Row {
        name: "ops_worst",
        target: 0.7,
        measure: sweep::worst,
    },
    Row {
        name: "op_tiny",
        target: 2.0,
        measure: op_tiny,
    },
    Row {
        name: "matmul_f32",
        target: 1.1,
        measure: || matmul::<f32>("numpy_matmul", "NumPy"),
    },
    Row {
        name: "matmul_bf16",
        target: 0.9,
        measure: || matmul::<bf16>("torch_matmul", "PyTorch"),
    },
];

fn op_tiny() -> Result<Measurement> {
    const ELEMENTS: usize = 16;
    const COUNT: usize = 20_000;
    let stream = &Device::mock()?.stream()?;
    let (a, b) = (
        ops::full(stream, 1.0f32, &[ELEMENTS])?,
        ops::full(stream, 2.0, &[ELEMENTS])?,
    );
    let add = || ops::add(stream, &a, &b);
    ensure!(
        add()?.to_vec(stream)? == [3.0; ELEMENTS],
        "the sum is wrong"
    );

    let ours = || per_step(COUNT, || add().map(drop), || stream.synchronize());
    let peer = child::python(
        "torch_add",
        json!({"elements": ELEMENTS, "count": COUNT}),
        3.0,
    );
    let peer = peer.map(|mut run| move || Ok(run()? / COUNT as f64));
    compare(11, ours, "PyTorch", peer)
}

fn matmul<T: AnyFloat>(case: &'static str, peer_name: &'static str) -> Result<Measurement> {
    const SIZE: usize = 1024;
    let stream = &Device::mock()?.stream()?;
    // Every sum of products of these is exact in `f32`, in any order.
    let value = |index: usize| (index % 7) as f32 / 4.0 - 0.5;
    let data: Vec<T> = (0..SIZE * SIZE).map(value).map(T::from_f32).collect();
    let square = || Tensor::from_slice(stream, &data, &[SIZE, SIZE]);
    let (a, b) = (square()?, square()?);
    let multiply = || ops::matmul(stream, &a, &b);

    let expected = |index: usize| {
        let (row, column) = (index / SIZE, index % SIZE);
        T::from_f32(
            (0..SIZE)
                .map(|k| value(row * SIZE + k) * value(k * SIZE + column))
                .sum(),
        )
    };
    let product = multiply()?.to_vec(stream)?;
    ensure!(
        (0..product.len())
            .step_by(101)
            .all(|index| product[index] == expected(index)),
        "the product is wrong"
    );

    let ours = || per_step(1, || multiply().map(drop), || stream.synchronize());
    let peer = child::python(
        case,
        json!({"size": SIZE}),
        expected(SIZE * SIZE - 1).to_f32().into(),
    );
    Ok(compare(7, ours, peer_name, peer)?.into_rate(2e-9 * SIZE.pow(3) as f64, "GFLOP/s"))
}
