//! The benchmark's cases in candle. Its `child.rs` says what this program reads and prints.

mod sweep;

use std::error::Error;
use std::time::Instant;

use candle_core::{D, DType, Device, Tensor};
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Case = Box<dyn Fn() -> Result<(f64, Value)>>;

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
        Ok((seconds, columns.sum_all()?.to_scalar::<f64>()?.into()))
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
        Ok((
            seconds,
            y.to_dtype(DType::F64)?
                .sum_all()?
                .to_scalar::<f64>()?
                .into(),
        ))
    }))
}

fn main() -> Result<()> {
    let mut case = None;
    for line in std::io::stdin().lines() {
        let line = line?;
        if line.is_empty() {
            let run: &Case = case.as_ref().ok_or("no case is prepared")?;
            println!("{}", serde_json::to_string(&run()?)?);
            continue;
        }
        let (name, parameters): (String, Value) = serde_json::from_str(&line)?;
        case = match &*name {
            "softmax" => Some(softmax(&parameters)?),
            "matmul" => Some(matmul(&parameters)?),
            "sweep" => sweep::prepare(&parameters)?,
            _ => return Err(format!("no such case: {name}").into()),
        };
        println!("{}", case.is_some());
    }
    Ok(())
}
