//! Computes attention. Scores exist only for one block of queries at a time, and stay in `f32`.

use std::ops::Range;

use super::Attention;
use crate::DType::F32;
use crate::ops::Tensor;
use crate::ops::floats::Sheet;
use crate::ops::matmul::multiply_here;
use crate::ops::matrix::Matrix;
use crate::ops::walk::try_split;
use crate::simd::rows::{self, Rows};
use crate::{Fault, simd};

/// The most queries of a block, and the most scores of one that has more than the fewest.
const BLOCK: (usize, usize) = (96, 1 << 17);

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

    pub(super) fn run(&self, tensors: [&Tensor; 4], mask: Option<&Tensor>) -> Result<(), Fault> {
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
