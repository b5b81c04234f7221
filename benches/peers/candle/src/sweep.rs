//! A case of the operator sweep. Where candle has two ways to compute it, the faster one counts.

use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use candle_nn::attention::{AttnMask, flash_attn};
use candle_nn::ops;
use serde_json::{Value, from_value};

use crate::{Case, Result};

type Way = Box<dyn Fn() -> candle_core::Result<Tensor>>;

const EPSILON: f32 = 1e-5;

/// The result is the elements at `places`. Gives `None` if candle lacks the operator for this type.
pub fn prepare(parameters: &Value) -> Result<Option<Case>> {
    let shapes: Vec<Vec<usize>> = from_value(parameters["shapes"].clone())?;
    let places: Vec<u32> = from_value(parameters["places"].clone())?;
    let least: f64 = from_value(parameters["seconds"].clone())?;
    let dtype = [DType::F32, DType::BF16][usize::from(parameters["half"] == true)];
    let mut operands = Vec::new();
    for (operand, shape) in (0..).zip(shapes) {
        let values = (0..shape.iter().product::<usize>() as u32).map(|at| value(operand, at));
        operands.push(Tensor::from_vec(values.collect(), shape, &Device::Cpu)?.to_dtype(dtype)?);
    }
    let operator = parameters["operator"].as_str().ok_or("no operator")?;

    let mut timed = Vec::new();
    for way in ways(operator, operands)? {
        if way().is_ok() {
            let mut count = 1;
            let seconds = loop {
                match repeat(&way, count)?.0 {
                    seconds if seconds * f64::from(count) >= least => break seconds,
                    _ => count *= 2,
                }
            };
            timed.push((seconds, count, way));
        }
    }
    let Some((_, count, way)) = timed.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(None);
    };
    let places = Tensor::new(places, &Device::Cpu)?;
    Ok(Some(Box::new(move || {
        let (seconds, result) = repeat(&way, count)?;
        let samples = result.flatten_all()?.index_select(&places, 0)?;
        let samples = samples.to_dtype(DType::F64)?.to_vec1::<f64>()?;
        Ok((seconds, samples.into()))
    })))
}

/// The same as in the benchmark's `sweep/cases.rs`.
fn value(operand: u32, index: u32) -> f32 {
    let hash = (index + 7919 * operand).wrapping_mul(2_654_435_761);
    ((hash ^ hash >> 15).wrapping_mul(1_103_515_245) >> 24) as f32 / 64.0 - 2.0
}

/// The seconds of each of `count` calls, and the last result.
fn repeat(way: &Way, count: u32) -> Result<(f64, Tensor)> {
    let start = Instant::now();
    for _ in 1..count {
        way()?;
    }
    let result = way()?;
    Ok((start.elapsed().as_secs_f64() / f64::from(count), result))
}

fn ways(operator: &str, all: Vec<Tensor>) -> Result<Vec<Way>> {
    let only: fn(&[Tensor]) -> candle_core::Result<Tensor> = match operator {
        "Add" => |all| &all[0] + &all[1],
        "Mul" => |all| all[0].broadcast_mul(&all[1]),
        "Exp" => |all| all[0].exp(),
        "Gelu" => |all| all[0].gelu_erf(),
        "Silu" => |all| all[0].silu(),
        "Cast" if all[0].dtype() == DType::F32 => |all| all[0].to_dtype(DType::BF16),
        "Cast" => |all| all[0].to_dtype(DType::F32),
        "Softmax" => |all| ops::softmax_last_dim(&all[0]),
        "LayerNorm" => |all| ops::layer_norm(&all[0], &all[1], &all[2], EPSILON),
        "RmsNorm" => |all| ops::rms_norm(&all[0], &all[1], EPSILON),
        "Sum" => |all| all[0].sum(1),
        "Argmax" => |all| all[0].argmax(1),
        "Transpose" => |all| all[0].t()?.contiguous(),
        "Matmul" => |all| all[0].matmul(&all[1]),
        "Convolution" => |all| all[0].conv2d(&all[1], 1, 1, 1, 1),
        "Attention" => return attention(all),
        _ => return Err(format!("no such operator: {operator}").into()),
    };
    Ok(vec![Box::new(move || only(&all))])
}

/// The fused operator, on operands that are laid out as it likes, and products with a softmax.
fn attention(all: Vec<Tensor>) -> Result<Vec<Way>> {
    let ((_, _, queries, dim), keys) = (all[0].dims4()?, all[1].dim(2)?);
    let (scale, dtype) = ((dim as f32).sqrt().recip(), all[0].dtype());
    let by_token = |at: usize| all[at].transpose(1, 2)?.contiguous();
    let (q, k, v) = (by_token(0)?, by_token(1)?, by_token(2)?);
    let flash = match dtype {
        DType::F32 => flash_attn::<f32>,
        _ => flash_attn::<half::bf16>,
    };
    let causal = AttnMask::causal_with_offset(keys - queries);
    let fused = move || flash(&q, &k, &v, scale, causal.clone(), None, None);

    let is_hidden = |at: usize| at % keys > at / keys + keys - queries;
    let mask = (0..queries * keys).map(|at| if is_hidden(at) { f32::MIN } else { 0.0 });
    let mask = Tensor::from_vec(mask.collect(), (queries, keys), &Device::Cpu)?.to_dtype(dtype)?;
    let composed = move || {
        let mut scores = (&all[0] * f64::from(scale))?.matmul(&all[1].t()?)?;
        if queries > 1 {
            scores = scores.broadcast_add(&mask)?;
        }
        ops::softmax_last_dim(&scores)?.matmul(&all[2])
    };
    Ok(vec![Box::new(fused), Box::new(composed)])
}
