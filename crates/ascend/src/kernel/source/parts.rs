//! The user's files as a compiler gets them: blanked, and with each `#include` under our control.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use ascend_sys::mock::{Token, nesting};

use super::files::{Files, directives};
use super::items::Role;
use super::macros::Macros;
use super::reach::{Reach, within};

/// How the names of CANN's headers begin. The mock has one header in place of them all.
const CANN: &[&str] = &[
    "acl",
    "kernel_",
    "lib/",
    "adv_api/",
    "basic_api/",
    "c_api/",
    "impl/",
    "utils/",
    "ascendc/",
    "tiling/",
    "register/",
    "graph/",
    "exe_graph/",
    "platform/",
    "cpu_debug_launch",
    "tikicpulib",
    "securec",
];
/// How the macros begin that a source may test, and no header of the user's defines.
const PREDEFINED: [&str; 7] = [
    "_",
    "ASC",
    "DT_",
    "FORMAT_",
    "TILING_KEY_",
    "NDEBUG",
    "defined",
];

/// Follows a header's name in the warning that stands for it.
const ABSENT: &str = " was not found, and is left out";

pub(super) struct Parts<'p, 'a> {
    files: &'p Files,
    tokens: &'p [Vec<Token<'a>>],
    reach: &'p Reach<'p, 'a>,
    /// A macro that an `#if` tests, and nothing defines.
    undefined: Option<&'a str>,
    /// The headers that are not the user's, each with its number.
    others: BTreeMap<&'p str, usize>,
}

impl<'p, 'a> Parts<'p, 'a> {
    pub(super) fn new(
        files: &'p Files,
        tokens: &'p [Vec<Token<'a>>],
        macros: &Macros<'_, 'a>,
        reach: &'p Reach<'p, 'a>,
    ) -> Self {
        let lines = tokens.iter().flat_map(|file| directives(file));
        let tests = lines.filter(|line| matches!(line[1].text, "if" | "elif" | "ifdef" | "ifndef"));
        let mut words = tests
            .flat_map(|line| &line[2..])
            .filter(|token| token.is_word())
            .map(|token| token.text);
        let undefined = words
            .find(|word| !macros.has(word) && !PREDEFINED.iter().any(|it| word.starts_with(it)));
        Self {
            files,
            tokens,
            reach,
            undefined,
            others: BTreeMap::new(),
        }
    }

    /// What a file is included as.
    pub(super) fn name(file: usize) -> String {
        format!("ascend_file_{file}.h")
    }

    /// The name and the text of each.
    pub(super) fn headers(mut self) -> Vec<(String, String)> {
        let own = (0..self.files.files.len())
            .rev()
            .map(|at| (Self::name(at), self.file(at)));
        let mut headers = Vec::from_iter(own);
        let other =
            |(name, number): (&&str, _)| (format!("ascend_other_{number}.h"), self.other(name));
        headers.extend(self.others.iter().map(other));
        headers
    }

    fn file(&mut self, at: usize) -> String {
        let (file, tokens, reach) = (&self.files.files[at], &self.tokens[at], self.reach);
        let [first, end] = [at, at + 1].map(|at| reach.items.partition_point(|item| item.0 < at));
        let (mut blanks, mut dropped, mut tail) = (launches(tokens), Vec::new(), String::new());
        for ((_, item), &is_kept) in reach.items[first..end]
            .iter()
            .zip(&reach.is_kept[first..end])
        {
            if !is_kept {
                blanks.extend(
                    within(tokens, &item.span)
                        .iter()
                        .filter(|token| !token.in_directive),
                );
                dropped.push(&item.span);
            } else if item.role == Role::Tiling && !item.path.is_empty() {
                let _ = writeln!(tail, "using {}::{};", item.path.join("::"), item.names[0]);
            }
        }
        let mut bytes = file.text.clone().into_bytes();
        for token in blanks {
            let blanked = bytes[token.at..token.end()].iter_mut();
            blanked
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b' ');
        }
        let text = String::from_utf8(bytes).expect("tokens are whole characters");

        let (mut part, mut done) = (
            format!("#line 1 \"{}\"\n", escaped(&file.path.to_string_lossy())),
            0,
        );
        for include in &file.includes {
            let next = dropped.partition_point(|span| span.end <= include.span.start);
            let is_dropped = dropped
                .get(next)
                .is_some_and(|span| span.contains(&include.span.start));
            let written = &file.text[include.span.clone()];
            let name = match include.file {
                Some(own) if include.is_question || !is_dropped => Self::name(own),
                None if include.is_question => continue,
                _ => {
                    let (name, count) = (if is_dropped { "" } else { written }, self.others.len());
                    format!(
                        "ascend_other_{}.h",
                        self.others.entry(name).or_insert(count)
                    )
                }
            };
            let joints = "\\\n".repeat(written.matches('\n').count());
            let _ = write!(
                part,
                "{}\"{name}\"{joints}",
                &text[done.min(include.span.start)..include.span.start]
            );
            done = include.span.end;
        }
        format!("{part}{}\n\n{tail}", &text[done..])
    }

    /// What stands for a header that is not the user's. One that is absent is host code's, and is left
    /// out, unless it looks like the user's own and may decide an `#if`.
    fn other(&self, written: &str) -> String {
        let name = written.trim_matches(['"', '<', '>']);
        let is_cxx_library =
            written.starts_with('<') && !name.contains(['.', '/']) && !name.starts_with('c');
        // Streams and containers take longer to compile than a kernel does.
        if name.is_empty() || (is_cxx_library && !self.reach.words.contains("std")) {
            return String::new();
        }
        let looks_own = written.starts_with('"') && (name.starts_with('.') || !name.contains('/'));
        let name = escaped(name);
        let if_absent = match self.undefined {
            _ if CANN.iter().any(|start| name.starts_with(start)) => String::new(),
            Some(tested) if looks_own => format!(
                "#error \"{name} was not found, and may define {tested}, which the source tests; give its folder to Source::include\""
            ),
            _ => format!("#warning \"{name}{ABSENT}\""),
        };
        // The mock counts the turns of loops by two macros, which only a kernel's own code should meet.
        format!(
            "#if __has_include({written})\n\
             #ifdef for\n\
             #pragma push_macro(\"for\")\n#pragma push_macro(\"while\")\n#undef for\n#undef while\n\
             #include {written}\n\
             #pragma pop_macro(\"for\")\n#pragma pop_macro(\"while\")\n\
             #else\n#include {written}\n#endif\n\
             #else\n{if_absent}\n#endif\n"
        )
    }
}

/// Puts short notes at the end in place of a log's warnings of absent headers, which would bury its errors.
pub(super) fn gather_absent(log: &str) -> String {
    let (mut rest, mut absent) = (Vec::<&str>::new(), BTreeSet::new());
    let mut lines = log.lines().peekable();
    while let Some(line) = lines.next() {
        let Some((start, _)) = line.split_once(ABSENT) else {
            rest.push(line);
            continue;
        };
        absent.extend(start.rsplit('"').next());
        // The way to it comes before it, and its own line after it.
        while rest
            .pop_if(|line| {
                line.starts_with("In file included") || line.trim_start().starts_with("from ")
            })
            .is_some()
        {}
        while lines.next_if(|line| line.starts_with(' ')).is_some() {}
    }
    let notes = absent.iter().map(|name| format!("\nnote: {name}{ABSENT}"));
    rest.join("\n") + &String::from_iter(notes)
}

/// The tokens of each `<<<...>>>`. A class or a macro may hold a launch beside what a kernel needs.
fn launches<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t Token<'a>> {
    let (mut found, mut open, mut depth) = (Vec::new(), None, 0);
    for (at, token) in tokens.iter().enumerate() {
        if token.text == "<<<" && at > 0 && tokens[at - 1].text != "operator" {
            (open, depth) = (Some(at), 0);
        } else if let Some(start) = open {
            if depth == 0
                && token.text == "("
                && tokens[start..at]
                    .iter()
                    .rev()
                    .take_while(|it| it.text == ">")
                    .count()
                    >= 3
            {
                found.extend(&tokens[start..at]);
                open = None;
            }
            depth += nesting(token);
            open = open.filter(|_| depth >= 0 && token.text != ";");
        }
    }
    found
}

/// Text for between the quotes of a C++ string.
fn escaped(text: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    text.bytes().map(byte).collect()
}
