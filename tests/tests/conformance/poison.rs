//! A task fails and the stream carries on: nothing that the fault may have reached is handed back.

use ascend::prelude::*;
use ascend::{Error, Result};
use ascend_tests::{assert_error, lazy_device};

#[kernel]
fn broken(_core: VectorCore, out: &mut Global<f32>) {
    assert!(out.len() > 100);
}

/// A buffer that a failing kernel is queued to write.
fn doomed(stream: &Stream) -> Result<DeviceBuffer<f32>> {
    let mut out = stream.zeros(4)?;
    launch!(broken<<<1, stream>>>(&mut out))?;
    Ok(out)
}

fn is_poisoned<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Poisoned { .. }))
}

#[test]
fn a_fault_is_reported_once_and_the_stream_goes_on() -> Result<()> {
    let stream = lazy_device().stream()?;
    doomed(&stream)?;
    let error = stream.synchronize().unwrap_err();
    assert!(matches!(error, Error::Fault { .. }));
    assert_eq!(
        error.code_name(),
        Some("ACL_ERROR_RT_VECTOR_CORE_EXCEPTION")
    );
    stream.synchronize()?;
    assert_eq!(stream.download(&stream.upload(&[1.0f32; 4])?)?, [1.0; 4]);
    Ok(())
}

#[test]
fn every_way_to_read_a_spoiled_buffer_fails_every_time() -> Result<()> {
    let device = lazy_device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let mut out = doomed(&stream)?;
    let mut pinned = device.pinned::<f32>(4)?;
    stream.memcpy(&mut pinned, &out)?;
    assert!(is_poisoned(pinned.read()));
    assert!(stream.synchronize().is_err());

    assert!(is_poisoned(pinned.write()));
    assert!(is_poisoned(stream.download(&out)));
    assert!(is_poisoned(other.download(&out.slice(1..)?)));
    assert!(is_poisoned(device.memcpy(&mut [0.0; 4], &out)));
    assert!(is_poisoned(other.upload(&out)));
    assert!(is_poisoned(launch!(broken<<<1, &other>>>(&mut out))));
    assert_error(
        stream.download(&out),
        &["overwrite all of it", "device fault"],
    );
    Ok(())
}

#[test]
fn poison_follows_the_data_across_streams() -> Result<()> {
    let device = lazy_device();
    let streams = [device.stream()?, device.stream()?, device.stream()?];
    let derived = streams[2].upload(&streams[1].upload(&doomed(&streams[0])?)?)?;
    assert_error(streams[2].download(&derived), &["device fault"]);
    assert!(is_poisoned(streams[2].download(&derived)));
    assert!(device.synchronize().is_err());
    device.synchronize()
}

#[test]
fn what_was_synchronised_before_or_is_unrelated_stays_good() -> Result<()> {
    let device = lazy_device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let earlier = stream.upload(&[1.0; 4])?;
    stream.synchronize()?;
    let unrelated = other.upload(&earlier)?;
    let _out = doomed(&stream)?;
    assert!(stream.synchronize().is_err());
    assert_eq!(stream.download(&earlier)?, [1.0; 4]);
    assert_eq!(other.download(&unrelated)?, [1.0; 4]);
    Ok(())
}

#[test]
fn a_stream_that_only_overwrites_what_the_failed_one_used_stays_good() -> Result<()> {
    let device = lazy_device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let mut out = doomed(&stream)?;
    other.memcpy(&mut out, &[2.0; 4])?;
    assert!(stream.synchronize().is_err());
    assert_eq!(other.download(&out)?, [2.0; 4]);
    Ok(())
}

#[test]
fn poison_follows_a_read_whose_order_was_known_already() -> Result<()> {
    let device = lazy_device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let (out, mut later) = (doomed(&stream)?, stream.zeros::<f32>(4)?);
    other.zero(&mut later)?;
    assert!(is_poisoned(
        device.memcpy(&mut [0.0; 4], &other.upload(&out)?)
    ));
    assert!(device.synchronize().is_err());
    Ok(())
}

#[test]
fn only_overwriting_all_of_a_buffer_cures_it() -> Result<()> {
    let device = lazy_device();
    let (stream, other) = (device.stream()?, device.stream()?);
    let [mut a, mut b, mut c] = [doomed(&stream)?, doomed(&stream)?, doomed(&stream)?];
    assert!(stream.synchronize().is_err());
    assert!(is_poisoned(stream.zero(&mut a.slice_mut(..3)?)));
    assert!(is_poisoned(device.memcpy(&mut a.slice_mut(..1)?, &[1.0])));

    stream.zero(&mut a)?;
    other.memcpy(&mut b, &[2.0; 4])?;
    device.memcpy(&mut c, &[3.0; 4])?;
    for (buffer, value) in [(a, 0.0), (b, 2.0), (c, 3.0)] {
        assert_eq!(stream.download(&buffer)?, [value; 4]);
    }
    Ok(())
}

#[test]
fn a_blocking_copy_that_meets_a_fault_leaves_the_slice_alone() -> Result<()> {
    let stream = lazy_device().stream()?;
    let good = stream.upload(&[1.0f32; 4])?;
    stream.synchronize()?;
    doomed(&stream)?;
    let mut host = [7.0; 4];
    assert!(stream.memcpy(&mut host, &good).is_err());
    stream.synchronize()?;
    assert_eq!(host, [7.0; 4]);
    Ok(())
}

#[test]
fn a_fault_found_while_a_stream_drops_is_reported_with_its_origin() -> Result<()> {
    let device = lazy_device();
    let (stream, line) = (device.stream()?, line!());
    let out = doomed(&stream)?;
    drop(stream);
    let successor = device.stream()?;
    successor.synchronize()?;
    assert!(is_poisoned(successor.download(&out)));
    let made_at = format!("poison.rs:{line}");
    assert_error(
        device.synchronize(),
        &["was dropped", &made_at, "device fault"],
    );
    device.synchronize()
}
