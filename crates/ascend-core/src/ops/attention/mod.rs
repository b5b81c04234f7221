//! Fused attention: the checks of its first phase.

mod blocks;

use std::ffi::CStr;

use super::operand::require;
use super::{Operand, Plan, Planned, Refusal, Tensor};
use crate::DType::*;

/// The side of the triangular mask that sparse modes 2 to 4 take.
const TRIANGLE: usize = 2048;

/// `softmax(scale * query keyᵀ) value`, for each head. `mask` is true where a key is hidden.
///
/// The mock has no position bias, no quantisation and no `TND` layout.
#[allow(clippy::too_many_arguments)]
pub fn attention(
    query: Operand,
    key: Operand,
    value: Operand,
    position_bias: Option<Operand>,
    mask: Option<Operand>,
    query_lengths: Option<&[i64]>,
    key_lengths: Option<&[i64]>,
    dequant_scale1: Option<Operand>,
    quant_scale1: Option<Operand>,
    dequant_scale2: Option<Operand>,
    quant_scale2: Option<Operand>,
    quant_offset2: Option<Operand>,
    heads: i64,
    scale: f64,
    before: i64,
    after: i64,
    layout: &CStr,
    key_heads: i64,
    sparse_mode: i64,
    precision: i64,
    out: Operand,
) -> Planned {
    let extras = [
        position_bias,
        dequant_scale1,
        quant_scale1,
        dequant_scale2,
        quant_scale2,
        quant_offset2,
    ];
    extras.into_iter().try_for_each(Operand::expect_absent)?;
    for operand in [key, value, out] {
        operand.expect_type(&[query.dtype])?;
    }
    mask.map_or(Ok(()), |mask| mask.expect_type(&[Bool, I8, U8]))?;

    let check = || {
        let (from, to) = match layout.to_bytes() {
            b"BSH" => (Order::Bsh, Order::Bsh),
            b"BSND" => (Order::Bsnd, Order::Bsnd),
            b"BNSD" => (Order::Bnsd, Order::Bnsd),
            b"BNSD_BSND" => (Order::Bnsd, Order::Bsnd),
            _ => {
                return Err(Refusal::Invalid(format!(
                    "`layout` is {layout:?}, but must be BSH, BSND, BNSD or BNSD_BSND"
                )));
            }
        };
        let key_heads = if key_heads == 0 { heads } else { key_heads };
        require!(
            (1..=256).contains(&heads)
                && key_heads > 0
                && heads % key_heads == 0
                && heads / key_heads <= 64,
            "{heads} heads cannot share {key_heads} key heads: the most is 256, in equal groups of up to 64"
        );
        let (heads, key_heads) = (heads as usize, key_heads as usize);
        let [batch, _, queries, dim] = from.shape(query, heads)?;
        let keys = from.shape(key, key_heads)?[2];
        require!(
            from.shape(key, key_heads)? == [batch, key_heads, keys, dim]
                && to.shape(out, heads)? == [batch, heads, queries, dim],
            "the shapes {:?} of `key` and {:?} of `out` do not fit {:?} of `query`",
            key.shape,
            out.shape,
            query.shape
        );
        value.expect_shape(&key.shape)?;
        require!(
            dim <= 512 && batch <= if dim % 16 == 0 { 65536 } else { 128 },
            "a batch of {batch} with heads of {dim} is too large: heads may have 512 elements, and a batch 65536 items, or 128 if a head is no multiple of 16"
        );
        require!(
            (0..=4).contains(&sparse_mode) && (0..=3).contains(&precision),
            "`sparse_mode` is {sparse_mode} and `precision` is {precision}, but they must be from 0 to 4 and from 0 to 3"
        );
        let fits = match (mask.as_ref().map(|mask| &mask.shape[..]), sparse_mode) {
            (None, mode) => mode == 0,
            (Some([lead @ .., rows, cols]), 0 | 1) => {
                matches!(*lead, [] | [_] | [_, 1])
                    && lead.first().is_none_or(|&len| len == 1 || len == batch)
                    && *rows >= queries
                    && *cols >= keys
            }
            (Some([lead @ .., TRIANGLE, TRIANGLE]), _) => matches!(lead, [] | [1] | [1, 1]),
            _ => false,
        };
        require!(
            fits,
            "`mask` has shape {:?}, but sparse mode {sparse_mode} needs one of {:?}",
            mask.map(|mask| mask.shape),
            if sparse_mode < 2 {
                [batch, 1, queries, keys]
            } else {
                [1, 1, TRIANGLE, TRIANGLE]
            }
        );
        let all = i64::from(i32::MAX);
        Ok(Attention {
            orders: [from, to],
            heads: [heads, key_heads],
            scale: scale as f32,
            query_lengths: lengths("query_lengths", query_lengths, batch, queries)?,
            key_lengths: lengths("key_lengths", key_lengths, batch, keys)?,
            band: match sparse_mode {
                0 | 4 if mask.is_some() => [before, after].map(|tokens| tokens.clamp(-all, all)),
                2 | 3 => [all, 0],
                _ => [all, all],
            },
            ends_meet: sparse_mode >= 3,
            reads_mask: sparse_mode < 2,
        })
    };
    let attention = check().map_err(|why| Refusal::Tiling(why.to_string()))?;
    let plan = Plan::with_optional(
        [out],
        [query, key, value],
        [mask],
        move |[out], [q, k, v], [mask]| {
            attention.run(
                [q, k, v, out],
                mask.filter(|_| attention.reads_mask).map(|mask| &**mask),
            )
        },
    );
    Ok(plan.with_own_workspace())
}

/// The length of each item of a batch. One length serves for all.
fn lengths(
    name: &str,
    given: Option<&[i64]>,
    batch: usize,
    most: usize,
) -> Result<Vec<usize>, Refusal> {
    let Some(given @ [_, ..]) = given else {
        return Ok(vec![most; batch]);
    };
    let used = || given.iter().cycle().take(batch);
    require!(
        (given.len() == 1 || given.len() >= batch)
            && used().all(|len| (0..=most as i64).contains(len)),
        "`{name}` is {given:?}, but must have 1 or {batch} lengths from 0 to {most}"
    );
    Ok(used().map(|&len| len as usize).collect())
}

/// The order of the batch, the heads (N), the tokens (S) and a head's elements (D). H is N times D.
#[derive(Clone, Copy)]
enum Order {
    Bsh,
    Bsnd,
    Bnsd,
}

impl Order {
    /// The length and stride of B, N, S and D.
    fn axes(self, tensor: &Tensor, heads: usize) -> Option<[(usize, usize); 4]> {
        let axis = |index: usize| (tensor.shape[index], tensor.strides[index]);
        match (self, tensor.rank()) {
            (Self::Bnsd, 4) => Some([0, 1, 2, 3].map(axis)),
            (Self::Bsnd, 4) => Some([0, 2, 1, 3].map(axis)),
            (Self::Bsh, 3) if axis(2).0 % heads == 0 => {
                let (dim, step) = (axis(2).0 / heads, axis(2).1);
                Some([axis(0), (heads, dim * step), axis(1), (dim, step)])
            }
            _ => None,
        }
        .filter(|axes| axes[1].0 == heads)
    }

    fn shape(self, operand: Operand, heads: usize) -> Result<[usize; 4], Refusal> {
        let axes = self.axes(&operand, heads).ok_or_else(|| {
            Refusal::Invalid(format!(
                "`{}` has shape {:?}, which is not {heads} heads in this layout",
                operand.name, operand.shape
            ))
        })?;
        Ok(axes.map(|(len, _)| len))
    }
}

struct Attention {
    /// Of the inputs, and of the result.
    orders: [Order; 2],
    /// Of the queries, and of the keys.
    heads: [usize; 2],
    scale: f32,
    query_lengths: Vec<usize>,
    key_lengths: Vec<usize>,
    /// How many keys before and after its own a query sees.
    band: [i64; 2],
    /// Whether the last query's own key is the last, and not the first query's the first.
    ends_meet: bool,
    reads_mask: bool,
}
