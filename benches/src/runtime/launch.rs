//! Launches of an empty kernel.

use std::time::Duration;

use anyhow::{Ok, Result, ensure};
use ascend::prelude::*;

use crate::measure::{Measurement, compare, median, per_step};
use crate::opencl::{self, pocl};

#[kernel]
fn empty(_core: VectorCore, _x: &Global<f32>, _y: &Global<f32>, _z: &mut Global<f32>) {}

/// A stream with three buffers of its own.
pub struct Ours {
    stream: Stream,
    buffers: [DeviceBuffer<f32>; 3],
}

impl Ours {
    pub fn new(device: &Device) -> Result<Self> {
        let stream = device.stream()?;
        let buffers = [stream.zeros(16)?, stream.zeros(16)?, stream.zeros(16)?];
        Ok(Self { stream, buffers })
    }

    /// The stream, and a closure that launches on it.
    pub fn parts(&mut self) -> (&Stream, impl FnMut() -> ascend::Result<()>) {
        let (stream, [x, y, z]) = (&self.stream, &mut self.buffers);
        (
            stream,
            move || launch!(empty<<<1, stream>>>(&*x, &*y, &mut *z)),
        )
    }
}

/// The same in OpenCL.
struct Peer {
    queue: opencl::Queue,
    kernel: opencl::Kernel,
    _buffers: [opencl::Buffer; 3],
}

impl Peer {
    fn new() -> Result<Option<Self>> {
        const SOURCE: &str =
            "kernel void run(global float *x, global float *y, global float *z) {}";
        let Some(cl) = pocl() else { return Ok(None) };
        let buffers = [cl.buffer(16)?, cl.buffer(16)?, cl.buffer(16)?];
        Ok(Some(Self {
            queue: cl.queue()?,
            kernel: cl.kernel(SOURCE, &buffers.each_ref())?,
            _buffers: buffers,
        }))
    }

    fn launch(&self) -> Result<()> {
        self.queue.launch(&self.kernel, 1)
    }
}

pub fn queued() -> Result<Measurement> {
    const COUNT: usize = 100_000;
    let mut ours = Ours::new(&Device::mock()?)?;
    let (stream, mut launch) = ours.parts();
    let peer =
        Peer::new()?.map(|peer| move || per_step(COUNT, || peer.launch(), || peer.queue.finish()));
    compare(
        7,
        || per_step(COUNT, &mut launch, || stream.synchronize()),
        "PoCL",
        peer,
    )
}

/// Each side runs its kernels, and waits for them.
pub fn graph_replay() -> Result<Measurement> {
    const KERNELS: usize = 1000;
    let device = Device::mock()?;
    let stream = device.stream()?;
    let zeros = || Tensor::<f32>::zeros(&stream, &[16]);
    let mut graph = device.capture([zeros()?, zeros()?, zeros()?], |on, [x, y, z]| {
        (0..KERNELS).try_for_each(|_| launch!(empty<<<1, on>>>(x, y, z)))
    })?;
    let mut replay = || graph.replay(&stream).and_then(|()| stream.synchronize());

    let log = device.as_mock().map(|mock| mock.log_tasks());
    let log = log.expect("the benchmark runs on the mock")?;
    replay()?;
    let ran = log
        .finish()?
        .iter()
        .filter(|task| task.name == "empty")
        .count();
    ensure!(ran == KERNELS, "a replay ran {ran} kernels");

    let peer = Peer::new()?.map(|peer| {
        move || {
            let all = || per_step(KERNELS, || peer.launch(), || peer.queue.finish()).map(drop);
            per_step(10, all, || Ok(()))
        }
    });
    compare(7, || per_step(200, &mut replay, || Ok(())), "PoCL", peer)
}

/// Times a launch and a synchronise, by the method `time`.
fn round_trip(time: fn(&mut dyn FnMut() -> Result<()>) -> Result<f64>) -> Result<Measurement> {
    let mut ours = Ours::new(&Device::mock()?)?;
    let (stream, mut launch) = ours.parts();
    let mut trip = || Ok(launch().and_then(|()| stream.synchronize())?);
    let peer = Peer::new()?;
    let peer =
        peer.map(|peer| move || time(&mut || peer.launch().and_then(|()| peer.queue.finish())));
    compare(7, || time(&mut trip), "PoCL", peer)
}

pub fn synchronised() -> Result<Measurement> {
    round_trip(|trip| per_step(5000, trip, || Ok(())))
}

pub fn after_idling() -> Result<Measurement> {
    round_trip(|trip| {
        let once = |_| {
            std::thread::sleep(Duration::from_millis(10));
            per_step(1, &mut *trip, || Ok(()))
        };
        Ok(median(&mut (0..9).map(once).collect::<Result<Vec<_>>>()?))
    })
}

pub fn event_hop() -> Result<Measurement> {
    const COUNT: usize = 20_000;
    let device = Device::mock()?;
    let mut pair = [Ours::new(&device)?, Ours::new(&device)?];
    let ours = || {
        let (mut turn, mut previous) = (0, None::<Event>);
        let hop = || {
            turn = 1 - turn;
            let (stream, mut launch) = pair[turn].parts();
            previous
                .as_ref()
                .map(|event| stream.wait(event))
                .transpose()?;
            launch()?;
            previous = Some(stream.record()?);
            Ok(())
        };
        per_step(COUNT, hop, || device.synchronize())
    };
    let peer = Peer::new()?.zip(Peer::new()?).map(|(first, second)| {
        move || {
            let (mut turns, mut previous) = ([&first, &second].into_iter().cycle(), None);
            let hop = || {
                let Peer { queue, kernel, .. } = turns.next().unwrap_or(&first);
                previous = Some(queue.launch_after(kernel, previous.as_ref())?);
                Ok(())
            };
            per_step(COUNT, hop, || {
                first.queue.finish().and(second.queue.finish())
            })
        }
    });
    compare(7, ours, "PoCL", peer)
}
