//! Copies in every direction, queued and blocking.

use ascend::prelude::*;
use ascend::{Bool, CopySource, CopyTarget, Error, Result};
use ascend_tests::{assert_error, device, lazy_device};

/// Lengths on both sides of each threshold: empty, staged, blocking, threaded.
const LENGTHS: [usize; 6] = [0, 1, 1000, 16 << 10, (16 << 10) + 1, 300_001];

fn ramp(len: usize) -> Vec<u32> {
    (1..=len as u32).collect()
}

type Copy<'a> = &'a dyn Fn(&mut dyn CopyTarget<u32>, &dyn CopySource<u32>) -> Result<()>;

/// Passes data through all nine pairs of slice, pinned and device memory.
fn relay(stream: &Stream, len: usize, copy: Copy<'_>) -> Result<()> {
    let host = || Ok::<_, Error>(Box::new(vec![0u32; len]) as Box<dyn Memory>);
    let pinned = || Ok(Box::new(stream.device().pinned::<u32>(len)?) as Box<dyn Memory>);
    let device = || Ok(Box::new(stream.zeros::<u32>(len)?) as Box<dyn Memory>);
    let mut from: Box<dyn Memory> = Box::new(ramp(len));
    let route: [&dyn Fn() -> Result<_>; 9] = [
        &host, &pinned, &pinned, &device, &device, &host, &device, &pinned, &host,
    ];
    for make in route {
        let mut to = make()?;
        copy(&mut *to, &*from)?;
        from = to;
    }
    assert_eq!(stream.download(&*from)?, ramp(len));
    Ok(())
}

trait Memory: CopySource<u32> + CopyTarget<u32> {}
impl<M: CopySource<u32> + CopyTarget<u32>> Memory for M {}

#[test]
fn queued_copies_work_in_every_direction() -> Result<()> {
    let stream = lazy_device().stream()?;
    LENGTHS
        .into_iter()
        .try_for_each(|len| relay(&stream, len, &|to, from| stream.memcpy(to, from)))
}

#[test]
fn blocking_copies_work_in_every_direction() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    LENGTHS
        .into_iter()
        .try_for_each(|len| relay(&stream, len, &|to, from| device.memcpy(to, from)))
}

#[test]
fn slices_arrays_and_vecs_are_all_accepted() -> Result<()> {
    let stream = device().stream()?;
    let mut buffer = stream.upload(&[1i16, 2, 3])?;
    let (mut array, mut vec) = ([0; 3], vec![0; 4]);
    stream.memcpy(&mut array, &buffer)?;
    stream.memcpy(&mut vec[1..], &buffer)?;
    assert_eq!((array, &vec[..]), ([1, 2, 3], &[0, 1, 2, 3][..]));
    let slice = &vec[..3];
    stream.memcpy(&mut buffer, &slice)?;
    assert_eq!(stream.download(&buffer)?, [0, 1, 2]);
    Ok(())
}

#[test]
fn half_floats_and_truth_values_round_trip() -> Result<()> {
    fn round_trip<T: Element>(values: &[T]) -> Result<()> {
        let stream = device().stream()?;
        assert_eq!(stream.download(&stream.upload(values)?)?, values);
        Ok(())
    }
    round_trip(&[f16::MAX, f16::from_f32(-0.5)])?;
    round_trip(&[bf16::MIN_POSITIVE_SUBNORMAL, bf16::from_f32(3e38)])?;
    round_trip(&[Bool::from(true), Bool::from(false)])
}

#[test]
fn any_byte_but_zero_is_a_valid_true() {
    let values: [Bool; 3] = bytemuck::cast([0u8, 1, 200]);
    assert_eq!(values.map(bool::from), [false, true, true]);
    assert_eq!(values[1], values[2]);
}

#[test]
fn views_copy_their_own_range_only() -> Result<()> {
    let stream = device().stream()?;
    let mut buffer = stream.upload(&ramp(8))?;
    let (mut front, back) = buffer.split_at_mut(4)?;
    stream.memcpy(&mut front.slice_mut(1..=2)?, &back.slice(2..)?)?;
    stream.zero(&mut buffer.slice_mut(4..5)?)?;
    assert_eq!(stream.download(&buffer)?, [1, 7, 8, 4, 0, 6, 7, 8]);
    assert!(stream.download(&buffer.slice(8..)?)?.is_empty());
    Ok(())
}

#[test]
fn a_range_outside_the_buffer_is_an_error() -> Result<()> {
    let mut buffer = device().stream()?.zeros::<f32>(4)?;
    let (three, two) = (3, 2);
    assert_error(buffer.slice(2..5), &["2..5", "4 elements"]);
    assert_error(buffer.slice(three..two), &["3..2"]);
    assert_error(buffer.slice(..=usize::MAX), &["4 elements"]);
    assert_error(buffer.slice(1..3)?.slice(..3), &["0..3", "2 elements"]);
    assert_error(buffer.split_at_mut(5), &["0..5"]);
    Ok(())
}

#[test]
fn a_wrong_length_is_an_error_that_changes_nothing() -> Result<()> {
    let device = device();
    let stream = device.stream()?;
    let mut buffer = stream.upload(&[1, 2, 3])?;
    assert_error(stream.memcpy(&mut buffer, &[9, 9]), &["2 elements into 3"]);
    assert_error(device.memcpy(&mut [0; 4], &buffer), &["3 elements into 4"]);
    assert_eq!(stream.download(&buffer)?, [1, 2, 3]);
    Ok(())
}

#[test]
fn a_slice_is_free_again_when_the_call_returns() -> Result<()> {
    let stream = lazy_device().stream()?;
    for len in LENGTHS {
        let mut host = ramp(len);
        let buffer = stream.upload(&host)?;
        host.fill(0);
        assert_eq!(stream.download(&buffer)?, ramp(len));
    }
    Ok(())
}

#[test]
fn so_is_a_slice_that_lies_in_pinned_memory() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    for len in LENGTHS {
        let mut pinned = device.pinned::<u32>(len)?;
        let slice = pinned.write()?;
        slice.copy_from_slice(&ramp(len));
        let buffer = stream.upload(&*slice)?;
        slice.fill(0);
        stream.memcpy(slice, &buffer)?;
        assert_eq!(slice, ramp(len));
    }
    Ok(())
}

#[test]
fn writing_pinned_memory_waits_for_its_upload() -> Result<()> {
    let device = lazy_device();
    let stream = device.stream()?;
    let mut batch = device.pinned::<u32>(4)?;
    let mut uploaded = Vec::new();
    for number in 0..50 {
        batch.write()?.fill(number);
        uploaded.push(stream.upload(&batch)?);
    }
    for (number, buffer) in (0..).zip(&uploaded) {
        assert_eq!(stream.download(buffer)?, [number; 4]);
    }
    Ok(())
}

#[test]
fn reading_pinned_memory_waits_for_its_download() -> Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let mut result = device.pinned::<u32>(100)?;
    second.memcpy(&mut result, &first.upload(&ramp(100))?)?;
    assert_eq!(result.read()?, ramp(100));
    Ok(())
}

#[test]
fn rows_are_copied_in_every_direction_and_the_gaps_are_left_alone() -> Result<()> {
    let stream = lazy_device().stream()?;
    // Enough rows for several threads.
    let (count, len) = (700, 300);
    let rows = |target_stride, source_stride| ascend::Rows {
        count,
        len,
        target_stride,
        source_stride,
    };
    let source = ramp(count * 310);
    let (mut first, mut second) = (
        stream.zeros::<u32>(count * 305)?,
        stream.zeros::<u32>(count * 301)?,
    );
    let (mut pinned, mut host) = (
        stream.device().pinned::<u32>(count * len)?,
        vec![7; count * 302],
    );
    stream.memcpy_2d(&mut first, &source, rows(305, 310))?;
    stream.memcpy_2d(&mut second, &first, rows(301, 305))?;
    stream.memcpy_2d(&mut pinned, &second, rows(len, 301))?;
    stream.memcpy_2d(&mut first, &pinned, rows(303, len))?;
    stream.memcpy_2d(&mut host, &first, rows(302, 303))?;
    for (got, wanted) in host.chunks(302).zip(source.chunks(310)) {
        assert_eq!((&got[..len], &got[len..]), (&wanted[..len], &[7, 7][..]));
    }
    assert_error(
        stream.memcpy_2d(&mut second, &first, rows(302, 305)),
        &["do not fit the target"],
    );
    assert_error(
        stream.memcpy_2d(&mut second, &first, rows(301, usize::MAX)),
        &["the source"],
    );
    assert_error(
        stream.memcpy_2d(&mut second, &first, rows(299, 305)),
        &["overlap"],
    );
    assert_error(
        stream.memcpy_2d(&mut host, &pinned, rows(len, len)),
        &["device memory"],
    );
    Ok(())
}

#[test]
fn a_fill_sets_any_value_in_its_own_range() -> Result<()> {
    let stream = lazy_device().stream()?;
    for (len, value) in LENGTHS
        .into_iter()
        .flat_map(|len| [(len, -1), (len, 0x0102_0304)])
    {
        let mut buffer = stream.zeros::<i32>(len + 2)?;
        stream.fill(&mut buffer.slice_mut(1..=len)?, value)?;
        assert_eq!(
            stream.download(&buffer)?,
            [vec![0], vec![value; len], vec![0]].concat()
        );
    }
    Ok(())
}

#[test]
fn bytes_can_be_viewed_as_another_type_where_they_fit_it() -> Result<()> {
    let stream = device().stream()?;
    let mut bytes = stream.upload(&[1.0f32, -2.0])?.cast::<u8>().unwrap();
    stream.fill(&mut bytes.slice_mut(4..)?.cast::<u32>()?, 3.0f32.to_bits())?;
    assert_eq!(
        stream.download(&bytes.slice(..)?.cast::<f32>()?)?,
        [1.0, 3.0]
    );
    assert_error(
        bytes.slice(2..6)?.cast::<f32>(),
        &["offset 2", "f32", "multiples of 4"],
    );
    let odd = stream.upload(&[1u8, 2, 3])?.cast::<u16>().unwrap_err();
    assert_eq!(stream.download(&odd)?, [1, 2, 3]);
    Ok(())
}
