//! Copies, order and faults across the devices of one machine.

use ascend::mock::{Chip, Plant};
use ascend::prelude::*;
use ascend::{Error, MockBuilder, Result};
use ascend_tests::{assert_error, devices};

#[kernel(elementwise)]
fn twice(x: i32) -> i32 {
    x + x
}

/// A stream on each of two mocks that run their tasks as late as they may.
fn lazy_pair(chip: &'static Chip) -> Result<[Stream; 2]> {
    let devices = MockBuilder::new().chip(chip).on_demand().build_many(2)?;
    Ok([devices[0].stream()?, devices[1].stream()?])
}

#[test]
fn either_device_can_copy_between_the_two() -> Result<()> {
    let all = devices(3);
    let [a, b, third] = [all[0].stream()?, all[1].stream()?, all[2].stream()?];
    let (x, mut y, mut z) = (a.upload(&[1, 2])?, b.zeros(2)?, a.zeros(2)?);
    a.memcpy(&mut y, &x)?;
    all[1].memcpy(&mut z, &y)?;
    let mut host = all[0].pinned(2)?;
    b.memcpy(&mut host, &b.upload(&z)?)?;
    assert_eq!(host.read()?, [1, 2]);
    assert_error(third.memcpy(&mut y, &x), &["belongs to"]);
    assert_error(b.download(&x), &["belongs to"]);
    assert_error(launch!(twice<<<1, &b>>>(&x, &mut y)), &["belongs to"]);
    Ok(())
}

#[test]
fn a_copy_follows_the_write_and_the_next_owner_follows_the_copy() -> Result<()> {
    for chip in Chip::ALL {
        let [a, b] = lazy_pair(chip)?;
        let has_link = a.device().can_access_peer(b.device())?;
        assert_eq!(has_link, *chip != Chip::ASCEND_310B);
        // More than the pool leaves alone, so that blocks are used again while copies are queued.
        let copies = (0..40).map(|round| b.upload(&a.upload(&[round; 3])?));
        let copies = copies.collect::<Result<Vec<_>>>()?;
        for (round, copy) in (0..).zip(&copies) {
            assert_eq!(b.download(copy)?, [round; 3], "{}", chip.model());
        }
    }
    Ok(())
}

#[test]
fn a_long_copy_without_a_link_arrives_whole() -> Result<()> {
    let [a, b] = lazy_pair(Chip::ASCEND_310B)?;
    let mut data = vec![7u64; (2 << 20) + 3];
    data[2 << 20..].copy_from_slice(&[1, 2, 3]);
    let copy = b.upload(&a.upload(&data)?)?;
    assert_eq!(b.download(&copy.slice((2 << 20) - 1..)?)?, [7, 1, 2, 3]);
    Ok(())
}

#[test]
fn a_stream_waits_for_another_devices_event_and_the_host_does_not() -> Result<()> {
    let all = devices(2);
    let (a, opener, b) = (all[0].stream()?, all[0].stream()?, all[1].stream()?);
    let go = all[0].notify()?;
    for _ in 0..3 {
        a.wait_notify(&go)?;
        let event = a.record()?;
        b.wait(&event)?;
        let early = b.synchronize_timeout(std::time::Duration::from_millis(5));
        assert!(matches!(early, Err(Error::Timeout { .. })));
        opener.signal(&go)?;
        b.synchronize()?;
        assert!(event.is_complete()?);
    }
    Ok(())
}

#[test]
fn the_host_waits_for_an_event_that_no_notify_can_carry() -> Result<()> {
    let unrelated = || MockBuilder::new().on_demand().build()?.stream();
    let stopping = lazy_pair(Chip::ASCEND_910B1)?;
    stopping[0].device().stop_on_failure()?;
    for [a, b] in [
        lazy_pair(Chip::ASCEND_310B)?,
        [unrelated()?, unrelated()?],
        stopping,
    ] {
        let (sender, ran) = std::sync::mpsc::channel();
        a.callback(move || sender.send(()).unwrap())?;
        b.wait(&a.record()?)?;
        assert!(ran.try_recv().is_ok());
    }
    Ok(())
}

#[test]
fn a_fault_poisons_what_another_device_copied() -> Result<()> {
    for chip in [Chip::ASCEND_910B1, Chip::ASCEND_310B] {
        let [a, b] = lazy_pair(chip)?;
        let (x, mut y, good) = (a.upload(&[1])?, a.zeros(1)?, b.upload(&[5])?);
        b.synchronize()?;
        a.device().as_mock().unwrap().plant(Plant::Kernel, 1);
        launch!(twice<<<1, &a>>>(&x, &mut y))?;
        assert_error(b.upload(&y).and_then(|it| b.download(&it)), &["planted"]);
        assert!(matches!(b.upload(&y), Err(Error::Poisoned { .. })));
        assert_eq!(b.download(&good)?, [5]);
    }
    Ok(())
}

#[test]
fn an_abort_reaches_the_other_devices_stream_and_both_work_again() -> Result<()> {
    let all = MockBuilder::new().build_many(2)?;
    let (a, b, never) = (all[0].stream()?, all[1].stream()?, all[0].notify()?);
    for round in 0..3 {
        a.wait_notify(&never)?;
        let copy = b.upload(&a.upload(&[1])?)?;
        a.abort()?;
        assert_error(b.synchronize(), &["abort"]);
        assert!(matches!(b.download(&copy), Err(Error::Poisoned { .. })));
        assert_eq!(b.download(&b.upload(&a.upload(&[round])?)?)?, [round]);
    }
    Ok(())
}

#[test]
fn a_dropped_device_keeps_its_memory_for_a_copy_that_is_held_up() -> Result<()> {
    let [a, b] = lazy_pair(Chip::ASCEND_910B1)?;
    let (mock, go) = (a.device().as_mock().unwrap(), b.device().notify()?);
    b.wait_notify(&go)?;
    let copy = b.upload(&a.upload(&[4, 2])?)?;
    drop(a);
    b.device().stream()?.signal(&go)?;
    assert_eq!(b.download(&copy)?, [4, 2]);
    b.device().synchronize()?;
    assert_eq!(mock.statistics().memory, 0);
    drop((b, copy, go));
    assert!(!mock.is_open() && mock.leaks().is_none());
    Ok(())
}

#[test]
fn devices_close_in_any_order_behind_a_gate_that_never_opens() -> Result<()> {
    for first in 0..2 {
        let mut streams = Vec::from(lazy_pair(Chip::ASCEND_910B1)?);
        let mocks: Vec<_> = streams
            .iter()
            .flat_map(|it| it.device().as_mock())
            .collect();
        streams[0].wait_notify(&streams[0].device().notify()?)?;
        streams[1].upload(&streams[0].upload(&[1])?)?;
        drop(streams.remove(first));
        drop(streams);
        assert!(mocks.iter().all(|it| !it.is_open() && it.leaks().is_none()));
    }
    Ok(())
}

#[test]
fn a_failure_at_any_call_leaves_both_devices_working() -> Result<()> {
    for (victim, nth) in (0..2).flat_map(|victim| (1..45).map(move |nth| (victim, nth))) {
        let streams = lazy_pair(Chip::ASCEND_910B1)?;
        let ([a, b], mock) = (&streams, streams[victim].device().as_mock().unwrap());
        let trip = |value: i32| a.download(&a.upload(&b.upload(&a.upload(&[value])?)?)?);
        mock.plant(Plant::Call, nth);
        for value in [1, 2] {
            assert!(trip(value).map_or(true, |back| back == [value]));
        }
        mock.plant(Plant::Call, 0);
        assert_eq!(trip(3)?, [3], "call {nth} of device {victim}");
    }
    Ok(())
}
