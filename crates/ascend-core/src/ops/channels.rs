//! Norms with a weight and a bias for each channel, which is the second dimension.

use std::sync::OnceLock;

use super::dense::Dense;
use super::floats::{Floats, map_rows, write_rows};
use super::operand::require;
use super::rows::row;
use super::tensor::Dims;
use super::walk::split;
use super::{Operand, Plan, Planned, Refusal};
use crate::simd::rows::Rows;
use crate::simd::{self, Factors, LANES};

/// Checks what both norms ask, and gives the number of channels.
fn channels(x: Operand, vectors: &[Option<Operand>], out: Operand) -> Result<usize, Refusal> {
    out.expect_type(&[x.dtype])?;
    require!(
        x.rank() >= 2,
        "`{}` has shape {:?}, but must have a batch and channels",
        x.name,
        x.shape
    );
    out.expect_shape(&x.shape)?;
    for vector in vectors.iter().flatten() {
        vector.expect_shape(&Dims::from_iter([x.shape[1]]))?;
    }
    Ok(x.shape[1])
}

#[inline(always)]
fn at(vector: &Option<Floats>, channel: usize, default: f32) -> f32 {
    vector.as_ref().map_or(default, |vector| vector[channel])
}

#[inline(always)]
fn normalise(out: &mut [f32], x: &[f32], mean: f32, scale: f32, bias: f32) {
    out.iter_mut()
        .zip(x)
        .for_each(|(out, x)| *out = (x - mean) * scale + bias);
}

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`. The mock has only inference, which
/// writes nothing but `out`.
#[allow(clippy::too_many_arguments)]
pub fn batch_norm(
    x: Operand,
    weight: Option<Operand>,
    bias: Option<Operand>,
    mean: Option<Operand>,
    variance: Option<Operand>,
    training: bool,
    _momentum: f64,
    epsilon: f64,
    out: Operand,
    _saved_mean: Option<Operand>,
    _saved_variance: Option<Operand>,
) -> Planned {
    require!(!training, "the mock has batch norm only for inference");
    let vectors = [weight, bias, mean, variance];
    let channels = channels(x, &vectors, out)?;
    Ok(Plan::with_optional(
        [out],
        [x],
        vectors,
        move |[out], [x], vectors| {
            let [weight, bias, mean, variance] = vectors.map(Floats::if_given);
            let (weight, bias, mean, variance) = (weight?, bias?, mean?, variance?);
            // With few elements in each channel, a row is a whole item, and each has its own factors.
            let len = x.len() / x.shape[0] / channels;
            let (repeats, row_len) = match len < LANES {
                true => (len, len * channels),
                false => (1, len),
            };
            let mut tables = [(); 3].map(|()| vec![0.0; channels * repeats]);
            for c in 0..channels {
                let scale = at(&weight, c, 1.0) / (at(&variance, c, 1.0) + epsilon as f32).sqrt();
                for (table, factor) in
                    tables
                        .iter_mut()
                        .zip([at(&mean, c, 0.0), scale, at(&bias, c, 0.0)])
                {
                    table[c * repeats..][..repeats].fill(factor);
                }
            }
            let (x, tables) = (
                Dense::read(x, x.dtype)?,
                tables.each_ref().map(Vec::as_slice),
            );
            let x = &*x;
            Dense::write(out, x.dtype, |out| {
                split(x.len() / row_len, row_len, |rows| {
                    let src = Rows {
                        start: row(x, row_len, rows.start),
                        dtype: x.dtype,
                        count: rows.len(),
                        len: row_len,
                    };
                    let first = (len >= LANES).then_some(rows.start % channels);
                    // SAFETY: these rows lie in both views, and are this part's alone.
                    unsafe {
                        simd::rescale(
                            row(out, row_len, rows.start),
                            src,
                            Factors { tables, first },
                        )
                    };
                });
                Ok(())
            })
        },
    ))
}

/// The same, with the mean and variance of each group of channels of each item. `mean` and `rstd`
/// take the means and the reciprocals of the divisors.
#[allow(clippy::too_many_arguments)]
pub fn group_norm(
    x: Operand,
    weight: Option<Operand>,
    bias: Option<Operand>,
    batch: i64,
    channels: i64,
    len: i64,
    groups: i64,
    epsilon: f64,
    out: Operand,
    mean: Operand,
    rstd: Operand,
) -> Planned {
    self::channels(x, &[weight, bias], out)?;
    let sizes = [
        x.shape[0],
        x.shape[1],
        x.shape[2..]
            .iter()
            .fold(1, |len: usize, &dim| len.saturating_mul(dim)),
    ];
    require!(
        sizes.map(|size| size as i64) == [batch, channels, len]
            && groups > 0
            && channels % groups == 0
            && epsilon > 0.0,
        "`{}` of shape {:?} is not {batch} items of {channels} channels of {len} in {groups} equal groups, or `epsilon`, {epsilon}, is not more than 0",
        x.name,
        x.shape
    );
    let ([batch, channels, len], groups) = (sizes, groups as usize);
    for operand in [mean, rstd].into_iter().chain(weight).chain(bias) {
        operand.expect_type(&[x.dtype])?;
    }
    for operand in [mean, rstd] {
        operand.expect_shape(&Dims::from_iter([batch, groups]))?;
    }
    Ok(Plan::with_optional(
        [out, mean, rstd],
        [x],
        [weight, bias],
        move |[out, mean, rstd], [x], [weight, bias]| {
            let (weight, bias) = (Floats::if_given(weight)?, Floats::if_given(bias)?);
            let (members, found) = (channels / groups, vec![OnceLock::new(); batch * groups]);
            map_rows(
                out,
                x,
                batch * groups,
                3,
                #[inline(always)]
                |row, x, out| {
                    let mean = average(x, |x| x);
                    let rstd = (average(x, |x| (x - mean) * (x - mean)) + epsilon as f32)
                        .sqrt()
                        .recip();
                    found[row].get_or_init(|| [mean, rstd]);
                    for (c, (out, x)) in
                        (row % groups * members..).zip(out.chunks_mut(len).zip(x.chunks(len)))
                    {
                        normalise(out, x, mean, rstd * at(&weight, c, 1.0), at(&bias, c, 0.0));
                    }
                },
            )?;
            [mean, rstd]
                .into_iter()
                .enumerate()
                .try_for_each(|(which, view)| {
                    write_rows(view, 1, 1, |row, out| {
                        out[0] = found[row]
                            .get()
                            .map_or(f32::NAN, |both: &[f32; 2]| both[which])
                    })
                })
        },
    ))
}

/// The mean of `term` over `values`. Short sums in `f32` are gathered in `f64`.
#[inline(always)]
fn average(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let mut total = 0.0;
    for piece in values.chunks(4096) {
        let ((blocks, rest), mut sums) = (piece.as_chunks::<{ 2 * LANES }>(), [0.0; 2 * LANES]);
        for block in blocks {
            for (sum, &x) in sums.iter_mut().zip(block) {
                *sum += term(x);
            }
        }
        total += sums
            .into_iter()
            .chain(rest.iter().map(|&x| term(x)))
            .map(f64::from)
            .sum::<f64>();
    }
    (total / values.len() as f64) as f32
}
