//! The programs, run on the mock as a user runs them.

use std::process::Command;

fn output_of(program: &str) -> String {
    let mut command = Command::new(program);
    let output = command.env("ASCEND_BACKEND", "mock").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && errors.is_empty(), "{errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn offline_classifies_a_full_batch_and_the_rest() {
    let output = output_of(env!("CARGO_BIN_EXE_offline"));
    assert!(
        output.ends_with("classes: [1, 1, 1, 0, 0, 0]\n"),
        "{output}"
    );
}

#[test]
fn the_tensor_parallel_mlp_matches_one_device_on_each_of_four() {
    let output = output_of(env!("CARGO_BIN_EXE_tensor_parallel"));
    assert_eq!(output.matches("matches one device").count(), 4, "{output}");
}

#[test]
fn converge_takes_the_passes_that_each_problem_needs() {
    let output = output_of(env!("CARGO_BIN_EXE_converge"));
    let figures = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        (words[1].parse().unwrap(), words[5].parse().unwrap())
    };
    let results: Vec<(u32, f32)> = output.lines().skip(1).map(figures).collect();
    assert!(results.iter().all(|&(_, error)| error < 1e-4), "{output}");
    assert!(
        results[1].0 < results[0].0 && results[0].0 < 100,
        "{output}"
    );
}
