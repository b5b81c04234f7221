//! A kernel, two streams and a composite operator, on an NPU or on the mock.

use ascend::Result;
use ascend::prelude::*;

/// A kernel. It runs on the AI cores, and `axpy().source()` gives its Ascend C.
#[kernel(elementwise)]
fn axpy(#[scalar] a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

/// A composite operator: a function that mixes copies, operators and kernels. It gives
/// `2 * (x @ weights) + bias`.
fn dense(on: &impl Dispatch, x: &Tensor<f32>, weights: &Tensor<f32>) -> Result<Tensor<f32>> {
    let product = ops::matmul(on, x, weights)?;
    let bias = on.copy_to_npu(&[0.5, -0.5], &[2])?;
    let bias = ops::contiguous(on, &bias.broadcast(product.shape())?)?;
    let mut out = Tensor::zeros(on, product.shape())?;
    launch!(axpy<<<1, on>>>(2.0, &product, &bias, &mut out))?;
    Ok(out)
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    println!("device: {device}\n");
    let (io, compute) = (device.stream()?, device.stream()?);

    // One stream copies while the other computes. Each waits for the other where it must.
    let x = io.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let y = io.upload(&[10.0, 20.0, 30.0, 40.0])?;
    let mut out = compute.zeros(x.len())?;
    launch!(axpy<<<8, &compute>>>(2.0, &x, &y, &mut out))?;
    show(
        "kernel, on two streams",
        &io.download(&out)?,
        &[12.0, 24.0, 36.0, 48.0],
    );

    // On a stream, a composite operator is queued at once.
    let x = Tensor::from_buffer(x, &[2, 2])?;
    let weights = Tensor::from_slice(&io, &[1.0, 0.0, 1.0, 1.0], &[2, 2])?;
    let out = dense(&compute, &x, &weights)?;
    show(
        "composite, at once",
        &out.to_vec(&io)?,
        &[6.5, 3.5, 14.5, 7.5],
    );

    // On an executor, the same function becomes a plan, which runs again with other tensors.
    let plan = Executor::plan(&device, &x, |on, x| dense(on, x, &weights))?;
    let out = plan.run(&compute, &Tensor::from_buffer(y, &[2, 2])?)?;
    show(
        "composite, as a plan",
        &out.to_vec(&io)?,
        &[60.5, 39.5, 140.5, 79.5],
    );
    println!("\n{plan:?}");

    device.synchronize()
}

fn show(what: &str, result: &[f32], expected: &[f32]) {
    assert_eq!(result, expected, "{what}");
    println!("{what:<24} {result:?}, as expected");
}
