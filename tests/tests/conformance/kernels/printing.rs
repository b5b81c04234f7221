//! What kernels write to standard output.

use ascend::prelude::*;
use ascend_tests::{both_ways, faults_both_ways};

/// Runs the calling test again in a process of its own, which runs `queue` both ways, and asserts
/// that each way prints `expected`.
fn assert_prints(expected: &str, queue: impl Fn(&Stream) -> ascend::Result<()>) {
    const INSIDE: &str = "ASCEND_TEST_PRINTS";
    if std::env::var_os(INSIDE).is_some() {
        both_ways::<u8>(|stream| {
            queue(stream)
                .and_then(|()| stream.synchronize())
                .map(|()| Vec::new())
        });
        return;
    }
    let said = ascend_tests::rerun(&[], &[(INSIDE, "1")]);
    assert!(said.contains(&expected.repeat(2)), "{said}");
}

#[kernel(helper)]
fn next(counter: &mut i8) -> i8 {
    *counter -= 1;
    *counter
}

#[kernel]
fn talk(core: VectorCore, big: u64, x: f32) {
    let mut counter = -126;
    print!("block {} of {}: ", core.block_index(), core.block_count());
    println!(
        "{counter} {} {big} {big:x} {} {x} {}",
        next(&mut counter),
        big as i64,
        x > 0.0
    );
    println!("{} {}", f32::NAN, -1.0 / 0.0);
    println!("100%d {{\"\\n\"}}; __global__ f(); Require // héllo??/");
    println!();
}

#[test]
fn a_kernel_prints_scalars_and_its_text_stays_text() {
    let expected = "block 0 of 1: -126 -127 18446744073709551615 ffffffffffffffff -1 0.100000 true\n\
                    nan -inf\n100%d {\"\\n\"}; __global__ f(); Require // héllo??/\n\n";
    assert_prints(
        expected,
        |stream| launch!(talk<<<1, stream>>>(u64::MAX, 0.1)),
    );
}

#[kernel(aicpu)]
fn recite(values: &CpuSlice<f32>) {
    println!("{} of {}", values[0], values.len());
}

#[test]
fn an_ai_cpu_kernel_prints() {
    assert_prints(
        "2.500000 of 1\n",
        |stream| launch!(recite<<<1, stream>>>(&stream.upload(&[2.5])?)),
    );
}

#[kernel]
fn show(core: VectorCore, x: &Global<i16>, counts: [usize; 2]) {
    let mut halves = core.pipe().buffer::<f16>(16);
    halves.duplicate(f16::NEG_ONE, 2);
    halves.dump(7, counts[0]);
    x.dump(8, counts[1]);
}

#[test]
fn a_kernel_dumps_local_and_global_tensors() {
    let expected = "DumpTensor: desc=7, data_type=f16, position=UB, dump_size=2\n[-1.000000, -1.000000]\n\
                    DumpTensor: desc=8, data_type=i16, position=GM, dump_size=2\n[-5, 300]\n";
    assert_prints(
        expected,
        |stream| launch!(show<<<1, stream>>>(&stream.upload(&[-5, 300, 1])?, [2, 2])),
    );
}

#[test]
fn a_dump_stays_within_its_tensor() {
    faults_both_ways(
        &["0..17", "16 f16"],
        |stream| launch!(show<<<1, stream>>>(&stream.zeros(3)?, [17, 0])),
    );
}
