//! A little work for each part of the stack. All results are small whole numbers, which any chip
//! must get exactly.

use std::error::Error;

use ascend::prelude::*;

type Outcome = Result<(), Box<dyn Error>>;
type Test = fn(&Device) -> Outcome;

pub const TESTS: [(&str, Test); 3] = [
    ("copies", copies),
    ("kernel", kernel),
    ("operator", operator),
];

/// Many tiles on each core, and a ragged end.
const LEN: usize = 250_007;

/// To the device, within it and back, on two streams.
fn copies(device: &Device) -> Outcome {
    let (first, second) = (device.stream()?, device.stream()?);
    let values = pattern(LEN, 65_521);
    let mut copy = second.zeros(LEN)?;
    second.memcpy(&mut copy, &first.upload(&values)?)?;
    compare(&first.download(&copy)?, values)
}

#[kernel(elementwise)]
fn axpy(#[scalar] a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

/// On a card, this runs the kernel compiler too.
fn kernel(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (xs, ys) = (pattern(LEN, 1009), pattern(LEN, 251));
    let (x, y, mut out) = (stream.upload(&xs)?, stream.upload(&ys)?, stream.zeros(LEN)?);
    launch!(axpy<<<device.vector_cores(), &stream>>>(3.0, &x, &y, &mut out))?;
    compare(
        &stream.download(&out)?,
        xs.iter().zip(ys).map(|(x, y)| 3.0 * x + y),
    )
}

/// A product of matrices in `f16`, which each chip has.
fn operator(device: &Device) -> Outcome {
    const SIDE: usize = 32;
    let stream = device.stream()?;
    let (a, b) = (pattern(SIDE * SIDE, 7), pattern(SIDE * SIDE, 5));
    let upload = |values: &[f32]| {
        let halves = Vec::from_iter(values.iter().copied().map(f16::from_f32));
        Tensor::from_slice(&stream, &halves, &[SIDE, SIDE])
    };
    let product = ops::matmul(&stream, &upload(&a)?, &upload(&b)?)?.to_vec(&stream)?;
    let expected = (0..SIDE * SIDE).map(|at| {
        let (row, column) = (at / SIDE, at % SIDE);
        (0..SIDE)
            .map(|k| a[row * SIDE + k] * b[k * SIDE + column])
            .sum()
    });
    compare(
        &Vec::from_iter(product.into_iter().map(f32::from)),
        expected,
    )
}

/// The numbers from 1 to `period`, over and over.
fn pattern(len: usize, period: usize) -> Vec<f32> {
    (0..len).map(|at| (at % period + 1) as f32).collect()
}

fn compare(got: &[f32], expected: impl IntoIterator<Item = f32>) -> Outcome {
    let mut pairs = got.iter().zip(expected).enumerate();
    match pairs.find(|(_, (got, expected))| *got != expected) {
        Some((at, (got, expected))) => {
            Err(format!("element {at} is {got}, and should be {expected}").into())
        }
        None => Ok(()),
    }
}
