//! One kernel with one buffer in each queue or with two, to see in the pipeline view what the second gains.

use ascend::pipeline::Pipeline;
use ascend::prelude::*;

const BLOCKS: usize = 8;

// ANCHOR: kernel
const TILE: usize = 4096;

/// `y = x / (1 + exp(-x))`
#[kernel]
pub fn silu(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>, buffers: usize) {
    let tiles = core.tiles(x.len(), TILE);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(buffers, TILE);
    let ys = pipe.queue::<VecOut, f32>(buffers, TILE);
    let mut work = pipe.buffer::<f32>(TILE);
    for tile in tiles {
        xs.alloc().load(x, tile).enque();
        let (input, mut output) = (xs.deque(), ys.alloc());
        work.mul_scalar(&input, -1.0, tile.len());
        work.exp_in_place(tile.len());
        work.add_scalar_in_place(1.0, tile.len());
        output.div(&input, &work, tile.len());
        output.enque();
        ys.deque().store(y, tile);
    }
}
// ANCHOR_END: kernel

/// The pipeline of a block that has so many tiles.
pub fn pipeline(device: &Device, buffers: usize, tiles: usize) -> ascend::Result<Pipeline> {
    let (stream, len) = (device.stream()?, BLOCKS * tiles * TILE);
    let (x, mut y) = (stream.zeros(len)?, stream.zeros(len)?);
    device.pipeline(|| launch!(silu<<<BLOCKS, &stream>>>(&x, &mut y, buffers)))
}
