//! The same results as PyTorch.

use ascend::prelude::*;
use ascend_models::llama::{Config, Llama, Session};
use ascend_models::{Checkpoint, Tokenizer, Weights};
use serde_json::{Value, json};

use crate::{Case, Folder, cases, data, generate, run};

/// Feeds the prompt at once and then the tokens, mostly alone, and gives the worst error of the last logits.
fn logit_error<T: AnyFloat>(folder: &Folder, case: &Case) -> f32 {
    let stream = Device::mock().unwrap().stream().unwrap();
    let checkpoint = Checkpoint::open(folder.name()).unwrap();
    let (config, weights) = (
        Config::open(&checkpoint).unwrap(),
        Weights::open(&checkpoint).unwrap(),
    );
    let model = Llama::<T>::load(&stream, config, &weights).unwrap();
    let prompt = Tokenizer::open(&checkpoint)
        .unwrap()
        .encode(&case.prompt, true)
        .unwrap();

    let mut session = Session::new(&model, &stream).unwrap();
    let mut logits = session.logits(&prompt).unwrap();
    // The pair puts the text past the position that the graph was made ready for.
    let (first, rest) = case.tokens.split_at(2);
    let (pair, rest) = rest.split_at(2);
    for tokens in first.chunks(1).chain([pair]).chain(rest.chunks(1)) {
        logits = session.logits(tokens).unwrap();
    }
    let pairs = logits
        .to_vec(&stream)
        .unwrap()
        .into_iter()
        .zip(&case.next_logits);
    pairs
        .map(|(ours, theirs)| (ours.to_f32() - theirs).abs())
        .max_by(f32::total_cmp)
        .unwrap()
}

#[test]
fn each_kind_of_checkpoint_gives_the_logits_of_pytorch_in_each_type() {
    for case in cases() {
        let folder = Folder::new(&case.model);
        let errors = [logit_error::<f32>, logit_error::<f16>, logit_error::<bf16>]
            .map(|error| error(&folder, &case));
        let is_close = errors
            .iter()
            .zip([1e-4, 0.03, 0.25])
            .all(|(error, most)| *error < most);
        assert!(is_close, "{}: {errors:?}", case.model);
    }
}

#[test]
fn rotary_settings_in_the_older_form_give_the_same_logits() {
    let case = &cases()[2];
    let older = json!({"rope_parameters": null, "rope_theta": 100, "rope_scaling": {"type": "linear", "factor": 2}});
    assert!(logit_error::<f32>(&Folder::new(&case.model).with("config.json", older), case) < 1e-4);
}

#[test]
fn stdout_has_exactly_the_text_of_pytorch_even_where_tokens_split_characters() {
    for case in cases() {
        let (text, notes) = run(
            &mut Folder::new(&case.model).generate(&case.prompt, case.tokens.len()),
            0,
        );
        assert_eq!(text, case.text, "{}", case.model);
        assert!(
            notes.contains("Ascend") && notes.contains("tokens/s"),
            "{notes}"
        );
    }
}

#[test]
#[ignore = "downloads 270 MB"]
fn smollm2_gives_the_stored_texts() {
    let stored: Value =
        serde_json::from_slice(&std::fs::read(data("smollm2.json")).unwrap()).unwrap();
    for case in stored["cases"].as_array().unwrap() {
        let (text, _) = run(&mut generate(case["prompt"].as_str().unwrap(), 32), 0);
        assert_eq!(text, case["continuation_text"]);
    }
}
