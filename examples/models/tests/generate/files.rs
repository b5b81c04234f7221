//! Files that are missing, damaged, or ask for what the model code does not have.

use std::fs;

use serde_json::json;

use crate::{Folder, assert_refused, generate};

#[test]
fn a_missing_cut_or_mistyped_file_is_named() {
    let index = "model.safetensors.index.json";
    let files = ["config.json", "tokenizer.json", "model.safetensors"].map(|file| ("tied", file));
    for (model, name) in files.into_iter().chain([
        ("sharded", index),
        ("sharded", "model-00002-of-00003.safetensors"),
    ]) {
        let folder = Folder::new(model);
        let good = fs::read(folder.file(name)).unwrap();
        let pointer = b"version https://git-lfs.github.com/spec/v1\n";
        for bad in [
            &good[..0],
            &good[..5],
            &good[..200],
            &good[..good.len() - 3],
            pointer,
            b"[1]",
        ] {
            fs::write(folder.file(name), bad).unwrap();
            assert_refused(&mut folder.generate("a", 1), &[name]);
        }
        fs::remove_file(folder.file(name)).unwrap();
        assert_refused(&mut folder.generate("a", 1), &[name]);
    }
}

#[test]
fn a_setting_that_is_wrong_or_not_supported_is_named() {
    let settings = [
        (json!({"model_type": "gemma"}), "model_type \"gemma\""),
        (json!({"hidden_act": "gelu"}), "hidden_act \"gelu\""),
        (
            json!({"rope_scaling": {"rope_type": "yarn"}}),
            "rope_type \"yarn\"",
        ),
        (
            json!({"rope_scaling": {"type": "linear"}}),
            "factor is missing",
        ),
        (
            json!({"partial_rotary_factor": 0.5}),
            "partial_rotary_factor",
        ),
        (
            json!({"quantization_config": {"bits": 4}}),
            "quantization_config",
        ),
        (
            json!({"num_attention_heads": 0}),
            "num_attention_heads is 0",
        ),
        (json!({"num_key_value_heads": 3}), "num_key_value_heads"),
        (json!({"head_dim": 3}), "head_dim is 3"),
        (json!({"hidden_size": "16"}), "hidden_size"),
        (json!({"vocab_size": 1 << 30}), "has shape [256, 16]"),
        (json!({"vocab_size": 10}), "vocab_size is 10"),
        (json!({"num_hidden_layers": 1}), "more layers"),
        (json!({"num_hidden_layers": 1 << 30}), "model.layers.2."),
        (json!({"tie_word_embeddings": false}), "lm_head.weight"),
        (json!({"attention_bias": true}), "q_proj.bias"),
    ];
    for (setting, part) in settings {
        let folder = Folder::new("tied").with("config.json", setting);
        assert_refused(&mut folder.generate("a", 1), &["config.json", part]);
    }
    let folder = Folder::new("sharded").with("config.json", json!({"mlp_bias": false}));
    assert_refused(&mut folder.generate("a", 1), &["gate_proj.bias"]);
}

#[test]
fn weights_that_give_nan_are_an_error_and_not_text() {
    let folder = Folder::new("tied");
    let mut bytes = fs::read(folder.file("model.safetensors")).unwrap();
    *bytes.last_chunk_mut().unwrap() = [0xff; 2];
    fs::write(folder.file("model.safetensors"), bytes).unwrap();
    assert_refused(&mut folder.generate("a", 1), &["NaN"]);
}

#[test]
fn a_path_that_is_no_folder_is_not_taken_for_a_hub_name() {
    assert_refused(
        generate("a", 1).args(["--model", "./nowhere"]),
        &["./nowhere", "neither a folder", "such as HuggingFaceTB/"],
    );
    let folder = Folder::new("tied");
    assert_refused(
        generate("a", 1)
            .arg("--model")
            .arg(folder.file("model.safetensors")),
        &["model.safetensors", "is a file; give the model's folder"],
    );
}

#[test]
fn nothing_is_downloaded_in_offline_mode() {
    let cache = tempfile::tempdir().unwrap();
    // No request can be made of this, should the test fail.
    let offline = [("HF_HUB_OFFLINE", "1"), ("HF_ENDPOINT", "file:///nowhere")];
    assert_refused(
        generate("a", 1)
            .envs(offline)
            .env("HF_HUB_CACHE", cache.path()),
        &["config.json is not in the cache", "unset HF_HUB_OFFLINE"],
    );
}
