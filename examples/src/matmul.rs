//! A linear layer on the cube cores: a tiled matmul with a bias and ReLU.

use ascend::kernel::{CubeElement, Finish, Matmul, Nd, Product, StoresAs};
use ascend::prelude::*;

use crate::{Outcome, exact, noise};

/// `y = relu(x w + bias)`, where `x` is `m` by `k` and `w` is `k` by `n`. `sizes` are `[m, n, k]`.
/// The sums are `f32`, and are rounded once.
#[kernel]
pub fn linear<T: CubeElement<Sum = f32>>(
    core: CubeCore,
    x: &Global<T>,
    w: &Global<T>,
    bias: &Global<f32>,
    y: &mut Global<T>,
    sizes: [usize; 3],
) where
    f32: StoresAs<T>,
{
    let [m, n, k] = sizes;
    let product = Product::new(Nd::dense(m, n), Nd::dense(m, k), Nd::dense(k, n))
        .finish(Finish::new().relu())
        .shared(core.block_index(), core.block_count());
    let pipe = core.pipe();
    Matmul::<T>::new(&pipe).run_with_bias(y, x, w, bias, 0, product);
}

/// Runs it on noise.
pub fn run<T: CubeElement<Sum = f32> + AnyFloat>(
    stream: &Stream,
    blocks: usize,
    sizes @ [m, n, k]: [usize; 3],
) -> ascend::Result<Outcome<T>>
where
    f32: StoresAs<T>,
{
    let (x, w, bias) = (
        noise::<T>(m * k, 1),
        noise::<T>(k * n, 2),
        noise::<f32>(n, 3),
    );
    let (inputs, mut y) = (
        (
            stream.upload(&x)?,
            stream.upload(&w)?,
            stream.upload(&bias)?,
        ),
        stream.zeros(m * n)?,
    );
    launch!(linear::<T><<<blocks, stream>>>(&inputs.0, &inputs.1, &inputs.2, &mut y, sizes))?;

    let (x, w) = (exact(&x), exact(&w));
    let mut reference = exact(&bias).repeat(m);
    for (sums, factors) in reference.chunks_mut(n).zip(x.chunks(k)) {
        for (factor, row) in factors.iter().zip(w.chunks(n)) {
            sums.iter_mut()
                .zip(row)
                .for_each(|(sum, w)| *sum += factor * w);
        }
    }
    reference.iter_mut().for_each(|sum| *sum = sum.max(0.0));
    // The sums spread by about this much, and cancel to any size below it.
    Ok(Outcome::new(
        stream.download(&y)?,
        &reference,
        5.0 * (k as f64).sqrt(),
    ))
}
