//! Runs a gated MLP with its weights split over four devices, and compares it with one device.

use ascend::prelude::*;
use ascend::testing::{Tolerance, assert_close_within};
use ascend::{Batch, Communicator, Reduction, Result};
use ascend_examples::noise;

const DEVICES: usize = 4;
const TOKENS: usize = 8;
const WIDTH: usize = 64;
const HIDDEN: usize = 256;

// ANCHOR: mlp
/// `(silu(x · gateᵀ) * (x · upᵀ)) · down`. Each weight has one row for each hidden unit.
fn mlp(on: &Stream, x: &Tensor<f32>, [gate, up, down]: &[Tensor<f32>; 3]) -> Result<Tensor<f32>> {
    let gated = ops::silu(on, &ops::linear(on, x, gate, None)?)?;
    let hidden = ops::mul(on, &gated, &ops::linear(on, x, up, None)?)?;
    ops::matmul(on, &hidden, down)
}

/// A copy of a contiguous tensor on the stream's device.
fn fetch(on: &Stream, tensor: &Tensor<f32>) -> Result<Tensor<f32>> {
    Tensor::from_buffer(on.upload(tensor)?, tensor.shape())
}
// ANCHOR_END: mlp

fn main() -> Result<()> {
    // ANCHOR: main
    let devices = (0..DEVICES).map(Device::new).collect::<Result<Vec<_>>>()?;
    let ranks = Communicator::all(&devices)?;
    let streams = devices
        .iter()
        .map(Device::stream)
        .collect::<Result<Vec<_>>>()?;

    let random = |rows, seed| {
        let values: Vec<_> = noise::<f32>(rows * WIDTH, seed)
            .iter()
            .map(|x| x / 8.0)
            .collect();
        Tensor::from_slice(&streams[0], &values, &[rows, WIDTH])
    };
    let x = random(TOKENS, 0)?;
    let weights = [random(HIDDEN, 1)?, random(HIDDEN, 2)?, random(HIDDEN, 3)?];
    let expected = mlp(&streams[0], &x, &weights)?;

    // Each device fetches the input and a quarter of the hidden units, and computes their share.
    let mut shares = Vec::new();
    for (rank, stream) in streams.iter().enumerate() {
        let units = rank * HIDDEN / DEVICES..(rank + 1) * HIDDEN / DEVICES;
        let shard = |index: usize| fetch(stream, &weights[index].narrow(0, units.clone())?);
        shares.push(mlp(
            stream,
            &fetch(stream, &x)?,
            &[shard(0)?, shard(1)?, shard(2)?],
        )?);
    }

    // The sum of the shares is the output, and each device gets it.
    Batch::run(|batch| {
        for ((rank, stream), share) in ranks.iter().zip(&streams).zip(&mut shares) {
            rank.all_reduce(batch.on(stream), share, Reduction::Sum)?;
        }
        Ok(())
    })?;
    // ANCHOR_END: main

    let (absolute, relative) = (1e-4, 1e-4);
    for (rank, output) in ranks.iter().zip(&shares) {
        assert_close_within(output, &expected, Tolerance { absolute, relative });
        println!("{rank:?} ({}) matches one device", rank.device());
    }
    Ok(())
}
