//! Captured graphs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ascend::mock::{Chip, Plant, TaskKind};
use ascend::prelude::*;
use ascend::{Error, MockBuilder, Result, Updated};
use ascend_tests::{assert_error, device, lazy_device};
use fastrand::Rng;

use crate::plans::random;
use crate::tensors::{counting, doubled};

/// Adds its input to a sum, and gives twice that sum.
type Adder = Graph<(Tensor<i32>, Tensor<i32>), Tensor<i32>>;

fn adder(s: &Stream) -> Result<Adder> {
    let inputs = (counting(s, &[2])?, Tensor::zeros(s, &[2])?);
    s.device().capture(inputs, |on, (x, sum)| {
        ops::add_assign(on, sum, x)?;
        let mut out = Tensor::zeros(on, &[2])?;
        launch!(doubled<<<1, on>>>(sum, &mut out))?;
        Ok(out)
    })
}

#[test]
fn nothing_runs_until_a_replay_and_each_replay_sees_the_inputs_of_its_turn() -> Result<()> {
    let device = lazy_device();
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let mut graph = adder(&streams[0])?;
    assert!(graph.outputs().is_none());
    assert_eq!(graph.inputs().1.to_vec(&streams[0])?, [0, 0]);
    let mut kept = Vec::new();
    for turn in 1..=6 {
        let [writer, player, reader] = [0, 1, 2].map(|it| &streams[(turn as usize + it) % 3]);
        writer.memcpy(&mut graph.inputs_mut().0, &[turn, 1])?;
        kept.push(ops::duplicate(reader, graph.replay(player)?)?);
    }
    let (_, sum) = graph.into_inputs();
    for (turn, out) in (1..).zip(kept) {
        assert_eq!(out.to_vec(&streams[0])?, [turn * (turn + 1), 2 * turn]);
    }
    assert_eq!(sum.to_vec(&streams[1])?, [21, 6]);
    device.synchronize()
}

#[test]
fn a_graph_keeps_what_it_reads_and_may_be_dropped_while_it_is_queued() -> Result<()> {
    let device = lazy_device();
    let (s, other) = (&device.stream()?, &device.stream()?);
    let mut weight = ops::full(other, 10, &[64])?;
    let mut graph = device.capture(counting(s, &[64])?, |on, x| {
        ops::add(on, &ops::add(on, x, &weight)?, &weight)
    })?;
    assert_error(ops::zero(s, &mut weight), &["a graph shares"]);
    drop(weight);
    let _noise = ops::full(other, -1, &[64])?;
    let out = graph.replay(s)?.clone();
    drop(graph);
    let noise = (0..20).map(|_| ops::full(other, -1, &[64]));
    let _noise = noise.collect::<Result<Vec<_>>>()?;
    other.synchronize()?;
    assert_eq!(out.to_vec(s)?, (20..84).collect::<Vec<_>>());
    device.synchronize()
}

#[test]
fn a_replay_refuses_to_change_what_a_clone_shows_or_to_miss_a_new_input() -> Result<()> {
    let s = &device().stream()?;
    let mut graph = adder(s)?;
    let first = graph.replay(s)?.clone();
    assert_error(graph.replay(s), &["output 0", "shares its memory"]);
    assert_eq!(first.to_vec(s)?, [0, 2]);
    drop(first);
    let sum = graph.inputs().1.clone();
    assert_error(graph.replay(s), &["input 1", "shares its memory"]);
    drop(sum);
    let x = std::mem::replace(&mut graph.inputs_mut().0, counting(s, &[2])?);
    assert_error(graph.replay(s), &["input 0 has been replaced", file!()]);
    graph.inputs_mut().0 = x;
    assert_error(
        graph.replay(&Device::mock()?.stream()?),
        &["graph belongs to"],
    );
    assert_eq!(graph.replay(s)?.to_vec(s)?, [0, 4]);
    Ok(())
}

#[test]
fn temporaries_share_memory_and_replays_allocate_none() -> Result<()> {
    let device = Device::mock()?;
    let s = &device.stream()?;
    let x = counting(s, &[32, 32])?;
    let twice = Executor::plan(&device, &x, |on, x| {
        ops::add(on, &ops::duplicate(on, x)?, &x.transpose(0, 1)?)
    })?;
    let before = device.pool_statistics().live;
    let mut graph = device.capture(x, |on, x| {
        (0..20).try_fold(x.clone(), |x, _| twice.run(on, &x))
    })?;
    assert_eq!(graph.workspace_size(), 3 * 4096);
    // Besides: the output, and one operator's scratch memory.
    assert_eq!(device.pool_statistics().live - before, 5 * 4096);
    let peak = device.pool_statistics().peak;
    (0..3).try_for_each(|_| graph.replay(s).map(drop))?;
    assert_eq!(device.pool_statistics().peak, peak);
    assert_eq!(graph.replay(s)?.to_vec(s)?[1], 33 << 19);
    Ok(())
}

#[test]
fn whatever_the_closure_does_with_other_handles_everything_stays_usable() -> Result<()> {
    let device = device();
    let s = &device.stream()?;
    let mut outside = counting(s, &[2])?;
    let mut graph = device.capture(counting(s, &[2])?, |on, x| {
        let y = ops::add(on, x, x)?;
        assert_error(y.to_vec(s), &["stand-in"]);
        assert_error(ops::add(s, x, x), &["stand-in"]);
        assert_error(ops::zero(on, &mut outside), &["graph's inputs"]);
        ops::fill(s, &mut outside, 5)?;
        assert_eq!(outside.to_vec(s)?, [5, 5]);
        assert_eq!(adder(s)?.replay(s)?.to_vec(s)?, [0, 2]);
        drop(s.zeros::<u8>(100)?);
        device.synchronize().and(device.trim())?;
        ops::add(on, &y, &outside)
    })?;
    let panics = || {
        device.capture((), |on, ()| -> Result<()> {
            on.fork(|_| panic!("planned"))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    let misfit = device.capture(counting(s, &[3])?, |on, x| ops::add(on, x, &outside));
    assert_error(misfit, &["[3]", "[2]"]);
    let replaced = device.capture(counting(s, &[2])?, |on, x| {
        ops::add(on, x, x).map(|y| *x = y)
    });
    assert_error(replaced, &["was replaced"]);
    assert_eq!(graph.replay(s)?.to_vec(s)?, [5, 7]);
    device.synchronize()
}

#[test]
fn a_fault_names_the_line_that_captured_it_and_poisons_what_the_graph_writes() -> Result<()> {
    let device = Device::mock()?;
    let s = &device.stream()?;
    let table = counting(s, &[2, 1])?;
    let inputs = (s.copy_to_npu(&[2i64], &[1])?, Tensor::zeros(s, &[1, 1])?);
    let mut line = 0;
    let mut graph = device.capture(inputs, |on, (index, sum)| {
        line = line!() + 1;
        let row = ops::embedding(on, &table, index)?;
        ops::add_assign(on, sum, &row).map(|()| row)
    })?;
    s.synchronize()?;
    graph.replay(s)?;
    let lines = [("captured", line), ("queued", line!() - 1)];
    let [captured, queued] = lines.map(|(what, line)| format!("{what} at {}:{line}", file!()));
    assert_error(
        s.synchronize(),
        &["507011", "index 2 is out of range", &captured, &queued],
    );
    let spoiled = graph.outputs().unwrap().to_vec(s);
    assert!(matches!(spoiled, Err(Error::Poisoned { .. })));

    s.memcpy(&mut graph.inputs_mut().0, &[1])?;
    assert!(matches!(graph.replay(s), Err(Error::Poisoned { .. })));
    ops::fill(s, &mut graph.inputs_mut().1, 10)?;
    assert_eq!(graph.replay(s)?.to_vec(s)?, [1]);
    assert_eq!(graph.inputs().1.to_vec(s)?, [11]);
    Ok(())
}

/// Causal attention to the first `len` positions.
fn attend<T: AnyFloat>(
    on: &impl Dispatch,
    query: &Tensor<T>,
    cache: &Tensor<T>,
    len: usize,
) -> Result<Tensor<T>> {
    let settings = ops::Attention {
        mask: ops::Mask::Causal,
        key_lengths: Some(&[len]),
        scale: None,
    };
    ops::attention(on, query, cache, cache, settings)
}

/// Checks each length against a stream's result, and counts the updates that were made in place.
fn grow<T: AnyFloat>(device: &Device, queries: usize) -> Result<usize> {
    let streams = [device.stream()?, device.stream()?];
    let (s, mut rng) = (&streams[0], Rng::with_seed(1));
    let mut noise = |shape: [usize; 4]| {
        let data = (0..shape.iter().product()).map(|_| T::from_f32(rng.f32() - 0.5));
        s.copy_to_npu(&data.collect::<Vec<_>>(), &shape)
    };
    let inputs = (noise([1, 4, queries, 16])?, noise([1, 2, 64, 16])?);
    let mut graph = device.capture_with(inputs, 3, |on, (query, cache)| {
        on.updatable((&*query, &*cache), |on, (query, cache), &len| {
            attend(on, query, cache, len)
        })
    })?;
    let (mut pairs, mut in_place) = (Vec::new(), 0);
    for len in 4..=64 {
        in_place += usize::from(graph.update(&streams[len % 2], len)? == Updated::InPlace);
        let got = ops::duplicate(s, graph.replay(&streams[len / 2 % 2])?)?;
        pairs.push((got, attend(s, &graph.inputs().0, &graph.inputs().1, len)?));
    }
    for (got, expected) in pairs {
        assert_eq!(got.to_vec(s)?, expected.to_vec(s)?);
    }
    device.synchronize().map(|()| in_place)
}

#[test]
fn attention_replays_as_the_sequence_grows() -> Result<()> {
    for device in [lazy_device(), MockBuilder::new().seed(3).build()?] {
        assert_eq!(grow::<f16>(&device, 1)?, 61);
        assert_eq!(grow::<f32>(&device, 1)?, 61);
        // The upload of a mask cannot be in a task group.
        assert_eq!(grow::<f16>(&device, 2)?, 0);
    }
    Ok(())
}

type Filler = Graph<(), Tensor<i32>, (i32, usize, usize)>;

/// Gives `len` copies of `value`, after `extra` needless tasks.
fn filler(device: &Device) -> Result<Filler> {
    device.capture_with((), (1, 2, 0), |on, ()| {
        on.updatable((), |on, (), &(value, len, extra)| {
            (0..extra).try_for_each(|_| ops::full(on, 0, &[1]).map(drop))?;
            ops::full(on, value, &[len])
        })
    })
}

#[test]
fn an_update_may_change_the_tasks_but_not_the_shapes() -> Result<()> {
    let s = &device().stream()?;
    let mut graph = filler(s.device())?;
    assert_error(graph.update(s, (2, 3, 0)), &["[[2]]", "[[3]]", file!()]);
    assert_eq!(graph.replay(s)?.to_vec(s)?, [1, 1]);
    use Updated::{InPlace, Recaptured};
    for (value, extra, how) in [(3, 2, Recaptured), (4, 2, InPlace), (5, 1, Recaptured)] {
        assert_eq!(graph.update(s, (value, 2, extra))?, how);
        assert_eq!(graph.replay(s)?.to_vec(s)?, [value; 2]);
    }

    let mut graph = s
        .device()
        .capture_with(counting(s, &[2])?, false, |on, x| {
            let clear = |on: &Executor, x: &mut Tensor<i32>, &is_due: &bool| match is_due {
                true => ops::zero(on, x),
                false => Ok(()),
            };
            on.updatable(x, clear)
        })?;
    assert_error(graph.update(s, true), &["now writes an argument"]);
    let aliased = s.device().capture(counting(s, &[2])?, |on, x| {
        on.updatable((&x.clone(), x), |on, (a, b), ()| ops::add_assign(on, b, a))
    });
    assert_error(aliased, &["shares its memory"]);
    Ok(())
}

#[test]
fn an_update_that_outgrows_the_scratch_memory_is_seldom_a_recapture() -> Result<()> {
    let s = &lazy_device().stream()?;
    let mut graph = s
        .device()
        .capture_with(counting(s, &[4096, 2])?, 2, |on, x| {
            // A column is not contiguous, so it goes through the scratch memory.
            on.updatable(x, |on, x, &len| {
                let ones = ops::full(on, 1, &[len, 1])?;
                ops::add_assign(on, &mut x.narrow_mut(0, ..len)?.narrow(1, ..1)?, &ones)
            })
        })?;
    let mut recaptures = 0;
    for len in (128..=4096).step_by(128) {
        recaptures += usize::from(graph.update(s, len)? == Updated::Recaptured);
        graph.replay(s)?;
    }
    assert!((1..=6).contains(&recaptures), "{recaptures}");
    let x = graph.inputs().to_vec(s)?;
    assert_eq!([x[0], x[1], x[8190]], [32, 1, 8191]);
    Ok(())
}

#[test]
fn an_update_that_an_abort_or_a_fault_takes_away_still_holds() -> Result<()> {
    let device = MockBuilder::new().on_demand().build()?;
    let (s, mut graph) = (&device.stream()?, filler(&device)?);
    graph.update(s, (7, 2, 0))?;
    s.abort()?;
    assert_eq!(graph.replay(s)?.to_vec(s)?, [7, 7]);
    graph.update(s, (8, 2, 0))?;
    device.as_mock().unwrap().plant(Plant::Kernel, 1);
    assert_error(graph.replay(s)?.to_vec(s), &["planted"]);
    assert_eq!(graph.replay(s)?.to_vec(s)?, [8, 8]);
    Ok(())
}

#[test]
fn when_graphs_use_up_the_streams_the_error_gives_the_limit_and_their_line() -> Result<()> {
    let device = MockBuilder::new().chip(Chip::ASCEND_310P).build()?;
    let (s, mut graphs) = (device.stream()?, Vec::new());
    let line = format!("1022 of them were made at {}:{}", file!(), line!() + 2);
    let error = loop {
        match device.capture((), |on, ()| ops::full(on, 1, &[1])) {
            Ok(graph) => graphs.push(graph),
            Err(error) => break error,
        }
    };
    let parts = ["207008", "the 310P3 has 1024 streams", "1022 graphs", &line];
    assert_error(Err::<(), _>(error), &parts);
    let last = device.stream()?;
    assert_error(device.stream(), &parts);
    graphs[0].replay(&s)?;
    graphs.clear();
    s.synchronize()?;
    drop(last);
    assert_eq!(adder(&s)?.replay(&s)?.to_vec(&s)?, [0, 2]);
    assert_eq!(device.as_mock().unwrap().statistics().streams, 1);
    Ok(())
}

#[test]
fn chips_without_capture_refuse_it_before_the_closure_runs() -> Result<()> {
    for &chip in Chip::ALL {
        let device = MockBuilder::new().chip(chip).build()?;
        let has_it = ![Chip::ASCEND_310B, Chip::ASCEND_910A].contains(&chip);
        assert_eq!(device.can_capture(), has_it);
        match device.capture((), |_, ()| {
            assert!(has_it);
            Ok(())
        }) {
            Ok(mut graph) => graph.replay(&device.stream()?).map(drop)?,
            refused => assert_error(refused, &["207000", chip.model(), "cannot capture"]),
        }
    }
    Ok(())
}

#[test]
fn graphviz_shows_the_streams_and_only_the_waits_that_are_needed() -> Result<()> {
    let s = &device().stream()?;
    let graph = s.device().capture(counting(s, &[2])?, |on, x| {
        let mut x = ops::duplicate(on, x)?;
        for _ in 0..2 {
            let side = on.fork(|on| ops::mul(on, &x, &x))?;
            x = ops::sub(on, &ops::add(on, &x, &x)?, &side)?;
        }
        Ok(x)
    })?;
    let dot = graph.to_dot();
    let edges = dot.lines().filter(|line| line.contains(" -> t"));
    assert_eq!(
        edges.collect::<String>().replace([' ', 't'], ""),
        "0->1;0->2;2->3;1->3;1->4;3->4;3->5;5->6;4->6;"
    );
    let (_, forked) = dot.split_once("stream 1").unwrap();
    assert_eq!(
        forked.matches("aclnnMul(i32[2], i32[2]) -> i32[2]").count(),
        2
    );
    assert_eq!(
        (dot.matches(file!()).count(), dot.contains("stream 2")),
        (8, false)
    );
    Ok(())
}

#[test]
fn a_graph_may_have_more_tasks_and_forks_than_a_chip_has_entries_and_events() -> Result<()> {
    let device = MockBuilder::new().chip(Chip::ASCEND_310P).build()?;
    let s = &device.stream()?;
    let mut graph = device.capture(Tensor::zeros(s, &[1])?, |on, sum| {
        (0..3000).try_for_each(|_| ops::add_assign(on, sum, &on.fork(|on| ops::full(on, 1, &[1]))?))
    })?;
    let log = device.as_mock().unwrap().log_tasks()?;
    graph.replay(s)?;
    s.synchronize()?;
    let tasks = log.finish()?;
    let count = |kind| tasks.iter().filter(|task| task.kind == kind).count();
    assert_eq!(
        (count(TaskKind::ModelExecute), count(TaskKind::AiCore)),
        (1, 6000)
    );
    assert_eq!(graph.inputs().to_vec(s)?, [3000]);
    Ok(())
}

#[test]
fn random_composites_give_the_same_results_at_once_and_in_graphs() -> Result<()> {
    let devices = [device(), lazy_device()];
    for seed in 0..200 {
        let device = match devices.get(seed as usize % 5) {
            Some(device) => device.clone(),
            None => MockBuilder::new().seed(seed).build()?,
        };
        let streams = [device.stream()?, device.stream()?];
        let (s, rng) = (&streams[0], || Rng::with_seed(seed));
        let (all, mut eager) = (counting(s, &[16, 24])?, counting(s, &[5, 8])?);
        let x = counting(s, &[14, 24])?.narrow(0, 1..)?.transpose(0, 1)?;
        let mut graph = device.capture((x, counting(s, &[5, 8])?), |on, (x, state)| {
            random(on, &mut rng(), 2, x, state)
        })?;
        let mut pairs = Vec::new();
        for run in 0..3 {
            let x = all.narrow(0, run..run + 13)?.transpose(0, 1)?;
            ops::copy(s, &mut graph.inputs_mut().0, &x)?;
            let (total, any) = graph.replay(&streams[run % 2])?;
            let expected = random(s, &mut rng(), 2, &x, &mut eager)?;
            pairs.push((ops::duplicate(s, total)?, expected.0));
            pairs.push((ops::duplicate(s, any)?, expected.1));
        }
        let dot = graph.to_dot();
        pairs.push((graph.into_inputs().1, eager));
        for (got, expected) in pairs {
            assert_eq!(got.shape(), expected.shape());
            assert_eq!(got.to_vec(s)?, expected.to_vec(s)?, "seed {seed}, {dot}");
        }
        device.synchronize()?;
    }
    Ok(())
}
