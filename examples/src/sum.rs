//! A reduction across blocks: each sums its own share, and adds that to the result atomically.

use ascend::kernel::{Queue, Tiles};
use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// The elements that a block takes at a time.
pub const TILE: usize = 4096;

/// Makes each of the `sums` that of the squares at its place in all `tiles` of `x`.
#[kernel(helper)]
pub fn add_squares(
    sums: &mut LocalTensor<f32>,
    xs: &Queue<VecIn, f32>,
    x: &Global<f32>,
    tiles: Tiles,
) {
    sums.duplicate(0.0, TILE);
    for tile in tiles {
        xs.alloc().load(x, tile).enque();
        let input = xs.deque();
        sums.add_product(&input, &input, tile.len());
    }
}

/// `total[0] += sum(x²)`. The blocks add in no fixed order, so the last digits can differ between runs.
#[kernel]
pub fn sum_of_squares(core: VectorCore, x: &Global<f32>, total: &mut Global<f32>) {
    let tiles = core.tiles(x.len(), TILE);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, TILE);
    let totals = pipe.queue::<VecOut, f32>(1, 1);
    let mut sums = pipe.buffer::<f32>(TILE);
    let mut work = pipe.buffer::<f32>(TILE / 16 + 64);

    add_squares(&mut sums, &xs, x, tiles);
    let mut share = totals.alloc();
    share.reduce_sum(&sums, &mut work, TILE);
    share.enque();
    totals.deque().store_add(total, 0..1);
}

/// Runs it on noise.
pub fn run(stream: &Stream, blocks: usize, len: usize) -> ascend::Result<Outcome<f32>> {
    let x = noise::<f32>(len, 1);
    let mut total = stream.zeros(1)?;
    launch!(sum_of_squares<<<blocks, stream>>>(&stream.upload(&x)?, &mut total))?;

    let reference = exact(&x).iter().map(|x| x * x).sum();
    Ok(Outcome::new(stream.download(&total)?, &[reference], 1.0))
}
