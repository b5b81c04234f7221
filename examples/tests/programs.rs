//! The programs, run on the mock as a user runs them.

use std::fs;
use std::path::Path;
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

#[test]
fn pipeline_draws_the_pictures_and_the_summary_that_the_book_has() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pipeline");
    let mut command = Command::new(env!("CARGO_BIN_EXE_pipeline"));
    let output = command.arg(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let (_, summary) = printed.split_once('\n').unwrap();
    let (summary, _) = summary
        .split_once(&format!("\n{}", folder.display()))
        .unwrap();

    let picture = |name| fs::read_to_string(folder.join(name)).unwrap();
    for (name, text) in [
        ("one-buffer.svg", picture("one-buffer.svg")),
        ("two-buffers.svg", picture("two-buffers.svg")),
        ("one-buffer.txt", summary.into()),
    ] {
        let stored = format!("../book/src/images/pipeline-{name}");
        if std::env::var_os("ASCEND_BLESS").is_some() {
            fs::write(&stored, &text).unwrap();
        }
        let is_current = fs::read_to_string(&stored).unwrap() == text;
        assert!(
            is_current,
            "{stored} is out of date; ASCEND_BLESS=1 stores it"
        );
    }
}
