//! The kernel rows: kernels in safe Rust, with every check on.

use anyhow::{Result, ensure};
use ascend::prelude::*;
use ascend_examples::{matmul, softmax};
use serde_json::json;

use crate::measure::{Measurement, compare, per_step};
use crate::opencl::{OpenCl, pocl};
use crate::{Row, child};

pub const ROWS: &[Row] = &[
    Row {
        name: "add_4k",
        target: 2.0,
        measure: add_4k,
    },
    Row {
        name: "add_16m",
        target: 0.9,
        measure: add_16m,
    },
    Row {
        name: "add_checked",
        target: 5000.0,
        measure: add_checked,
    },
    Row {
        name: "softmax_kernel",
        target: 2.0,
        measure: softmax_kernel,
    },
    Row {
        name: "cube_matmul",
        target: 0.8,
        measure: cube_matmul,
    },
];

const PEER_ADD: &str =
    "kernel void run(global const float* x, global const float* y, global float* z) {
    size_t i = get_global_id(0);
    z[i] = x[i] + y[i];
}";

#[kernel(elementwise)]
fn add_elements(x: f32, y: f32) -> f32 {
    x + y
}

#[kernel]
fn add_tiles(core: VectorCore, x: &Global<f32>, y: &Global<f32>, z: &mut Global<f32>) {
    const TILE: usize = 2048;
    let tiles = core.tiles(z.len(), TILE);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, f32>(2, TILE);
    let ys = pipe.queue::<VecIn, f32>(2, TILE);
    let zs = pipe.queue::<VecOut, f32>(2, TILE);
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

type Buffer = DeviceBuffer<f32>;

/// One addition, for us and for a peer.
struct Addition {
    len: usize,
    launch: fn(&Stream, &Buffer, &Buffer, &mut Buffer) -> ascend::Result<()>,
    /// The launches in one run of ours, and in one of the peer's.
    launches: (usize, usize),
    rounds: usize,
}

fn add_4k() -> Result<Measurement> {
    let addition = Addition {
        len: 4096,
        launch: |stream, x, y, z| launch!(add_elements<<<1, stream>>>(x, y, z)),
        launches: (10_000, 10_000),
        rounds: 15,
    };
    addition.against("PoCL", pocl())
}

fn add_16m() -> Result<Measurement> {
    let addition = Addition {
        len: 16 << 20,
        launch: |stream, x, y, z| launch!(add_tiles<<<48, stream>>>(x, y, z)),
        launches: (3, 3),
        rounds: 15,
    };
    addition.against("PoCL", pocl())
}

fn add_checked() -> Result<Measurement> {
    let addition = Addition {
        len: 1 << 20,
        launch: |stream, x, y, z| launch!(add_tiles<<<48, stream>>>(x, y, z)),
        launches: (100, 1),
        rounds: 1,
    };
    let times = addition.against("Oclgrind", oclgrind())?;
    Ok(times.into_rate(addition.len as f64 / 1e6, "M elements/s"))
}

fn softmax_kernel() -> Result<Measurement> {
    let (rows, width, repeats) = (4096, 1024, 5);
    let stream = Device::mock()?.stream()?;
    let error = softmax::run(&stream, 48, [rows, width])?.error;
    ensure!(error < 2e-6, "our softmax is off by {error}");

    // The peer makes the same values, and reports the sum of each row's greatest column.
    let x = Vec::from_iter((0..rows * width).map(|index| (index * 37 % 1031) as f32 / 128.0));
    let greatest = |row: &[f32]| (0..width).max_by(|a, b| row[*a].total_cmp(&row[*b]));
    let columns = x.chunks(width).filter_map(greatest).sum::<usize>() as f64;
    let peer = child::candle(
        "softmax",
        json!({"rows": rows, "width": width, "repeats": repeats}),
        columns,
    );

    let (x, mut y) = (stream.upload(&x)?, stream.zeros(x.len())?);
    let ours = || {
        let launch = || launch!(softmax::softmax<<<48, &stream>>>(&x, &mut y, width));
        per_step(repeats, launch, || stream.synchronize())
    };
    compare(15, ours, "candle", peer)
}

/// Ours also adds a bias and applies ReLU, which the peer is spared.
fn cube_matmul() -> Result<Measurement> {
    let (side, repeats) = (1024, 3);
    let device = Device::mock()?;
    let (stream, blocks) = (device.stream()?, device.cube_cores());
    let error = matmul::run::<f16>(&stream, blocks, [side; 3])?.error;
    ensure!(error < 1e-3, "our product is off by {error}");

    // The peer makes the same values, whose sums are exact in `f16`, and reports the sum of them all.
    let bits = |period: usize| {
        Vec::from_iter((0..side * side).map(|index| f16::from(u8::from(index % period < 2))))
    };
    let (x, w) = (bits(5), bits(7));
    let column = |at: usize| {
        x[at..]
            .iter()
            .step_by(side)
            .map(|x| x.to_f64())
            .sum::<f64>()
    };
    let rows = w
        .chunks(side)
        .map(|row| row.iter().map(|w| w.to_f64()).sum::<f64>());
    let total = rows.enumerate().map(|(at, sum)| column(at) * sum).sum();
    let peer = child::candle("matmul", json!({"side": side, "repeats": repeats}), total);

    let (x, w, bias) = (stream.upload(&x)?, stream.upload(&w)?, stream.zeros(side)?);
    let mut y = stream.zeros(side * side)?;
    let ours = || {
        let launch = || launch!(matmul::linear::<f16><<<blocks, &stream>>>(&x, &w, &bias, &mut y, [side; 3]));
        per_step(repeats, launch, || stream.synchronize())
    };
    let times = compare(15, ours, "candle", peer)?;
    Ok(times.into_rate(2.0 * (side as f64).powi(3) / 1e9, "GFLOP/s"))
}

/// Oclgrind with its check for data races, or `None` and a line on how to install it.
fn oclgrind() -> Option<&'static OpenCl> {
    // SAFETY: the other threads are the idle workers of the mock and of the peers, which do not read
    // the environment.
    unsafe { std::env::set_var("OCLGRIND_DATA_RACES", "1") };
    let hint = |error: &_| eprintln!("no Oclgrind ({error}): apt-get install oclgrind");
    let opened = OpenCl::open("/usr/lib/oclgrind/liboclgrind-rt.so", "Oclgrind");
    Some(Box::leak(Box::new(opened.inspect_err(hint).ok()?)))
}

impl Addition {
    fn against(&self, name: &'static str, peer: Option<&'static OpenCl>) -> Result<Measurement> {
        let len = self.len;
        let [x, y] =
            [1.0, 0.5].map(|step| &*Vec::from_iter((0..len).map(|i| i as f32 * step)).leak());
        let is_sum = |z: Vec<f32>| z.into_iter().eq(x.iter().zip(y).map(|(x, y)| x + y));

        let stream = Device::mock()?.stream()?;
        let (our_x, our_y, mut our_z) = (stream.upload(x)?, stream.upload(y)?, stream.zeros(len)?);
        (self.launch)(&stream, &our_x, &our_y, &mut our_z)?;
        ensure!(is_sum(stream.download(&our_z)?), "our sums are wrong");
        let ours = || {
            let launch = || (self.launch)(&stream, &our_x, &our_y, &mut our_z);
            per_step(self.launches.0, launch, || stream.synchronize())
        };

        let prepare = |peer: &'static OpenCl| {
            let (queue, buffers) = (
                peer.queue()?,
                [peer.buffer(len)?, peer.buffer(len)?, peer.buffer(len)?],
            );
            let kernel = peer.kernel(PEER_ADD, &buffers.each_ref())?;
            queue.write(&buffers[0], x)?;
            queue.write(&buffers[1], y)?;
            queue.launch(&kernel, len)?;
            ensure!(
                is_sum(queue.read(&buffers[2], 1)?),
                "{name}'s sums are wrong"
            );
            Ok(move || {
                let _kept_for_the_kernel = &buffers;
                per_step(
                    self.launches.1,
                    || queue.launch(&kernel, len),
                    || queue.finish(),
                )
            })
        };
        compare(self.rounds, ours, name, peer.map(prepare).transpose()?)
    }
}
