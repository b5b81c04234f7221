//! Random safe programs, under random orders of their streams, against a plain sequential model.

use ascend::prelude::*;
use ascend::{Batch, Communicator, MockBuilder, Reduction, Result};
use fastrand::Rng;

const LEN: usize = 24;

#[kernel(elementwise)]
fn mix(x: i32, y: i32) -> i32 {
    x * 3 + y
}

/// A buffer, and what it would hold if each call ran at once.
struct Modelled {
    buffer: DeviceBuffer<i32>,
    model: Vec<i32>,
}

/// A graph from a vector and a state, with what that state would be, and its parameter.
struct Replayed {
    graph: Graph<[Tensor<i32>; 2], Tensor<i32>, usize>,
    state: Vec<i32>,
    start: usize,
}

impl Replayed {
    /// Each replay gives `mix(x, state)`, and adds `x` to the state from `start` on.
    fn new(stream: &Stream) -> Result<Self> {
        let zeros = || Tensor::zeros(stream, &[LEN]);
        let inputs = [zeros()?, zeros()?];
        let graph = stream.device().capture_with(inputs, 0, |on, [x, state]| {
            let mut out = Tensor::zeros(on, &[LEN])?;
            on.fork(|on| launch!(mix<<<2, on>>>(x, state, &mut out)))?;
            on.updatable((&*x, state), |on, (x, state), &start| {
                ops::add_assign(
                    on,
                    &mut state.narrow_mut(0, start..)?,
                    &x.narrow(0, start..)?,
                )
            })?;
            Ok(out)
        })?;
        let (state, start) = (vec![0; LEN], 0);
        Ok(Self {
            graph,
            state,
            start,
        })
    }
}

/// What one host thread has.
struct Program {
    dice: Rng,
    buffers: Vec<Modelled>,
    pinned: (PinnedBuffer<i32>, Vec<i32>),
    events: Vec<Event>,
    /// Each with its device.
    graphs: Vec<(Device, Replayed)>,
}

impl Program {
    fn new(device: &Device, seed: u64) -> Result<Self> {
        Ok(Self {
            dice: Rng::with_seed(seed),
            pinned: (device.pinned(LEN)?, vec![0; LEN]),
            buffers: Vec::new(),
            events: Vec::new(),
            graphs: Vec::new(),
        })
    }

    /// As `take_anywhere`, and moves the buffer to the stream's device.
    fn take(&mut self, stream: &Stream) -> Result<Modelled> {
        let mut taken = self.take_anywhere(stream)?;
        if taken.buffer.device() != stream.device() {
            taken.buffer = stream.upload(&taken.buffer)?;
        }
        Ok(taken)
    }

    /// Takes one of the buffers, or makes a new one.
    fn take_anywhere(&mut self, stream: &Stream) -> Result<Modelled> {
        if self.buffers.len() > 2 && self.dice.u8(..5) > 0 {
            return Ok(self
                .buffers
                .swap_remove(self.dice.usize(..self.buffers.len())));
        }
        let model: Vec<_> = (0..LEN).map(|_| self.dice.i32(..)).collect();
        Ok(Modelled {
            buffer: stream.upload(&model)?,
            model,
        })
    }

    /// One call or a few, on one of `streams`.
    fn step(&mut self, streams: &[&Stream]) -> Result<()> {
        let stream = streams[self.dice.usize(..streams.len())];
        let (mut a, b, mut c) = (self.take(stream)?, self.take(stream)?, self.take(stream)?);
        let len = self.dice.usize(..=LEN);
        let [to, from] = [0; 2]
            .map(|_| self.dice.usize(..=LEN - len))
            .map(|start| start..start + len);
        match self.dice.u8(..21) {
            18..=20 => self.replay(streams, stream, &b, &mut c)?,
            16 | 17 => {
                let mut far = self.take_anywhere(stream)?;
                let (target, source) = match self.dice.bool() {
                    true => (&mut far, &b),
                    false => (&mut a, &far),
                };
                stream.memcpy(
                    &mut target.buffer.slice_mut(to.clone())?,
                    &source.buffer.slice(from.clone())?,
                )?;
                target.model[to].copy_from_slice(&source.model[from]);
                self.buffers.push(far);
            }
            0..=2 => {
                stream.memcpy(
                    &mut a.buffer.slice_mut(to.clone())?,
                    &b.buffer.slice(from.clone())?,
                )?;
                a.model[to].copy_from_slice(&b.model[from]);
            }
            3..=5 => {
                launch!(mix<<<2, stream>>>(&a.buffer, &b.buffer, &mut c.buffer))?;
                c.model = a
                    .model
                    .iter()
                    .zip(&b.model)
                    .map(|(x, y)| x.wrapping_mul(3).wrapping_add(*y))
                    .collect();
            }
            6 => {
                stream.fill(&mut a.buffer.slice_mut(to.clone())?, len as i32)?;
                a.model[to].fill(len as i32);
            }
            7 => {
                stream.memcpy(&mut self.pinned.0, &a.buffer)?;
                self.pinned.1.clone_from(&a.model);
            }
            8 => {
                stream.memcpy(&mut a.buffer, &self.pinned.0)?;
                a.model.clone_from(&self.pinned.1);
            }
            9 => {
                let host = self.pinned.0.write()?;
                assert_eq!(host, self.pinned.1);
                host.reverse();
                self.pinned.1.reverse();
            }
            10 => assert_eq!(stream.download(&a.buffer)?, a.model),
            11 => {
                stream
                    .device()
                    .memcpy(&mut a.buffer.slice_mut(to.clone())?, &b.model[from.clone()])?;
                a.model[to].copy_from_slice(&b.model[from]);
            }
            12 => self.events.push(stream.record()?),
            13 => self
                .events
                .pop()
                .map_or(Ok(()), |event| stream.wait(&event))?,
            14 => stream.device().trim()?,
            _ => {
                let short_lived = stream.device().stream()?;
                short_lived.memcpy(&mut a.buffer, &b.buffer)?;
                a.model.clone_from(&b.model);
                if self.dice.u8(..8) == 0 {
                    std::mem::forget(short_lived);
                }
            }
        }
        for used in [a, b, c] {
            match self.dice.u8(..100) {
                0 => std::mem::forget(used),
                1..20 => drop(used),
                _ => self.buffers.push(used),
            }
        }
        Ok(())
    }

    /// Replays an old graph or a new one. Any stream of its device may write, update or read it.
    fn replay(
        &mut self,
        streams: &[&Stream],
        stream: &Stream,
        x: &Modelled,
        out: &mut Modelled,
    ) -> Result<()> {
        let device = stream.device();
        let mut it = match self.graphs.iter().position(|(its, _)| its == device) {
            Some(index) if self.dice.u8(..8) > 0 => self.graphs.remove(index).1,
            _ => Replayed::new(stream)?,
        };
        let near = streams.iter().filter(|other| other.device() == device);
        let near: Vec<_> = near.collect();
        let [writer, updater, reader] = [0; 3].map(|_| *near[self.dice.usize(..near.len())]);
        writer.memcpy(&mut it.graph.inputs_mut()[0], &x.buffer)?;
        if self.dice.bool() {
            it.start = self.dice.usize(..LEN);
            it.graph.update(updater, it.start)?;
        }
        reader.memcpy(&mut out.buffer, it.graph.replay(stream)?)?;
        for (at, (&x, state)) in x.model.iter().zip(&mut it.state).enumerate() {
            out.model[at] = x.wrapping_mul(3).wrapping_add(*state);
            *state = state.wrapping_add(if at >= it.start { x } else { 0 });
        }
        if self.dice.u8(..6) > 0 {
            self.graphs.push((device.clone(), it));
        }
        Ok(())
    }

    /// Holds the first stream at a notify, with work behind it, while the others go on and read back.
    fn detour(&mut self, streams: &[&Stream]) -> Result<()> {
        let (held, others, notify) = (streams[0], &streams[1..], streams[0].device().notify()?);
        let (mut target, source) = (self.take(held)?, self.take(held)?);
        held.wait_notify(&notify)?;
        held.memcpy(&mut target.buffer, &source.buffer)?;
        target.model = source.model;
        drop(source.buffer);
        (0..self.dice.u8(..8)).try_for_each(|_| self.step(others))?;
        match others.iter().find(|other| other.device() == held.device()) {
            Some(other) => other.signal(&notify)?,
            None => held.device().stream()?.signal(&notify)?,
        }
        self.buffers.push(target);
        Ok(())
    }

    /// Sums a buffer of each device.
    fn all_reduce(&mut self, ranks: &[Communicator], streams: &[Stream]) -> Result<()> {
        let streams = &streams[..ranks.len()];
        let parts = streams.iter().map(|stream| self.take(stream));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        let sum = |at: usize| {
            parts
                .iter()
                .fold(0i32, |sum, it| sum.wrapping_add(it.model[at]))
        };
        let sums: Vec<_> = (0..LEN).map(sum).collect();
        Batch::run(|batch| {
            for ((rank, stream), part) in ranks.iter().zip(streams).zip(&mut parts) {
                part.model.clone_from(&sums);
                rank.all_reduce(batch.on(stream), &mut part.buffer, Reduction::Sum)?;
            }
            Ok(())
        })?;
        self.buffers.append(&mut parts);
        Ok(())
    }

    fn finish(mut self, stream: &Stream) -> Result<()> {
        assert_eq!(self.pinned.0.read()?, self.pinned.1);
        self.buffers.iter_mut().try_for_each(|it| {
            it.buffer = stream.upload(&it.buffer)?;
            stream
                .download(&it.buffer)
                .map(|values| assert_eq!(values, it.model))
        })
    }
}

/// Runs a program on one, two or three devices.
fn run(devices: &[Device], seed: u64) -> Result<()> {
    let (device, ranks) = (&devices[0], Communicator::all(devices)?);
    let stream = |index: usize| devices[index % devices.len()].stream();
    let owned = [stream(0)?, stream(1)?, stream(2)?];
    let (mut streams, mut program) = (owned.each_ref(), Program::new(device, seed)?);
    for _ in 0..60 {
        program.dice.shuffle(&mut streams);
        match program.dice.u8(..20) {
            0 | 1 => program.detour(&streams)?,
            2 => {
                std::thread::scope(|scope| scope.spawn(|| program.step(&streams)).join().unwrap())?
            }
            // Half of the seeds have threads side by side. The others replay exactly.
            3 if seed % 2 == 1 => std::thread::scope(|scope| {
                let mut second = Program::new(device, program.dice.u64(..))?;
                let second = scope.spawn(move || {
                    (0..10)
                        .try_for_each(|_| second.step(&streams))
                        .and(second.finish(streams[0]))
                });
                (0..10)
                    .try_for_each(|_| program.step(&streams))
                    .and(second.join().unwrap())
            })?,
            4 => program.all_reduce(&ranks, &owned)?,
            _ => program.step(&streams)?,
        }
    }
    // Whatever the mock's audit has found comes back here.
    program.finish(streams[0])?;
    devices.iter().try_for_each(Device::synchronize)
}

#[test]
fn random_programs_match_the_model_and_the_mock_finds_nothing() {
    for seed in 0..300 {
        let builder = match seed % 10 {
            0 | 1 => MockBuilder::new(),
            2 | 3 => MockBuilder::new().on_demand(),
            _ => MockBuilder::new().seed(seed),
        };
        let devices = builder.build_many(1 + seed as usize % 3).unwrap();
        run(&devices, seed).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn a_seed_replays_its_order_and_another_seed_picks_another() -> Result<()> {
    let order = |seed| {
        let device = MockBuilder::new().seed(seed).build()?;
        let log = device.as_mock().unwrap().log_tasks()?;
        run(std::slice::from_ref(&device), 0)?;
        device.synchronize()?;
        Ok::<Vec<_>, ascend::Error>(log.finish()?.iter().map(|task| task.serial).collect())
    };
    // Addresses and hashes differ from run to run, so an order that depends on them shows.
    for seed in 1..8 {
        let first = order(seed)?;
        assert_eq!(first, order(seed)?);
        assert_eq!(first, order(seed)?);
        assert_ne!(first, order(seed + 1)?);
    }
    Ok(())
}
