//! Callbacks, timeouts, aborts, failure modes, times, and what each chip has.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use ascend::mock::{Chip, Plant, TaskKind};
use ascend::prelude::*;
use ascend::{Condition, Error, MockBuilder, Result, Rows};
use ascend_tests::{assert_error, device, lazy_device};

#[kernel(elementwise)]
fn increment(x: i32) -> i32 {
    x + 1
}

#[test]
fn callbacks_run_in_order_and_one_that_blocks_holds_up_only_its_own_stream() -> Result<()> {
    let device = device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let ((release, released), (log, logged)) = (channel::<()>(), channel());
    let before = stream.upload(&[1])?;
    stream.callback(move || _ = released.recv())?;
    for number in 0..40 {
        let log = log.clone();
        stream.callback(move || log.send(number).unwrap())?;
    }
    assert_eq!(other.download(&other.upload(&before)?)?, [1]);
    assert!(logged.try_recv().is_err());
    drop((release, stream, log));
    assert!(logged.try_iter().eq(0..40));
    Ok(())
}

#[test]
fn a_callback_that_panics_is_reported_once_with_its_line() -> Result<()> {
    let stream = lazy_device().stream()?;
    let line = format!("control.rs:{}", line!() + 1);
    stream.callback(|| std::panic::resume_unwind(Box::new("oh dear")))?;
    assert_error(stream.synchronize(), &["oh dear", &line]);
    stream.synchronize()
}

#[test]
fn a_callback_gets_errors_from_calls_that_cann_forbids_there() -> Result<()> {
    let device = device();
    let (stream, (sender, results)) = (Arc::new(device.stream()?), channel());
    let (inside, buffer) = (stream.clone(), stream.upload(&[1])?);
    stream.callback(move || {
        let results = [
            inside.synchronize(),
            inside.zeros::<u8>(1 << 20).map(drop),
            inside.download(&buffer).map(drop),
            inside.record().map(drop),
            inside.callback(|| ()),
            inside.abort(),
            inside.device().stream().map(drop),
            inside.device().synchronize(),
        ];
        sender.send(results).unwrap();
    })?;
    assert!(
        results
            .recv()
            .unwrap()
            .iter()
            .all(|result| matches!(result, Err(Error::InCallback)))
    );
    device.synchronize()
}

#[test]
fn a_callback_may_drop_the_last_of_everything_even_its_own_stream() -> Result<()> {
    let device = Device::mock()?;
    let (stream, mock, (go, wait)) = (
        Arc::new(device.stream()?),
        device.as_mock().unwrap(),
        channel::<()>(),
    );
    let owned = (
        stream.clone(),
        stream.zeros::<u8>(1)?,
        device.notify()?,
        stream.record()?,
        device,
    );
    stream.callback(move || drop((wait.recv(), owned)))?;
    drop((stream, go));
    while mock.statistics().memory + mock.statistics().streams + mock.statistics().events > 0 {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(mock.leaks(), None);
    Ok(())
}

#[test]
fn a_timeout_leaves_the_work_going() -> Result<()> {
    let device = device();
    let (stream, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
    stream.wait_notify(&notify)?;
    let (buffer, event) = (stream.upload(&[1])?, stream.record()?);
    for timeout in [Duration::ZERO, Duration::from_micros(1500)] {
        assert_error(
            stream.synchronize_timeout(timeout),
            &["did not finish within"],
        );
        assert_error(
            event.synchronize_timeout(timeout),
            &["did not finish within"],
        );
    }
    other.signal(&notify)?;
    event.synchronize_timeout(Duration::from_secs(600))?;
    stream.synchronize_timeout(Duration::MAX)?;
    assert_eq!(stream.download(&buffer)?, [1]);
    Ok(())
}

#[test]
fn an_abort_takes_the_streams_that_wait_for_it_and_spares_the_rest() -> Result<()> {
    for device in [device(), lazy_device()] {
        let [stream, follower, bystander] = [device.stream()?, device.stream()?, device.stream()?];
        let (old, token) = (stream.upload(&[1])?, Arc::new(()));
        stream.synchronize()?;
        stream.wait_notify(&device.notify()?)?;
        let (lost, event, held) = (stream.upload(&[2])?, stream.record()?, token.clone());
        stream.callback(move || unreachable!("{held:?}"))?;
        let (derived, unrelated) = (follower.upload(&lost)?, bystander.upload(&old)?);

        stream.abort()?;
        assert_error(follower.synchronize(), &["aborted", "107023"]);
        assert_error(stream.download(&lost), &["spoiled", "aborted"]);
        assert_error(follower.download(&derived), &["spoiled"]);
        bystander.wait(&event)?;
        assert_eq!(bystander.download(&unrelated)?, [1]);
        assert_eq!(follower.download(&stream.upload(&old)?)?, [1]);
        while Arc::strong_count(&token) > 1 {
            std::thread::yield_now();
        }
    }
    Ok(())
}

#[test]
fn an_abort_frees_the_threads_that_wait_for_the_stream_or_its_ring() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    stream.wait_notify(&device.notify()?)?;
    let mut buffer = stream.zeros::<u8>(1)?;
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| stream.download(&stream.upload(&[1])?));
        std::thread::sleep(Duration::from_millis(50));
        let flood = scope.spawn(|| (0..3000).try_for_each(|_| stream.zero(&mut buffer)));
        std::thread::sleep(Duration::from_millis(50));
        stream.abort()?;
        assert!(!matches!(waiter.join().unwrap(), Ok(values) if values != [1]));
        flood.join().unwrap()
    })
}

#[test]
fn a_device_that_stops_on_failure_runs_nothing_more_on_any_stream() -> Result<()> {
    let device = MockBuilder::new().on_demand().build()?;
    let (stream, other, mock) = (
        device.stream()?,
        device.stream()?,
        device.as_mock().unwrap(),
    );
    device.stop_on_failure().and(device.stop_on_failure())?;
    let (x, mut y) = (stream.upload(&[1])?, stream.zeros(1)?);
    stream.synchronize()?;
    mock.plant(Plant::Kernel, 1);
    launch!(increment<<<1, &stream>>>(&x, &mut y))?;
    let never_written = other.upload(&[3])?;
    other.callback(|| unreachable!())?;

    for result in [
        stream.synchronize(),
        stream.synchronize(),
        other.synchronize(),
        other.zero(&mut y),
    ] {
        assert_error(result, &["a fault was planted in `increment`"]);
    }
    assert_error(device.memcpy(&mut [0], &never_written), &["spoiled"]);
    let mut kept = [0];
    device.memcpy(&mut kept, &x)?;
    assert_eq!(kept, [1]);
    assert!(stream.synchronize().is_err());
    Ok(())
}

#[test]
fn timed_events_measure_the_work_between_them() -> Result<()> {
    let device = device();
    let (stream, pause) = (device.stream()?, Duration::from_millis(20));
    let mut start = stream.record_timed()?;
    stream.callback(move || std::thread::sleep(pause))?;
    let end = stream.record_timed()?;
    assert!(end.elapsed_since(&start)? >= pause.mul_f32(0.99));
    assert_error(stream.record()?.elapsed_since(&start), &["record_timed"]);
    assert_error(
        device.stream()?.record_timed()?.elapsed_since(&start),
        &["of one stream"],
    );
    start.record_again(&stream)?;
    assert_error(end.elapsed_since(&start), &["the start first"]);
    start.elapsed_since(&end).map(drop)
}

#[test]
fn a_wait_keeps_to_the_point_that_an_event_had_then() -> Result<()> {
    let device = lazy_device();
    let (first, second, notify) = (device.stream()?, device.stream()?, device.notify()?);
    let mut event = first.record()?;
    second.wait(&event)?;
    first.wait_notify(&notify)?;
    event.record_again(&first)?;
    second.synchronize()?;
    assert!(!event.is_complete()?);
    second.signal(&notify)?;
    event.synchronize()
}

#[test]
fn the_default_stream_is_one_stream_whose_handles_do_not_wait() -> Result<()> {
    let device = MockBuilder::new().on_demand().build()?;
    let buffer = device.default_stream()?.upload(&[1])?;
    assert!(!device.default_stream()?.is_idle()?);
    assert_eq!(device.default_stream()?.download(&buffer)?, [1]);
    let mock = device.as_mock().unwrap();
    assert_eq!(mock.statistics().streams, 1);
    assert_error(device.stream_with_priority(8), &["from 0 to 7"]);
    // The current context is a private mock's, which has no index.
    assert_eq!(Device::current()?, Device::new(0)?);
    drop((device, buffer));
    assert_eq!(mock.leaks(), None);
    Ok(())
}

#[test]
fn each_chip_has_its_limits_and_refuses_what_it_lacks() -> Result<()> {
    for (chip, name, notifies, is_recent) in [
        (Chip::ASCEND_910B1, "910B1", 8192, true),
        (Chip::ASCEND_A3, "910_9382", 8192, true),
        (Chip::ASCEND_950, "950PR_9589", 65535, true),
        (Chip::ASCEND_310P, "310P3", 1024, false),
        (Chip::ASCEND_310B, "310B1", 2048, false),
        (Chip::ASCEND_910A, "910A", 1024, false),
    ] {
        let device = MockBuilder::new().chip(chip).build()?;
        assert_eq!(device.properties()?.chip, format!("Ascend{name}"));
        assert!(device.vector_cores() > 0);
        let (stream, value) = (device.stream()?, device.value(1)?);
        let (from, mut to) = (stream.zeros::<u8>(1)?, stream.zeros(1)?);
        let rows = Rows {
            count: 1,
            len: 1,
            target_stride: 1,
            source_stride: 1,
        };
        for result in [
            stream.memcpy_2d(&mut to, &from, rows),
            stream.write_value(&value, 1),
            stream.wait_value(&value, Condition::Equal(1)),
            stream.abort(),
        ] {
            match is_recent {
                true => result?,
                false => assert_error(result, &["207000", &format!("the {name} cannot")]),
            }
        }
        let _all = (0..notifies)
            .map(|_| device.notify())
            .collect::<Result<Vec<_>>>()?;
        assert_error(device.notify(), &["207009"]);
    }
    let stream = MockBuilder::new().chip(Chip::ASCEND_310P).build_many(2)?[1].stream()?;
    let _all = (0..1023)
        .map(|_| stream.record())
        .collect::<Result<Vec<_>>>()?;
    assert_error(stream.record(), &["207007", "all 1023 events"]);
    Ok(())
}

#[test]
fn task_ids_wrap_and_serial_numbers_do_not() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    let mut buffer = stream.zeros::<u8>(1)?;
    (1..65534).try_for_each(|_| stream.zero(&mut buffer))?;
    stream.synchronize()?;
    let log = device.as_mock().unwrap().log_tasks()?;
    (0..2).try_for_each(|_| stream.zero(&mut buffer))?;
    stream.synchronize()?;
    let fills = log
        .finish()?
        .into_iter()
        .filter(|task| task.kind == TaskKind::Fill);
    let ids: Vec<_> = fills
        .map(|task| (task.id.flip, task.id.task, task.serial))
        .collect();
    // Starting the log took two tasks.
    assert_eq!(ids, [(0, 65534, 65536), (1, 0, 65537)]);
    Ok(())
}

/// Upload, compute and download each have a stream and two buffers, and the program has no events.
#[test]
fn a_double_buffered_pipeline_has_only_the_waits_that_it_needs() -> Result<()> {
    const BATCHES: usize = 3000;
    let device = MockBuilder::new()
        .chip(Chip::ASCEND_310P)
        .on_demand()
        .build()?;
    let [up, compute, down] = [device.stream()?, device.stream()?, device.stream()?];
    let slot = || Ok::<_, Error>((device.pinned::<i32>(8)?, up.zeros(8)?, compute.zeros(8)?));
    let mut slots = [slot()?, slot()?];
    let mut results = (0..BATCHES)
        .map(|_| device.pinned::<i32>(8))
        .collect::<Result<Vec<_>>>()?;
    device.synchronize()?;

    let log = device.as_mock().unwrap().log_tasks()?;
    for (batch, result) in results.iter_mut().enumerate() {
        let (host, input, output) = &mut slots[batch % 2];
        host.write()?.fill(batch as i32);
        up.memcpy(input, host)?;
        launch!(increment<<<1, &compute>>>(input, output))?;
        down.memcpy(result, output)?;
    }
    assert!(device.as_mock().unwrap().statistics().events < 300);
    device.synchronize()?;
    let log = log.finish()?;
    for (batch, result) in (1..).zip(&results) {
        assert_eq!(result.read()?, [batch; 8]);
    }

    // Each wait, as (stream, batch) of the work that follows it and of the work that it waits for.
    let is_work = |kind| matches!(kind, TaskKind::Copy | TaskKind::VectorCore);
    let work: std::collections::BTreeSet<_> = log
        .iter()
        .filter(|task| is_work(task.kind))
        .map(|task| task.id)
        .collect();
    let batches: std::collections::BTreeMap<_, _> = work
        .iter()
        .zip((0..BATCHES).cycle())
        .map(|(id, batch)| (*id, (id.stream, batch)))
        .collect();
    let waits = log
        .iter()
        .filter_map(|task| Some((task.id, task.waits_for?)));
    let waits: Vec<_> = waits
        .map(|(wait, record)| {
            (
                *batches.range(wait..).next().unwrap().1,
                *batches.range(..record).next_back().unwrap().1,
            )
        })
        .collect();
    let needed = |batch: usize| {
        // A stage waits for its input, and for the last reader of the buffer that it overwrites.
        let for_input = [((2, batch), (1, batch)), ((3, batch), (2, batch))];
        let for_room = batch
            .checked_sub(2)
            .map(|old| [((1, batch), (2, old)), ((2, batch), (3, old))]);
        for_input.into_iter().chain(for_room.into_iter().flatten())
    };
    let needed: std::collections::BTreeSet<_> = (0..BATCHES).flat_map(needed).collect();
    let needless: Vec<_> = waits.iter().filter(|wait| !needed.contains(wait)).collect();
    assert_eq!(needless, [&((0, 0), (0, 0)); 0]);
    assert!(waits.len() <= needed.len() && waits.len() > 2 * BATCHES);
    Ok(())
}
