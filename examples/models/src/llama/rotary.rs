//! The rotary position embedding: angles from the host, and a kernel that turns the heads by them.

use std::f32::consts::TAU;
use std::ops::Range;

use ascend::prelude::*;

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
    /// For each position, the cosines and then the sines of a head's `pairs` angles. The angles are
    /// rounded to `f32`, as they were in training.
    pub(super) fn table(self, positions: Range<usize>, pairs: usize) -> Vec<f32> {
        let speeds: Vec<f32> = (0..pairs)
            .map(|pair| self.speed(pair as f32 / pairs as f32))
            .collect();
        let row = |position: usize| {
            let angles = speeds.iter().map(move |speed| position as f32 * speed);
            angles.clone().map(f32::cos).chain(angles.map(f32::sin))
        };
        positions.flat_map(row).collect()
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
    pub(super) scale: f32,
}

/// Turns each token's queries and keys in place, by its row of [`Rotary::table`].
#[kernel]
pub(super) fn rotate<T: AnyFloat>(
    core: VectorCore,
    heads: Heads,
    table: &Global<f32>,
    qkv: &mut Global<T>,
) {
    let n = heads.pairs;
    let rows = core.tiles(table.len(), 2 * n);
    let pipe = core.pipe();
    let angles = pipe.queue::<VecIn, f32>(2, n);
    let halves = pipe.queue::<VecIn, T>(2, n);
    let turned = pipe.queue::<VecOut, T>(2, n);
    let (mut x, mut y) = (pipe.buffer::<f32>(n), pipe.buffer::<f32>(n));
    let (mut sum, mut term) = (pipe.buffer::<f32>(n), pipe.buffer::<f32>(n));

    for row in rows {
        angles
            .alloc()
            .load(table, Tile::new(row.start(), n))
            .enque();
        let cos = angles.deque();
        angles
            .alloc()
            .load(table, Tile::new(row.start() + n, n))
            .enque();
        let sin = angles.deque();
        let token = row.start() * (heads.queries + 2 * heads.keys);

        for head in 0..heads.queries + heads.keys {
            let front = Tile::new(token + head * 2 * n, n);
            let back = front.offset(n);
            halves.alloc().load(qkv, front).enque();
            x.widen(&halves.deque(), n);
            halves.alloc().load(qkv, back).enque();
            y.widen(&halves.deque(), n);
            if head < heads.queries {
                x.mul_scalar_in_place(heads.scale, n);
                y.mul_scalar_in_place(heads.scale, n);
            }

            sum.mul(&x, &cos, n);
            term.mul(&y, &sin, n);
            sum.sub_in_place(&term, n);
            let mut out = turned.alloc();
            out.narrow(&sum, n);
            out.enque();
            turned.deque().store(qkv, front);

            sum.mul(&y, &cos, n);
            term.mul(&x, &sin, n);
            sum.add_in_place(&term, n);
            let mut out = turned.alloc();
            out.narrow(&sum, n);
            out.enque();
            turned.deque().store(qkv, back);
        }
    }
}
