//! The bridge in both directions: `cargo run -p ascend-bridge-example`.

use ascend::kernel::{In, Out};
use ascend::prelude::*;
use ascend::testing::assert_close;
use ascend::{Result, bridge};

// ANCHOR: import
ascend::operators! {
    // SAFETY: `residual` reads `x`, writes `out`, and launches the kernel with those arguments.
    unsafe extern "C++" {
        fn residual(activation: &Kernel<(In<f32>, Out<f32>)>, x: &Tensor<f32>, out: &mut Tensor<f32>);
    }
}

#[kernel(elementwise)]
fn square(x: f32) -> f32 {
    x * x
}

/// A composite with a step in C++.
fn block(on: &impl Dispatch, x: &Tensor<f32>) -> Result<Tensor<f32>> {
    let mut out = Tensor::zeros(on, x.shape())?;
    residual(on, &square(), x, &mut out)?;
    ops::scale(on, &out, 10.0)
}
// ANCHOR_END: import

// ANCHOR: export
fn gate<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    y: &Tensor<T>,
    out: &mut Tensor<T>,
) -> Result<()> {
    ops::copy(on, out, &ops::mul(on, &ops::relu(on, x)?, y)?)
}

ascend::export_operators! {
    // SAFETY: nothing else in the program has this name.
    unsafe extern "C++" {
        fn rustGate<T: AnyFloat = f32 | f16>(x: &Tensor<T>, y: &Tensor<T>, out: &mut Tensor<T>) = gate;
    }
}
// ANCHOR_END: export

#[cxx::bridge]
mod ffi {
    // SAFETY: the function checks what it is given.
    unsafe extern "C++" {
        include!("ascend-bridge-example/cpp/host.h");

        fn gate_from_cxx(x: &[f32], y: &[f32]) -> Result<Vec<f32>>;
    }
}

fn rust_calls_cxx(device: &Device) -> Result<()> {
    let stream = device.stream()?;
    let x = Tensor::from_slice(&stream, &[1.0, 2.0, 3.0, 4.0], &[2, 2])?;
    let y = block(&stream, &x)?;
    println!("Rust called C++: {:?}", y.to_vec(&stream)?);
    assert_close(&y, &[20.0, 60.0, 120.0, 200.0]);

    let plan = Executor::plan(device, &x, block)?;
    assert_close(&plan.run(&stream, &x)?, &y);

    let error = block(&stream, &x.transpose(0, 1)?).expect_err("C++ throws");
    println!("An exception arrives as an error: {error}");
    assert!(error.to_string().contains("x must be contiguous"));
    Ok(())
}

fn cxx_calls_rust(device: &Device) -> Result<()> {
    let call = |x: &[f32], y: &[f32]| bridge::with_device(device, || ffi::gate_from_cxx(x, y));
    let out = call(&[-1.0, 2.0, 3.0], &[5.0, 6.0, 7.0])?.expect("the shapes fit");
    println!("C++ called Rust: {out:?}");
    assert_eq!(out, [0.0, 12.0, 21.0]);

    let exception = call(&[1.0; 3], &[1.0; 2])?.expect_err("the shapes do not fit");
    println!("An error arrives as a code and a text: {exception}");
    assert!(exception.what().contains("do not broadcast"));
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    rust_calls_cxx(&device)?;
    cxx_calls_rust(&device)
}

#[test]
fn operators_cross_in_both_directions() -> Result<()> {
    let device = Device::mock()?;
    rust_calls_cxx(&device)?;
    cxx_calls_rust(&device)
}
