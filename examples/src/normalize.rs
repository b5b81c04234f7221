//! A reduction over all cores, whose result each of them then uses: one launch, with one `sync_all`.

use ascend::prelude::*;

use crate::sum::{TILE, add_squares};
use crate::{Outcome, exact, noise};

/// The elements of `shares` for each block: one data block, the least that every chip stores alone.
pub const SLOT: usize = 8;

/// `y = x / |x|`. All cores add the shares in one order, so each run gives the same bits.
#[kernel]
pub fn normalize(
    core: VectorCore,
    team: Team,
    x: &Global<f32>,
    shares: &mut Global<f32>,
    y: &mut Global<f32>,
) {
    let tiles = core.tiles(x.len(), TILE);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, TILE);
    let ys = pipe.queue::<VecOut, f32>(2, TILE);
    let mut sums = pipe.buffer::<f32>(TILE);
    let mut work = pipe.buffer::<f32>(TILE / 16 + 64);

    add_squares(&mut sums, &xs, x, tiles);
    let mut share = ys.alloc();
    share.duplicate(0.0, SLOT);
    share.reduce_sum(&sums, &mut work, TILE);
    share.enque();
    ys.deque()
        .store(shares, Tile::new(team.block() * SLOT, SLOT));

    team.sync_all();

    let all = team.blocks() * SLOT;
    xs.alloc().load(shares, 0..all).enque();
    sums.reduce_sum(&xs.deque(), &mut work, all);
    sums.sqrt_in_place(1);
    let scale = 1.0 / sums.get(0);
    for tile in tiles {
        xs.alloc().load(x, tile).enque();
        let mut result = ys.alloc();
        result.mul_scalar(&xs.deque(), scale, tile.len());
        result.enque();
        ys.deque().store(y, tile);
    }
}

/// Runs it on noise.
pub fn run(stream: &Stream, blocks: usize, len: usize) -> ascend::Result<Outcome<f32>> {
    let x = noise::<f32>(len, 1);
    let (mut shares, mut y) = (stream.zeros(blocks * SLOT)?, stream.zeros(len)?);
    launch!(normalize<<<blocks, stream>>>(&stream.upload(&x)?, &mut shares, &mut y))?;

    let mut reference = exact(&x);
    let norm = reference.iter().map(|x| x * x).sum::<f64>().sqrt();
    reference.iter_mut().for_each(|x| *x /= norm);
    Ok(Outcome::new(stream.download(&y)?, &reference, 1e-30))
}
