//! Copies and allocation.

use anyhow::{Ok, Result, ensure};
use ascend::prelude::*;

use crate::measure::{Measurement, compare, per_step, worst};
use crate::opencl::pocl;

#[derive(Clone, Copy)]
enum Direction {
    In,
    Out,
    Within,
}

const DIRECTIONS: [Direction; 3] = [Direction::In, Direction::Out, Direction::Within];

fn ramp(bytes: usize) -> Vec<f32> {
    (0..bytes / 4).map(|index| index as f32).collect()
}

/// Memory for queued copies in each direction.
struct Copier {
    stream: Stream,
    pinned: PinnedBuffer<f32>,
    first: DeviceBuffer<f32>,
    second: DeviceBuffer<f32>,
}

impl Copier {
    /// Sets up, and checks that `data` survives the trip in, across and out.
    fn new(data: &[f32]) -> Result<Self> {
        let stream = Device::mock()?.stream()?;
        let mut copier = Self {
            pinned: stream.device().pinned(data.len())?,
            first: stream.zeros(data.len())?,
            second: stream.zeros(data.len())?,
            stream,
        };
        copier.pinned.write()?.copy_from_slice(data);
        copier.time(Direction::In, 1)?;
        copier.pinned.write()?.fill(0.0);
        copier.time(Direction::Within, 1)?;
        copier.time(Direction::Out, 1)?;
        ensure!(copier.pinned.read()? == data, "the copies are wrong");
        Ok(copier)
    }

    fn time(&mut self, direction: Direction, count: usize) -> Result<f64> {
        let copy = || match direction {
            Direction::In => self.stream.memcpy(&mut self.first, &self.pinned),
            Direction::Within => self.stream.memcpy(&mut self.second, &self.first),
            Direction::Out => self.stream.memcpy(&mut self.pinned, &self.second),
        };
        per_step(count, copy, || self.stream.synchronize())
    }
}

pub fn copy_4k() -> Result<Measurement> {
    const COUNT: usize = 20_000;
    let data = &*ramp(4 << 10).leak();
    let mut ours = Copier::new(data)?;
    let peer = pocl().map(|cl| Ok((cl.queue()?, cl.buffer(data.len())?, cl.buffer(data.len())?)));
    let peer = peer.transpose()?;
    worst(DIRECTIONS.map(|direction| {
        let peer = peer.as_ref().map(|(queue, first, second)| {
            move || match direction {
                Direction::In => per_step(COUNT, || queue.write(first, data), || queue.finish()),
                Direction::Within => {
                    per_step(COUNT, || queue.copy(second, first), || queue.finish())
                }
                Direction::Out => {
                    per_step(COUNT, || Ok(()), || queue.read(second, COUNT).map(drop))
                }
            }
        });
        compare(9, || ours.time(direction, COUNT), "PoCL", peer)
    }))
}

/// The seconds for each of `count` copies.
pub fn memcpy_on_all_cores(target: &mut [f32], source: &[f32], count: usize) -> Result<f64> {
    let part = source
        .len()
        .div_ceil(std::thread::available_parallelism()?.get());
    // Each thread copies its part `count` times, so that starting the threads hardly counts.
    let memcpy = || {
        std::thread::scope(|scope| {
            for (to, from) in target.chunks_mut(part).zip(source.chunks(part)) {
                let copy = move |_| std::hint::black_box(&mut *to).copy_from_slice(from);
                scope.spawn(|| (0..count).for_each(copy));
            }
        });
        Ok(())
    };
    per_step(count, || Ok(()), memcpy)
}

pub fn copy_64m() -> Result<Measurement> {
    const COUNT: usize = 4;
    let data = ramp(64 << 20);
    let (mut ours, mut target) = (Copier::new(&data)?, data.clone());
    worst(DIRECTIONS.map(|direction| {
        let peer = || memcpy_on_all_cores(&mut target, &data, COUNT);
        compare(
            15,
            || ours.time(direction, COUNT),
            "memcpy on all cores",
            Some(peer),
        )
    }))
}

/// Allocates, writes from the host, waits for the write, and frees.
pub fn alloc(bytes: usize, count: usize) -> Result<Measurement> {
    let data = &*ramp(bytes).leak();
    let stream = Device::mock()?.stream()?;
    ensure!(
        stream.download(&stream.upload(data)?)? == data,
        "the upload is wrong"
    );
    let ours = || {
        let _buffer = stream.upload(data)?;
        stream.synchronize()
    };
    let peer = pocl().map(|cl| Ok((cl, cl.queue()?))).transpose()?;
    let peer = peer.as_ref().map(|(cl, queue)| {
        let step = || {
            let buffer = cl.buffer(data.len())?;
            queue.write(&buffer, data)?;
            queue.finish()
        };
        move || per_step(count, step, || Ok(()))
    });
    compare(9, || per_step(count, ours, || Ok(())), "PoCL", peer)
}
