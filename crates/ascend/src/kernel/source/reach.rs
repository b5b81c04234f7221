//! What a kernel needs of its files. It goes by names alone, and so errs towards keeping.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ascend_sys::mock::Token;

use super::conditions;
use super::files::Files;
use super::items::{Item, Parser, Role};
use super::macros::Macros;

/// What C++ calls without a word of the caller's.
const IMPLICIT: [&str; 3] = ["begin", "end", "get"];
/// Namespaces that kernels open, and the user's files do not declare.
const OPENED: [&str; 8] = [
    "AscendC", "std", "Std", "matmul", "tiling", "MicroAPI", "Reg", "Catlass",
];

pub(super) struct Reach<'t, 'a> {
    tokens: &'t [Vec<Token<'a>>],
    macros: &'t Macros<'t, 'a>,
    /// Each with its file, in order.
    pub(super) items: Vec<(usize, Item<'a>)>,
    pub(super) is_kept: Vec<bool>,
    /// All that the kept code and its macros say.
    pub(super) words: HashSet<&'a str>,
    /// The items that declare a name, until that has been said.
    waiting: HashMap<&'a str, Vec<usize>>,
    /// The headers that are included inside each item, and so are parts of it.
    parts: HashMap<usize, Vec<usize>>,
}

/// The tokens that start in `span`.
pub(super) fn within<'t, 'a>(tokens: &'t [Token<'a>], span: &Range<usize>) -> &'t [Token<'a>] {
    let [start, end] = [span.start, span.end].map(|at| tokens.partition_point(|it| it.at < at));
    &tokens[start..end]
}

impl<'t, 'a> Reach<'t, 'a> {
    /// `tokens` are those of each file, and `roots` the words that name the kernel.
    pub(super) fn new(
        files: &Files,
        tokens: &'t [Vec<Token<'a>>],
        macros: &'t Macros<'t, 'a>,
        roots: impl Iterator<Item = &'a str>,
    ) -> Result<Self, String> {
        let mut namespaces = HashSet::new();
        for file in tokens {
            for at in (0..file.len()).filter(|&at| file[at].text == "namespace") {
                let path = file[at + 1..]
                    .iter()
                    .take_while(|it| it.text != "namespace" && (it.is_word() || it.text == "::"));
                namespaces.extend(path.map(|token| token.text));
            }
        }
        let (mut items, mut parts) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (at, file) in files.files.iter().enumerate() {
            let (code, namespaces) = (&conditions::code(&tokens[at]), &namespaces);
            let own = Parser {
                code,
                macros,
                namespaces,
            }
            .items()?;
            for include in &file.includes {
                let next = own.partition_point(|item| item.span.end <= include.span.start);
                if own
                    .get(next)
                    .is_some_and(|item| item.span.contains(&include.span.start))
                {
                    parts
                        .entry(items.len() + next)
                        .or_default()
                        .extend(include.file);
                }
            }
            items.extend(own.into_iter().map(|item| (at, item)));
        }
        let mut reach = Self {
            tokens,
            macros,
            is_kept: vec![false; items.len()],
            items,
            words: HashSet::new(),
            waiting: HashMap::new(),
            parts,
        };
        reach.follow(roots);
        Ok(reach)
    }

    fn follow(&mut self, roots: impl Iterator<Item = &'a str>) {
        let mut words = Vec::from_iter(roots.chain(IMPLICIT));
        // A part of a class or a function is not ours to prune.
        let parts = HashSet::<_>::from_iter(self.parts.values().flatten().copied());
        let named = self
            .items
            .iter()
            .filter(|(_, item)| item.role == Role::Named);
        let own = HashSet::<_>::from_iter(named.flat_map(|(_, item)| item.names.iter().copied()));
        for at in 0..self.items.len() {
            let (file, item) = &self.items[at];
            match item.role {
                _ if parts.contains(file) => self.is_kept[at] = true,
                Role::Always => self.keep(at, &mut words),
                // The kernel has its own copy of this struct.
                Role::Tiling if own.contains(item.names[0]) => {}
                Role::Named | Role::Tiling => {
                    for name in &item.names {
                        self.waiting.entry(name).or_default().push(at);
                    }
                }
                _ => {}
            }
        }
        while let Some(word) = words.pop() {
            if self.words.insert(word) {
                self.hear(word, &mut words);
            }
        }
        self.keep_nameless();
    }

    fn hear(&mut self, word: &'a str, words: &mut Vec<&'a str>) {
        for at in self.waiting.remove(word).unwrap_or_default() {
            self.keep(at, words);
        }
        if word == "GET_TILING_DATA" {
            words.push("ASCEND_TILING_DATA");
        }
        for body in self.macros.bodies(word) {
            words.extend(body.iter().map(|token| token.text));
            // A name that `##` makes has one of its sides in it.
            for joint in body.windows(3).filter(|three| three[1].text == "##") {
                let (start, end) = (joint[0].text, joint[2].text);
                let is_made = |name: &&&str| name.starts_with(start) || name.ends_with(end);
                words.extend(self.waiting.keys().filter(is_made));
                words.extend(self.macros.names().filter(|name| is_made(&name)));
            }
        }
    }

    fn said_by(&self, at: usize) -> impl Iterator<Item = &'a str> + Clone + use<'t, 'a> {
        let (file, item) = &self.items[at];
        let tokens = within(&self.tokens[*file], &item.span).iter();
        tokens
            .filter(|token| token.is_word())
            .map(|token| token.text)
    }

    fn keep(&mut self, at: usize, words: &mut Vec<&'a str>) {
        if !std::mem::replace(&mut self.is_kept[at], true) {
            words.extend(self.said_by(at));
            let parts = self.parts.get(&at).into_iter().flatten();
            words.extend(
                parts
                    .flat_map(|&file| &self.tokens[file])
                    .map(|token| token.text),
            );
        }
    }

    /// Keeps each `using namespace` and `static_assert` that is about what has been kept.
    fn keep_nameless(&mut self) {
        let kept = self
            .items
            .iter()
            .zip(&self.is_kept)
            .filter(|(_, is_kept)| **is_kept);
        let (mut namespaces, mut names) = (HashSet::new(), HashSet::new());
        for ((_, item), _) in kept {
            namespaces.extend(item.path.iter().copied());
            names.extend(item.names.iter().copied());
        }
        // Headers come after the files that include them, and so go first.
        for at in (0..self.items.len()).rev() {
            let (item, said) = (&self.items[at].1, self.said_by(at));
            match item.role {
                Role::Opening => {
                    let is_known = said
                        .clone()
                        .nth(2)
                        .is_some_and(|first| OPENED.contains(&first));
                    if is_known
                        || said
                            .clone()
                            .last()
                            .is_some_and(|last| namespaces.contains(last))
                    {
                        self.is_kept[at] = true;
                        namespaces.extend(item.path.iter().copied());
                        self.words.extend(said);
                    }
                }
                Role::Assertion => {
                    let is_ours = |word| {
                        names.contains(word) || (self.macros.has(word) && self.words.contains(word))
                    };
                    let is_missing =
                        |word| self.waiting.contains_key(word) && !names.contains(word);
                    self.is_kept[at] |= said.clone().any(is_ours) && !said.clone().any(is_missing);
                }
                _ => {}
            }
        }
    }
}
