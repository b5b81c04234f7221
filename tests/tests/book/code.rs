//! Each block of code is a doctest, or comes from a file that the tests run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};

use crate::{assert_each, files, page, read};

/// The languages of commands, settings and output.
const NOT_CODE: [&str; 5] = ["console", "json", "sh", "text", "toml"];

#[derive(Debug)]
pub struct Block {
    pub page: PathBuf,
    /// What follows the opening fence, such as `rust,ignore`.
    pub info: String,
    pub text: String,
}

impl Block {
    pub fn is_doctest(&self) -> bool {
        let mut words = self.info.split(',');
        words.next() == Some("rust") && !words.any(|word| word == "ignore" || word == "no_run")
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|line| !line.is_empty())
    }
}

/// The file of a line that is an include, and the anchor or the lines in it.
fn include(line: &str) -> Option<(&str, &str)> {
    let target = line.strip_prefix("{{#include ")?.strip_suffix("}}")?;
    Some(target.split_once(':').unwrap_or((target, "")))
}

pub fn blocks() -> Vec<Block> {
    let mut blocks = Vec::new();
    for page in [vec!["README.md".into()], files("book/src", "md")].concat() {
        let text = read(&page);
        let mut events = TextMergeStream::new(Parser::new(&text));
        while let Some(event) = events.next() {
            if let Event::Start(Tag::CodeBlock(kind)) = event
                && let Some(Event::Text(text)) = events.next()
            {
                let info = match kind {
                    CodeBlockKind::Fenced(info) => info.into_string(),
                    CodeBlockKind::Indented => String::new(),
                };
                let (page, text) = (page.clone(), text.into_string());
                blocks.push(Block { page, info, text });
            }
        }
    }
    blocks
}

/// The file and the part of each include.
fn includes() -> Vec<(PathBuf, String)> {
    let of = |block: Block| {
        let folder = block.page.parent().unwrap();
        let targets = block.lines().filter_map(include);
        Vec::from_iter(targets.map(|(file, part)| (folder.join(file), part.to_owned())))
    };
    blocks().into_iter().flat_map(of).collect()
}

#[test]
fn the_summary_has_every_page() {
    let summary = page("SUMMARY.md");
    let is_listed = |path: &PathBuf| {
        let name = path.strip_prefix("book/src").unwrap();
        name == Path::new("SUMMARY.md") || summary.contains(&format!("({})", name.display()))
    };
    assert_each(files("book/src", "md"), is_listed, "add to SUMMARY.md");
}

#[test]
fn every_page_with_a_doctest_is_given_to_rustdoc() {
    let list = read("tests/src/docs.rs");
    let doctests = blocks().into_iter().filter(Block::is_doctest);
    assert_each(
        doctests.map(|block| block.page),
        |page| list.contains(&format!("{page:?}")),
        "add to tests/src/docs.rs",
    );
}

#[test]
fn code_that_is_no_doctest_is_included_from_a_file() {
    let is_checked = |block: &Block| {
        block.is_doctest()
            || block.info == "diff"
            || NOT_CODE.contains(&block.info.as_str())
            || block.lines().all(|line| include(line).is_some())
    };
    assert_each(blocks(), is_checked, "nothing runs these blocks");
}

/// A tutorial shows the edits that it asks for as diffs.
#[test]
fn each_diff_applies_to_the_code_before_it() {
    let (mut known, mut changed) = (HashSet::new(), Vec::new());
    for block in blocks() {
        for line in block.lines() {
            let of_page = |line: &str| (block.page.clone(), line.to_owned());
            match (block.info.as_str(), line.strip_prefix('+')) {
                ("diff", None) => {
                    changed.push((known.contains(&of_page(&line[1..])), of_page(line)))
                }
                ("diff", Some(added)) => _ = known.insert(of_page(added)),
                _ => _ = known.insert(of_page(line)),
            }
        }
    }
    assert_each(changed, |(is_known, _)| *is_known, "there is no such line");
}

/// mdBook would show an empty block, and say nothing.
#[test]
fn each_included_anchor_exists() {
    let exists = |(file, part): &(PathBuf, String)| {
        let anchor = format!("ANCHOR: {part}");
        !part.starts_with(char::is_alphabetic)
            || read(file).lines().any(|line| line.ends_with(&anchor))
    };
    assert_each(includes(), exists, "there is no such anchor");
}

/// `cargo test` builds a program, but does not run it.
#[test]
fn each_included_program_has_a_test() {
    let tests = String::from_iter(files("examples", "rs").into_iter().map(read));
    let is_program =
        |file: &PathBuf| file.ends_with("main.rs") || file.parent().unwrap().ends_with("bin");
    let is_run = |file: &PathBuf| {
        let name = file.file_stem().unwrap().display();
        tests.contains(&format!("CARGO_BIN_EXE_{name}\"")) || read(file).contains("#[test]")
    };
    let included = includes().into_iter().map(|(file, _)| file);
    assert_each(included.filter(is_program), is_run, "no test runs these");
}
