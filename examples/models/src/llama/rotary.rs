//! The rotary position embedding: angles from the host, and a kernel that turns the heads by them.

use std::f32::consts::TAU;
use std::ops::Range;

use ascend::kernel::Rows;
use ascend::prelude::*;

use super::Config;

/// With longer heads, the kernel's buffers would not fit a core.
pub(super) const MAX_HEAD_DIM: usize = 4096;

/// How fast each pair of a head's elements turns.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rotary {
    pub(super) theta: f32,
    pub(super) scaling: Scaling,
}

/// How a model stretches the context that it was trained on.
#[derive(Clone, Copy, Debug)]
pub(super) enum Scaling {
    None,
    Linear {
        factor: f32,
    },
    /// Slows the pairs that turn fewer than `low` times in that context, keeps those that turn more
    /// than `high` times, and blends between.
    Llama3 {
        factor: f32,
        low: f32,
        high: f32,
        trained_context: f32,
    },
}

impl Rotary {
    /// For each position, the cosines and then the sines of the angles of the heads that are turned
    /// together. The angles are rounded to `f32`, as they were in training.
    pub(super) fn table(self, positions: Range<usize>, heads: Heads) -> Vec<f32> {
        let pairs = heads.pairs;
        let speeds: Vec<f32> = (0..pairs)
            .map(|pair| self.speed(pair as f32 / pairs as f32))
            .collect();
        let mut table = Vec::with_capacity(positions.len() * heads.table_width());
        for position in positions {
            for function in [f32::cos, f32::sin] {
                let head = table.len()..table.len() + pairs;
                table.extend(speeds.iter().map(|speed| function(position as f32 * speed)));
                (1..heads.together).for_each(|_| table.extend_from_within(head.clone()));
            }
        }
        table
    }

    fn speed(self, place: f32) -> f32 {
        let speed = 1.0 / self.theta.powf(place);
        match self.scaling {
            Scaling::None => speed,
            Scaling::Linear { factor } => speed / factor,
            Scaling::Llama3 {
                factor,
                low,
                high,
                trained_context,
            } => {
                let kept = ((trained_context * speed / TAU - low) / (high - low)).clamp(0.0, 1.0);
                (1.0 - kept) * speed / factor + kept * speed
            }
        }
    }
}

/// The heads of one token: first the queries, then the keys, then as many values.
#[kernel]
#[derive(Clone, Copy)]
pub(super) struct Heads {
    pub(super) queries: usize,
    pub(super) keys: usize,
    /// Half the length of a head. Element `i` is paired with `i + pairs`.
    pub(super) pairs: usize,
    /// What the queries are multiplied by as well.
    scale: f32,
    /// So many heads are turned by each instruction.
    together: usize,
}

impl Heads {
    pub(super) fn new(config: &Config) -> Self {
        let (queries, keys, head_dim) = (config.query_heads, config.kv_heads, config.head_dim);
        // In a core, the halves follow each other without gaps only if they are whole data blocks.
        let fitting = if head_dim % 32 == 0 {
            MAX_HEAD_DIM / head_dim
        } else {
            1
        };
        Self {
            queries,
            keys,
            pairs: head_dim / 2,
            scale: 1.0 / (head_dim as f32).sqrt(),
            together: fitting.min(queries + keys),
        }
    }

    /// The length of a row of [`Rotary::table`].
    pub(super) fn table_width(self) -> usize {
        2 * self.together * self.pairs
    }
}

/// Turns each token's queries and keys in place, by its row of [`Rotary::table`].
#[kernel]
pub(super) fn rotate<T: AnyFloat>(
    core: VectorCore,
    heads: Heads,
    table: &Global<f32>,
    qkv: &mut Global<T>,
) {
    let (pairs, all) = (heads.pairs, heads.queries + heads.keys);
    let most = heads.together * pairs;
    let rows = core.tiles(table.len(), 2 * most);
    let pipe = core.pipe();
    let angles = pipe.queue::<VecIn, f32>(2, most);
    let halves = pipe.queue::<VecIn, T>(2, most);
    let turned = pipe.queue::<VecOut, T>(2, most);
    let (mut x, mut y) = (pipe.buffer::<f32>(most), pipe.buffer::<f32>(most));
    let (mut sum, mut term) = (pipe.buffer::<f32>(most), pipe.buffer::<f32>(most));

    for row in rows {
        let cosines = Tile::new(row.start(), most);
        angles.alloc().load(table, cosines).enque();
        let cos = angles.deque();
        angles.alloc().load(table, cosines.offset(most)).enque();
        let sin = angles.deque();
        let token = row.start() / heads.together * (all + heads.keys);

        for step in 0..all.div_ceil(heads.together) {
            let head = step * heads.together;
            let (start, count) = (token + head * 2 * pairs, heads.together.min(all - head));
            let n = count * pairs;
            // Only a single run may have any length on every chip.
            for half in 0..2usize {
                let first = start + half * pairs;
                if count == 1 {
                    halves.alloc().load(qkv, Tile::new(first, n)).enque();
                } else {
                    halves
                        .alloc()
                        .load_rows(qkv, Rows::new(first, count, pairs, 2 * pairs))
                        .enque();
                }
                if half == 0 {
                    x.widen(&halves.deque(), n);
                } else {
                    y.widen(&halves.deque(), n);
                }
            }
            if head < heads.queries {
                let scaled = n.min((heads.queries - head) * pairs);
                x.mul_scalar_in_place(heads.scale, scaled);
                y.mul_scalar_in_place(heads.scale, scaled);
            }

            for half in 0..2usize {
                if half == 0 {
                    sum.mul(&x, &cos, n);
                    term.mul(&y, &sin, n);
                    sum.sub_in_place(&term, n);
                } else {
                    sum.mul(&y, &cos, n);
                    term.mul(&x, &sin, n);
                    sum.add_in_place(&term, n);
                }
                let mut out = turned.alloc();
                out.narrow(&sum, n);
                out.enque();
                let first = start + half * pairs;
                if count == 1 {
                    turned.deque().store(qkv, Tile::new(first, n));
                } else {
                    turned
                        .deque()
                        .store_rows(qkv, Rows::new(first, count, pairs, 2 * pairs));
                }
            }
        }
    }
}
