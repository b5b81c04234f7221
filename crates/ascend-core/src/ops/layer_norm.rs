//! Layer normalisation.

use super::dense::Dense;
use super::operand::require;
use super::rows::{row, rows};
use super::tensor::Dims;
use super::walk::{assign, split};
use super::{Operand, Plan, Planned, Scalar};
use crate::DType::F32;
use crate::simd;

/// `out = (x - mean) * rstd * weight + bias`, where `rstd = 1 / sqrt(variance + epsilon)` over the
/// last dimensions of `x`, which are `shape`.
#[allow(clippy::too_many_arguments)] // They are the vendor's.
pub fn layer_norm(
    x: Operand,
    shape: &[i64],
    weight: Option<Operand>,
    bias: Option<Operand>,
    epsilon: f64,
    out: Operand,
    mean: Option<Operand>,
    rstd: Option<Operand>,
) -> Planned {
    let inputs: Vec<_> = [Some(x), weight, bias].into_iter().flatten().collect();
    let outputs: Vec<_> = [Some(out), mean, rstd].into_iter().flatten().collect();
    let leading = x.rank().saturating_sub(shape.len());
    let last: Dims = x.shape[leading..].iter().copied().collect();
    require!(
        !shape.is_empty() && last.iter().map(|&len| len as i64).eq(shape.iter().copied()),
        "the shape {shape:?} to normalise must be the last dimensions of `{}`, whose shape is {:?}",
        x.name,
        x.shape
    );
    let mut reduced = x.shape;
    reduced[leading..].fill(1);
    out.expect_shape(&x.shape)?;
    inputs[1..]
        .iter()
        .try_for_each(|factor| factor.expect_shape(&last))?;
    outputs[1..]
        .iter()
        .try_for_each(|moment| moment.expect_shape(&reduced))?;

    let [has_weight, has_bias, has_mean, has_rstd] =
        [weight, bias, mean, rstd].map(|operand| operand.is_some());
    let plan = Plan::of_lists(&outputs, &inputs, move |outputs, inputs| {
        let factor = |given: bool, index: usize, neutral: f64| {
            if given {
                return Dense::read(&inputs[index], F32);
            }
            let dense = Dense::unwritten(last, F32)?;
            Scalar::from(neutral).with_view(|value| assign(&dense, value));
            Ok(dense)
        };
        let (weight, bias) = (
            factor(has_weight, 1, 1.0)?,
            factor(has_bias, inputs.len() - 1, 0.0)?,
        );
        let (mean, rstd) = (
            Dense::unwritten(reduced, F32)?,
            Dense::unwritten(reduced, F32)?,
        );
        let x = Dense::read(&inputs[0], inputs[0].dtype)?;
        let (x, factors, moments, len) = (&*x, [&*weight, &*bias], [&*mean, &*rstd], weight.len());
        Dense::write(&outputs[0], x.dtype, |out| {
            split(mean.len(), 3 * len, |range| {
                let moments = moments.map(|view| row(view, 1, range.start));
                let factors = factors.map(|view| view.data.cast_const().cast());
                let (out, x) = (row(out, len, range.start), rows(x, len, &range));
                // SAFETY: all views are contiguous, with these rows.
                unsafe { simd::layer_norm(out, moments, x, factors, epsilon as f32) };
            });
            Ok(())
        })?;
        let wanted = moments
            .into_iter()
            .zip([has_mean, has_rstd])
            .filter(|moment| moment.1);
        wanted
            .zip(&outputs[1..])
            .for_each(|((moment, _), out)| assign(out, moment));
        Ok(())
    });
    Ok(plan.in_place())
}
