//! The new project that the `wait` rows build. It prints the seconds that a small layer's operators take.

use ascend::prelude::*;

#[kernel(elementwise)]
fn axpy(#[scalar] a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

fn main() -> ascend::Result<()> {
    let stream = &Device::mock()?.stream()?;
    let (x, mut y) = (stream.upload(&[1.0; 64])?, stream.zeros(64)?);
    launch!(axpy<<<1, stream>>>(2.0, &x, &x, &mut y))?;
    assert_eq!(stream.download(&y)?, [3.0; 64]);

    let (rows, width) = (64, 256);
    let x = ops::full(stream, 0.5f32, &[rows, width])?;
    let weight = ops::full(stream, 1.0 / 256.0, &[width, width])?;
    let layer = || {
        let hidden = ops::silu(stream, &ops::matmul(stream, &x, &weight)?)?;
        let gated = ops::mul(stream, &hidden, &ops::exp(stream, &x)?)?;
        ops::softmax(stream, &ops::add(stream, &gated, &x)?, 1)
    };
    let shares = layer()?.to_vec(stream)?;
    assert!(shares.iter().all(|it| (it * 256.0 - 1.0).abs() < 1e-5));

    let start = std::time::Instant::now();
    (0..500).try_for_each(|_| layer().map(drop))?;
    stream.synchronize()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}
