//! The basic vector API and the C API, in the forms that people write.

use ascend::kernel::{In, InOut};
use ascend::prelude::*;
use ascend_tests::assert_error;

const SOURCE: &str = include_str!("basic.cpp");
/// The elements of a case's input, which counts from 0, and of its output, which starts as zeros.
const LEN: usize = 256;

fn entry<S: ascend::kernel::Signature>(device: &Device, name: &str) -> Kernel<S> {
    // SAFETY: the kernels use no memory but their arguments.
    unsafe { super::kernel(device, "basic.cpp", SOURCE, name) }
}

fn at(comment: &str) -> String {
    super::place("basic.cpp", SOURCE, comment)
}

/// An output with these runs at these places, and zeros elsewhere.
macro_rules! runs {
    ($($start:literal: $values:expr),* $(,)?) => {{
        let mut all = vec![0.0f32; LEN];
        $(all[$start..].iter_mut().zip($values).for_each(|(to, value)| *to = value as f32);)*
        all
    }};
}

fn results() -> Vec<(u32, Vec<f32>)> {
    let by_score = (0..160)
        .rev()
        .map(|score| (0..160).find(|i| i * 7 % 160 == score).unwrap());
    let every_other_block =
        |first: i32, blocks: i32| (0..blocks * 8).map(move |i| first + i / 8 * 16 + i % 8);
    let fourths = |first| every_other_block(first, 8).skip(1).step_by(4);
    let overlaid = (0..16 * 8)
        .map(|i| (i / 8, i % 8))
        .map(|(block, i)| (20 - block / 2 - block % 2 * 8) * 8 + i);
    vec![
        (
            0,
            runs![2: [4], 64: [128, 0, 132], 128: [0, 3], 136: [1, 2], 192: [7; 64]],
        ),
        (
            1,
            runs![0: (0..64).map(|i| 2 * i), 64: (0..6).map(|i| 192 + 2 * i), 128: [2016, 399], 136: [7, 15, 23, 31, 39, 47, 55, 63, 69]],
        ),
        (
            2,
            runs![0: (0..32).map(|i| 4 * i + 1), 32: [6, 262], 40: [4950, 9]],
        ),
        (
            3,
            runs![0: (0..64).map(|i| i.min(5)), 64: [-1, -1], 66: 2..64],
        ),
        (4, runs![0: (0..256).map(|i| i.min(7))]),
        (
            10,
            runs![0: 8..24, 16: 0..8, 32: 32..40, 64: 0..4, 72: 64..68, 96: every_other_block(0, 9), 168: every_other_block(8, 9)],
        ),
        (
            11,
            runs![0: [0, 31, 32, 63, 64, 33, 65, 97, 8], 16: fourths(0), 32: fourths(8)],
        ),
        (12, runs![0: overlaid]),
        (13, runs![0: (0..256).map(|i| i ^ 1)]),
        (
            14,
            runs![0: (0..256).map(|i| i / 128 * 128 + i % 4 * 32 + i % 128 / 4)],
        ),
        (15, runs![0: (0..256).map(|i| i % 16 * 16 + i / 16)]),
        (16, runs![0: (0..256).map(|i| i % 16 * 16 + i / 16)]),
        (17, runs![0: by_score, 160: (152..160).rev(), 168: [3, 1]]),
        (
            18,
            runs![0: [1, 3, 4, 1, 1, 1, 1, 1, 1, 6, 7, 1, 1, 1, 1, 1], 17: [9; 7], 32: 33..41, 40: 45..53, 48: 161..169, 56: 173..181],
        ),
        (20, runs![0: 0..32]),
        (21, runs![0: 0..32]),
        (22, runs![0: [191 * 256 + 1; 8], 9: [2; 3]]),
        (23, runs![0: 8..16]),
        (24, runs![0: [4; 8]]),
        (25, runs![0: [3, 96, 63, 3, 3, 3, 1, 256]]),
        (26, runs![0: [6]]),
        (
            30,
            runs![0: (8..40).map(|i| 2 * i), 32: (40..72).map(|i| -2 * i)],
        ),
        (31, runs![0: (0..8).map(|i| 3 * i)]),
        (32, runs![0: [1]]),
    ]
}

/// The case, the comment on its line, and a part of the report.
const MISTAKES: [(u32, &str, &str); 16] = [
    (1, "counted too far", "out of bounds"),
    (4, "widened over itself", "partly overlaps"),
    (10, "ragged move", "whole data blocks"),
    (12, "between blocks", "offset 0 is 641"),
    (13, "gathered over itself", "cannot work in place"),
    (15, "transposed from nothing", "never written"),
    (20, "second pipe", "another TPipe is alive"),
    (21, "laid out", "more than their pool has"),
    (22, "past its buffer", "out of bounds"),
    (23, "too large", "0..196640 of the unified buffer"),
    (24, "kept in the scratch", "never written"),
    (25, "asserted", "`!on.wrong` failed: 42 is wrong"),
    (26, "part of a record", "never written"),
    (30, "unordered in C", "MTE2_V"),
    (31, "past its array", "65 elements are out of bounds"),
    (32, "half an array", "never written"),
];

#[test]
fn each_call_gives_its_result_and_each_mistake_names_its_line() -> ascend::Result<()> {
    let device = Device::mock()?;
    let (kernel, stream) = (
        entry::<(u32, u32, In<f32>, InOut<f32>)>(&device, "cases"),
        device.stream()?,
    );
    let run = |case: u32, wrong: u32| {
        let (x, mut out) = (stream.upload(&runs![0: 0..LEN])?, stream.zeros(LEN)?);
        launch!(kernel<<<1, &stream>>>(case, wrong, &x, &mut out))?;
        stream.download(&out)
    };
    for (case, expected) in results() {
        assert_eq!(run(case, 0)?, expected, "case {case}");
    }
    for (case, comment, report) in MISTAKES {
        assert_error(run(case, 1), &[&format!("at {}: ", at(comment)), report]);
    }
    Ok(())
}

#[test]
fn uncached_accesses_order_cores_once_their_stores_have_ended() -> ascend::Result<()> {
    let device = Device::mock()?;
    let (kernel, stream) = (
        entry::<(u32, InOut<i32>)>(&device, "in_turn"),
        device.stream()?,
    );
    let run = |wrong: u32| {
        let mut words = stream.upload(&[-1; 16])?;
        launch!(kernel<<<6, &stream>>>(wrong, &mut words))?;
        stream.download(&words)
    };
    assert_eq!(run(0)?[..9], [543_210, 0, 0, 0, 0, 0, 0, 0, 6]);
    assert_error(run(1), &[&at("signalled too soon")]);
    Ok(())
}

#[test]
fn a_list_gives_each_tensor_with_its_shape() -> ascend::Result<()> {
    let device = Device::mock()?;
    let (kernel, stream) = (
        entry::<(u32, In<u64>, InOut<u64>)>(&device, "listed"),
        device.stream()?,
    );
    let run = |index: u32| {
        let list = stream.upload(&[56u64, 2, 3, 4, 2 | 1 << 32, 5, 6, 0x1000, 0x2000])?;
        let mut out = stream.zeros(3)?;
        launch!(kernel<<<1, &stream>>>(index, &list, &mut out))?;
        stream.download(&out)
    };
    assert_eq!(run(1)?, [2, 6, 0x2000]);
    assert_error(run(2), &[&at("not listed"), "no tensor with this index"]);
    Ok(())
}
