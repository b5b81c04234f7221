//! Kernels that never end.

use std::sync::mpsc;
use std::time::Duration;

use ascend::MockBuilder;
use ascend::prelude::*;
use ascend_tests::assert_error;

use super::settings::is_set;
use super::{Cases, either, run, twins};

const SOURCE: &str = include_str!("endless.rs");

#[kernel(helper)]
fn checksum(seed: u32) -> u32 {
    let mut sum = seed;
    for index in 0..200 {
        sum = sum * 31 + index;
    }
    sum
}

#[kernel]
fn spins(core: VectorCore, case: u32, wrong: bool, x: &Global<f32>, out: &mut Global<f32>) {
    let line = core.block_index() * 16;
    let mut work = core.pipe().buffer::<f32>(8192);
    let (step, mut done, mut sum) = (either(wrong, 0, 1), 0, 0);
    match case {
        0 => {
            while done < 1000 {
                done += step; // no progress
            }
        }
        1 => loop {
            sum = checksum(sum); // in a helper
            done += step;
            if done == 1000 {
                break;
            }
        },
        2 => {
            for _ in 0..step - 1 {
                work.duplicate(1.0, 8192); // wrapped count
            }
        }
        _ => {
            while x.get(step) == 0.0 {
                sum += 1; // waits for another block
            }
        }
    }
    out.set(line, sum as f32);
}

#[test]
fn an_endless_loop_is_a_fault_at_its_line() {
    if !is_set("ASCEND_STEP_LIMIT", "1000000") {
        return;
    }
    let comments = [
        "no progress",
        "in a helper",
        "wrapped count",
        "waits for another block",
    ];
    for (case, comment) in (0..).zip(comments) {
        let first = at!(comment);
        let (file, line) = first.rsplit_once(':').unwrap();
        let head = format!(
            "block 0 of 8, at {file}:{}: ",
            line.parse::<u32>().unwrap() - 1
        );
        twins(
            spins(),
            8,
            case,
            &[&head, "never to end", "1000000 steps", "ASCEND_STEP_LIMIT"],
        );
    }
}

#[test]
fn an_abort_ends_a_running_kernel_that_has_no_limit() -> ascend::Result<()> {
    if !is_set("ASCEND_STEP_LIMIT", &u64::MAX.to_string()) {
        return Ok(());
    }
    abort_each(&spins(), 8, 4)
}

/// Aborts each of the first `cases` while it runs. Its corrected twin then runs on the same stream.
pub(super) fn abort_each(kernel: &Cases, blocks: usize, cases: u32) -> ascend::Result<()> {
    for builder in [MockBuilder::new(), MockBuilder::new().ascend_c()] {
        let stream = builder.build()?.stream()?;
        for case in 0..cases {
            let (x, mut out) = (stream.zeros(2)?, stream.zeros(256)?);
            let (started, has_started) = mpsc::channel();
            stream.callback(move || started.send(()).unwrap())?;
            launch!(kernel<<<blocks, &stream>>>(case, true, &x, &mut out))?;
            has_started.recv().unwrap();
            std::thread::sleep(Duration::from_millis(20));
            stream.abort()?;
            assert_error(stream.download(&out), &["abort"]);
            run(kernel, blocks, case, false, &stream)?;
        }
    }
    Ok(())
}

#[test]
fn the_host_can_call_a_helper_that_has_a_loop() {
    let expected = (0..200).fold(7_u32, |sum, index| sum.wrapping_mul(31).wrapping_add(index));
    assert_eq!(checksum(7), expected);
}
