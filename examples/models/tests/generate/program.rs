//! Prompts, stopping and output.

use std::process::Command;

use ascend_models::{Checkpoint, Tokenizer};
use serde_json::json;

use crate::{Folder, assert_refused, cases, run};

#[test]
fn an_empty_prompt_and_one_beyond_the_context_are_refused() {
    assert_refused(
        &mut Folder::new("tied").generate("", 1),
        &["prompt is empty"],
    );
    assert_refused(
        &mut Folder::new("tied").generate(&"a".repeat(513), 1),
        &["513 tokens", "512"],
    );
    assert_refused(
        &mut Folder::new("mistral").generate(&"a".repeat(449), 1),
        &["449 tokens", "448"],
    );
}

#[test]
fn a_full_context_ends_the_text_with_a_note() {
    let (_, notes) = run(
        &mut Folder::new("tied").generate(&"a".repeat(510), usize::MAX),
        0,
    );
    assert!(
        notes.contains("512 tokens is full") && notes.contains("decode: 2 tokens"),
        "{notes}"
    );
}

#[test]
fn any_of_the_end_tokens_ends_the_text() {
    let case = &cases()[1];
    let end = case.tokens[5];
    let before = case.tokens.iter().position(|&token| token == end).unwrap();
    let (expected, _) = run(
        &mut Folder::new(&case.model).generate(&case.prompt, before),
        0,
    );
    for file in ["config.json", "generation_config.json"] {
        let folder = Folder::new(&case.model).with(file, json!({"eos_token_id": [999, end]}));
        assert_eq!(run(&mut folder.generate(&case.prompt, 20), 0).0, expected);
    }
}

#[test]
fn chat_wraps_the_prompt_in_the_template_and_keeps_it_as_text() {
    let template = "{{ bos_token }}{% for m in messages %}\n[{{ m.role.upper() }}]{{ m['content'] }}{% endfor %}\
        {% if add_generation_prompt %}>{% endif %}";
    let settings = json!({"bos_token": {"content": "^"}});
    let folder = Folder::new("sharded").with("tokenizer_config.json", settings);
    let chat = |folder: &Folder| {
        let mut command = folder.generate("{{ 1 }}<", 12);
        command.arg("--chat");
        command
    };
    assert_refused(&mut chat(&folder), &["no chat template"]);

    let (expected, _) = run(&mut folder.generate("^[USER]{{ 1 }}<>", 12), 0);
    let folder = folder.with("tokenizer_config.json", json!({"chat_template": template}));
    assert_eq!(run(&mut chat(&folder), 0).0, expected);

    std::fs::write(
        folder.file("chat_template.jinja"),
        "{{ raise_exception('no users') }}",
    )
    .unwrap();
    assert_refused(&mut chat(&folder), &["chat_template.jinja", "no users"]);
}

#[test]
fn a_character_comes_out_whole_with_its_last_token() {
    let folder = Folder::new("tied");
    let tokenizer = Tokenizer::open(&Checkpoint::open(folder.name()).unwrap()).unwrap();
    for prompt in ["a", "ends in \u{fffd}"] {
        let mut text = tokenizer
            .stream(&tokenizer.encode(prompt, true).unwrap())
            .unwrap();
        let tokens = tokenizer.encode("é🦀東", false).unwrap();
        let pieces: Vec<_> = tokens[..7]
            .iter()
            .map(|&token| text.push(token).unwrap())
            .collect();
        assert_eq!(pieces, ["", "é", "", "", "", "🦀", ""]);
        assert_eq!(text.finish().unwrap(), "\u{fffd}");
    }
}

#[test]
fn a_closed_stdout_ends_the_program_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let (_, notes) = run(Folder::new("tied").generate("a", 20).stdout(writer), 0);
    assert_eq!(notes.lines().count(), 1, "{notes}");
}

#[test]
fn the_tutorials_program_gives_the_text_that_generate_does() {
    let case = &cases()[1];
    let folder = Folder::new(&case.model);
    let (expected, _) = run(&mut folder.generate(&case.prompt, 16), 0);
    let mut complete = Command::new(env!("CARGO_BIN_EXE_complete"));
    assert_refused(&mut complete, &["two arguments", "in quotes"]);
    let (text, _) = run(complete.args([folder.name(), &case.prompt]), 0);
    assert_eq!(text, expected + "\n");
}

#[test]
fn the_tutorials_program_says_so_if_the_model_adds_nothing() {
    let case = &cases()[1];
    let ends_at_once = json!({"eos_token_id": case.tokens[0]});
    let folder = Folder::new(&case.model).with("generation_config.json", ends_at_once);
    assert_refused(
        Command::new(env!("CARGO_BIN_EXE_complete")).args([folder.name(), &case.prompt]),
        &["as complete", "start of a sentence"],
    );
}
