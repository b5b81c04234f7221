//! The tutorials, followed in a new project: each program and each edit prints what its page quotes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::code::{Block, blocks};
use crate::{assert_each, root};

struct Project(PathBuf);

impl Project {
    fn new() -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorials");
        let sdk = root().join("crates/ascend");
        let manifest = format!(
            "workspace = {{}}\n\
             package = {{ name = \"tutorial\", edition = \"2024\" }}\n\
             dependencies.ascend.path = {sdk:?}\n"
        );
        fs::create_dir_all(folder.join("src")).unwrap();
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self(folder)
    }

    /// Whether the program or its tests succeed, and all that they print.
    fn run(&self, program: &str) -> (bool, String) {
        fs::write(self.0.join("src/main.rs"), program).unwrap();
        let has_tests = program.contains("#[test]");
        let output = Command::new(env!("CARGO"))
            .arg(if has_tests { "test" } else { "run" })
            .envs([("ASCEND_BACKEND", "mock"), ("CARGO_TERM_COLOR", "never")])
            .env("TMPDIR", &self.0)
            .current_dir(&self.0)
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), text)
    }
}

/// A new line goes after the line that the diff named last.
fn edited(program: &str, diff: &Block) -> String {
    let (mut lines, mut at) = (Vec::from_iter(program.lines()), 0);
    for line in diff.lines() {
        let (sign, line) = line.split_at(1);
        if sign != "+" {
            let found = lines[at..].iter().position(|old| *old == line);
            at += found.unwrap_or_else(|| panic!("there is no line {line:?} for {diff:#?}"));
            lines.remove(at);
        }
        if sign != "-" {
            lines.insert(at, line);
            at += 1;
        }
    }
    lines.join("\n")
}

/// `...` stands for any text, and a line with a measured time, such as `1.5ms`, may differ.
fn is_in(output: &str, quote: &Block) -> bool {
    let is_time = |word: &str| word.starts_with(char::is_numeric) && word.ends_with('s');
    let fixed = quote.lines().filter(|line| !line.split(' ').any(is_time));
    let mut parts = fixed.flat_map(|line| line.split("..."));
    parts.all(|part| output.contains(part))
}

#[test]
#[ignore = "builds the SDK again, and then each program"]
fn each_program_and_each_edit_prints_what_its_page_quotes() {
    let mut blocks = blocks();
    blocks.retain(|block| block.page.starts_with("book/src/tutorials"));
    let (project, mut steps) = (Project::new(), Vec::new());
    let (mut program, mut works) = (String::new(), false);
    for (index, block) in blocks.iter().enumerate() {
        let is_edit = block.info == "diff";
        let version = match is_edit {
            true => edited(&program, block),
            false if block.is_doctest() => block.text.clone(),
            false => continue,
        };
        let (succeeds, output) = project.run(&version);
        let is_quote = |next: &&Block| next.info == "text" && next.page == block.page;
        let quote = blocks.get(index + 1).filter(is_quote);
        let is_right = quote.map_or(succeeds, |quote| is_in(&output, quote));
        steps.push((is_right, &block.page, output));
        // The reader undoes an edit that breaks a program that worked.
        if succeeds || !is_edit || !works {
            (program, works) = (version, succeeds);
        }
    }
    assert_each(steps, |step| step.0, "the page quotes something else");
}
