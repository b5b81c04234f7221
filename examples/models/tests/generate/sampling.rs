//! Drawing tokens by chance, and running on a chip that has less.

use ascend_models::Sampler;

use crate::{Folder, assert_refused, cases, run};

#[test]
fn tokens_are_drawn_as_often_as_temperature_and_top_p_say() {
    let logits = [0.1f32, 0.5, 0.0, 0.3, 0.1].map(f32::ln);
    for (temperature, top_p, weights) in [
        (1.0, 1.0, [1, 5, 0, 3, 1]),
        (0.5, 1.0, [1, 25, 0, 9, 1]),
        (1.0, 0.7, [0, 5, 0, 3, 0]),
        (1.0, 1e-300, [0, 1, 0, 0, 0]),
    ] {
        let (mut sampler, mut counts) = (Sampler::new(temperature, top_p, 1).unwrap(), [0i32; 5]);
        (0..10_000).for_each(|_| counts[sampler.draw(&logits).unwrap() as usize] += 1);
        for (count, weight) in counts.into_iter().zip(weights) {
            let expected = 10_000 * weight / weights.iter().sum::<i32>();
            assert!(
                (count - expected).abs() <= expected.min(200),
                "{counts:?} for {weights:?}"
            );
        }
        assert_eq!(sampler.draw(&[1.0, f32::NAN]), None);
        assert_eq!(sampler.draw(&[2.0; 3]).map(|token| token < 3), Some(true));
    }
}

#[test]
fn a_seed_settles_the_text() {
    let case = &cases()[0];
    let folder = Folder::new(&case.model);
    let command = || folder.generate(&case.prompt, case.tokens.len());
    let text = |options: &[&str]| run(command().args(options), 0).0;
    let seeded = |seed| text(&["--temperature", "2", "--seed", seed]);
    assert_eq!(seeded("1"), seeded("1"));
    assert_ne!(seeded("1"), seeded("2"));
    assert_eq!(text(&["--temperature", "0"]), case.text);
    assert_eq!(text(&["--top-p", "0.0001"]), case.text);
    assert_refused(command().arg("--temperature=-1"), &["temperature is -1"]);
    assert_refused(command().args(["--top-p", "90"]), &["top-p is 90"]);
}

#[test]
fn a_310p_computes_in_f16_whatever_the_weights_are() {
    for case in cases() {
        let folder = Folder::new(&case.model);
        let text = |options: [&str; 2]| {
            let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_generate"));
            run(
                command
                    .args([
                        "--model",
                        folder.name(),
                        "--prompt",
                        &case.prompt,
                        "--tokens",
                        "4",
                    ])
                    .args(options),
                0,
            )
        };
        let (ours, notes) = text(["--mock", "310p"]);
        assert!(
            notes.contains("310P3") && notes.contains("in f16"),
            "{notes}"
        );
        assert_eq!(ours, text(["--dtype", "f16"]).0);
        assert_refused(
            folder.generate("a", 1).args(["--mock", "310P"]),
            &["310P3", "f32", "--dtype f16"],
        );
    }
}
