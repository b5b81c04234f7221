//! Awaiting events, streams and downloads.

use ascend::mock::Plant;
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};
use futures_lite::future::{block_on, poll_once};

#[kernel(elementwise)]
fn twice(x: i32) -> i32 {
    x + x
}

#[test]
fn events_streams_and_downloads_can_be_awaited_on_another_thread() -> Result<()> {
    for device in [device(), lazy_device()] {
        let (stream, other) = (device.stream()?, device.stream()?);
        let buffer = other.upload(&[1, 2])?;
        let task = async move {
            let event = other.record()?;
            (&event).await?;
            assert!(event.is_complete()?);
            event.await?;
            other.synchronize_async().await?;
            stream.download_async(&buffer).await
        };
        assert_eq!(
            std::thread::spawn(|| block_on(task)).join().unwrap()?,
            [1, 2]
        );
    }
    Ok(())
}

#[test]
fn a_future_is_pending_until_its_own_work_ends_and_ignores_newer_work() -> Result<()> {
    let device = device();
    let (stream, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
    stream.wait_notify(&notify)?;
    let mut buffer = stream.upload(&[1])?;
    let mut download = Box::pin(stream.download_async(&buffer));
    stream.memcpy(&mut buffer, &[2])?;
    stream.wait_notify(&notify)?;
    assert!(block_on(poll_once(&mut download)).is_none());
    other.signal(&notify)?;
    assert_eq!(block_on(download)?, [1]);
    other.signal(&notify)?;
    stream.synchronize()
}

#[test]
fn a_thousand_futures_wait_at_once_and_any_may_be_dropped() -> Result<()> {
    let device = device();
    let (stream, other, notify) = (device.stream()?, device.stream()?, device.notify()?);
    stream.wait_notify(&notify)?;
    let (mut buffer, mut kept) = (stream.zeros::<i32>(1)?, Vec::new());
    for number in 0..600 {
        stream.memcpy(&mut buffer, &[number])?;
        let mut download = Box::pin(stream.download_async(&buffer));
        assert!(block_on(poll_once(&mut download)).is_none());
        kept.extend((number % 3 > 0).then_some((number, download)));
    }
    other.signal(&notify)?;
    drop((stream, buffer));
    for (number, download) in kept.into_iter().rev() {
        assert_eq!(block_on(download)?, [number]);
    }
    Ok(())
}

#[test]
fn a_fault_an_abort_or_a_lost_device_ends_each_future_with_an_error() -> Result<()> {
    let device = MockBuilder::new().on_demand().build()?;
    let (stream, mock) = (device.stream()?, device.as_mock().unwrap());
    let (x, mut y) = (stream.upload(&[1])?, stream.zeros(1)?);
    mock.plant(Plant::Kernel, 1);
    launch!(twice<<<1, &stream>>>(&x, &mut y))?;
    let (download, all) = (stream.download_async(&y), stream.synchronize_async());
    assert_error(block_on(all), &["planted"]);
    assert_error(block_on(download), &["planted"]);
    block_on(stream.synchronize_async())?;

    stream.wait_notify(&device.notify()?)?;
    let mut aborted = stream.synchronize_async();
    assert!(block_on(poll_once(&mut aborted)).is_none());
    stream.abort()?;
    assert_error(block_on(aborted), &["aborted"]);

    stream.wait_notify(&device.notify()?)?;
    let lost = stream.synchronize_async();
    mock.plant(Plant::DeviceLoss, 1);
    assert_error(block_on(lost), &["507010"]);
    Ok(())
}
