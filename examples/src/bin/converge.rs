//! Solves `A x = b` by Jacobi's method, in a loop that the device runs until it has converged.

use ascend::prelude::*;
use ascend::{Flow, Result};

const N: usize = 64;
const TOLERANCE: f32 = 1e-5;
const MAX_PASSES: i32 = 1000;
/// `A` has this on its diagonal, and -1 beside it: the heat in a rod that also loses some to the air.
const DIAGONAL: f32 = 2.5;

/// The solution so far, its largest residual, and the passes that it took.
type State = (Tensor<f32>, Tensor<f32>, Tensor<i32>);

fn solve(on: &Flow, a: &Tensor<f32>, b: &Tensor<f32>) -> Result<State> {
    let start = (
        Tensor::zeros(on, &[N, 1])?,
        ops::full(on, f32::MAX, &[])?,
        Tensor::zeros(on, &[])?,
    );
    let goes_on = |on: &Flow, (_, error, passes): &State| {
        let is_far = ops::gt_scalar(on, error, TOLERANCE)?;
        ops::logical_and(on, &is_far, &ops::lt_scalar(on, passes, MAX_PASSES)?)
    };
    on.while_loop(start, goes_on, |on, (mut x, _, passes)| {
        let residual = ops::sub(on, b, &ops::matmul(on, a, &x)?)?;
        ops::add_assign(on, &mut x, &ops::div_scalar(on, &residual, DIAGONAL)?)?;
        let error = ops::max(on, &ops::abs(on, &residual)?, &[])?;
        Ok((x, error, ops::add_scalar(on, &passes, 1)?))
    })
}

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let stream = device.stream()?;
    let entry = |index: usize| match (index / N).abs_diff(index % N) {
        0 => DIAGONAL,
        1 => -1.0,
        _ => 0.0,
    };
    let matrix: Vec<f32> = (0..N * N).map(entry).collect();
    let a = Tensor::from_slice(&stream, &matrix, &[N, N])?;
    let mut graph =
        device.build_graph(Tensor::zeros(&stream, &[N, 1])?, |on, b| solve(on, &a, b))?;

    // One graph serves any right-hand side, and each takes the passes that it needs.
    println!("device: {device}");
    for (name, waves) in [("smooth", 1.0), ("rough", 20.0)] {
        let exact: Vec<f32> = (0..N).map(|i| (waves * i as f32 / 20.0).sin()).collect();
        let dot = |row: &[f32]| row.iter().zip(&exact).map(|(a, x)| a * x).sum();
        stream.memcpy(
            graph.inputs_mut(),
            &matrix.chunks(N).map(dot).collect::<Vec<f32>>(),
        )?;

        let (x, _, passes) = graph.replay(&stream)?;
        let errors = x
            .to_vec(&stream)?
            .into_iter()
            .zip(&exact)
            .map(|(x, exact)| (x - exact).abs());
        let (passes, error) = (
            passes.to_vec(&stream)?[0],
            errors.max_by(f32::total_cmp).unwrap_or(0.0),
        );
        println!("{name}: {passes} passes, largest error {error:.1e}");
    }
    Ok(())
}
