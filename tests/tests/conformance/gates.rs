//! Notifies and values, and waits that could hang.

use std::time::Duration;

use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{Condition, Error, MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};

fn is_stuck(stream: &Stream) -> bool {
    matches!(
        stream.synchronize_timeout(Duration::from_millis(5)),
        Err(Error::Timeout { .. })
    )
}

#[test]
fn a_stream_that_waits_for_a_notify_holds_up_no_other() -> Result<()> {
    for device in [device(), lazy_device()] {
        let (waiter, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
        for round in 0..3 {
            waiter.wait_notify(&notify)?;
            let result = waiter.upload(&[round])?;
            assert_eq!(other.download(&other.upload(&[9])?)?, [9]);
            // The last round's wait has cleared the bit.
            assert!(is_stuck(&waiter));
            other.signal(&notify)?;
            assert_eq!(waiter.download(&result)?, [round]);
        }
    }
    Ok(())
}

#[test]
fn a_reader_that_signals_the_writer_afterwards_does_not_deadlock() -> Result<()> {
    for device in [device(), lazy_device()] {
        let (writer, reader, done) = (device.stream()?, device.stream()?, device.notify()?);
        // The writer runs ahead, so that all its waits are queued before the first signal.
        let write = |number| {
            writer
                .upload(&[number])
                .and_then(|buffer| writer.wait_notify(&done).map(|()| buffer))
        };
        for (number, buffer) in (0..).zip((0..12).map(write).collect::<Result<Vec<_>>>()?) {
            assert_eq!(reader.download(&reader.upload(&buffer)?)?, [number]);
            reader.signal(&done)?;
        }
        device.synchronize()?;
    }
    Ok(())
}

#[test]
fn nor_does_one_whose_writer_waits_for_a_stream_at_a_gate() -> Result<()> {
    let device = lazy_device();
    let [held, writer, reader] = [device.stream()?, device.stream()?, device.stream()?];
    let (notify, buffer) = (device.notify()?, writer.upload(&[1])?);
    held.wait_notify(&notify)?;
    writer.wait(&held.record()?)?;
    assert_eq!(reader.download(&buffer)?, [1]);
    reader.signal(&notify)?;
    device.synchronize()
}

#[test]
fn nor_does_one_whose_writer_is_blocked_at_a_full_ring() -> Result<()> {
    let device = device();
    let (writer, reader, notify) = (device.stream()?, device.stream()?, device.notify()?);
    let (buffer, mut scratch) = (writer.upload(&[1])?, writer.zeros::<u8>(1)?);
    writer.wait_notify(&notify)?;
    std::thread::scope(|scope| {
        let flood = scope.spawn(|| (0..3000).try_for_each(|_| writer.zero(&mut scratch)));
        std::thread::sleep(Duration::from_millis(50));
        assert_eq!(reader.download(&reader.upload(&buffer)?)?, [1]);
        reader.signal(&notify)?;
        flood.join().unwrap()
    })
}

#[test]
fn the_pool_never_waits_for_work_behind_a_gate() -> Result<()> {
    let device = MockBuilder::new().memory(16 << 20).on_demand().build()?;
    let (held, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
    held.wait_notify(&notify)?;
    drop(
        (0..12)
            .map(|_| held.zeros::<u8>(1 << 20))
            .collect::<Result<Vec<_>>>()?,
    );
    assert_eq!(
        other.download(&other.zeros::<u8>(1 << 20)?.slice(..1)?)?,
        [0]
    );
    assert_error(
        other.zeros::<u8>(8 << 20),
        &["12582912 are cached for work that is still waiting"],
    );
    other.signal(&notify)?;
    held.synchronize()?;
    other.zeros::<u8>(8 << 20).map(drop)
}

#[test]
fn waits_that_form_a_cycle_are_reported_with_the_cycle() -> Result<()> {
    for builder in [MockBuilder::new(), MockBuilder::new().seed(1)] {
        let device = builder.build()?;
        let (a, b) = (device.stream()?, device.stream()?);
        let (for_a, for_b, line) = (device.notify()?, device.notify()?, line!());
        a.wait_notify(&for_a)?;
        b.wait_notify(&for_b)?;
        let spoiled = a.upload(&[1])?;
        a.signal(&for_b)?;
        b.signal(&for_a)?;
        let lines = [1, 2].map(|below| format!("gates.rs:{}", line + below));
        assert_error(
            a.synchronize(),
            &["deadlock", "notify 1", "notify 2", &lines[0], &lines[1]],
        );
        assert_error(a.download(&spoiled), &["spoiled"]);
        drop(b.synchronize());
        assert_eq!(b.download(&a.upload(&[2])?)?, [2]);
    }
    Ok(())
}

#[test]
fn so_is_a_cycle_through_a_buffer_and_a_value() -> Result<()> {
    let device = Device::mock()?;
    let (a, b, value) = (device.stream()?, device.stream()?, device.value(0)?);
    a.wait_value(&value, Condition::Equal(1))?;
    let _copy = b.upload(&a.upload(&[1])?)?;
    b.write_value(&value, 1)?;
    assert_error(
        b.synchronize(),
        &["deadlock", "Equal(1)", "the event that is"],
    );
    assert!(a.synchronize().is_err());
    Ok(())
}

#[test]
fn a_wait_whose_signal_is_merely_late_is_no_deadlock() -> Result<()> {
    let device = device();
    let (waiter, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
    waiter.wait_notify(&notify)?;
    other.callback(|| std::thread::sleep(Duration::from_millis(350)))?;
    other.signal(&notify)?;
    waiter.synchronize()
}

#[test]
fn each_condition_holds_a_stream_until_a_value_meets_it() -> Result<()> {
    for device in [device(), lazy_device()] {
        let (waiter, writer) = (device.stream()?, device.stream()?);
        for (condition, short, enough) in [
            (Condition::AtLeast(5), 4, 6),
            (Condition::AtLeast(u64::MAX), u64::MAX - 1, 0),
            (Condition::Equal(5), 6, 5),
            (Condition::AnySet(0b110), 0b001, 0b100),
            (Condition::AnyClearOutside(!0b10), 0b10, 0b01),
        ] {
            let value = device.value(short)?;
            waiter.wait_value(&value, condition)?;
            assert!(is_stuck(&waiter), "{condition:?}");
            writer.write_value(&value, enough)?;
            waiter.synchronize()?;
            assert_eq!(value.get()?, enough);
        }
        assert_error(
            waiter.wait_value(&device.value(0)?, Condition::AnySet(0)),
            &["never end"],
        );
    }
    Ok(())
}

#[test]
fn gates_may_be_dropped_while_their_work_is_queued() -> Result<()> {
    let device = MockBuilder::new()
        .chip(Chip::ASCEND_310P)
        .on_demand()
        .build()?;
    let (waiter, other) = (device.stream()?, device.stream()?);
    // More than the chip has, so those that are done with must come free.
    for round in 0..3000 {
        let notify = device.notify()?;
        waiter.wait_notify(&notify)?;
        other.signal(&notify)?;
        if round % 300 == 0 {
            device.synchronize()?;
        }
    }
    device.synchronize()?;
    assert_eq!(device.as_mock().unwrap().statistics().notifies, 0);
    Ok(())
}

#[test]
fn giving_up_before_the_signal_neither_hangs_nor_leaks() -> Result<()> {
    for builder in [MockBuilder::new(), MockBuilder::new().on_demand()] {
        let device = builder.build()?;
        let (stream, notify, value) = (device.stream()?, device.notify()?, device.value(0)?);
        for number in 1..4 {
            stream.zeros::<u8>(9)?;
            stream.wait_notify(&notify)?;
            stream.wait_value(&value, Condition::Equal(number))?;
        }
        let mock = device.as_mock().unwrap();
        drop((stream, notify, value, device));
        assert_eq!((mock.leaks(), mock.statistics().streams), (None, 0));
    }
    Ok(())
}

#[test]
fn a_host_far_ahead_of_streams_that_signal_each_other_stays_within_a_310ps_events() -> Result<()> {
    let device = MockBuilder::new()
        .chip(Chip::ASCEND_310P)
        .on_demand()
        .build()?;
    let ([a, b], [for_a, for_b]) = (
        [device.stream()?, device.stream()?],
        [device.notify()?, device.notify()?],
    );
    for _ in 0..3000 {
        a.signal(&for_b).and(b.wait_notify(&for_b))?;
        b.signal(&for_a).and(a.wait_notify(&for_a))?;
    }
    device.synchronize()
}
