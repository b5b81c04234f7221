//! The `embed` program, against PyTorch and with bad input.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Folder, assert_refused, data, run};

fn embed(model: Option<&Folder>, sentences: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_embed"));
    command
        .args(sentences)
        .args(model.iter().flat_map(|folder| ["--model", folder.name()]));
    command
}

/// Runs all the stored sentences together, so many times over.
fn assert_matches(model: Option<&Folder>, file: &str, copies: usize) {
    let stored: Value = serde_json::from_slice(&fs::read(data(file)).unwrap()).unwrap();
    let cases = Vec::from_iter(stored["cases"].as_array().unwrap()).repeat(copies);
    let sentences = Vec::from_iter(cases.iter().map(|case| case["text"].as_str().unwrap()));
    let (lines, _) = run(&mut embed(model, &sentences), 0);
    assert_eq!(lines.lines().count(), cases.len());
    for (line, case) in lines.lines().zip(cases) {
        let ours: Vec<f64> = serde_json::from_str(line).unwrap();
        let theirs: Vec<f64> = serde_json::from_value(case["embedding"].clone()).unwrap();
        assert_eq!(ours.len(), theirs.len());
        let worst = ours
            .iter()
            .zip(theirs)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f64::max);
        assert!(worst < 1e-4, "{} is off by {worst}", case["text"]);
    }
}

#[test]
fn padded_batches_give_what_pytorch_gives_each_sentence_alone() {
    assert_matches(Some(&Folder::new("bert")), "tiny/bert.json", 25);
}

#[test]
#[ignore = "downloads 90 MB"]
fn minilm_gives_the_stored_embeddings() {
    assert_matches(None, "minilm.json", 1);
    let long = "word ".repeat(255);
    assert_refused(&mut embed(None, &[&long]), &["257 tokens", "256"]);
}

#[test]
fn no_sentence_an_empty_one_and_one_too_long_are_refused() {
    let folder = Folder::new("bert");
    assert!(
        run(&mut embed(Some(&folder), &[]), 2)
            .1
            .contains("<SENTENCES>")
    );
    assert_refused(
        &mut embed(Some(&folder), &["a", " "]),
        &["sentence 2", "empty"],
    );
    assert_refused(
        &mut embed(Some(&folder), &["a", &"a".repeat(65)]),
        &["sentence 2", "65 tokens", "64"],
    );
    let folder = folder.with("sentence_bert_config.json", json!({"max_seq_length": 3}));
    assert_refused(
        &mut embed(Some(&folder), &["four"]),
        &["4 tokens", "takes 3"],
    );
}

#[test]
fn a_setting_that_would_give_other_embeddings_is_refused_by_name() {
    let settings = [
        (
            "config.json",
            json!({"model_type": "roberta"}),
            "model_type",
        ),
        ("config.json", json!({"hidden_act": "relu"}), "hidden_act"),
        (
            "config.json",
            json!({"num_attention_heads": 0}),
            "num_attention_heads",
        ),
        (
            "config.json",
            json!({"num_hidden_layers": 1}),
            "more layers",
        ),
        (
            "config.json",
            json!({"intermediate_size": 1u64 << 60}),
            "intermediate.dense",
        ),
        (
            "1_Pooling/config.json",
            json!({"pooling_mode_cls_token": true}),
            "cls_token",
        ),
    ];
    for (file, fields, words) in settings {
        let folder = Folder::new("bert");
        fs::create_dir(folder.file("1_Pooling")).unwrap();
        assert_refused(
            &mut embed(Some(&folder.with(file, fields)), &["a"]),
            &["config.json", words],
        );
    }
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        let folder = Folder::new("bert");
        let bytes = fs::read(folder.file(file)).unwrap();
        fs::write(folder.file(file), &bytes[..bytes.len() / 2]).unwrap();
        assert_refused(&mut embed(Some(&folder), &["a"]), &["cannot use", file]);
    }
}
