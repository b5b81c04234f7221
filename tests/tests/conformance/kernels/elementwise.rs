//! `#[kernel(elementwise)]`.

use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, device};

use super::noise;

#[kernel(elementwise)]
pub fn axpy(#[scalar] a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

#[test]
fn the_first_program_gives_its_answer() -> ascend::Result<()> {
    let device = device();
    let (io, compute): (Stream, Stream) = (device.stream()?, device.stream()?);

    let x: DeviceBuffer<f32> = io.upload(&[1.0, 2.0, 3.0])?;
    let mut y = io.zeros::<f32>(x.len())?;
    io.memcpy(&mut y, &x)?;
    let mut out = compute.zeros::<f32>(x.len())?;

    launch!(axpy<<<8, &compute>>>(2.0, &x, &y, &mut out))?;

    let done: Event = compute.record()?;
    io.wait(&done)?;
    assert_eq!(io.download(&out)?, [3.0, 6.0, 9.0]);
    compute.synchronize()
}

#[kernel(elementwise)]
pub fn swiglu<T: AnyFloat>(gate: T, up: T) -> T {
    gate / (1.0 + (-gate).exp()) * up
}

fn check_swiglu<T: AnyFloat>(tolerance: f64) {
    let [gate, up] =
        [1, 9].map(|seed| Vec::from_iter(noise(5003, seed).into_iter().map(T::from_f32)));
    let result = both_ways(|stream| {
        let mut out = stream.zeros(gate.len())?;
        launch!(swiglu<<<2, stream>>>(&stream.upload(&gate)?, &stream.upload(&up)?, &mut out))?;
        stream.download(&out)
    });
    for (index, &result) in result.iter().enumerate() {
        let [gate, up, result] = [gate[index], up[index], result].map(|x: T| f64::from(x.to_f32()));
        let exact = gate / (1.0 + (-gate).exp()) * up;
        assert!(
            (result - exact).abs() <= tolerance * exact.abs().max(1e-4),
            "{result} for {exact}"
        );
    }
}

#[test]
fn narrow_floats_are_computed_in_f32_and_rounded_once() {
    check_swiglu::<f32>(5e-7);
    check_swiglu::<f16>(1.001 / 2048.0);
    check_swiglu::<bf16>(1.001 / 256.0);
}

const SHIFT: f32 = 0.25;

#[kernel(elementwise)]
fn mixed(x: bf16, #[scalar] n: usize, y: f32, #[scalar] top: f16) -> f16 {
    let centred = x - SHIFT;
    let ratio = 3.0 / (y.abs() + n as f32 * 2.0).sqrt();
    let _unused = y * y;
    (1.0 - centred * centred).max(ratio).min(top) + centred / 2.0
}

#[test]
fn an_expression_may_mix_types_scalars_and_names() {
    let (x, y) = (
        Vec::from_iter(noise(999, 1).into_iter().map(bf16::from_f32)),
        noise(999, 5),
    );
    let result = both_ways(|stream| {
        let mut out = stream.zeros(999)?;
        launch!(mixed<<<3, stream>>>(&stream.upload(&x)?, 7, &stream.upload(&y)?, f16::from_f32(0.875), &mut out))?;
        stream.download(&out)
    });
    let expected = x.iter().zip(&y).map(|(x, y)| {
        let centred = x.to_f32() - SHIFT;
        let ratio = 3.0 / (y.abs() + 14.0).sqrt();
        f16::from_f32((1.0 - centred * centred).max(ratio).min(0.875) + centred / 2.0)
    });
    assert_eq!(result, Vec::from_iter(expected));
}

#[kernel(elementwise)]
fn eight(a: i32, b: i32, c: i32, d: i32, e: i32, f: i32, g: i32, out: i32) -> i32 {
    (a + b) * (c + d) - (e + f) * (g - out)
}

#[kernel(elementwise)]
fn second(_first: i32, second: i32) -> i32 {
    second
}

#[kernel(elementwise)]
fn fill(#[scalar] value: i32) -> i32 {
    value + 1
}

#[test]
fn a_kernel_may_have_no_inputs_or_eight() {
    let result = both_ways(|stream| {
        let [mut x, mut y, mut z] = [(); 3].map(|()| stream.zeros(3000).unwrap());
        launch!(fill<<<1, stream>>>(i32::MAX - 1, &mut x))?;
        launch!(fill<<<1, stream>>>(2, &mut z))?;
        launch!(second<<<1, stream>>>(&x, &z, &mut y))?;
        launch!(eight<<<1, stream>>>(&x, &y, &y, &y, &y, &y, &y, &x, &mut z))?;
        stream.download(&z)
    });
    let (x, y) = (i64::from(i32::MAX), 3);
    assert_eq!(
        result,
        [((x + y) * (y + y) - (y + y) * (y - x)) as i32; 3000]
    );
}

#[test]
fn buffers_of_different_lengths_are_refused() -> ascend::Result<()> {
    let stream = device().stream()?;
    let (x, y, mut out) = (stream.zeros(3)?, stream.zeros(4)?, stream.zeros(3)?);
    let refused = launch!(axpy<<<1, &stream>>>(1.0, &x, &y, &mut out));
    assert_error(refused, &["`axpy`", "`x` has 3, `y` has 4, `out` has 3"]);
    Ok(())
}
