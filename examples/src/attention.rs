//! Causal flash attention. A block's cube core multiplies tiles, and its two vector cores keep a
//! running softmax of half the rows each. The scores of all keys never exist at once.

use ascend::kernel::unit::{Fix, Mte3};
use ascend::kernel::{CrossFlag, CubePipe, Matmul, Nd, Pipe, Product, Rows, ViewMut};
use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// The queries and the keys of a tile. A row of scores is one repeat of the vector unit.
const TILE: usize = 64;
/// The queries of one vector core.
const HALF: usize = TILE / 2;
/// The widest head. It is the pitch of a tile of values.
const WIDTH: usize = 256;
/// The `f32`s in a data block.
const BLOCK: usize = 8;

/// The sizes of `q`, which is `[heads, queries, width]`, and of `k` and `v`, `[heads, keys, width]`.
/// The queries are those of the last keys, so there are no more of them.
#[kernel]
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// The number of heads.
    pub heads: usize,
    /// The number of queries of each.
    pub queries: usize,
    /// The number of keys of each.
    pub keys: usize,
    /// The elements of a query, a key or a value: at most 256.
    pub width: usize,
}

/// One tile of the queries of one head.
#[kernel]
#[derive(Clone, Copy)]
struct Job {
    /// Its first row of `q`.
    query: usize,
    rows: usize,
    /// The head's first row of `k` and `v`.
    key: usize,
    /// The keys that its first query sees. Each further query sees one more.
    seen: usize,
}

#[kernel]
impl Sizes {
    /// How many jobs this block has. Blocks take them in turn, since later ones are longer.
    fn jobs(self, team: Team) -> usize {
        let all = self.heads * self.queries.div_ceil(TILE);
        all.saturating_sub(team.block()).div_ceil(team.blocks())
    }

    fn job(self, team: Team, turn: usize) -> Job {
        let index = turn * team.blocks() + team.block();
        let (head, first) = (index % self.heads, index / self.heads * TILE);
        Job {
            query: head * self.queries + first,
            rows: (self.queries - first).min(TILE),
            key: head * self.keys,
            seen: self.keys - self.queries + first + 1,
        }
    }

    /// The distance between rows of values in a workspace and in the unified buffer.
    fn pitch(self) -> usize {
        self.width.next_multiple_of(BLOCK)
    }

    /// These rows of `q`, `k` or `v`.
    fn rows(self, first: usize, count: usize) -> Nd {
        Nd::new(first * self.width, count, self.width, self.width)
    }
}

#[kernel]
impl Job {
    /// The keys that its last query sees. Those after them are never multiplied.
    fn keys(self) -> usize {
        self.seen + self.rows - 1
    }
}

/// What the cores of a block tell each other for each tile of keys, in this order.
#[kernel]
#[derive(Clone, Copy)]
struct Flags<'k> {
    scored: CrossFlag<'k>,
    weighted: CrossFlag<'k>,
    mixed: CrossFlag<'k>,
}

/// `out = softmax(q kᵀ * scale + causal mask) v`. For each block, `scores` and `weights` have a tile,
/// and `mix` has 64 rows of 256.
#[kernel]
pub fn attention(
    core: MixedCore,
    team: Team,
    q: &Global<f16>,
    k: &Global<f16>,
    v: &Global<f16>,
    scores: &mut Global<f32>,
    weights: &mut Global<f16>,
    mix: &mut Global<f32>,
    out: &mut Global<f32>,
    sizes: Sizes,
    scale: f32,
) {
    assert!(sizes.width <= WIDTH && sizes.queries <= sizes.keys);
    let flags = Flags {
        scored: team.handover_flag(0),
        weighted: team.handover_flag(1),
        mixed: team.handover_flag(2),
    };
    match core {
        MixedCore::Cube(core) => {
            let pipe = core.pipe();
            multiply(&pipe, team, flags, q, k, v, scores, weights, mix, sizes);
        }
        MixedCore::Vector(core) => {
            let (first, pipe) = (core.sub_block_index() * HALF, core.pipe());
            weigh(
                &pipe, team, flags, scores, mix, weights, out, sizes, scale, first,
            );
        }
    }
}

/// The cube core's half.
#[kernel(helper)]
fn multiply(
    pipe: &CubePipe,
    team: Team,
    flags: Flags,
    q: &Global<f16>,
    k: &Global<f16>,
    v: &Global<f16>,
    scores: &mut Global<f32>,
    weights: &Global<f16>,
    mix: &mut Global<f32>,
    sizes: Sizes,
) {
    let (matmul, slot) = (Matmul::<f16>::new(pipe), team.block() * TILE);
    for turn in 0..sizes.jobs(team) {
        let job = sizes.job(team, turn);
        let queries = sizes.rows(job.query, job.rows);
        let mixed = Nd::new(slot * WIDTH, job.rows, sizes.width, sizes.pitch());
        for step in 0..job.keys().div_ceil(TILE) {
            let count = (job.keys() - step * TILE).min(TILE);
            let keys = sizes.rows(job.key + step * TILE, count);
            let tile = Nd::new(slot * TILE, job.rows, count, TILE);
            matmul.run(scores, q, k, Product::transposed(tile, queries, keys));
            pipe.signal::<Fix>(flags.scored);
            pipe.wait_for(flags.weighted);
            matmul.run(mix, weights, v, Product::new(mixed, tile, keys));
            pipe.signal::<Fix>(flags.mixed);
        }
    }
}

/// A vector core's half: the rows of each job from `first` on. With no rows, it still keeps step.
#[kernel(helper)]
fn weigh(
    pipe: &Pipe,
    team: Team,
    flags: Flags,
    scores: &Global<f32>,
    mix: &Global<f32>,
    weights: &mut Global<f16>,
    out: &mut Global<f32>,
    sizes: Sizes,
    scale: f32,
    first: usize,
) {
    let (slot, pitch) = (team.block() * TILE, sizes.pitch());
    let loads = pipe.queue::<VecIn, f32>(1, HALF * WIDTH);
    let halves = pipe.queue::<VecOut, f16>(1, HALF * TILE);
    let results = pipe.queue::<VecOut, f32>(1, HALF * WIDTH);
    let mut softmax = Softmax::new(pipe);
    for turn in 0..sizes.jobs(team) {
        let job = sizes.job(team, turn);
        let rows = job.rows.saturating_sub(first).min(HALF);
        let tile = Tile::new((slot + first) * TILE, rows * TILE);
        let mixed = Tile::new(slot * WIDTH + first * pitch, rows * pitch);
        let mut sums = results.alloc();
        sums.duplicate(0.0, mixed.len());
        softmax.start();
        for step in 0..job.keys().div_ceil(TILE) {
            pipe.wait_for(flags.scored);
            if rows > 0 {
                loads.alloc().load(scores, tile).enque();
                let mut part = loads.deque();
                part.mul_scalar_in_place(scale, tile.len());
                hide_later_keys(&mut part, rows, job.seen + first, step * TILE);
                softmax.advance(&mut part, rows);
                let mut narrow = halves.alloc();
                narrow.narrow(&part, tile.len());
                narrow.enque();
                halves.deque().store(weights, tile);
            }
            // That store follows this core's last load of `mix`, so the cube core may rewrite it.
            pipe.signal::<Mte3>(flags.weighted);
            pipe.wait_for(flags.mixed);
            if rows > 0 {
                loads.alloc().load(mix, mixed).enque();
                softmax.rescale(&mut sums, rows, pitch);
                sums.add_in_place(&loads.deque(), mixed.len());
            }
        }
        if rows > 0 {
            softmax.finish(&mut sums, rows, pitch);
            sums.enque();
            let (start, width) = ((job.query + first) * sizes.width, sizes.width);
            results
                .deque()
                .store_rows(out, Rows::new(start, rows, width, width));
        }
    }
}

/// The first row sees `seen` keys, and the tile starts with the key `start`.
#[kernel(helper)]
fn hide_later_keys(scores: &mut LocalTensor<f32>, rows: usize, seen: usize, start: usize) {
    for row in 0..rows {
        let visible = (seen + row).saturating_sub(start);
        if visible < TILE {
            let mut line = scores.slice_mut(Tile::new(row * TILE, TILE));
            let hidden = Repeats::new(1).mask(u64::MAX << visible, 0);
            line.duplicate(f32::NEG_INFINITY, hidden);
        }
    }
}

/// A softmax that sees its rows a tile at a time. All but `spread` have an element for each row.
#[kernel]
struct Softmax<'k> {
    /// The greatest score so far.
    peak: ViewMut<'k, f32>,
    /// The sum of the weights so far, which are relative to `peak`.
    total: ViewMut<'k, f32>,
    /// What the sums of the earlier tiles have to be multiplied by.
    factor: ViewMut<'k, f32>,
    of_tile: ViewMut<'k, f32>,
    /// A data block full of one number for each row.
    spread: ViewMut<'k, f32>,
}

#[kernel]
impl<'k> Softmax<'k> {
    fn new(pipe: &Pipe<'k>) -> Self {
        Self {
            peak: pipe.buffer(HALF),
            total: pipe.buffer(HALF),
            factor: pipe.buffer(HALF),
            of_tile: pipe.buffer(HALF),
            spread: pipe.buffer(HALF * BLOCK),
        }
    }

    fn start(&mut self) {
        self.peak.duplicate(f32::MIN, HALF);
        self.total.duplicate(0.0, HALF);
        self.factor.duplicate(0.0, HALF);
    }

    /// Turns a tile of scores into weights.
    fn advance(&mut self, scores: &mut LocalTensor<f32>, rows: usize) {
        self.of_tile.repeat_max(scores, Repeats::new(rows));
        self.of_tile.max_in_place(&self.peak, rows);
        self.factor.sub(&self.peak, &self.of_tile, rows);
        self.factor.exp_in_place(rows);
        self.peak.max_in_place(&self.of_tile, rows);

        self.spread.broadcast(&self.peak, rows);
        scores.sub_in_place(&self.spread, Repeats::new(rows).b(0, 1));
        scores.exp_in_place(rows * TILE);
        self.of_tile.repeat_sum(scores, Repeats::new(rows));
        self.total
            .mul_add_in_place(&self.factor, &self.of_tile, rows);
    }

    /// Multiplies each row of `sums` by its factor.
    fn rescale(&mut self, sums: &mut LocalTensor<f32>, rows: usize, pitch: usize) {
        self.spread.broadcast(&self.factor, rows);
        for part in 0..pitch.div_ceil(TILE) {
            let each = Repeats::new(rows).lanes((pitch - part * TILE).min(TILE));
            let each = each.dst(1, pitch / BLOCK).a(1, pitch / BLOCK).b(0, 1);
            let mut columns = sums.slice_mut(part * TILE..rows * pitch);
            columns.mul_in_place(&self.spread, each);
        }
    }

    /// Divides each row of `sums` by its total.
    fn finish(&mut self, sums: &mut LocalTensor<f32>, rows: usize, pitch: usize) {
        self.factor.duplicate(1.0, rows);
        self.factor.div_in_place(&self.total, rows);
        self.rescale(sums, rows, pitch);
    }
}

/// Runs it on noise.
pub fn run(stream: &Stream, blocks: usize, sizes: Sizes) -> ascend::Result<Outcome<f32>> {
    let Sizes {
        heads,
        queries,
        keys,
        width,
    } = sizes;
    let [q, k, v] = [(queries, 1), (keys, 2), (keys, 3)]
        .map(|(rows, seed)| noise::<f16>(heads * rows * width, seed));
    let scale = 0.5 / (width as f32).sqrt();
    let mut scores = stream.zeros(blocks * TILE * TILE)?;
    let mut weights = stream.zeros(blocks * TILE * TILE)?;
    let mut mix = stream.zeros(blocks * TILE * WIDTH)?;
    let mut out = stream.zeros(q.len())?;
    launch!(attention<<<blocks, stream>>>(
        &stream.upload(&q)?, &stream.upload(&k)?, &stream.upload(&v)?,
        &mut scores, &mut weights, &mut mix, &mut out, sizes, scale,
    ))?;

    let [q, k, v] = [&q, &k, &v].map(|values| exact(values));
    let mut reference = Vec::new();
    for (row, query) in q.chunks(width).enumerate() {
        let first = row / queries * keys * width;
        let seen = first..first + (keys - queries + row % queries + 1) * width;
        let score = |key: &[f64]| key.iter().zip(query).map(|(a, b)| a * b).sum::<f64>();
        let weight = |key| (score(key) * f64::from(scale)).exp();
        let weights = Vec::from_iter(k[seen.clone()].chunks(width).map(weight));
        let total: f64 = weights.iter().sum();
        reference.extend((0..width).map(|column| {
            let values = v[seen.clone()].iter().skip(column).step_by(width);
            values.zip(&weights).map(|(a, b)| a * b).sum::<f64>() / total
        }));
    }
    Ok(Outcome::new(stream.download(&out)?, &reference, 1.0))
}
