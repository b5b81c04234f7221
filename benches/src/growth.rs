//! Ten times the work beside the work: the time and the peak memory for each item. A square law would
//! give a ratio of 0.1.

use std::time::Instant;

use anyhow::{Result, ensure};
use ascend::prelude::*;

use crate::Row;
use crate::measure::{Measurement, Unit, compare, per_step};
use crate::process::{self, Job, alone};

/// The larger job falls out of caches that the smaller fits in.
const TARGET: f64 = 0.5;
const PEER: &str = "a tenth of the items";
/// Memory comes in steps of about this many bytes, so less cannot be told from none.
const RESOLUTION: f64 = (128 << 10) as f64;

/// Each job, with the items of its smaller size.
macro_rules! jobs {
    ($($job:ident: $items:literal,)*) => {
        pub const JOBS: &[Job] = &[$((stringify!($job), |items| cost($job, items)),)*];

        pub const ROWS: &[Row] = &[
            $(Row {
                name: concat!(stringify!($job), "_time"),
                target: TARGET,
                measure: || time(stringify!($job), $items),
            },
            Row {
                name: concat!(stringify!($job), "_bytes"),
                target: TARGET,
                measure: || memory(stringify!($job), $items),
            },)*
            Row {
                name: "chain_plan",
                target: 0.9,
                measure: chain_as_plan,
            },
            Row {
                name: "chain_graph",
                target: 0.9,
                measure: chain_as_graph,
            },
        ];
    };
}

jobs! {
    streams: 190,
    turnover: 500,
    buffers: 10_000,
    tasks: 20_000,
    plan: 3_000,
    graph: 3_000,
    blocks: 6_500,
}

fn time(job: &str, items: usize) -> Result<Measurement> {
    let run = |items| move || Ok(alone(job, items)?[0] / items as f64);
    compare(3, run(10 * items), PEER, Some(run(items)))
}

fn memory(job: &str, items: usize) -> Result<Measurement> {
    let run = |items| anyhow::Ok(alone(job, items)?[1].max(RESOLUTION) / items as f64);
    Ok(Measurement {
        ours: run(10 * items)?,
        peer: Some(run(items)?),
        peer_name: PEER,
        unit: Unit::Cost("bytes"),
    })
}

/// The seconds and the bytes of a job, once a small one has started the threads and loaded the code.
fn cost(job: fn(usize) -> Result<()>, items: usize) -> Result<[f64; 2]> {
    job(4)?;
    let (before, start) = (process::memory("VmRSS:")?, Instant::now());
    job(items)?;
    Ok([
        start.elapsed().as_secs_f64(),
        process::memory("VmHWM:")? - before,
    ])
}

#[kernel(elementwise)]
fn accumulate(sum: &mut f32, term: f32) {
    *sum += term;
}

/// Streams that live together. Each reads a table that all share, and one collects their results.
fn streams(count: usize) -> Result<()> {
    const ROUNDS: usize = 10;
    let device = Device::mock()?;
    let main = device.stream()?;
    let (ones, mut total) = (main.upload(&[1.0; 8])?, main.zeros(8)?);
    let new = |_| device.stream().and_then(|it| Ok((it.zeros(8)?, it)));
    let mut workers = (0..count).map(new).collect::<ascend::Result<Vec<_>>>()?;
    for _ in 0..ROUNDS {
        for (sum, stream) in &mut workers {
            launch!(accumulate<<<1, &*stream>>>(sum, &ones))?;
        }
    }
    for (sum, _) in &workers {
        launch!(accumulate<<<1, &main>>>(&mut total, sum))?;
        main.synchronize()?;
    }
    expect(&main.download(&total)?, ROUNDS * count)
}

/// A stream for each request, on a seeded mock, which audits every task.
fn turnover(count: usize) -> Result<()> {
    let device = ascend::MockBuilder::new().seed(1).build()?;
    let main = device.stream()?;
    let (ones, mut total) = (main.upload(&[1.0; 8])?, main.zeros(8)?);
    for _ in 0..count {
        let stream = device.stream()?;
        let request = stream.upload(&ones)?;
        launch!(accumulate<<<1, &main>>>(&mut total, &request))?;
    }
    expect(&main.download(&total)?, count)
}

/// Buffers of several sizes that live together. All are dropped, and made once more.
fn buffers(count: usize) -> Result<()> {
    let stream = Device::mock()?.stream()?;
    for _ in 0..2 {
        let new = |index| stream.upload(&[index as f32; 512][index % 4 * 128..]);
        let all = (0..count).map(new).collect::<ascend::Result<Vec<_>>>()?;
        expect(&stream.download(&all[count - 1])?, count - 1)?;
    }
    Ok(())
}

/// Tasks that two streams take in turn, with no wait of the host between them.
fn tasks(count: usize) -> Result<()> {
    let device = Device::mock()?;
    let streams = [device.stream()?, device.stream()?];
    let (ones, mut total) = (streams[0].upload(&[1.0; 8])?, streams[0].zeros(8)?);
    for index in 0..count {
        launch!(accumulate<<<1, &streams[index / 16 % 2]>>>(&mut total, &ones))?;
    }
    expect(&streams[0].download(&total)?, count)
}

/// Adds up `terms`, which all live at once, as a backward pass's activations do.
fn sum(on: &impl Dispatch, terms: Vec<Tensor<f32>>) -> ascend::Result<Tensor<f32>> {
    let (first, rest) = (terms[0].clone(), &terms[1..]);
    (rest.iter()).try_fold(first, |sum, term| ops::add(on, &sum, term))
}

/// A plan of so many steps, recorded and run.
fn plan(steps: usize) -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    let x = ops::full(stream, 1.0f32, &[8])?;
    let plan = Executor::plan(stream.device(), &x, |on, x| {
        let terms = (0..steps / 2).map(|_| ops::add(on, x, x));
        sum(on, terms.collect::<ascend::Result<_>>()?)
    })?;
    expect(&plan.run(stream, &x)?.to_vec(stream)?, steps)
}

/// A graph of so many steps, half of them in branches, captured and replayed.
fn graph(steps: usize) -> Result<()> {
    let stream = &Device::mock()?.stream()?;
    let x = ops::full(stream, 1.0f32, &[8])?;
    let mut graph = stream.device().capture(x, |on, x| {
        let terms = (0..steps / 2).map(|_| on.fork(|on| ops::add(on, x, x)));
        sum(on, terms.collect::<ascend::Result<_>>()?)
    })?;
    expect(&graph.replay(stream)?.to_vec(stream)?, steps)
}

#[kernel]
fn fill_column(core: VectorCore, matrix: &mut Global<f32>, rows: usize) {
    let (column, columns) = (core.block_index(), core.block_count());
    let pipe = core.pipe();
    let queue = pipe.queue::<VecOut, f32>(1, 8 * rows);
    let mut ones = queue.alloc();
    ones.duplicate(1.0, 8 * rows);
    ones.enque();
    let place = ascend::kernel::Rows::new(8 * column, rows, 8, 8 * columns);
    queue.deque().store_rows(matrix, place);
}

/// Blocks whose stores interleave, which is the hard case of the search for races.
fn blocks(count: usize) -> Result<()> {
    const ROWS: usize = 8;
    let stream = Device::mock()?.stream()?;
    let mut matrix = stream.zeros(ROWS * 8 * count)?;
    launch!(fill_column<<<count, &stream>>>(&mut matrix, ROWS))?;
    expect(&stream.download(&matrix)?, 1)
}

fn expect(values: &[f32], value: usize) -> Result<()> {
    let is_right = values.iter().all(|it| *it == value as f32);
    ensure!(is_right, "a result is not {value}");
    Ok(())
}

const LINKS: usize = 100;

fn chain(on: &impl Dispatch, x: &Tensor<f32>) -> ascend::Result<Tensor<f32>> {
    (1..LINKS).try_fold(ops::add(on, x, x)?, |sum, _| ops::add(on, &sum, x))
}

fn chain_as_plan() -> Result<Measurement> {
    let stream = &Device::mock()?.stream()?;
    let x = ops::full(stream, 1.0f32, &[1024])?;
    let plan = Executor::plan(stream.device(), &x, chain)?;
    expect(&plan.run(stream, &x)?.to_vec(stream)?, LINKS + 1)?;
    beside_eager(stream, &x, || plan.run(stream, &x).map(drop))
}

fn chain_as_graph() -> Result<Measurement> {
    let stream = &Device::mock()?.stream()?;
    let x = ops::full(stream, 1.0f32, &[1024])?;
    let mut graph = stream.device().capture(x.clone(), |on, x| chain(on, x))?;
    expect(&graph.replay(stream)?.to_vec(stream)?, LINKS + 1)?;
    beside_eager(stream, &x, || graph.replay(stream).map(drop))
}

fn beside_eager(
    stream: &Stream,
    x: &Tensor<f32>,
    mut run: impl FnMut() -> ascend::Result<()>,
) -> Result<Measurement> {
    let ours = || per_step(50, &mut run, || stream.synchronize());
    let eager = || per_step(50, || chain(stream, x).map(drop), || stream.synchronize());
    compare(15, ours, "the same operators, eagerly", Some(eager))
}
