//! Ragged ends and elementwise kernels on each chip.

use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_tests::assert_error;

use super::elementwise::check_step;

/// A stream of a mock that runs Rust, and one of a mock that runs Ascend C.
pub(super) fn streams(chip: &'static Chip) -> [Stream; 2] {
    let builder = MockBuilder::new().chip(chip);
    [builder.clone(), builder.ascend_c()].map(|builder| builder.build().unwrap().stream().unwrap())
}

#[kernel(elementwise)]
fn ramp(#[index] i: i32, x: &mut f16, k: i32) -> i32 {
    *x = (*x + i as f32).relu().min(500.0);
    if k > i { k } else { i % 5 * 3 }
}

#[kernel(elementwise)]
fn divide(#[scalar] d: i32, x: i32) -> (i32, i32) {
    (x / d, x % d) // divided
}

#[kernel(elementwise)]
fn shorts(#[scalar] d: i16, x: i32, y: f32) -> (i16, i16, i32) {
    (x as i16 / d, x as i16 % d, y as i16 as i32)
}

#[test]
fn integer_division_and_casts_of_i16_are_exact_on_every_chip() -> Result<()> {
    let near = |x: i32| [x.wrapping_sub(1), x, x.wrapping_add(1)];
    let powers = (0..32).flat_map(|power| near(1 << power));
    let edges = Vec::from_iter(
        powers
            .chain([1000, 1_000_003])
            .flat_map(|x| [x, x.wrapping_neg()]),
    );
    let random = (0..300).map(|at: i32| at.pow(3).wrapping_mul(1_640_531_527) >> (at % 3 * 7));
    for stream in Chip::ALL.iter().flat_map(|chip| streams(chip)) {
        for &d in edges.iter().filter(|&&d| d != 0) {
            // An estimate is most easily wrong next to a multiple.
            let multiples = random
                .clone()
                .flat_map(|x| near(x.wrapping_div(d).wrapping_mul(d)));
            let x = Vec::from_iter(multiples.chain(edges.iter().copied()));
            let (input, mut q, mut r) = (
                stream.upload(&x)?,
                stream.zeros(x.len())?,
                stream.zeros(x.len())?,
            );
            launch!(divide<<<1, &stream>>>(d, &input, &mut q, &mut r))?;
            let (q, r) = (stream.download(&q)?, stream.download(&r)?);
            for (at, x) in x.iter().enumerate() {
                assert_eq!(
                    (q[at], r[at]),
                    (x.wrapping_div(d), x.wrapping_rem(d)),
                    "{x} by {d}"
                );
            }
        }
        let (x, len) = (&edges, edges.len());
        let y = x.iter().map(|&x| x as f32 * 0.75).skip(2);
        let y = Vec::from_iter(y.chain([f32::NAN, f32::NEG_INFINITY]));
        for d in [1, -1, 7, i16::MIN] {
            let (mut q, mut r, mut k) =
                (stream.zeros(len)?, stream.zeros(len)?, stream.zeros(len)?);
            launch!(shorts<<<1, &stream>>>(d, &stream.upload(x)?, &stream.upload(&y)?, &mut q, &mut r, &mut k))?;
            let (q, r, k) = (
                stream.download(&q)?,
                stream.download(&r)?,
                stream.download(&k)?,
            );
            for (at, (x, y)) in x.iter().map(|&x| x as i16).zip(&y).enumerate() {
                let expected = (x.wrapping_div(d), x.wrapping_rem(d), i32::from(*y as i16));
                assert_eq!((q[at], r[at], k[at]), expected, "{x} by {d}, and {y}");
            }
        }
    }
    Ok(())
}

#[test]
fn an_elementwise_division_by_zero_is_a_fault_at_its_line() -> Result<()> {
    let stream = Device::mock()?.stream()?;
    let (mut q, mut r) = (stream.zeros(1)?, stream.zeros(1)?);
    launch!(divide<<<1, &stream>>>(0, &stream.upload(&[5])?, &mut q, &mut r))?;
    let line = super::place("chips.rs", include_str!("chips.rs"), "divided");
    assert_error(
        stream.synchronize(),
        &[&line, "attempt to divide 5 by zero"],
    );
    Ok(())
}

#[test]
fn elementwise_kernels_take_any_length_on_every_chip() -> Result<()> {
    for stream in Chip::ALL.iter().flat_map(|chip| streams(chip)) {
        for (len, blocks) in [
            (1, 1),
            (7, 2),
            (9, 1),
            (17, 1),
            (1030, 7),
            (4097, 48),
            (8195, 3),
        ] {
            check_step(|test| test(&stream).unwrap(), len, blocks);

            // The buffers are slices, whose neighbours must stay as they are.
            let (mut x, mut out) = (
                stream.upload(&vec![f16::from_f32(-3.0); len + 2])?,
                stream.upload(&vec![-1; len + 2])?,
            );
            let (k, inner) = (stream.upload(&vec![4; len])?, 1..=len);
            launch!(ramp<<<blocks, &stream>>>(&mut x.slice_mut(inner.clone())?, &k, &mut out.slice_mut(inner)?))?;
            let inner = (0..len as i32).map(|i| {
                (
                    (i - 3).clamp(0, 500) as f32,
                    if i < 4 { 4 } else { i % 5 * 3 },
                )
            });
            let expected =
                Vec::from_iter([(-3.0, -1)].into_iter().chain(inner).chain([(-3.0, -1)]));
            let x = stream.download(&x)?.into_iter().map(f16::to_f32);
            assert_eq!(
                Vec::from_iter(x.zip(stream.download(&out)?)),
                expected,
                "{}",
                stream.device()
            );
        }
    }
    Ok(())
}

#[kernel]
fn doubled_rows(core: VectorCore, x: &Global<f32>, y: &mut Global<f32>, width: usize) {
    let rows = core.tiles(y.len(), width);
    let pipe = core.pipe();
    let (xs, ys) = (
        pipe.queue::<VecIn, f32>(2, width),
        pipe.queue::<VecOut, f32>(2, width),
    );
    for row in rows {
        xs.alloc().load(x, row).enque();
        let mut doubled = ys.alloc();
        doubled.mul_scalar(&xs.deque(), 2.0, row.len());
        doubled.enque();
        ys.deque().store(y, row);
    }
}

fn double_rows(
    stream: &Stream,
    [x_len, y_len]: [usize; 2],
    width: usize,
    blocks: u32,
) -> Result<()> {
    let (x, mut y) = (
        Vec::from_iter((0..x_len).map(|at| at as f32)),
        stream.zeros(y_len)?,
    );
    launch!(doubled_rows<<<blocks, stream>>>(&stream.upload(&x)?, &mut y, width))?;
    assert_eq!(
        stream.download(&y)?,
        Vec::from_iter(x.iter().map(|x| x * 2.0))
    );
    Ok(())
}

#[test]
fn tiles_need_not_be_whole_data_blocks_on_any_chip() -> Result<()> {
    for stream in Chip::ALL.iter().flat_map(|chip| streams(chip)) {
        for (len, width, blocks) in [
            (5, 2, 1),
            (40, 3, 1),
            (100, 9, 7),
            (257, 64, 48),
            (1000, 77, 7),
        ] {
            double_rows(&stream, [len; 2], width, blocks)?;
        }
    }
    Ok(())
}

#[test]
fn without_the_padded_copy_blocks_cannot_share_a_data_block() -> Result<()> {
    for stream in streams(Chip::ASCEND_310P) {
        assert_error(
            double_rows(&stream, [12; 2], 3, 4),
            &["device fault", "block"],
        );
    }
    streams(Chip::ASCEND_310B)
        .iter()
        .try_for_each(|stream| double_rows(stream, [12; 2], 3, 4))
}

#[test]
fn a_failed_check_stops_the_kernel_on_every_chip() {
    for stream in Chip::ALL.iter().flat_map(|chip| streams(chip)) {
        assert_error(double_rows(&stream, [15, 16], 16, 1), &["device fault"]);
    }
}

#[kernel]
fn architecture(core: VectorCore, out: &mut Global<u32>) {
    let (number, is_oldest) = (
        core.architecture(),
        if core.architecture() == 1001 { 1 } else { 0 },
    );
    super::emit(&core.pipe(), [number, is_oldest], out);
}

#[test]
fn a_kernel_can_ask_which_chip_it_is_on() -> Result<()> {
    for (chip, expected) in [
        (Chip::ASCEND_950, [3510, 0]),
        (Chip::ASCEND_910A, [1001, 1]),
    ] {
        for stream in streams(chip) {
            let mut out = stream.zeros(2)?;
            launch!(architecture<<<1, &stream>>>(&mut out))?;
            assert_eq!(stream.download(&out)?, expected);
        }
        assert!(!architecture().source_for(chip).contains("== 1001"));
    }
    Ok(())
}
