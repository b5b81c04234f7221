//! Kernels. Each runs as Rust and as its generated Ascend C, with equal bits.

mod ai_cpu;
mod checks;
mod chips;
mod cube;
mod cxx;
mod elementwise;
mod examples;
mod faults;
mod frees;
mod functions;
mod language;
mod launch;
mod loads;
mod names;
mod printing;
mod properties;
mod scalars;
mod source;
mod vector;
mod workspace;

use ascend::kernel::{KernelElement, Pipe};
use ascend::prelude::*;

/// `file:line` of the line of `text` that ends with this comment.
fn place(file: &str, text: &str, comment: &str) -> String {
    let index = text
        .lines()
        .position(|line| line.ends_with(&format!("// {comment}")));
    format!("{file}:{}", index.expect(comment) + 1)
}

#[kernel]
fn add<T: VectorFloat>(core: VectorCore, x: &Global<T>, y: &Global<T>, z: &mut Global<T>) {
    const TILE: usize = 2048;
    let tiles = core.tiles(z.len(), TILE);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, T>(2, TILE);
    let ys = pipe.queue::<VecIn, T>(2, TILE);
    let zs = pipe.queue::<VecOut, T>(2, TILE);
    for tile in tiles {
        xs.alloc().load(x, tile).enque();
        ys.alloc().load(y, tile).enque();
        let (a, b) = (xs.deque(), ys.deque());
        let mut c = zs.alloc();
        c.add(&a, &b, tile.len());
        c.enque();
        zs.deque().store(z, tile);
    }
}

/// Writes scalars to the start of `out`.
#[kernel(helper)]
fn emit<T: KernelElement, const N: usize>(pipe: &Pipe, values: [T; N], out: &mut Global<T>) {
    let queue = pipe.queue::<VecOut, T>(1, N);
    let mut tensor = queue.alloc();
    for index in 0..values.len() {
        tensor.set(index, values[index]);
    }
    tensor.enque();
    queue.deque().store(out, 0..N);
}

/// Values between -4 and 4 that use all of an `f32`'s digits.
fn noise(len: usize, seed: u32) -> Vec<f32> {
    let value =
        |index: u32| (index + seed).wrapping_mul(2_654_435_761) as i32 as f32 / (1 << 29) as f32;
    (0..len as u32).map(value).collect()
}
