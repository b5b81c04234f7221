//! Queues written out, on each chip, and what each lacks.

use ascend::Result;
use ascend::kernel::{A1, A2, B1, B2, C2, Co1, Co2, CubeElement, Matmul, Nd, StoresAs, Window};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend_tests::{assert_error, stream_on};

use super::super::chips::streams;
use super::{Small, integers, product, strips, typed};

const SIZES: [usize; 3] = [21, 48, 70];

/// `c = a bᵀ`, from operands that are ND or NZ.
#[kernel]
fn portable<T: CubeElement>(
    core: CubeCore,
    a: &Global<T>,
    b: &Global<T>,
    c: &mut Global<T::Sum>,
    is_nz: bool,
) where
    T::Sum: StoresAs<T::Sum>,
{
    let [m, n, k] = SIZES;
    let has_co2 = core.architecture() < 2201;
    let pipe = core.pipe();
    let (a1, b1) = (
        pipe.queue::<A1, T>(1, m, k),
        pipe.deep_queue::<B1, T, 2>(2, n, k),
    );
    let (a2, b2) = (pipe.queue::<A2, T>(1, m, k), pipe.queue::<B2, T>(1, k, n));
    let co1 = pipe.queue::<Co1, T::Sum>(1, m, n);
    // The second round finds the buffers in use.
    for round in 0..2 {
        if is_nz {
            a1.alloc().load_nz(a, 0, m, k).enque();
            b1.alloc().load_nz(b, 0, n, k).enque();
        } else {
            a1.alloc().load(a, Nd::dense(m, k)).enque();
            b1.alloc().load(b, Nd::dense(n, k)).enque();
        }
        a2.alloc().load(&a1.deque(), Window::whole(m, k)).enque();
        b2.alloc()
            .load_transposed(&b1.deque(), Window::whole(n, k))
            .enque();
        let mut sums = co1.alloc();
        sums.mmad(&a2.deque(), &b2.deque(), SIZES);
        sums.enque();
        let to = Nd::new(round * m * n, m, n, n);
        if has_co2 {
            let co2 = pipe.queue::<Co2, T::Sum>(1, m, n);
            co2.alloc().load(&co1.deque(), m, n, false).enque();
            co2.deque().store(c, to);
        } else {
            co1.deque().store(c, to);
        }
    }
}

fn run<T>(stream: &Stream, is_nz: bool) -> Result<()>
where
    T: CubeElement<Sum: Small + StoresAs<T::Sum>> + Small,
{
    let [m, n, k] = SIZES;
    let (a, b) = (integers(m * k, 1), integers(n * k, 2));
    let upload = |rows, values: &[i32]| match is_nz {
        true => stream.upload(&typed::<T>(&strips(
            [rows, k],
            32 / size_of::<T>(),
            |row, i| values[row * k + i],
        ))),
        false => stream.upload(&typed::<T>(values)),
    };
    let mut c = stream.zeros(2 * m * n)?;
    launch!(portable::<T><<<1, stream>>>(&upload(m, &a)?, &upload(n, &b)?, &mut c, is_nz))?;
    let expected = product(SIZES, |row, i| a[row * k + i], |i, col| b[col * k + i]).repeat(2);
    assert!(
        stream.download(&c)? == typed::<T::Sum>(&expected),
        "{} on the {}",
        T::DTYPE,
        stream.device()
    );
    Ok(())
}

#[test]
fn in_the_pipeline_view_of_every_chip_each_pipe_waits_for_the_one_before() -> Result<()> {
    for &chip in Chip::ALL {
        let device = ascend::MockBuilder::new().chip(chip).build()?;
        let (stream, is_nz) = (device.stream()?, chip == Chip::ASCEND_910A);
        let pipeline = device.pipeline(|| run::<f16>(&stream, is_nz))?;
        let pipes = Vec::from_iter(pipeline.tracks().iter().map(|track| track.pipe));
        let last: &[_] = match chip.has("Fixpipe") {
            true => &["FIX"],
            false => &["V", "MTE3"],
        };
        assert_eq!(pipes, [&["MTE2", "MTE1", "M"], last].concat(), "{device}");
        for pair in pipeline.tracks().windows(2) {
            assert!(pair[0].spans[0].end <= pair[1].spans[0].start, "{pipeline}");
        }
    }
    Ok(())
}

#[test]
fn one_kernel_multiplies_on_every_chip() -> Result<()> {
    for &chip in Chip::ALL {
        for stream in streams(chip) {
            run::<f16>(&stream, true)?;
            run::<i8>(&stream, true)?;
            if chip != Chip::ASCEND_910A {
                run::<f16>(&stream, false)?;
            }
            if chip.has("Fixpipe") {
                run::<f32>(&stream, true)?;
            }
        }
    }
    Ok(())
}

#[kernel]
fn asking(core: CubeCore, what: u32) {
    let pipe = core.pipe();
    match what {
        0 => drop(pipe.queue::<C2, f32>(1, 1, 16)),
        1 => drop(pipe.queue::<Co2, f32>(1, 16, 16)),
        2 => drop(Matmul::<f16>::new(&pipe)),
        _ => drop(pipe.buffer::<Co2, f32>(16, 16)),
    }
}

#[test]
fn a_chip_names_what_it_lacks() {
    let [a2, a310p, a910] =
        [Chip::ASCEND_910B1, Chip::ASCEND_310P, Chip::ASCEND_910A].map(stream_on);
    let ask = |stream: &Stream, what: u32| {
        launch!(asking<<<1, stream>>>(what)).and_then(|()| stream.synchronize())
    };
    assert_error(ask(&a310p, 0), &["310P3 has no bias table"]);
    assert_error(ask(&a2, 1), &["no buffers at CO2"]);
    assert_error(ask(&a2, 3), &["no buffers at CO2"]);
    ask(&a310p, 3).unwrap();
    assert_error(ask(&a910, 2), &["`Matmul` needs"]);
    assert_error(run::<bf16>(&a310p, true), &["no Mmad of bf16", "f16, i8"]);
    assert_error(run::<i8>(&a310p, false), &["cannot convert i8", "load_nz"]);
    assert_error(run::<f16>(&a910, false), &["no Nd2NzParams", "load_nz"]);
}

/// `c = aᵀ b`, of the parts of both from row 16 and column 32 on.
#[kernel]
fn left_transposed(core: CubeCore, x: &Global<bf16>, c: &mut Global<f32>, side: usize) {
    let ([m, n, k], pipe) = (SIZES, core.pipe());
    let (l1, co1) = (
        pipe.queue::<A1, bf16>(1, side, side),
        pipe.queue::<Co1, f32>(1, m, n),
    );
    let (a2, b2) = (
        pipe.queue::<A2, bf16>(1, m, k),
        pipe.queue::<B2, bf16>(1, k, n),
    );
    l1.alloc().load(x, Nd::dense(side, side)).enque();
    let (both, whole) = (l1.deque(), Window::whole(side, side));
    a2.alloc()
        .load_transposed(&both, whole.part(16, 32, k, m))
        .enque();
    b2.alloc().load(&both, whole.part(16, 32, k, n)).enque();
    let mut sums = co1.alloc();
    sums.mmad(&a2.deque(), &b2.deque(), SIZES);
    sums.enque();
    co1.deque().store(c, Nd::dense(m, n));
}

#[test]
fn a_window_of_a_left_operand_is_transposed_in_either_order_of_fractals() -> Result<()> {
    let (side, x) = (90, integers(90 * 90, 1));
    let element = |i: usize, col: usize| x[(16 + i) * side + 32 + col];
    let expected = product(SIZES, |row, i| element(i, row), element);
    for stream in [Chip::ASCEND_910B1, Chip::ASCEND_950]
        .into_iter()
        .flat_map(streams)
    {
        let mut c = stream.zeros(expected.len())?;
        launch!(left_transposed<<<1, &stream>>>(&stream.upload(&typed(&x))?, &mut c, side))?;
        assert_eq!(stream.download(&c)?, typed::<f32>(&expected));
    }
    Ok(())
}

#[test]
fn the_source_names_its_core_and_the_queues_own_conversion() {
    let kernel = portable::<f16>();
    assert!(
        kernel
            .source()
            .contains("KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY)")
    );
    let converts = |chip| kernel.source_for(chip).contains("CO2 ? 2 : 1>");
    assert!(converts(Chip::ASCEND_310P) && !converts(Chip::ASCEND_910B1));
}
