//! One case of the benchmark, in candle: `candle-peer CASE PARAMETERS`.
//!
//! It prints a line when it is ready. For each line of input, it then runs the case once and prints
//! `[seconds, result]`, where the result is a number that the benchmark checks.

use std::error::Error;
use std::time::{Duration, Instant};

use candle_core::{D, DType, Device, Tensor};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Case = Box<dyn Fn() -> Result<(f64, f64)>>;

/// The result is the sum of the columns in which the rows have their greatest share.
fn softmax(parameters: &Value) -> Result<Case> {
    let size = |name: &str| parameters[name].as_u64().ok_or(format!("no {name}"));
    let (rows, width, repeats) = (size("rows")?, size("width")?, size("repeats")?);
    let values = (0..rows * width).map(|index| (index * 37 % 1031) as f32 / 128.0);
    let x = Tensor::from_iter(values, &Device::Cpu)?.reshape((rows as usize, width as usize))?;
    Ok(Box::new(move || {
        let start = Instant::now();
        for _ in 1..repeats {
            candle_nn::ops::softmax_last_dim(&x)?;
        }
        let y = candle_nn::ops::softmax_last_dim(&x)?;
        let seconds = start.elapsed().as_secs_f64() / repeats as f64;
        let columns = y.argmax(D::Minus1)?.to_dtype(DType::F64)?;
        Ok((seconds, columns.sum_all()?.to_scalar()?))
    }))
}

/// The result is the sum of the product's elements.
fn matmul(parameters: &Value) -> Result<Case> {
    let size = |name: &str| parameters[name].as_u64().ok_or(format!("no {name}"));
    let (side, repeats) = (size("side")? as usize, size("repeats")?);
    let bits = |period: usize| {
        let values = (0..side * side).map(|index| u8::from(index % period < 2));
        let matrix = Tensor::from_iter(values, &Device::Cpu)?.reshape((side, side))?;
        matrix.to_dtype(DType::F16)
    };
    let (x, w) = (bits(5)?, bits(7)?);
    Ok(Box::new(move || {
        let start = Instant::now();
        for _ in 1..repeats {
            x.matmul(&w)?;
        }
        let y = x.matmul(&w)?;
        let seconds = start.elapsed().as_secs_f64() / repeats as f64;
        Ok((seconds, y.to_dtype(DType::F64)?.sum_all()?.to_scalar()?))
    }))
}

fn main() -> Result<()> {
    let case = match &std::env::args().collect::<Vec<_>>()[1..] {
        [case, parameters] if case == "softmax" => softmax(&parameters.parse()?)?,
        [case, parameters] if case == "matmul" => matmul(&parameters.parse()?)?,
        other => return Err(format!("no such case: {other:?}").into()),
    };
    println!("ready");
    for _ in std::io::stdin().lines() {
        let answer = serde_json::to_string(&case()?)?;
        // Until its threads have stopped spinning.
        std::thread::sleep(Duration::from_millis(20));
        println!("{answer}");
    }
    Ok(())
}
