//! The reference has each name that the source has, and quotes what the source says.

use ascend_core::aicore::Instruction;

use crate::{assert_each, files, page, read};

fn sources(folder: &str) -> impl Iterator<Item = String> + use<> {
    files(folder, "rs").into_iter().map(read)
}

/// What stands between double quotes in `line`.
fn quoted(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').skip(1).step_by(2)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// Asserts that the page has each of `names`, as code.
#[track_caller]
fn assert_named<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) {
    let text = page(name);
    let is_named = |name: &&str| text.contains(&format!("`{name}`"));
    assert_each(names, is_named, &format!("add to {name}"));
}

#[test]
fn every_variant_of_the_error_is_explained() {
    let source = read("crates/ascend/src/error.rs");
    let (_, rest) = source.split_once("pub enum Error {").unwrap();
    let lines = rest.lines().take_while(|line| *line != "}");
    let variants = lines
        .filter_map(|line| line.strip_prefix("    "))
        .filter(|line| line.starts_with(char::is_uppercase));
    assert_named("errors.md", variants.filter_map(|line| words(line).next()));
}

#[test]
fn each_code_stands_beside_its_name() {
    let text = page("errors.md");
    let rows = text.lines().filter_map(|line| {
        let mut words = words(line.strip_prefix('|')?);
        Some((words.next()?.parse().ok()?, words.next()?))
    });
    let agrees = |&(code, name): &(i32, &str)| {
        ascend_sys::error_name(code).is_some_and(|whole| whole.ends_with(name))
    };
    assert_each(rows, agrees, "these are not CANN's");
}

#[test]
fn each_quoted_report_is_in_the_source() {
    // A long literal goes on after a backslash and the next line's indentation.
    let source = String::from_iter(sources("crates"));
    let source = String::from_iter(source.split("\\\n").map(str::trim_start));
    let text = page("kernel-faults.md") + &page("errors.md");
    let rows = text.lines().filter(|line| line.starts_with('|'));
    let is_said = |phrase: &&str| source.contains(phrase);
    assert_each(rows.flat_map(quoted), is_said, "no report says");
}

#[test]
fn every_variable_that_is_read_is_explained() {
    let libraries = ["ascend", "ascend-core", "ascend-macros", "ascend-sys"].into_iter();
    let readers = libraries
        .flat_map(|name| sources(&format!("crates/{name}/src")))
        .filter(|source| source.contains("env::var"));
    let source = String::from_iter(readers);
    let variables = source.lines().flat_map(|line| {
        let is_constant = |text: &&str| text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        let is_read = move |text: &&str| text.contains('_') || line.contains("env::var");
        quoted(line).filter(is_constant).filter(is_read)
    });
    let variables = variables.filter(|name| name.len() > 1 && !name.starts_with("CARGO"));
    assert_named("environment.md", variables);
}

#[test]
fn every_operator_is_listed() {
    let source = String::from_iter(sources("crates/ascend/src/ops"));
    let mut names = Vec::new();
    for line in source.lines() {
        if let Some(signature) = line.strip_prefix("pub fn ") {
            names.extend(words(signature).next());
        } else if line.contains("= aclnn") && line.contains(" \"aclnn") {
            // A row of a table of functions: their names, perhaps among texts, and then the operator.
            let (head, _) = line.split_once("= aclnn").unwrap();
            let head = head.split('"').step_by(2).flat_map(words);
            names.extend(head.filter(|word| word.starts_with(char::is_lowercase)));
        }
        let is_operator = |text: &&str| text.starts_with("aclnn") && words(text).eq([*text]);
        names.extend(quoted(line).filter(is_operator));
    }
    assert_named("operators.md", names);
}

#[test]
fn every_instruction_is_listed() {
    let text = page("instructions.md") + &page("cxx-basic-api.md");
    let names = Instruction::ALL.iter().map(|(it, _)| format!("`{it:?}`"));
    assert_each(names, |name| text.contains(name), "add to instructions.md");
}

#[test]
fn every_alias_from_cuda_is_in_the_table_of_names() {
    let source = String::from_iter(sources("crates/ascend/src"));
    let lines = source.lines().filter(|line| line.contains("alias"));
    let is_cudas = |alias: &&str| {
        let prefix = alias.split(char::is_uppercase).next();
        matches!(prefix, Some("cuda" | "cu" | "nccl" | "nvrtc"))
    };
    assert_named("names.md", lines.flat_map(quoted).filter(is_cudas));
}
