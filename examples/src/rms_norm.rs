//! RMS norm in any float type: one generic kernel that computes in `f32`, and keeps its weights in the
//! unified buffer.

use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// `y[row] = x[row] / sqrt(mean(x[row]²) + epsilon) * weight`.
#[kernel]
pub fn rms_norm<T: AnyFloat>(
    core: VectorCore,
    x: &Global<T>,
    weight: &Global<T>,
    y: &mut Global<T>,
    epsilon: f32,
) {
    let width = weight.len();
    let rows = core.tiles(x.len(), width);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, T>(2, width);
    let ys = pipe.queue::<VecOut, T>(2, width);
    let mut weights = pipe.buffer::<f32>(width);
    let mut wide = pipe.buffer::<f32>(width);
    let mut normed = pipe.buffer::<f32>(width);
    let mut work = pipe.buffer::<f32>(width / 16 + 72);

    xs.alloc().load(weight, 0..width).enque();
    weights.widen(&xs.deque(), width);
    for row in rows {
        xs.alloc().load(x, row).enque();
        wide.widen(&xs.deque(), width);
        normed.rms_norm(&wide, &weights, epsilon, &mut work, width);
        let mut result = ys.alloc();
        result.narrow(&normed, width);
        result.enque();
        ys.deque().store(y, row);
    }
}

/// Runs it on noise.
pub fn run<T: AnyFloat>(
    stream: &Stream,
    blocks: usize,
    [rows, width]: [usize; 2],
) -> ascend::Result<Outcome<T>> {
    const EPSILON: f32 = 1e-5;
    let (x, weight) = (noise::<T>(rows * width, 1), noise::<T>(width, 2));
    let mut y = stream.zeros(x.len())?;
    launch!(rms_norm<<<blocks, stream>>>(&stream.upload(&x)?, &stream.upload(&weight)?, &mut y, EPSILON))?;

    let (mut reference, weight) = (exact(&x), exact(&weight));
    for row in reference.chunks_mut(width) {
        let mean = row.iter().map(|x| x * x).sum::<f64>() / width as f64;
        let rms = (mean + f64::from(EPSILON)).sqrt();
        row.iter_mut()
            .zip(&weight)
            .for_each(|(x, weight)| *x *= weight / rms);
    }
    // Below the floor, `f16` has fewer digits.
    Ok(Outcome::new(stream.download(&y)?, &reference, 1e-4))
}
