//! A quantised layer, with its queues written out: each instruction of the cube unit appears once.

use ascend::kernel::{A1, A2, B1, B2, Co1, Finish, Nd, Window};
use ascend::prelude::*;

use crate::{Outcome, noise};

/// The rows and columns of a tile of sums. They fill half of L0C.
const TILE: usize = 128;
/// The depth of its operands, each of which fills half of L0A or L0B.
const DEPTH: usize = 256;

/// `y = scale * x wᵀ`, where `x` is `m` by `k` and `w` is `n` by `k`. `sizes` are `[m, n, k]`. The
/// sums are exact, in `i32`.
#[kernel]
pub fn int8_matmul(
    core: CubeCore,
    x: &Global<i8>,
    w: &Global<i8>,
    y: &mut Global<f16>,
    sizes: [usize; 3],
    scale: f32,
) {
    let [m, n, k] = sizes;
    let (block, blocks, across) = (core.block_index(), core.block_count(), n.div_ceil(TILE));
    let pipe = core.pipe();
    let (a1, b1) = (
        pipe.queue::<A1, i8>(2, TILE, DEPTH),
        pipe.queue::<B1, i8>(2, TILE, DEPTH),
    );
    let (a2, b2) = (
        pipe.queue::<A2, i8>(2, TILE, DEPTH),
        pipe.queue::<B2, i8>(2, DEPTH, TILE),
    );
    let co1 = pipe.queue::<Co1, i32>(2, TILE, TILE);

    for tile in (block..m.div_ceil(TILE) * across).step_by(blocks) {
        let (row, col) = (tile / across * TILE, tile % across * TILE);
        let (rows, cols) = (TILE.min(m - row), TILE.min(n - col));
        let mut sums = co1.alloc();
        for at in (0..k).step_by(DEPTH) {
            let depth = DEPTH.min(k - at);
            a1.alloc()
                .load(x, Nd::dense(m, k).part(row, at, rows, depth))
                .enque();
            b1.alloc()
                .load(w, Nd::dense(n, k).part(col, at, cols, depth))
                .enque();
            a2.alloc()
                .load(&a1.deque(), Window::whole(rows, depth))
                .enque();
            b2.alloc()
                .load_transposed(&b1.deque(), Window::whole(cols, depth))
                .enque();
            if at == 0 {
                sums.mmad(&a2.deque(), &b2.deque(), [rows, cols, depth]);
            } else {
                sums.mmad_add(&a2.deque(), &b2.deque(), [rows, cols, depth]);
            }
        }
        sums.enque();
        let to = Nd::dense(m, n).part(row, col, rows, cols);
        co1.deque().store_to(y, to, Finish::new().scaled(scale));
    }
}

/// Runs it on noise.
pub fn run(
    stream: &Stream,
    blocks: usize,
    sizes @ [m, n, k]: [usize; 3],
) -> ascend::Result<Outcome<f16>> {
    let bytes = |len, seed| {
        Vec::from_iter(
            noise::<f32>(len, seed)
                .iter()
                .map(|x| (x * 32.0).floor() as i8),
        )
    };
    let (x, w, scale) = (bytes(m * k, 1), bytes(n * k, 2), 3.0 / 4096.0);
    let mut y = stream.zeros(m * n)?;
    launch!(int8_matmul<<<blocks, stream>>>(&stream.upload(&x)?, &stream.upload(&w)?, &mut y, sizes, scale))?;

    let dot = |x: &[i8], w: &[i8]| {
        x.iter()
            .zip(w)
            .map(|(&x, &w)| f64::from(x) * f64::from(w))
            .sum::<f64>()
    };
    let rows = x
        .chunks(k)
        .flat_map(|x| w.chunks(k).map(move |w| dot(x, w) * f64::from(scale)));
    Ok(Outcome::new(
        stream.download(&y)?,
        &Vec::from_iter(rows),
        1e-3,
    ))
}
