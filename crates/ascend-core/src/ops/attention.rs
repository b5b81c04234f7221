//! Fused attention. Scores exist only for one block of queries at a time, and stay in `f32`.

use std::ffi::CStr;
use std::ops::Range;

use super::floats::Sheet;
use super::matmul::multiply_here;
use super::matrix::Matrix;
use super::operand::require;
use super::walk::try_split;
use super::{Operand, Plan, Planned, Refusal, Tensor};
use crate::DType::*;
use crate::simd::rows::{self, Rows};
use crate::{Fault, simd};

/// The side of the triangular mask that sparse modes 2 to 4 take.
const TRIANGLE: usize = 2048;
/// The most queries of a block, and the most scores of one that has more than the fewest.
const BLOCK: (usize, usize) = (96, 1 << 17);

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

impl Attention {
    /// The keys that a query of one item may see, but for the mask.
    fn window(&self, item: usize, query: usize) -> Range<usize> {
        let (queries, keys) = (
            self.query_lengths[item] as i64,
            self.key_lengths[item] as i64,
        );
        let own = query as i64 + if self.ends_meet { keys - queries } else { 0 };
        let end = if (query as i64) < queries {
            (own + self.band[1] + 1).clamp(0, keys)
        } else {
            0
        };
        (own - self.band[0]).clamp(0, end) as usize..end as usize
    }

    fn run(&self, tensors: [&Tensor; 4], mask: Option<&Tensor>) -> Result<(), Fault> {
        let ([from, to], [heads, key_heads]) = (self.orders, self.heads);
        let layouts = [
            (from, heads),
            (from, key_heads),
            (from, key_heads),
            (to, heads),
        ];
        let axes: [_; 4] = std::array::from_fn(|i| {
            layouts[i]
                .0
                .axes(tensors[i], layouts[i].1)
                .expect("phase one has checked")
        });
        let [batch, _, queries, dim] = axes[0].map(|(len, _)| len);
        let longest = self.key_lengths.iter().copied().max().unwrap_or(0);

        // The rows of a block are tokens of one head, or with one token the heads of a group.
        let group = heads / key_heads;
        let (row_axis, rows, sets) = match queries {
            1 => (1, group, key_heads),
            _ => (2, queries, heads),
        };
        let most = (BLOCK.1 / longest.max(1))
            .clamp(BLOCK.0 / 2, BLOCK.0)
            .min(rows);
        let blocks = rows.div_ceil(most);
        let matrix = |i: usize, item: usize, head: usize, row_axis: usize, rows: usize| {
            let (axes, Tensor { data, dtype, .. }) = (axes[i], *tensors[i]);
            let data = data.wrapping_add((item * axes[0].1 + head * axes[1].1) * dtype.size());
            Matrix {
                data,
                dtype,
                shape: [rows, dim],
                strides: [axes[row_axis].1, axes[3].1],
            }
        };

        try_split(
            batch * sets * blocks,
            (most + 8) * longest * dim / 8,
            |units| {
                let padded = longest.next_multiple_of(simd::LANES);
                let mut sheet = Sheet::new(padded + most * (dim + longest))?;
                for unit in units {
                    let (item, head) =
                        (unit / blocks / sets, unit / blocks % sets * (heads / sets));
                    let first = unit % blocks * most;
                    let [q, out] = [0, 3].map(|i| {
                        matrix(i, item, head, row_axis, rows).block([first, 0], [most, dim])
                    });
                    let [k, v] =
                        [1, 2].map(|i| matrix(i, item, head / group, 2, self.key_lengths[item]));
                    let sight = |row: usize| {
                        let query = if queries == 1 { 0 } else { first + row };
                        Sight::new(self.window(item, query), mask, item, query)
                    };
                    // SAFETY: the matrices are parts of the views, and no two units share one of `out`.
                    unsafe { attend(out, [q, k, v], self.scale, sight, padded, sheet.values())? };
                }
                Ok(())
            },
        )
    }
}

/// The keys that one query sees.
struct Sight {
    keys: Range<usize>,
    /// Its row of the mask.
    hidden: Option<Matrix>,
}

impl Sight {
    fn new(keys: Range<usize>, mask: Option<&Tensor>, item: usize, query: usize) -> Self {
        let hidden = mask.map(|mask| {
            let item = if mask.rank() > 2 && mask.shape[0] > 1 {
                item
            } else {
                0
            };
            let data = mask.data.wrapping_add(item * mask.strides[0]);
            Matrix {
                data,
                ..Matrix::last_two(mask)
            }
            .block([query, 0], [1, keys.end])
        });
        Self { keys, hidden }
    }

    /// The mask's flags for `keys`, as a dense row in `spare`.
    ///
    /// # Safety
    /// The row of the mask must be valid.
    unsafe fn flags<'a>(&self, keys: Range<usize>, spare: &'a mut [f32]) -> Option<&'a [u8]> {
        let hidden = self.hidden.filter(|_| !keys.is_empty())?;
        let flags: &mut [u8] = &mut bytemuck::cast_slice_mut(spare)[..keys.len()];
        let dense = Matrix::dense(flags.as_mut_ptr(), hidden.dtype, [1, keys.len()]);
        // SAFETY: the caller's promise, and a flag is a byte.
        unsafe { dense.assign(&hidden.block([0, keys.start], dense.shape)) };
        Some(flags)
    }

    /// One past the last key that it sees, or 0.
    ///
    /// # Safety
    /// As for [`Self::flags`].
    unsafe fn end(&self, spare: &mut [f32]) -> usize {
        // SAFETY: the caller's promise.
        let Some(flags) = (unsafe { self.flags(self.keys.clone(), spare) }) else {
            return if self.keys.is_empty() {
                0
            } else {
                self.keys.end
            };
        };
        let (_, chunks) = flags.as_rchunks::<32>();
        let is_hidden = |chunk: &&[u8; 32]| chunk.iter().fold(true, |all, &flag| all & (flag != 0));
        let rest = flags.len() - 32 * chunks.iter().rev().take_while(is_hidden).count();
        let last = flags[..rest].iter().rposition(|&flag| flag == 0);
        last.map_or(0, |last| self.keys.start + last + 1)
    }
}

/// One block of queries.
///
/// # Safety
/// The matrices and the rows of the mask must be valid, and `out` must share no element with them.
/// `room` must hold `padded` elements, which are whole blocks for a row of scores, then `q` and its
/// scores.
unsafe fn attend(
    out: Matrix,
    [q, k, v]: [Matrix; 3],
    scale: f32,
    sight: impl Fn(usize) -> Sight,
    padded: usize,
    room: &mut [f32],
) -> Result<(), Fault> {
    let ([rows, dim], (spare, room)) = (q.shape, room.split_at_mut(padded));
    let (scaled, scores) = room.split_at_mut(rows * dim);
    let dense =
        |values: &mut [f32], cols| Matrix::dense(values.as_mut_ptr().cast(), F32, [rows, cols]);
    // SAFETY: the caller's promise, and the slices hold the dense matrices.
    unsafe {
        // Keys that no query of the block sees are not read, which halves the work of a causal mask.
        let mut ends = [0; BLOCK.0];
        (0..rows).for_each(|row| ends[row] = sight(row).end(spare));
        let len = ends[..rows].iter().copied().max().unwrap_or(0);
        if len == 0 {
            scaled.fill(0.0);
            out.assign(&dense(scaled, dim));
            return Ok(());
        }
        let ([k, v], scores) = (
            [k, v].map(|all| all.block([0, 0], [len, dim])),
            &mut scores[..rows * len],
        );

        dense(scaled, dim).assign(&q);
        scaled.iter_mut().for_each(|x| *x *= scale);
        multiply_here(dense(scores, len), dense(scaled, dim), k.transposed())?;
        for (row, scores) in scores.chunks_mut(len).enumerate() {
            let sight = sight(row);
            let (start, end) = (sight.keys.start.min(ends[row]), ends[row]);
            scores[..start].fill(0.0);
            scores[end..].fill(0.0);
            let seen = &mut scores[start..end];
            if seen.is_empty() {
                continue;
            }
            if let Some(flags) = sight.flags(start..end, spare) {
                simd::vectorized(
                    #[inline(always)]
                    || {
                        for (score, &flag) in seen.iter_mut().zip(flags) {
                            *score = if flag == 0 { *score } else { f32::NEG_INFINITY };
                        }
                    },
                );
            }
            let (len, start) = (seen.len(), seen.as_mut_ptr().cast::<u8>());
            rows::softmax(
                start,
                Rows {
                    start,
                    dtype: F32,
                    count: 1,
                    len,
                },
                spare.as_mut_ptr(),
            );
        }
        multiply_here(out, dense(scores, len), v)
    }
}
