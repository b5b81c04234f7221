//! The forms of the cube unit, and the waits between cores, that only C++ has.

use ascend::Result;
use ascend::kernel::{In, InOut, Source};
use ascend::prelude::*;
use ascend_tests::assert_error;

use super::{kernel, output, place};

const FILE: &str = "cube_forms.asc";
const SOURCE: &str = include_str!("cube_forms.asc");
const LEN: usize = 4096;

fn small(at: usize) -> i32 {
    ((at * at + at / 7) % 5) as i32 - 2
}

#[test]
fn each_way_in_and_out_of_the_cube_gives_the_product() -> Result<()> {
    let device = Device::mock()?;
    type Cases = Kernel<(u32, In<f16>, In<f16>, In<u8>, InOut<u8>)>;
    // SAFETY: the kernel has this signature, and stays within `LEN` elements.
    let cube: Cases = unsafe { kernel(&device, FILE, SOURCE, "cube") };
    let stream = device.stream()?;
    let halves = |first| {
        stream.upload(&Vec::from_iter(
            (first..first + LEN).map(|at| f16::from_f32(small(at) as f32)),
        ))
    };
    // A sparse product's operands, its indices, and a scale of 1 or 2 for each column.
    let index = |at: usize| [(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)][at / 2 % 6];
    let index = |at: usize| [index(at).0, index(at).1][at % 2];
    let mut raw = Vec::from_iter((0..1536).map(|at| small(at) as u8));
    raw.extend((0..512).map(|at| {
        (0..4)
            .map(|part| index(at * 4 + part) << (2 * part))
            .sum::<u8>()
    }));
    raw.extend(
        (0..256).flat_map(|col| {
            (1 << 46 | u64::from((1.0 + (col % 2) as f32).to_bits())).to_le_bytes()
        }),
    );
    let run = |case: u32| {
        let mut out = stream.zeros(LEN)?;
        launch!(cube<<<1, &stream>>>(case, &halves(0)?, &halves(1)?, &stream.upload(&raw)?, &mut out))?;
        stream.download(&out)
    };

    let nz = |rows: usize, row: usize, col: usize| (col / 16 * rows + row) * 16 + col % 16;
    let x = |row, col| small(nz(32, row, col));
    let product = |depth: usize, left: &dyn Fn(usize, usize) -> i32, row, col| -> i32 {
        (0..depth)
            .map(|at| left(row, at) * small(1 + nz(depth, at, col)))
            .sum()
    };
    let window = |row: usize, col: usize| match (row / 4 + col / 32).checked_sub(1) {
        Some(y) => small((y * 8 + row % 4 * 2 + col / 16 % 2) * 16 + col % 16),
        None => 3,
    };
    let floats = |len: usize, value: &dyn Fn(usize) -> i32| {
        Vec::from_iter((0..len).flat_map(|at| (value(at) as f32).to_le_bytes()))
    };
    let plain = |at: usize| product(32, &x, at / 32, at % 32);
    let strips = |width: usize, at: usize| {
        plain(at / width % 32 * 32 + at / width / 32 * width + at % width)
    };
    let sparse = |at: usize| -> i32 {
        let term = |depth: usize| {
            let value = at % 16 * 32 + depth;
            let col = depth / 2 * 4 + depth % 2 + usize::from(index(value));
            small(col / 32 * 512 + at / 16 * 32 + col % 32) * small(1024 + value)
        };
        (0..32).map(term).sum()
    };
    let cases = [
        (0, floats(1024, &plain)),
        (
            1,
            floats(1024, &|at| {
                product(32, &|row, col| x(col, row), at / 32, at % 32)
            }),
        ),
        (
            2,
            floats(28 * 32, &|at| product(64, &window, at / 32, at % 32)),
        ),
        (3, floats(1024, &|at| product(32, &|_, _| 2, 0, at % 32))),
        (4, floats(1024, &plain)),
        (
            6,
            Vec::from_iter(
                (0..1024).flat_map(|at| f16::from_f32(strips(16, at).max(0) as f32).to_le_bytes()),
            ),
        ),
        (7, floats(1024, &|at| strips(8, at))),
        (
            8,
            Vec::from_iter((0..1024).map(|at| (plain(at) << (at % 2)).clamp(-128, 127) as u8)),
        ),
        (
            9,
            Vec::from_iter((0..256).flat_map(|at| sparse(at).to_le_bytes())),
        ),
    ];
    for (case, expected) in cases {
        assert!(run(case)?.starts_with(&expected), "case {case}");
    }
    assert_error(
        run(10),
        &[&place(FILE, SOURCE, "product"), "never given a buffer"],
    );
    assert_error(run(5), &[&place(FILE, SOURCE, "results"), "unitFlag of 3"]);
    Ok(())
}

#[test]
fn each_half_of_a_mixed_kernel_skips_the_others_calls() -> Result<()> {
    let out = output::<f32>(
        &Device::mock()?,
        &Source::text(FILE, SOURCE),
        "unguarded",
        24,
    )?;
    assert_eq!(out, [&[96.0; 16][..], &[2.0; 8]].concat());
    Ok(())
}

#[test]
fn counters_in_global_memory_order_the_cores() -> Result<()> {
    let device = Device::mock()?;
    // SAFETY: the kernel has this signature, and stays within these lengths.
    let turns: Kernel<(u32, InOut<i32>, InOut<i32>)> =
        unsafe { kernel(&device, FILE, SOURCE, "turns") };
    let stream = device.stream()?;
    let run = |case: u32| -> Result<i32> {
        let (mut counters, mut out) = (stream.zeros(256)?, stream.zeros(8)?);
        launch!(turns<<<3, &stream>>>(case, &mut counters, &mut out))?;
        Ok(stream.download(&out)?[0])
    };
    assert_eq!([run(0)?, run(1)?, run(2)?], [123_123, 31, 321]);
    assert_error(run(3), &["deadlock", &place(FILE, SOURCE, "mailbox")]);
    assert_error(run(4), &["The cores race"]);
    Ok(())
}
