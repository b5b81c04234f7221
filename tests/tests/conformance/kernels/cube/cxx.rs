//! Single instructions in C++, on fractals that the host has laid out, and the mistakes that only C++
//! can make.

use ascend::kernel::{In, InOut};
use ascend::mock::Chip;
use ascend::prelude::*;
use ascend::{MockBuilder, Result};
use ascend_tests::assert_error;

use super::{integers, product, strips, typed};
use crate::kernels::cxx::kernel;

const SOURCE: &str = include_str!("instructions.asc");
const LEN: usize = 4096;

type Cases = Kernel<(u32, u32, In<f32>, In<f32>, InOut<f32>)>;
type Run = Box<dyn Fn(u32, bool, &[i32], &[i32]) -> Result<Vec<f32>>>;

/// Gives a function that runs a case of the kernel `name` on two inputs.
fn cases(chip: &'static Chip, name: &str) -> Result<Run> {
    let device = MockBuilder::new().chip(chip).build()?;
    // A chip's compiler refuses the names of what it lacks, which the other kernels use.
    let source = match chip.has("Fixpipe") {
        true => SOURCE.into(),
        false => SOURCE
            .replace(" Fixpipe", " //")
            .replace("KERNEL_TASK", "//"),
    };
    // SAFETY: each kernel in the source has this signature, and stays within `LEN` elements.
    let kernel: Cases = unsafe { kernel(&device, "instructions.cpp", &source, name) };
    let stream = device.stream()?;
    Ok(Box::new(move |case, wrong, a: &[i32], b: &[i32]| {
        let upload = |values: &[i32]| {
            stream.upload(&typed::<f32>(
                &[values, &vec![0; LEN - values.len()]].concat(),
            ))
        };
        let mut c = stream.zeros(LEN)?;
        launch!(kernel<<<1, &stream>>>(case, u32::from(wrong), &upload(a)?, &upload(b)?, &mut c))?;
        stream.download(&c)
    }))
}

fn at(comment: &str) -> String {
    crate::kernels::place("instructions.cpp", SOURCE, comment)
}

#[test]
fn mmad_reads_zz_and_zn_and_leaves_nz() -> Result<()> {
    let (sizes @ [m, n, k], run) = ([30, 32, 20], cases(Chip::ASCEND_910B1, "layouts")?);
    let (a, b) = (integers(m * k, 1), integers(k * n, 2));
    let (a, b) = (
        |row: usize, i: usize| a[row * k + i],
        |i: usize, col: usize| b[i * n + col],
    );
    let zn = strips([n, k], 8, |col, i| b(i, col));
    let zz = |depth: usize| {
        let band = |first: usize| {
            strips([16.min(m - first), depth], 8, |row, i| {
                if i < k { a(first + row, i) } else { 9 }
            })
        };
        [band(0), band(16)].concat()
    };
    let c = product(sizes, a, b);
    let nz = typed::<f32>(&strips([m, n], 16, |row, col| c[row * n + col]));
    assert_eq!(run(0, false, &zz(24), &zn)?[..nz.len()], nz);
    assert_eq!(
        run(1, false, &zz(32), &zn)?[..nz.len()],
        nz,
        "with kDirectionAlign"
    );

    let row = Vec::from_iter((0..k).map(|i| a(0, i)));
    let first = strips([1, n], 16, |_, col| c[col]);
    let gemv = run(2, false, &row, &zn)?;
    assert_eq!(
        [&gemv[..256], &gemv[512..768]].concat(),
        typed::<f32>(&first),
        "one plain row"
    );

    let on_950 = cases(Chip::ASCEND_950, "layouts")?(0, false, &strips([m, k], 8, a), &zn)?;
    assert_eq!(on_950[..nz.len()], nz);
    Ok(())
}

#[test]
fn a_converting_copy_follows_each_of_its_strides() -> Result<()> {
    let values = Vec::from_iter(1..=200);
    let copied = cases(Chip::ASCEND_910B1, "layouts")?(3, false, &values, &[])?;
    let mut expected = vec![0; LEN];
    for (matrix, row, col) in (0..2 * 3 * 11).map(|at| (at / 33, at / 11 % 3, at % 11)) {
        expected[matrix * 160 + (col / 8 * 7 + row * 2) * 8 + col % 8] =
            values[matrix * 100 + row * 13 + col];
    }
    assert_eq!(copied, typed::<f32>(&expected));
    Ok(())
}

#[test]
fn each_mistake_names_its_line_and_its_twin_passes() -> Result<()> {
    let run = cases(Chip::ASCEND_910B1, "mistakes")?;
    let reports = [
        ("left operand", "L0A, which is not a multiple of 512"),
        ("left operand", "transposes only 16-bit types"),
        ("first product", "(GEMV)"),
        (
            "first product",
            "left operand lies in L0B, and must lie in L0A",
        ),
        ("second product", "PipeBarrier<PIPE_M>"),
        ("results", "quantPre"),
        ("scalar", "lies in L1, which a scalar access cannot reach"),
        ("vector", "a cube core has no PIPE_V"),
        ("to L1", "overlap"),
        ("bias", "silently"),
    ];
    for (case, (line, report)) in (0..).zip(reports) {
        assert_error(
            run(case, true, &[], &[]),
            &[&format!("at {}: ", at(line)), report, "507015"],
        );
        run(case, false, &[], &[])?;
    }
    Ok(())
}

#[test]
fn a_cube_pipe_or_instruction_in_a_vector_kernel_is_a_fault() -> Result<()> {
    let [vector, cube] = ["on_vector", "on_cube"].map(|name| cases(Chip::ASCEND_910B1, name));
    let (vector, cube) = (vector?, cube?);
    for (case, (line, pipe)) in (0..).zip([
        ("barrier", "M"),
        ("flag", "MTE1"),
        ("copy", "MTE1"),
        ("instruction", "M"),
    ]) {
        let report = format!("{}: a vector core has no PIPE_{pipe},", at(line));
        assert_error(
            vector(case, true, &[], &[]),
            &[&report, "KERNEL_TYPE_AIC_ONLY"],
        );
        cube(case, true, &[], &[])?;
    }
    Ok(())
}

#[test]
fn a_converting_queue_of_a_310p_waits_for_a_converting_copy_alone() -> Result<()> {
    let run = cases(Chip::ASCEND_310P, "converting")?;
    assert_error(run(0, true, &[], &[]), &[&at("converted"), "MTE2_MTE1"]);
    run(0, false, &[], &[]).map(drop)
}
