//! The cases of the sweep: their operands, our call, and the formula that checks a result.

use ascend::prelude::*;
use ops::{Attention, Convolution, Mask};

const EPSILON: f64 = 1e-5;

/// The peers know each by this name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Mul,
    Exp,
    Gelu,
    Silu,
    Cast,
    Softmax,
    LayerNorm,
    RmsNorm,
    Sum,
    Argmax,
    Transpose,
    Matmul,
    Attention,
    Convolution,
}

pub struct Case {
    pub operator: Operator,
    /// What the table calls its size.
    pub size: String,
    /// The shape of each operand.
    pub shapes: Vec<Vec<usize>>,
}

pub fn all() -> Vec<Case> {
    use Operator::*;
    let mut cases = Vec::new();
    let mut push = |operator, size: &[usize], shapes: &[&[usize]]| {
        cases.push(Case {
            operator,
            size: Vec::from_iter(size.iter().map(usize::to_string)).join("x"),
            shapes: shapes.iter().map(|shape| shape.to_vec()).collect(),
        })
    };
    // A row is broadcast. That of a prime number of elements has one.
    for (len, row) in [(4096, 64), (100_003, 1), (4 << 20, 1024)] {
        push(Add, &[len], &[&[len], &[len]]);
        push(Mul, &[len], &[&[len / row, row], &[row]]);
        for operator in [Exp, Gelu, Silu, Cast] {
            push(operator, &[len], &[&[len]]);
        }
    }
    for shape in &[[8, 512], [333, 777], [4096, 1024]] {
        let row = &shape[1..];
        push(LayerNorm, shape, &[shape, row, row]);
        push(RmsNorm, shape, &[shape, row]);
        for operator in [Softmax, Sum, Argmax, Transpose] {
            push(operator, shape, &[shape]);
        }
    }
    for [m, k, n] in [[1, 4096, 4096], [64, 576, 1536], [257, 511, 129], [1024; 3]] {
        push(Matmul, &[m, k, n], &[&[m, k], &[k, n]]);
    }
    for queries in [1, 512] {
        let (query, key) = (&[1, 9, queries, 64], &[1, 9, 512, 64]);
        push(Attention, &[queries, 512], &[query, key, key]);
    }
    let (image, filters) = (&[1, 64, 56, 56], &[64, 64, 3, 3]);
    push(Convolution, &image[1..], &[image, filters]);
    cases
}

/// Element `index` of an operand: a scattered number from -2 to 2, which `bf16` holds exactly. The
/// peers make the same.
pub fn value(operand: usize, index: usize) -> f64 {
    let hash = (index as u32 + 7919 * operand as u32).wrapping_mul(2_654_435_761);
    let hash = (hash ^ hash >> 15).wrapping_mul(1_103_515_245);
    f64::from(hash >> 24) / 64.0 - 2.0
}

/// A result, whatever its element type.
pub enum Output<T> {
    Same(Tensor<T>),
    Single(Tensor<f32>),
    Half(Tensor<bf16>),
    Indices(Tensor<i64>),
}

impl<T: AnyFloat> Output<T> {
    pub fn to_vec(&self, stream: &Stream) -> ascend::Result<Vec<f32>> {
        match self {
            Self::Same(tensor) => ops::cast(stream, tensor)?,
            Self::Single(tensor) => tensor.clone(),
            Self::Half(tensor) => ops::cast(stream, tensor)?,
            Self::Indices(tensor) => ops::cast(stream, tensor)?,
        }
        .to_vec(stream)
    }
}

impl Case {
    pub fn call<T: AnyFloat>(&self, on: &Stream, all: &[Tensor<T>]) -> ascend::Result<Output<T>> {
        let x = &all[0];
        Ok(Output::Same(match self.operator {
            Operator::Add => ops::add(on, x, &all[1])?,
            Operator::Mul => ops::mul(on, x, &all[1])?,
            Operator::Exp => ops::exp(on, x)?,
            Operator::Gelu => ops::gelu(on, x)?,
            Operator::Silu => ops::silu(on, x)?,
            Operator::Cast if size_of::<T>() == 4 => return ops::cast(on, x).map(Output::Half),
            Operator::Cast => return ops::cast(on, x).map(Output::Single),
            Operator::Softmax => ops::softmax(on, x, 1)?,
            Operator::LayerNorm => ops::layer_norm(on, x, &all[1], Some(&all[2]), EPSILON)?,
            Operator::RmsNorm => ops::rms_norm(on, x, &all[1], EPSILON)?,
            Operator::Sum => ops::sum(on, x, &[1])?,
            Operator::Argmax => return ops::argmax(on, x, 1).map(Output::Indices),
            Operator::Transpose => ops::contiguous(on, &x.transpose(0, 1)?)?,
            Operator::Matmul => ops::matmul(on, x, &all[1])?,
            Operator::Attention => {
                let causal = Attention {
                    mask: Mask::Causal,
                    ..Default::default()
                };
                ops::attention(on, x, &all[1], &all[2], causal)?
            }
            Operator::Convolution => {
                let padded = Convolution {
                    padding: [1; 2],
                    ..Default::default()
                };
                ops::convolution(on, x, &all[1], None, padded)?
            }
        }))
    }

    /// Element `at` of the result.
    pub fn expected(&self, at: usize) -> f64 {
        let shape = &self.shapes[0];
        let width = shape[shape.len() - 1];
        let row = |index: usize| (0..width).map(move |col| value(0, index * width + col));
        let mean =
            |term: &dyn Fn(f64) -> f64| row(at / width).map(term).sum::<f64>() / width as f64;
        let (x, col) = (value(0, at), at % width);
        match self.operator {
            Operator::Add => x + value(1, at),
            Operator::Mul => x * value(1, col),
            Operator::Exp => x.exp(),
            Operator::Gelu => x * normal_share(x),
            Operator::Silu => x / (1.0 + (-x).exp()),
            Operator::Cast => x,
            Operator::Softmax => x.exp() / mean(&f64::exp) / width as f64,
            Operator::LayerNorm => {
                let centre = mean(&|x| x);
                let deviation = (mean(&|x| (x - centre).powi(2)) + EPSILON).sqrt();
                (x - centre) / deviation * value(1, col) + value(2, col)
            }
            Operator::RmsNorm => x / (mean(&|x| x * x) + EPSILON).sqrt() * value(1, col),
            Operator::Sum => row(at).sum(),
            Operator::Argmax => {
                let greatest = row(at).fold(f64::MIN, f64::max);
                row(at).take_while(|&x| x < greatest).count() as f64
            }
            Operator::Transpose => value(0, at % shape[0] * width + at / shape[0]),
            Operator::Matmul => {
                let cols = self.shapes[1][1];
                let terms = row(at / cols).zip((at % cols..).step_by(cols));
                terms.map(|(a, at)| a * value(1, at)).sum()
            }
            Operator::Attention => {
                let (query, queries, keys) = (at / width, shape[2], self.shapes[1][2]);
                let (mut mixed, mut total) = (0.0, 0.0);
                for key in 0..=query % queries + keys - queries {
                    let start = (query / queries * keys + key) * width;
                    let products = row(query).zip(start..).map(|(q, at)| q * value(1, at));
                    let weight = (products.sum::<f64>() / (width as f64).sqrt()).exp();
                    mixed += weight * value(2, start + col);
                    total += weight;
                }
                mixed / total
            }
            Operator::Convolution => {
                let (filter, line, taps) = (at / width / width, at / width % width, shape[1] * 9);
                let term = |tap: usize| {
                    let inside = |at: usize| at.checked_sub(1).filter(|&at| at < width);
                    let (line, col) = (inside(line + tap / 3 % 3)?, inside(col + tap % 3)?);
                    let x = value(0, (tap / 9 * width + line) * width + col);
                    Some(x * value(1, filter * taps + tap))
                };
                (0..taps).filter_map(term).sum()
            }
        }
    }
}

/// The share of a standard normal distribution that lies below `x`, by its series.
fn normal_share(x: f64) -> f64 {
    let terms = (1..40).scan(x, |term, n| {
        *term *= x * x / f64::from(2 * n + 1);
        Some(*term)
    });
    0.5 + (x + terms.sum::<f64>()) * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
}
