//! Softmax over the rows of a matrix: a double-buffered pipeline, with two reductions for each row.

use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// `y[row] = softmax(x[row])`. A row lies in the unified buffer whole, so on an Atlas A2 it has at
/// most 11,500 elements.
#[kernel]
pub fn softmax(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>, width: usize) {
    let rows = core.tiles(x.len(), width);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, width);
    let ys = pipe.queue::<VecOut, f32>(2, width);
    let mut work = pipe.buffer::<f32>(width / 16 + 72);
    for row in rows {
        xs.alloc().load(x, row).enque();
        let mut result = ys.alloc();
        result.softmax(&xs.deque(), &mut work, row.len());
        result.enque();
        ys.deque().store(y, row);
    }
}

/// Runs it on noise.
pub fn run(
    stream: &Stream,
    blocks: usize,
    [rows, width]: [usize; 2],
) -> ascend::Result<Outcome<f32>> {
    let x = noise::<f32>(rows * width, 1);
    let mut y = stream.zeros(x.len())?;
    launch!(softmax<<<blocks, stream>>>(&stream.upload(&x)?, &mut y, width))?;

    let mut reference = exact(&x);
    for row in reference.chunks_mut(width) {
        let sum: f64 = row.iter().map(|x| x.exp()).sum();
        row.iter_mut().for_each(|x| *x = x.exp() / sum);
    }
    Ok(Outcome::new(stream.download(&y)?, &reference, 0.0))
}
