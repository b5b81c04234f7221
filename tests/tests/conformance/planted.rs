//! A failure at each call of a program in turn.

use ascend::mock::{Mock, Plant};
use ascend::prelude::*;
use ascend::{Condition, MockBuilder, Result};
use futures_lite::future::block_on;

#[kernel(elementwise)]
fn square(x: f32) -> f32 {
    x * x
}

/// Uses a little of everything. It gives `[2, 8]` twice over, or an error.
fn program(device: &Device) -> Result<Vec<f32>> {
    let (io, compute) = (device.stream()?, device.stream_with_priority(1)?);
    let (ready, step, mut host) = (device.notify()?, device.value(0)?, device.pinned::<f32>(2)?);
    host.write()?.copy_from_slice(&[1.0, 2.0]);
    let (x, mut y) = (io.upload(&host)?, compute.zeros(2)?);
    compute.wait_notify(&ready)?;
    compute.wait_value(&step, Condition::AtLeast(1))?;
    launch!(square<<<1, &compute>>>(&x, &mut y))?;
    let y = Tensor::from_buffer(y, &[2])?;
    let sum = ops::add(&compute, &y, &y)?;
    compute.callback(|| ())?;
    let mut graph = device.capture_with(sum, 0.0, |on, sum| {
        let half = on.fork(|on| ops::scale(on, sum, 0.5))?;
        on.updatable(&half, |on, half, &factor| ops::scale(on, half, factor))
    })?;
    graph.update(&compute, 2.0)?;
    let sum = graph.replay(&compute)?.clone();
    io.signal(&ready)?;
    io.write_value(&step, 1)?;
    io.wait(&compute.record_timed()?)?;
    io.memcpy(&mut host, &sum)?;
    let awaited = block_on(io.download_async(&sum))?;
    Ok([host.read()?, &awaited].concat())
}

/// Runs the program with the `nth` occasion failing. Returns `None` if it has fewer. Also tells whether
/// it struck before the program returned.
fn run(builder: &MockBuilder, plant: Plant, nth: u64) -> Option<(Result<Vec<f32>>, Mock, bool)> {
    let device = builder.build().unwrap();
    let mock = device.as_mock().unwrap();
    mock.plant(plant, nth);
    let result = program(&device);
    assert!(
        result
            .as_ref()
            .is_ok_and(|values| values == &[2.0, 8.0, 2.0, 8.0])
            || result.is_err()
    );
    let struck_in_time = !mock.is_planted(plant);
    if struck_in_time && plant != Plant::DeviceLoss {
        assert_eq!(
            program(&device).unwrap(),
            [2.0, 8.0, 2.0, 8.0],
            "after {plant:?} {nth}"
        );
    }
    drop(device);
    // A future's thread may be the last to let go of the device.
    while mock.is_open() {
        std::thread::yield_now();
    }
    (!mock.is_planted(plant)).then_some((result, mock, struck_in_time))
}

#[test]
fn with_a_fault_at_each_call_in_turn_nothing_hangs_crashes_or_leaks() {
    for builder in [MockBuilder::new(), MockBuilder::new().seed(7)] {
        for (plant, least) in [
            (Plant::Call, 30),
            (Plant::DeviceLoss, 30),
            (Plant::Allocation, 4),
            (Plant::Kernel, 2),
        ] {
            let mut failures = 0;
            for (result, mock, struck_in_time) in (1..).map_while(|nth| run(&builder, plant, nth)) {
                failures += u32::from(result.is_err());
                // Only the one call that failed may have been the one that frees something.
                let was_freeing = plant == Plant::Call && (result.is_ok() || !struck_in_time);
                let left = mock.leaks();
                assert!(
                    left.as_ref()
                        .is_none_or(|left| was_freeing && !left.contains(',')),
                    "{left:?}"
                );
                assert_eq!((mock.statistics().memory, mock.statistics().pinned), (0, 0));
            }
            assert!(
                failures >= least,
                "{plant:?} made only {failures} runs fail"
            );
        }
    }
}
