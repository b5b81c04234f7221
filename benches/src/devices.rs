//! The rows for several devices, each against a plain `memcpy` of as many bytes as it delivers.

use anyhow::{Result, ensure};
use ascend::prelude::*;
use ascend::{Batch, Communicator, MockBuilder, Reduction};

use crate::Row;
use crate::measure::{Measurement, compare, per_step};
use crate::runtime::memcpy_on_all_cores;

const RANKS: usize = 4;

pub const ROWS: &[Row] = &[
    Row {
        name: "peer_copy_4k",
        target: 0.1,
        measure: || peer_copy(4 << 10, 20_000),
    },
    Row {
        name: "peer_copy_64m",
        target: 0.9,
        measure: || peer_copy(64 << 20, 4),
    },
    Row {
        name: "all_reduce_4k",
        target: 0.02,
        measure: || all_reduce(4 << 10, 5_000),
    },
    Row {
        name: "all_reduce_16m",
        target: 0.9,
        measure: || all_reduce(16 << 20, 4),
    },
];

fn against_memcpy(
    bytes: usize,
    count: usize,
    ours: impl FnMut() -> Result<f64>,
) -> Result<Measurement> {
    let (source, mut target) = (vec![1.0f32; bytes / 4], vec![2.0; bytes / 4]);
    let peer = || memcpy_on_all_cores(&mut target, &source, count);
    compare(9, ours, "memcpy on all cores", Some(peer))
}

fn peer_copy(bytes: usize, count: usize) -> Result<Measurement> {
    let devices = MockBuilder::new().build_many(2)?;
    let (data, stream) = (vec![3.0f32; bytes / 4], devices[1].stream()?);
    let source = devices[0].stream()?.upload(&data)?;
    let mut target = stream.upload(&source)?;
    ensure!(stream.download(&target)? == data, "the copy is wrong");
    against_memcpy(bytes, count, || {
        per_step(
            count,
            || stream.memcpy(&mut target, &source),
            || stream.synchronize(),
        )
    })
}

fn all_reduce(bytes: usize, count: usize) -> Result<Measurement> {
    let devices = MockBuilder::new().build_many(RANKS)?;
    let (ranks, mut streams, mut parts) = (Communicator::all(&devices)?, Vec::new(), Vec::new());
    for (device, value) in devices.iter().zip([1.0f32, 2.0, 3.0, 4.0]) {
        let stream = device.stream()?;
        parts.push(stream.upload(&vec![value; bytes / 4])?);
        streams.push(stream);
    }
    let step = |parts: &mut [DeviceBuffer<f32>]| {
        Batch::run(|batch| {
            let mut all = ranks.iter().zip(&streams).zip(parts);
            all.try_for_each(|((rank, stream), part)| {
                rank.all_reduce(batch.on(stream), part, Reduction::Sum)
            })
        })
    };
    step(&mut parts)?;
    let sums = streams[1].download(&parts[1])?;
    ensure!(sums.iter().all(|sum| *sum == 10.0), "the sum is wrong");
    let finish = || streams.iter().try_for_each(Stream::synchronize);
    against_memcpy(RANKS * bytes, count, || {
        per_step(count, || step(&mut parts), finish)
    })
}
