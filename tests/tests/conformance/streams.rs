//! Streams, events, and the order between them.

use std::thread;

use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};

fn counting_mock() -> Result<(Device, Stream, Stream)> {
    let device = MockBuilder::new().on_demand().build()?;
    Ok((device.clone(), device.stream()?, device.stream()?))
}

fn records_and_waits(device: &Device) -> (u64, u64) {
    let statistics = device.as_mock().unwrap().statistics();
    (statistics.records, statistics.waits)
}

#[test]
fn a_read_waits_for_a_write_on_another_stream() -> Result<()> {
    let device = lazy_device();
    let (writer, reader) = (device.stream()?, device.stream()?);
    let copy = reader.upload(&writer.upload(&[1, 2, 3])?)?;
    assert_eq!(reader.download(&copy)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_write_waits_for_many_readers_and_later_reads_for_it() -> Result<()> {
    let device = lazy_device();
    let streams = (0..40)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let mut shared = streams[20].upload(&[0; 2])?;
    let mut copies = Vec::new();
    for round in 0..3 {
        for index in 0..streams.len() {
            copies.push((round, streams[index * 7 % 40].upload(&shared)?));
        }
        // A write of a part leaves the readers on record.
        let writer = &streams[round + 1];
        writer.fill(&mut shared.slice_mut(..1)?, round as i32 + 1)?;
    }
    for (round, copy) in copies.iter().rev() {
        assert_eq!(streams[0].download(copy)?, [*round as i32, 0]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_the_reads_on_all_other_streams() -> Result<()> {
    let device = lazy_device();
    let (writer, readers) = (device.stream()?, [device.stream()?, device.stream()?]);
    let mut shared = writer.upload(&[1; 4])?;
    writer.synchronize()?;
    let copies = [readers[0].upload(&shared)?, readers[1].upload(&shared)?];
    writer.memcpy(&mut shared, &[2; 4])?;
    writer.synchronize()?;
    for copy in &copies {
        assert_eq!(writer.download(copy)?, [1; 4]);
    }
    Ok(())
}

#[test]
fn a_write_waits_for_a_write_on_another_stream() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let mut shared = first.upload(&[1; 4])?;
    second.memcpy(&mut shared.slice_mut(..2)?, &[2; 2])?;
    second.record()?.synchronize()?;
    assert_eq!(first.download(&shared)?, [2, 2, 1, 1]);
    Ok(())
}

#[test]
fn a_blocking_write_waits_for_queued_reads() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let mut shared = stream.upload(&[1; 4])?;
    stream.synchronize()?;
    let copy = stream.upload(&shared)?;
    device.memcpy(&mut shared, &[2; 4])?;
    assert_eq!(stream.download(&copy)?, [1; 4]);
    Ok(())
}

#[test]
fn work_on_one_stream_needs_no_event() -> Result<()> {
    let (device, stream, _) = counting_mock()?;
    let mut buffer = stream.upload(&[1; 4])?;
    for _ in 0..100 {
        buffer = stream.upload(&buffer)?;
    }
    assert_eq!(stream.download(&buffer)?, [1; 4]);
    assert_eq!(records_and_waits(&device), (0, 0));
    Ok(())
}

#[test]
fn an_order_that_is_known_adds_no_wait() -> Result<()> {
    let (device, first, second) = counting_mock()?;
    let third = device.stream()?;
    let (a, b) = (first.upload(&[1])?, first.upload(&[2])?);
    let mut copies = vec![second.upload(&a)?];
    assert_eq!(records_and_waits(&device).1, 1);
    // Covered by the wait for `a`; then by way of `second`, through the user's own event.
    copies.push(second.upload(&b)?);
    third.wait(&second.record()?)?;
    copies.push(third.upload(&b)?);
    assert_eq!(records_and_waits(&device).1, 2);
    assert_eq!(third.download(&copies[2])?, [2]);
    Ok(())
}

#[test]
fn weights_that_are_only_read_need_no_event() -> Result<()> {
    let (device, first, second) = counting_mock()?;
    let weights = first.upload(&[1.0; 8])?;
    first.synchronize()?;
    let (mut a, mut b) = (first.zeros::<f64>(8)?, second.zeros::<f64>(8)?);
    for _ in 0..10 {
        first.memcpy(&mut a, &weights)?;
        second.memcpy(&mut b, &weights)?;
    }
    assert_eq!(records_and_waits(&device), (0, 0));
    Ok(())
}

#[test]
fn a_buffer_rewritten_across_streams_does_not_wait_for_newer_work() -> Result<()> {
    let (_device, producer, consumer) = counting_mock()?;
    let mut slot = producer.zeros::<i32>(4)?;
    let (mut sink, mut unrelated) = (consumer.zeros::<i32>(4)?, consumer.zeros::<i32>(4)?);
    for round in 0..5 {
        producer.memcpy(&mut slot, &[round; 4])?;
        producer.record()?.synchronize()?;
        // The producer's wait leaves the consumer's later work alone.
        assert!(round == 0 || !consumer.is_idle()?);
        consumer.memcpy(&mut sink, &slot)?;
        consumer.zero(&mut unrelated)?;
    }
    assert_eq!(consumer.download(&sink)?, [4; 4]);
    Ok(())
}

#[test]
fn automatic_events_stay_few_however_many_streams_hop() -> Result<()> {
    let (device, first, _) = counting_mock()?;
    let streams = (0..200)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    let mut baton = first.upload(&[0])?;
    for (hop, stream) in (1..=4000).zip(streams.iter().cycle()) {
        stream.memcpy(&mut baton, &[hop])?;
    }
    assert_eq!(first.download(&baton)?, [4000]);
    assert!(device.as_mock().unwrap().statistics().events < 300);
    Ok(())
}

#[test]
fn an_event_is_reached_without_the_work_after_it() -> Result<()> {
    let (_device, stream, _) = counting_mock()?;
    let mut buffer = stream.zeros::<u8>(4)?;
    let event = stream.record()?;
    stream.zero(&mut buffer)?;
    assert!(!event.is_complete()?);
    event.synchronize()?;
    assert!(event.is_complete()? && !stream.is_idle()?);
    Ok(())
}

#[test]
fn a_stream_runs_without_being_waited_for() -> Result<()> {
    let stream = device().stream()?;
    for pause in [0, 20] {
        // After the pause, the device's threads are asleep.
        thread::sleep(std::time::Duration::from_millis(pause));
        let _buffer = stream.zeros::<u8>(1 << 20)?;
        while !stream.is_idle()? {
            thread::yield_now();
        }
    }
    Ok(())
}

#[test]
fn more_tasks_than_the_ring_holds_all_run_in_order() -> Result<()> {
    for device in [device(), lazy_device()] {
        let stream = device.stream()?;
        let mut buffer = stream.zeros::<u32>(100)?;
        for number in 0..10_000 {
            let at = number as usize % 100;
            stream.memcpy(&mut buffer.slice_mut(at..=at)?, &[number])?;
        }
        assert_eq!(
            stream.download(&buffer)?,
            (9900..10_000).collect::<Vec<_>>()
        );
    }
    Ok(())
}

#[test]
fn threads_share_streams_and_write_disjoint_views() -> Result<()> {
    let device = device();
    let streams = [device.stream()?, device.stream()?];
    let mut buffer = streams[0].zeros::<u64>(3)?;
    let (mut a, mut rest) = buffer.split_at_mut(1)?;
    let (mut b, mut c) = rest.split_at_mut(1)?;
    thread::scope(|scope| {
        for (index, view) in [&mut a, &mut b, &mut c].into_iter().enumerate() {
            let streams = &streams;
            scope.spawn(move || {
                for number in 0..3000 {
                    streams[(number + index) % 2]
                        .memcpy(view, &[(number + index) as u64])
                        .unwrap();
                }
            });
        }
    });
    assert_eq!(streams[1].download(&buffer)?, [2999, 3000, 3001]);
    Ok(())
}

#[test]
fn handles_work_and_drop_on_a_thread_where_another_device_is_current() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let buffer = stream.upload(&[1, 2])?;
    let elsewhere = thread::spawn(move || {
        let other = Device::mock()?.stream()?;
        let their_buffer = other.upload(&stream.download(&buffer)?)?;
        drop((buffer, stream));
        other.download(&their_buffer)
    });
    assert_eq!(elsewhere.join().unwrap()?, [1, 2]);
    device.synchronize()
}

#[test]
fn the_chips_limit_on_streams_is_an_error_until_one_is_dropped() -> Result<()> {
    let device = Device::mock()?;
    let mut streams = (0..1984)
        .map(|_| device.stream())
        .collect::<Result<Vec<_>>>()?;
    assert_error(device.stream(), &["207008", "all 1984 streams"]);
    streams.pop();
    device.stream()?.synchronize()
}

#[test]
fn one_index_is_one_device() -> Result<()> {
    let (first, second) = (Device::new(0)?, Device::new(0)?);
    assert_eq!(first, second);
    assert_ne!(first, Device::mock()?);
    assert_eq!(
        second.stream()?.download(&first.stream()?.upload(&[1])?)?,
        [1]
    );
    assert_error(Device::new(Device::count()?), &["there is no device"]);
    Ok(())
}
