//! The first half of a batch of LoRA adapters: each token is multiplied by the matrix that its own
//! index picks. It shows a tiling struct, an index that is read from memory, and a loop over chunks.

use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// The sizes of a launch.
#[kernel]
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The elements of a token.
    pub hidden: usize,
    /// The rows of an adapter's matrix.
    pub rank: usize,
    /// The elements of a token that are in the unified buffer at once.
    pub chunk: usize,
}

/// `y[token] = scale * matrices[adapters[token]] @ x[token]`, or zeros where the index is negative. An
/// index past the last matrix is a fault, on a card too.
#[kernel]
pub fn shrink<T: AnyFloat>(
    core: VectorCore,
    x: &Global<T>,
    matrices: &Global<T>,
    adapters: &Global<i32>,
    y: &mut Global<f32>,
    scale: f32,
    tiling: Tiling,
) {
    let Tiling {
        hidden,
        rank,
        chunk,
    } = tiling;
    let tokens = core.tiles(adapters.len(), 1);
    let pipe = core.pipe();
    let inputs = pipe.queue::<VecIn, T>(2, chunk);
    let outputs = pipe.queue::<VecOut, f32>(2, rank);
    let mut features = pipe.buffer::<f32>(chunk);
    let mut products = pipe.buffer::<f32>(chunk);
    let mut dot = pipe.buffer::<f32>(1);
    let mut work = pipe.buffer::<f32>(chunk / 16 + 64);

    for token in tokens {
        let (token, mut sums) = (token.start(), outputs.alloc());
        let adapter = adapters.get(token);
        sums.duplicate(0.0, rank);
        if adapter >= 0 {
            for start in (0..hidden).step_by(chunk) {
                let part = Tile::new(start, chunk.min(hidden - start));
                inputs.alloc().load(x, part.offset(token * hidden)).enque();
                features.widen(&inputs.deque(), part.len());
                for row in 0..rank {
                    let row_start = (adapter as usize * rank + row) * hidden;
                    inputs
                        .alloc()
                        .load(matrices, part.offset(row_start))
                        .enque();
                    products.widen(&inputs.deque(), part.len());
                    products.mul_in_place(&features, part.len());
                    dot.reduce_sum(&products, &mut work, part.len());
                    let sum = sums.get(row) + scale * dot.get(0);
                    sums.set(row, sum);
                }
            }
        }
        sums.enque();
        outputs.deque().store(y, Tile::new(token * rank, rank));
    }
}

/// Runs it on noise, with three adapters, and some tokens that have none.
pub fn run<T: AnyFloat>(
    stream: &Stream,
    blocks: usize,
    [tokens, hidden, rank]: [usize; 3],
) -> ascend::Result<Outcome<f32>> {
    let (x, matrices) = (
        noise::<T>(tokens * hidden, 1),
        noise::<T>(3 * rank * hidden, 2),
    );
    let adapters = Vec::from_iter([2, 0, -1, 1, 2].into_iter().cycle().take(tokens));
    let (scale, chunk) = (1.0 / (hidden as f32).sqrt(), hidden.min(4096));
    let mut y = stream.zeros(tokens * rank)?;
    launch!(shrink<<<blocks, stream>>>(
        &stream.upload(&x)?,
        &stream.upload(&matrices)?,
        &stream.upload(&adapters)?,
        &mut y,
        scale,
        Tiling { hidden, rank, chunk },
    ))?;

    let (x, matrices, mut reference) = (exact(&x), exact(&matrices), Vec::new());
    for (token, adapter) in x.chunks(hidden).zip(adapters) {
        let Ok(adapter) = usize::try_from(adapter) else {
            reference.extend(vec![0.0; rank]);
            continue;
        };
        let rows = matrices.chunks(hidden).skip(adapter * rank).take(rank);
        let dot = |row: &[f64]| row.iter().zip(token).map(|(a, b)| a * b).sum::<f64>();
        reference.extend(rows.map(|row| f64::from(scale) * dot(row)));
    }
    // The terms cancel, so an error is measured against a typical result.
    Ok(Outcome::new(stream.download(&y)?, &reference, 5.0))
}
