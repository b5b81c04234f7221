//! Launches: their arguments, their blocks and their order.

use ascend::Error;
use ascend::kernel::{In, InOut};
use ascend::prelude::*;
use ascend_tests::{assert_error, both_ways, device, lazy_device};

use super::{add, emit, noise};

#[test]
fn the_blocks_cover_a_ragged_length_however_many_they_are() {
    for (len, blocks) in [
        (0, 8),
        (1, 1),
        (7, 48),
        (2049, 1),
        (100_003, 7),
        (100_003, 65535),
    ] {
        let (x, y) = (noise(len, 1), noise(len, 77));
        let sums = both_ways(|stream| {
            let mut z = stream.zeros::<f32>(len)?;
            launch!(add<<<blocks, stream>>>(&stream.upload(&x)?, &stream.upload(&y)?, &mut z))?;
            stream.download(&z)
        });
        assert!(
            sums.iter()
                .copied()
                .eq(x.iter().zip(&y).map(|(x, y)| x + y)),
            "{len} by {blocks}"
        );
    }
}

#[test]
fn an_output_too_large_for_the_caches_is_written_exactly() -> ascend::Result<()> {
    let (stream, len) = (device().stream()?, (4 << 20) + 1001);
    let x = Vec::from_iter((0..len).map(|index| index as f32));
    let (input, mut z) = (stream.upload(&x)?, stream.zeros(len + 2)?);
    launch!(add<<<48, &stream>>>(&input, &input, &mut z.slice_mut(1..=len)?))?;
    let doubled = x.iter().map(|x| 2.0 * x);
    assert!(
        stream
            .download(&z)?
            .into_iter()
            .eq([0.0].into_iter().chain(doubled).chain([0.0]))
    );
    Ok(())
}

#[test]
fn a_kernel_writes_only_its_view() {
    let result = both_ways(|stream| {
        let mut all = stream.upload(&[1, 2, 3, 4, 5].map(|x| f16::from_f32(x as f32)))?;
        let (front, mut back) = all.split_at_mut(3)?;
        let (x, y) = (front.slice(1..2)?, front.slice(2..)?);
        launch!(add::<f16><<<2_u8, stream>>>(&x, &y, &mut back.slice_mut(..1)?))?;
        stream.download(&all)
    });
    assert_eq!(result, [1.0, 2.0, 3.0, 5.0, 5.0].map(f16::from_f32));
}

#[test]
fn a_handle_launches_as_its_function_does() -> ascend::Result<()> {
    let kernel: Kernel<(In<f32>, In<f32>, InOut<f32>)> = add();
    let stream = device().stream()?;
    let (x, z) = (stream.upload(&[1.5])?, &mut stream.zeros(1)?);
    launch!(kernel<<<1, &stream>>>(&x, &x, z))?;
    launch!((&kernel)<<<1, &stream>>>(&x, &x, z))?;
    assert_eq!((kernel.name(), stream.download(z)?), ("add", vec![3.0]));
    Ok(())
}

#[test]
fn a_launch_waits_for_the_streams_that_use_its_buffers() -> ascend::Result<()> {
    let device = lazy_device();
    let (first, second) = (device.stream()?, device.stream()?);
    let (mut x, mut z) = (first.upload(&[1.0f32])?, first.zeros(1)?);
    launch!(add<<<1, &second>>>(&x, &x, &mut z))?;
    first.memcpy(&mut x, &[100.0])?;
    assert_eq!(first.download(&z)?, [2.0]);
    Ok(())
}

#[test]
fn a_number_of_blocks_out_of_range_is_refused() -> ascend::Result<()> {
    let stream = device().stream()?;
    let (x, mut z) = (stream.upload(&[1.0f32])?, stream.zeros(1)?);
    for blocks in [0_i64, -1, 65536, 1 << 32 | 1] {
        let refused = launch!(add<<<blocks, &stream>>>(&x, &x, &mut z));
        assert_error(
            refused,
            &["`add`", &format!("blocks is {blocks},"), "1 to 65535"],
        );
    }
    assert_eq!(stream.download(&z)?, [0.0]);
    Ok(())
}

#[test]
fn another_devices_buffer_is_refused() -> ascend::Result<()> {
    let (stream, other) = (device().stream()?, Device::mock()?.stream()?);
    let (x, mut z) = (other.upload(&[1.0f32])?, stream.zeros(1)?);
    let refused = launch!(add<<<1, &stream>>>(&x, &x, &mut z));
    assert!(matches!(refused, Err(Error::WrongDevice { .. })));
    Ok(())
}

#[kernel]
#[derive(Clone, Copy)]
struct Tiling {
    tag: i8,
    rows: u64,
    steps: [u16; 2],
    last: (bool, f16),
}

#[kernel]
fn unpack(core: VectorCore, small: i16, out: &mut Global<i64>, tiling: Tiling, scale: bf16) {
    let Tiling {
        tag,
        rows,
        steps: [a, b],
        last: (flag, half),
    } = tiling;
    let floats = (half.to_f32() * scale.to_f32()) as i64;
    emit(
        &core.pipe(),
        [
            small as i64,
            tag as i64,
            rows as i64,
            a as i64,
            b as i64,
            flag as i64,
            floats,
        ],
        out,
    );
}

#[test]
fn scalars_and_structs_of_every_width_arrive_by_value() {
    let tiling = Tiling {
        tag: -3,
        rows: 1 << 40,
        steps: [65535, 2],
        last: (true, f16::from_f32(-2.5)),
    };
    let arrived = both_ways(|stream| {
        let mut out = stream.zeros(7)?;
        launch!(unpack<<<1, stream>>>(-300, &mut out, tiling, bf16::from_f32(4.0)))?;
        stream.download(&out)
    });
    assert_eq!(arrived, [-300, -3, 1 << 40, 65535, 2, 1, -10]);
}

#[kernel]
fn greedy(_core: VectorCore, _table: [u64; 65]) {}

#[test]
fn too_many_bytes_of_arguments_are_refused() -> ascend::Result<()> {
    assert_error(
        launch!(greedy<<<1, &device().stream()?>>>([0; 65])),
        &["512 bytes"],
    );
    Ok(())
}

mod renamed {
    use ::ascend as npu;

    #[npu::kernel(elementwise, crate = npu)]
    fn negate(x: i32) -> i32 {
        -x
    }

    #[test]
    fn the_macros_work_under_another_name() -> npu::Result<()> {
        let stream = ascend_tests::device().stream()?;
        let mut out = stream.zeros(1)?;
        npu::launch!(negate<<<1, &stream>>>(&stream.upload(&[4])?, &mut out))?;
        assert_eq!(stream.download(&out)?, [-4]);
        Ok(())
    }
}
