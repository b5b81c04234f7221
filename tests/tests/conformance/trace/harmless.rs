//! A program does the same while it is traced.

use std::ptr::null_mut;
use std::slice::from_ref;

use ascend::mock::{Chip, Plant};
use ascend::prelude::*;
use ascend::raw::sys::ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
use ascend::{Error, MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};

use super::{Timeline, calls, increment, traced};

#[test]
fn a_chip_with_few_events_has_all_tasks_timed_in_any_order() -> Result<()> {
    let small = MockBuilder::new().chip(Chip::ASCEND_310P);
    for builder in [small.clone(), small.clone().on_demand(), small.seed(1)] {
        let device = builder.build()?;
        let (first, second) = (device.stream()?, device.stream()?);
        let (mut x, mut y) = (first.zeros(1)?, second.zeros(1)?);
        let (timeline, summary) = traced(from_ref(&device), || {
            (0..600).try_for_each(|_| {
                launch!(increment<<<1, &first>>>(&x, &mut y))?;
                launch!(increment<<<1, &second>>>(&y, &mut x))
            })
        })?;
        assert_eq!(first.download(&x)?, [1200]);
        assert_eq!((calls(&summary, "increment"), summary.untimed), (1200, 0));
        let arrows = timeline.arrows("automatic wait");
        assert!(arrows.len() > 1000 && arrows.iter().all(|[from, to]| from.start < to.start));
    }
    Ok(())
}

#[test]
fn the_program_can_still_have_every_event_of_the_chip() -> Result<()> {
    let builder = MockBuilder::new().chip(Chip::ASCEND_310P).on_demand();
    let device = builder.build()?;
    let stream = device.stream()?;
    let mut buffer = stream.zeros::<u8>(1)?;
    let (_, summary) = traced(from_ref(&device), || {
        (0..200).try_for_each(|_| stream.zero(&mut buffer))?;
        let _events = (0..1023)
            .map(|_| stream.record())
            .collect::<Result<Vec<_>>>()?;
        stream.zero(&mut buffer)
    })?;
    assert!(summary.untimed > 0 && calls(&summary, "fill") + summary.untimed == 201);
    Ok(())
}

#[test]
fn two_thousand_tasks_still_fit_behind_a_gate() -> Result<()> {
    for device in [device(), lazy_device()] {
        let (held, opener, go) = (device.stream()?, device.stream()?, device.notify()?);
        let mut buffer = held.zeros::<u8>(1)?;
        let (_, summary) = traced(from_ref(&device), || {
            held.wait_notify(&go)?;
            (0..2000).try_for_each(|_| held.zero(&mut buffer))?;
            opener.signal(&go)?;
            held.synchronize()?;
            (0..100).try_for_each(|_| held.zero(&mut buffer))
        })?;
        assert_eq!((calls(&summary, "fill"), summary.untimed), (104, 1996));
        assert!(summary.to_string().contains("Tasks with no times: 1996."));
    }
    Ok(())
}

#[test]
fn a_callback_that_waits_for_the_host_is_not_run_early() -> Result<()> {
    let device = lazy_device();
    let (stream, (go, wait)) = (device.stream()?, std::sync::mpsc::channel());
    let (timeline, summary) = traced(from_ref(&device), || {
        stream.callback(move || wait.recv().unwrap())?;
        (0..20).try_for_each(|_| stream.zeros::<u8>(1).map(drop))
    })?;
    go.send(()).unwrap();
    assert_eq!(summary.untimed, 21);
    assert_eq!(timeline.only("queue callback").details["task"], "not timed");
    stream.synchronize()
}

#[test]
fn a_fault_is_reported_once_by_its_stream() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let (x, mut y) = (stream.zeros(1)?, stream.zeros(1)?);
    device.as_mock().unwrap().plant(Plant::Kernel, 1);
    traced(&[device], || launch!(increment<<<1, &stream>>>(&x, &mut y)))?;
    assert!(matches!(stream.synchronize(), Err(Error::Fault { .. })));
    assert!(matches!(stream.download(&y), Err(Error::Poisoned { .. })));
    stream.synchronize()
}

#[test]
fn a_lost_device_is_not_asked_for_events_again_and_again() -> Result<()> {
    let device = Device::mock()?;
    let (stream, mock) = (device.stream()?, device.as_mock().unwrap());
    let (x, mut y) = (stream.zeros(1)?, stream.zeros(1)?);
    traced(from_ref(&device), || {
        mock.plant(Plant::DeviceLoss, 1);
        mock.plant(Plant::Call, 20);
        assert!(launch!(increment<<<1, &stream>>>(&x, &mut y)).is_err());
        assert!(mock.is_planted(Plant::Call), "it has made 20 calls");
        mock.plant(Plant::Call, 0);
        Ok(())
    })
    .map(drop)
}

#[test]
fn an_aborted_stream_works_again_and_its_dropped_tasks_have_no_times() -> Result<()> {
    let device = device();
    let (stream, never) = (device.stream()?, device.notify()?);
    let (timeline, summary) = traced(from_ref(&device), || {
        stream.wait_notify(&never)?;
        stream.zeros::<u8>(1)?;
        stream.abort()?;
        assert_eq!(stream.download(&stream.upload(&[1])?)?, [1]);
        stream.synchronize()
    })?;
    assert_eq!(
        (timeline.on("stream 1"), summary.untimed),
        (vec!["copy host to device"], 2)
    );
    Ok(())
}

#[test]
fn a_capture_by_other_code_gets_no_events() -> Result<()> {
    let device = device();
    let (stream, mut model) = (device.stream()?, null_mut());
    // SAFETY: the calls queue nothing, and the model is destroyed once.
    let (_, summary) = traced(from_ref(&device), || unsafe {
        stream.lend("begin", [], |api, stream, []| {
            api.aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        })?;
        stream.lend("end", [], |api, stream, []| {
            api.aclmdlRICaptureEnd(stream, &mut model) | api.aclmdlRIDestroy(model)
        })?;
        stream.lend("after", [], |_, _, []| 0)
    })?;
    assert_eq!((calls(&summary, "after"), summary.untimed), (1, 2));
    Ok(())
}

#[test]
fn a_trace_leaves_nothing_on_the_device_and_queues_nothing_afterwards() -> Result<()> {
    let device = Device::mock()?;
    let (stream, mock) = (device.stream()?, device.as_mock().unwrap());
    let (mut buffer, before) = (stream.zeros::<u8>(1)?, mock.statistics());
    traced(from_ref(&device), || stream.zero(&mut buffer))?;
    let after = mock.statistics();
    assert_eq!(
        (after.events, after.streams),
        (before.events, before.streams)
    );
    stream.zero(&mut buffer)?;
    assert_eq!(mock.statistics().tasks, after.tasks + 1);
    drop((buffer, stream, device));
    assert_eq!((mock.is_open(), mock.leaks()), (false, None));
    Ok(())
}

#[test]
fn traces_come_and_go_while_other_threads_queue_work() -> Result<()> {
    let device = device();
    let shared = device.stream()?;
    let count = || {
        let own = device.stream()?;
        let (mut x, mut y) = (own.zeros(1)?, own.zeros(1)?);
        for _ in 0..200 {
            launch!(increment<<<1, &own>>>(&x, &mut y))?;
            launch!(increment<<<1, &shared>>>(&y, &mut x))?;
        }
        own.download(&x)
    };
    let (_, whole) = traced(from_ref(&device), || {
        std::thread::scope(|scope| {
            let threads = [(); 3].map(|()| scope.spawn(count));
            while !threads.iter().all(|thread| thread.is_finished()) {
                let (_, part) = traced(from_ref(&device), || shared.synchronize())?;
                assert!(calls(&part, "increment") <= 1200);
            }
            let counts = threads.map(|thread| thread.join().unwrap().unwrap()[0]);
            assert_eq!(counts, [400; 3]);
            Ok(())
        })
    })?;
    assert_eq!(calls(&whole, "increment"), 1200);
    Ok(())
}

#[test]
fn a_callback_may_have_ranges_and_drop_the_trace() -> Result<()> {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let (stream, path) = (device.stream()?, folder.path().join("trace.json"));
    let trace = device.trace(&path)?;
    stream.callback(move || {
        let _range = ascend::trace::range("in a callback");
        assert_error(trace.finish(), &["a callback cannot"]);
    })?;
    stream.synchronize()?;
    while !path.exists() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert_eq!(
        Timeline::read(&path).only("in a callback").category,
        "range"
    );
    Ok(())
}

#[test]
fn the_profiler_of_cann_runs_for_as_long_as_its_trace() -> Result<()> {
    let (device, folder) = (device(), tempfile::tempdir().unwrap());
    let start = |name| {
        device
            .trace(folder.path().join(name))?
            .with_cann_profiler(folder.path())
    };
    let first = start("first.json")?;
    assert_error(start("refused.json"), &["already"]);
    first.finish()?;
    drop(start("second.json")?);
    let exists =
        ["first.json", "refused.json", "second.json"].map(|it| folder.path().join(it).exists());
    assert_eq!(exists, [true, false, true]);
    Ok(())
}
