//! Allocation, the pool, and what outlives what.

use ascend::{Device, Error, MockBuilder, Result};
use ascend_tests::{assert_error, device, lazy_device};

const MIB: usize = 1 << 20;

fn small_mock() -> Result<Device> {
    MockBuilder::new().memory(16 << 20).on_demand().build()
}

fn allocated(device: &Device) -> usize {
    device.as_mock().unwrap().statistics().memory as usize
}

#[test]
fn reused_memory_reads_as_zeros() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    drop(stream.upload(&[7u8; 1000])?);
    assert_eq!(stream.download(&stream.zeros::<u8>(1000)?)?, [0; 1000]);
    device.pinned::<u8>(1000)?.write()?.fill(7);
    assert_eq!(device.pinned::<u8>(1000)?.read()?, [0; 1000]);
    Ok(())
}

#[test]
fn a_buffer_dropped_with_work_queued_keeps_its_contents_for_that_work() -> Result<()> {
    let device = lazy_device();
    let (reader, other) = (device.stream()?, device.stream()?);
    // Enough rounds that the pool hands out blocks which the reader has yet to read.
    let mut copies = Vec::new();
    for number in 0..40 {
        let source = other.upload(&[number; 64])?;
        copies.push(reader.upload(&source)?);
    }
    other.synchronize()?;
    for (number, copy) in (0..).zip(&copies) {
        assert_eq!(reader.download(copy)?, [number; 64]);
    }
    Ok(())
}

#[test]
fn so_does_a_pinned_buffer() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let mut copies = Vec::new();
    for number in 0..40 {
        let mut source = device.pinned::<i32>(64)?;
        source.write()?.fill(number);
        copies.push(stream.upload(&source)?);
    }
    for (number, copy) in (0..).zip(&copies) {
        assert_eq!(stream.download(copy)?, [number; 64]);
    }
    Ok(())
}

#[test]
fn one_stream_reuses_a_block_without_waiting() -> Result<()> {
    let device = small_mock()?;
    let stream = device.stream()?;
    for _ in 0..100 {
        stream.zeros::<u8>(MIB)?;
    }
    assert!(allocated(&device) < 2 * MIB);
    assert!(!stream.is_idle()?);
    Ok(())
}

#[test]
fn a_host_that_runs_ahead_of_two_streams_does_not_fill_the_memory() -> Result<()> {
    let device = MockBuilder::new().on_demand().build()?;
    let (producer, consumer) = (device.stream()?, device.stream()?);
    let mut sink = consumer.zeros::<u8>(MIB)?;
    for _ in 0..100 {
        consumer.memcpy(&mut sink, &producer.zeros(MIB)?)?;
    }
    assert!(allocated(&device) < 12 * MIB);
    Ok(())
}

#[test]
fn the_cache_stays_bounded_as_sizes_grow() -> Result<()> {
    let device = Device::mock()?;
    let stream = device.stream()?;
    for mebibytes in (1..=64).step_by(3) {
        stream.zeros::<u8>(mebibytes * MIB)?;
    }
    assert!(allocated(&device) <= 4 * 64 * MIB + MIB);
    Ok(())
}

#[test]
fn cached_memory_is_given_back_before_running_out() -> Result<()> {
    let stream = small_mock()?.stream()?;
    let kept = stream.upload(&stream.zeros::<u8>(6 * MIB)?.slice(..10)?)?;
    stream.zeros::<u8>(15 * MIB + 900_000)?;
    assert_eq!(stream.download(&kept)?, [0; 10]);
    Ok(())
}

#[test]
fn running_out_is_an_error_after_which_the_device_works() -> Result<()> {
    let device = small_mock()?;
    let stream = device.stream()?;
    let held = stream.zeros::<u8>(8 * MIB)?;
    let error = stream.zeros::<f32>(3 * MIB).unwrap_err();
    assert_eq!(error.code_name(), Some("ACL_ERROR_RT_MEMORY_ALLOCATION"));
    assert_error::<()>(Err(error), &["12582912 bytes", "8388608"]);
    drop(held);
    assert_eq!(
        stream.download(&stream.zeros::<f32>(3 * MIB)?.slice(..2)?)?,
        [0.0; 2]
    );
    Ok(())
}

#[test]
fn absurd_sizes_are_refused() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    for len in [usize::MAX, usize::MAX / 8, usize::MAX / 16, 1 << 50] {
        assert!(matches!(
            stream.zeros::<f64>(len),
            Err(Error::OutOfMemory { .. })
        ));
        assert!(matches!(
            device.pinned::<f64>(len),
            Err(Error::OutOfMemory { .. })
        ));
    }
    Ok(())
}

#[test]
fn what_belongs_to_another_device_is_refused() -> Result<()> {
    let (ours, theirs) = (device(), Device::mock()?);
    let (stream, their_stream) = (ours.stream()?, theirs.stream()?);
    let mut buffer = stream.upload(&[1, 2])?;
    let mut foreign = their_stream.upload(&[3, 4])?;
    let parts = ["belongs to private mock", "cannot be used on"];
    assert_error(stream.memcpy(&mut buffer, &foreign), &parts);
    assert_error(stream.memcpy(&mut buffer, &theirs.pinned(2)?), &parts);
    assert_error(ours.memcpy(&mut foreign, &buffer), &parts);
    assert_error(stream.download(&foreign), &parts);
    assert_error(stream.zero(&mut foreign), &parts);
    assert_eq!(stream.download(&buffer)?, [1, 2]);
    assert_eq!(their_stream.download(&foreign)?, [3, 4]);
    Ok(())
}

#[test]
fn owners_can_be_dropped_in_any_order() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let buffer = stream.upload(&[5u64; 3])?;
    let event = stream.record()?;
    drop((device, stream));
    assert!(event.is_complete()?);
    assert_eq!(buffer.device().stream()?.download(&buffer)?, [5; 3]);
    Ok(())
}

#[test]
fn forgetting_a_stream_or_a_buffer_only_leaks() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let source = stream.upload(&[1u8, 2])?;
    let mut pinned = device.pinned::<u8>(2)?;
    stream.memcpy(&mut pinned, &source)?;
    std::mem::forget((stream, source));
    assert_eq!(pinned.read()?, [1, 2]);
    Ok(())
}

#[test]
fn a_panic_with_work_queued_leaves_the_device_working() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let mut result = stream.zeros::<i32>(2)?;
    let unwound = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let source = stream.upload(&[4, 5]).unwrap();
        stream.memcpy(&mut result, &source).unwrap();
        std::panic::resume_unwind(Box::new(()));
    }));
    assert!(unwound.is_err());
    drop(stream.upload(&[0, 0])?);
    assert_eq!(stream.download(&result)?, [4, 5]);
    Ok(())
}

#[test]
fn trimming_gives_the_memory_of_dropped_buffers_back() -> ascend::Result<()> {
    let device = Device::mock()?;
    let (stream, (free, _)) = (device.stream()?, device.memory_info()?);
    drop(stream.zeros::<u8>(1 << 20)?);
    assert!(device.memory_info()?.0 < free);
    device.trim()?;
    assert_eq!(device.memory_info()?.0, free);
    Ok(())
}

#[test]
fn the_pool_accounts_for_its_memory_and_gives_it_back_when_trimmed() -> Result<()> {
    let device = small_mock()?;
    let stream = device.stream()?;
    let buffers = (stream.zeros::<u8>(MIB)?, stream.zeros::<u8>(2 * MIB)?);
    drop(buffers.1);
    let held = || {
        let pool = device.pool_statistics();
        device.memory_info().map(|(free, total)| {
            [pool.live, pool.cached, pool.peak, total - free].map(|bytes| bytes / MIB)
        })
    };
    assert_eq!(held()?, [1, 2, 3, 3]);
    device.trim()?;
    assert_eq!(held()?, [1, 0, 3, 1]);
    assert_eq!(device.properties()?.memory, 16 * MIB);
    Ok(())
}
