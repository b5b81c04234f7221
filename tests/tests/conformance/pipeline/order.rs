//! The schedule follows what the kernel orders, and nothing else.

use ascend::kernel::unit::{Mte2, Mte3, Vector};
use ascend::pipeline::{Pipeline, Span, Work};
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_examples::{attention, buffering, softmax};

use super::{count, spans};

/// The cycles in which both pipes are busy.
fn overlap(pipeline: &Pipeline, pipes: [&str; 2]) -> u64 {
    let [ours, theirs] = pipes.map(|pipe| spans(pipeline, pipe));
    let shared = |a: &Span, b: &Span| a.end.min(b.end).saturating_sub(a.start.max(b.start));
    let with_theirs = |a| theirs.iter().map(|b| shared(a, b)).sum::<u64>();
    ours.iter().map(with_theirs).sum()
}

#[test]
fn a_second_buffer_overlaps_loads_with_compute() -> Result<()> {
    let device = Device::mock()?;
    let one = buffering::pipeline(&device, 1, 6)?;
    let two = buffering::pipeline(&device, 2, 6)?;
    // A tile is 16 KiB at 32 bytes a cycle, and 64 repeats for each of four instructions.
    let (copy, compute) = (100 + 512, 4 * 10 + 64 * (1 + 2 + 1 + 2));
    assert_eq!(overlap(&one, ["MTE2", "V"]), 0);
    assert_eq!(overlap(&two, ["MTE2", "V"]), 5 * compute);
    assert_eq!(one.cycles(), 6 * (copy + compute) + copy);
    assert_eq!(two.cycles(), 6 * copy + compute + copy);
    assert_eq!((two.limit().pipe, two.limit().busy), ("MTE2", 6 * copy));
    assert_eq!(spans(&one, "MTE2")[1].waited_for, Some("V"));
    assert_eq!(spans(&two, "MTE2")[1].waited_for, None);
    let used = [one, two].map(|pipeline| pipeline.memories()[0].used);
    assert_eq!(used, [3 << 14, 5 << 14]);
    Ok(())
}

#[test]
fn a_kernel_has_the_same_schedule_as_its_ascend_c() -> Result<()> {
    let schedule = |device: Device| {
        let pipeline = buffering::pipeline(&device, 2, 5)?;
        let spans = pipeline.tracks().iter().flat_map(|track| &track.spans);
        let spans = spans.map(|span| (span.name, span.start, span.end, span.work));
        Result::<_>::Ok((Vec::from_iter(spans), pipeline.memories().to_vec()))
    };
    let ascend_c = MockBuilder::new().ascend_c().build()?;
    assert_eq!(schedule(Device::mock()?)?, schedule(ascend_c)?);
    Ok(())
}

/// A load, and then a fill that needs nothing from it, with one kind of wait between them.
#[kernel]
fn apart(core: VectorCore, x: &Global<f32>, wait: u32) {
    let pipe = core.pipe();
    let (mut loaded, mut filled) = (pipe.buffer::<f32>(1024), pipe.buffer::<f32>(64));
    loaded.load_from(x, 0..1024);
    let mut value = 1.0;
    match wait {
        1 => pipe.order::<Mte2, Vector>(),
        2 => pipe.barrier_all(),
        3 => value = loaded.get(0),
        4 => {
            pipe.order::<Mte2, Mte3>();
            pipe.order::<Mte3, Vector>();
        }
        5 => pipe.order::<Mte2, Mte3>(),
        6 => pipe.barrier::<Mte2>(),
        _ => {}
    }
    filled.duplicate(value, 64);
}

#[test]
fn flags_barriers_and_scalar_reads_hold_up_just_the_pipes_that_they_reach() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let (x, load) = (stream.zeros(1024)?, 100 + 128);
    for (wait, start) in (0..).zip([0, load, load, load + 10, load, 0, 0]) {
        let pipeline = device.pipeline(|| launch!(apart<<<1, &stream>>>(&x, wait)))?;
        assert_eq!(spans(&pipeline, "V")[0].start, start, "wait {wait}");
    }
    Ok(())
}

#[test]
fn the_scalar_units_waits_are_shown_with_their_cause() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let pipeline = device.pipeline(|| softmax::run(&stream, 1, [1, 512]))?;
    let [wait, read, ..] = spans(&pipeline, "S") else {
        panic!("{pipeline}");
    };
    assert_eq!((wait.work, wait.waited_for), (Work::Wait, Some("V")));
    assert_eq!((read.name, read.start), ("GetValue", wait.end));
    Ok(())
}

#[test]
fn the_halves_of_a_mixed_kernel_wait_for_each_other() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let sizes = attention::Sizes {
        heads: 2,
        queries: 64,
        keys: 128,
        width: 64,
    };
    let record = || device.pipeline_of_block(1, || attention::run(&stream, 2, sizes));
    let pipeline = record()?;
    let mut cores = Vec::from_iter(pipeline.tracks().iter().map(|track| track.core));
    cores.dedup();
    assert_eq!(cores, ["cube core", "vector core 0", "vector core 1"]);
    // The vector cores' first exponential is of the scores that the cube core has stored.
    let exp = spans(&pipeline, "V").iter().find(|span| span.name == "Exp");
    assert!(exp.unwrap().start > spans(&pipeline, "FIX")[0].end);
    assert!(spans(&pipeline, "M").last().unwrap().start > exp.unwrap().end);
    assert!(
        spans(&pipeline, "S")
            .iter()
            .all(|wait| wait.waited_for == Some("another core"))
    );
    assert_eq!(pipeline.to_trace(), record()?.to_trace());
    Ok(())
}

#[kernel]
fn meet(core: VectorCore, team: Team, out: &mut Global<u32>) {
    let line = 16 * core.block_index();
    for turn in 0..10 * team.block() {
        out.set(line, turn as u32);
    }
    team.sync_all();
    out.set(line, 1);
}

#[test]
fn a_block_waits_at_sync_all_for_the_slowest_of_the_others() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let mut out = stream.zeros(16 * 8)?;
    let pipeline = device.pipeline(|| launch!(meet<<<8, &stream>>>(&mut out)))?;
    let wait = &spans(&pipeline, "S")[0];
    assert_eq!((wait.end, wait.waited_for), (700, Some("another core")));
    Ok(())
}

#[test]
fn the_chosen_block_is_shown_and_all_blocks_leave_their_results() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let mut out = stream.zeros(16 * 60)?;
    let pipeline = device.pipeline_of_block(50, || launch!(count<<<60, &stream>>>(&mut out, 2)))?;
    assert_eq!(spans(&pipeline, "S").len(), 100);
    let counts = stream.download(&out)?.into_iter().step_by(16);
    assert!(counts.eq((0..120).step_by(2)));
    Ok(())
}
