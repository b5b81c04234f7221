//! Attention: fused where CANN has it, and composed elsewhere.

use std::iter::repeat_n;
use std::ptr::null;

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::{Layout, check, require};
use crate::{Bool, DType, Dispatch, Result, Tensor, ops};

/// The side of the one triangular mask that CANN takes for causal attention of any length.
const TRIANGLE: usize = 2048;
/// Composed causal attention takes its queries in at most this many blocks, of at least so many each.
const BLOCKS: (usize, usize) = (8, 64);

/// The keys that a query does not see.
#[derive(Clone, Copy, Debug, Default)]
pub enum Mask<'a> {
    /// It sees all.
    #[default]
    None,
    /// Those after its own. The last query's own key is the last one, as with a KV cache.
    Causal,
    /// Those that are true in a tensor that broadcasts to `[batch, 1, queries, keys]`.
    Hide(&'a Tensor<Bool>),
}

/// The settings of [`attention`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Attention<'a> {
    /// The keys that a query does not see.
    pub mask: Mask<'a>,
    /// For each item of the batch, how many keys count. The rest is padding, or unused room in a cache.
    pub key_lengths: Option<&'a [usize]>,
    /// The factor of the scores, if it is not `1 / sqrt(dim)`.
    pub scale: Option<f32>,
}

/// `softmax(scale * query keyᵀ) value`, for each head. A query that sees no key gives zeros.
///
/// `query` and the result are `[batch, heads, queries, dim]`. `key` and `value` are
/// `[batch, key heads, keys, dim]`, and each of their heads serves a group of neighbouring query heads.
/// The result is a view: its `transpose(1, 2)` is contiguous.
///
/// CANN's fused operator takes `f16` and `bf16` on an Atlas A2 or A3, with up to 256 heads of up to 512
/// elements. Any other call is made of products and a softmax, which hold scores in memory: all, or with
/// a causal mask an eighth of them.
///
/// Returns before the work runs. A causal mask, or the mask for `key_lengths`, is made on the host,
/// and one of over 64 KiB blocks as [`Dispatch::copy_to_npu`] does.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above, a mask does not
/// broadcast, or `key_lengths` has not one length of at most `keys` for each item. Also as for
/// [any operator](crate::ops#errors).
///
/// # Examples
///
/// ```
/// # use ascend::prelude::*;
/// use ops::{Attention, Mask};
/// # let stream = Device::mock()?.stream()?;
/// let zeros = Tensor::<f32>::zeros(&stream, &[1, 1, 2, 1])?;
/// let value = Tensor::from_slice(&stream, &[2.0, 4.0], &[1, 1, 2, 1])?;
/// let causal = Attention { mask: Mask::Causal, ..Default::default() };
/// let mixed = ops::attention(&stream, &zeros, &zeros, &value, causal)?;
/// assert_eq!(mixed.to_vec(&stream)?, [2.0, 3.0]);
/// # ascend::Result::<()>::Ok(())
/// ```
#[doc(
    alias = "aclnnPromptFlashAttentionV3",
    alias = "scaled_dot_product_attention"
)]
#[track_caller]
pub fn attention<T: AnyFloat>(
    on: &impl Dispatch,
    query: &Tensor<T>,
    key: &Tensor<T>,
    value: &Tensor<T>,
    settings: Attention<'_>,
) -> Result<Tensor<T>> {
    const NAME: &str = "attention";
    let shapes = [query, key, value].map(Tensor::shape);
    require!(
        NAME,
        matches!(shapes, [&[batch, heads, _, dim], &[items, groups, _, len], other]
            if batch == items && dim == len && groups > 0 && heads % groups == 0 && other == shapes[1]),
        "the query, key and value have shapes {shapes:?}, but must be [batch, heads, queries, dim] and twice [batch, a divisor of heads, keys, dim]"
    );
    let ([batch, heads, queries, dim], [_, groups, keys, _]) = (query.dims()?, key.dims()?);
    if let Some(lengths) = settings.key_lengths {
        require!(
            NAME,
            lengths.len() == batch && lengths.iter().all(|&len| len <= keys),
            "`key_lengths` is {lengths:?}, but must have {batch} lengths of at most {keys}"
        );
    }
    if let Mask::Hide(mask) = settings.mask {
        check(NAME, mask.view.layout.broadcast(&[batch, 1, queries, keys]))?;
    }
    let lengths = match settings.key_lengths {
        _ if query.is_empty() => Vec::new(),
        Some(lengths) => lengths.to_vec(),
        None => vec![keys; batch],
    };
    if lengths.iter().all(|&len| len == 0) {
        return Tensor::zeros(on, &[batch, queries, heads, dim])?.transpose(1, 2);
    }
    let problem = Problem {
        inputs: [query, key, value],
        // One query is the last, and sees all.
        mask: if matches!(settings.mask, Mask::Causal) && queries == 1 {
            Mask::None
        } else {
            settings.mask
        },
        lengths,
        scale: settings.scale.unwrap_or(1.0 / (dim as f32).sqrt()),
    };
    let is_fused = T::DTYPE != DType::F32
        && heads <= 256
        && heads / groups <= 64
        && dim <= 512
        && batch <= if dim % 16 == 0 { 65536 } else { 128 }
        && ops::supports(on.device(), "aclnnPromptFlashAttentionV3", T::DTYPE);
    if is_fused {
        problem.fused(on)?
    } else {
        problem.composed(on)?
    }
    .transpose(1, 2)
}

/// Checked operands, of which none is empty. Both routes give `[batch, queries, heads, dim]`.
struct Problem<'a, T> {
    inputs: [&'a Tensor<T>; 3],
    mask: Mask<'a>,
    lengths: Vec<usize>,
    scale: f32,
}

impl<T: AnyFloat> Problem<'_, T> {
    #[track_caller]
    fn fused(&self, on: &impl Dispatch) -> Result<Tensor<T>> {
        // CANN's sparse modes.
        const ALL: i64 = 0;
        const MASKED: i64 = 1;
        const CAUSAL: i64 = 3;
        let [query, key, value] = self.inputs;
        let ([batch, heads, queries, dim], [_, groups, keys, _]) = (query.dims()?, key.dims()?);
        let lengths = self.distinct_lengths();
        let (mask, mode) = match self.mask {
            Mask::None => (None, ALL),
            Mask::Causal
                if (lengths.len() * queries).saturating_mul(keys) > TRIANGLE * TRIANGLE =>
            {
                (Some(hidden(on, &[TRIANGLE], [TRIANGLE; 2], true)?), CAUSAL)
            }
            Mask::Causal => (Some(hidden(on, lengths, [queries, keys], true)?), MASKED),
            Mask::Hide(mask) => (Some(mask.broadcast(&[batch, 1, queries, keys])?), MASKED),
        };
        // Sums stay in `f32`, and rows that are all hidden are looked for.
        let precision = if mask.is_some() { 2 } else { 0 };
        let (mask, scale, all) = (mask.as_ref(), f64::from(self.scale), i64::from(i32::MAX));
        let lengths: Vec<_> = self.lengths.iter().map(|&len| len as i64).collect();
        let out = Tensor::unwritten(on, "attention", &[batch, queries, heads, dim])?;
        aclnn!(
            on,
            aclnnPromptFlashAttentionV3(
                query, key, value, null(), mask, null(), lengths, null(), null(), null(), null(), null(),
                heads as i64, scale, all, all, c"BNSD_BSND".as_ptr().cast_mut(), groups as i64, mode, precision, out
            ),
            reads: [query, key, value], fills: [out], optional: [mask], arrays: [lengths]
        )?;
        Ok(out)
    }

    #[track_caller]
    fn composed(&self, on: &impl Dispatch) -> Result<Tensor<T>> {
        let [query, key, value] = self.inputs;
        let [batch, heads, queries, dim] = query.dims()?;
        let most = queries.div_ceil(BLOCKS.0).max(BLOCKS.1);
        if !matches!(self.mask, Mask::Causal) || queries <= most {
            return ops::contiguous(on, &self.at_once(on)?);
        }
        // Earlier queries see fewer keys, so this spares nearly half of the work.
        let mut out = Tensor::zeros(on, &[batch, queries, heads, dim])?;
        for start in (0..queries).step_by(most) {
            let end = queries.min(start + most);
            let lengths = self
                .lengths
                .iter()
                .map(|len| len.saturating_sub(queries - end));
            let block = Problem {
                inputs: [&query.narrow(2, start..end)?, key, value],
                lengths: lengths.collect(),
                ..*self
            };
            if block.lengths.iter().any(|&len| len > 0) {
                ops::copy(on, &mut out.narrow_mut(1, start..end)?, &block.at_once(on)?)?;
            }
        }
        Ok(out)
    }

    /// Gives a view that is not contiguous.
    #[track_caller]
    fn at_once(&self, on: &impl Dispatch) -> Result<Tensor<T>> {
        let [query, key, value] = self.inputs;
        let ([batch, heads, queries, dim], [_, groups, room, _]) = (query.dims()?, key.dims()?);
        let (lengths, is_causal) = (self.distinct_lengths(), matches!(self.mask, Mask::Causal));
        let keys = lengths.iter().copied().max().unwrap_or(0);
        // Each mask is for the last keys. Those that all queries see need none.
        let mut masks = Vec::new();
        let rows = if is_causal { queries } else { 1 };
        let shortest = lengths.iter().copied().min().unwrap_or(0);
        let seen = shortest.saturating_sub(rows - 1);
        if seen < keys {
            let skipped = if 2 * seen < keys { 0 } else { seen };
            let lengths = Vec::from_iter(lengths.iter().map(|len| len - skipped));
            masks.push(hidden(on, &lengths, [rows, keys - skipped], is_causal)?);
        }
        if let Mask::Hide(mask) = self.mask {
            masks.push(
                mask.broadcast(&[batch, 1, queries, room])?
                    .narrow(3, ..keys)?,
            );
        }

        // Scaling the queries, and not the scores, keeps those within the range of `f16`.
        let query = if self.scale == 1.0 {
            query.clone()
        } else {
            ops::scale(on, query, self.scale)?
        };
        // Each key head broadcasts along its group.
        let query = query.reshape(&[batch, groups, heads / groups, queries, dim])?;
        let shared = [batch, groups, 1, keys, dim];
        let (key, value) = (
            key.narrow(2, ..keys)?.reshape(&shared)?,
            value.narrow(2, ..keys)?.reshape(&shared)?,
        );
        let hide = |mut all: Tensor<T>, value| {
            for mask in &masks {
                let (value, first) = (
                    ops::full(on, T::from_f32(value), &[])?,
                    keys - mask.shape()[3],
                );
                let last = ops::where_cond(on, mask, &value, &all.narrow(3, first..)?)?;
                match first {
                    0 => all = last,
                    _ => ops::copy(on, &mut all.narrow_mut(3, first..)?, &last)?,
                }
            }
            Result::Ok(all)
        };
        let scores = ops::matmul(on, &query, &key.transpose(3, 4)?)?
            .reshape(&[batch, heads, queries, keys])?;
        let mut weights = ops::softmax(on, &hide(scores, f32::NEG_INFINITY)?, 3)?;
        // The softmax of a row that is all hidden is NaN.
        if matches!(self.mask, Mask::Hide(_)) || seen == 0 {
            weights = hide(weights, 0.0)?;
        }
        let mixed = ops::matmul(
            on,
            &weights.reshape(&[batch, groups, heads / groups, queries, keys])?,
            &value,
        )?;
        mixed
            .reshape(&[batch, heads, queries, dim])?
            .transpose(1, 2)
    }

    /// The lengths, or one for all if they are equal.
    fn distinct_lengths(&self) -> &[usize] {
        match self.lengths.iter().all(|&len| len == self.lengths[0]) {
            true => &self.lengths[..1],
            false => &self.lengths,
        }
    }
}

/// A mask of `[lengths, 1, queries, keys]` that hides the padding, and if it `is_causal`, the future.
#[track_caller]
fn hidden(
    on: &impl Dispatch,
    lengths: &[usize],
    [queries, keys]: [usize; 2],
    is_causal: bool,
) -> Result<Tensor<Bool>> {
    let shape = [lengths.len(), 1, queries, keys];
    let (len, mut flags) = (check("attention", Layout::dense(&shape))?.len(), Vec::new());
    require!(
        "attention",
        flags.try_reserve_exact(len).is_ok(),
        "the host has no memory for a mask of shape {shape:?}"
    );
    for &len in lengths {
        for later in (0..queries).rev() {
            let seen = if is_causal {
                len.saturating_sub(later)
            } else {
                len
            };
            flags.extend(repeat_n(Bool::from(false), seen));
            flags.extend(repeat_n(Bool::from(true), keys - seen));
        }
    }
    on.copy_to_npu(&flags, &shape)
}
