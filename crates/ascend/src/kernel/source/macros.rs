//! What the user's macros stand for, as far as that shows without expanding them.

use std::collections::{HashMap, HashSet};

use ascend_sys::mock::{Token, closing, nesting};

use super::files::directives;

/// What marks code that a kernel can use.
const DEVICE: &[&str] = &[
    "constexpr",
    "__aicore__",
    "__global__",
    "__aicpu__",
    "aicore",
    "__simd_vf__",
    "__simd_callee__",
    "__simt_vf__",
    "__simt_callee__",
    "__BLOCK_LOCAL__",
    "__block_local__",
    "ASCENDC_HOST_AICORE",
    "CATLASS_DEVICE",
    "CATLASS_HOST_DEVICE",
    "CATLASS_GLOBAL",
];
/// What starts a declaration that both sides may use.
const SHARED: &[&str] = &[
    "struct",
    "union",
    "enum",
    "using",
    "typedef",
    "namespace",
    "TILING_DATA_FIELD_DEF",
];
/// How many macros deep the end of one is looked for.
const MAX_DEPTH: usize = 16;

pub(super) struct Macros<'t, 'a> {
    /// The bodies of each, of which the arms of an `#if` may give several.
    bodies: HashMap<&'a str, Vec<&'t [Token<'a>]>>,
    /// The words of [`DEVICE`], and the macros that come to one.
    device: HashSet<&'a str>,
    /// Likewise for [`SHARED`].
    shared: HashSet<&'a str>,
}

impl<'t, 'a> Macros<'t, 'a> {
    pub(super) fn of(files: &'t [Vec<Token<'a>>]) -> Self {
        let (mut bodies, mut users) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for line in files.iter().flat_map(|file| directives(file)) {
            let [_, Token { text: "define", .. }, name, rest @ ..] = line else {
                continue;
            };
            let has_parameters = rest
                .first()
                .is_some_and(|next| next.text == "(" && next.at == name.end());
            let body = if has_parameters {
                &rest[closing(rest, 0) + 1..]
            } else {
                rest
            };
            bodies.entry(name.text).or_default().push(body);
            for token in body {
                users.entry(token.text).or_default().push(name.text);
            }
        }
        let spread = |words: &[&'a str]| {
            let (mut found, mut next) = (HashSet::new(), words.to_vec());
            while let Some(word) = next.pop() {
                if found.insert(word) {
                    next.extend(users.get(word).into_iter().flatten());
                }
            }
            found
        };
        Self {
            device: spread(DEVICE),
            shared: spread(SHARED),
            bodies,
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.bodies.contains_key(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.bodies.keys().copied()
    }

    pub(super) fn bodies(&self, name: &str) -> &[&'t [Token<'a>]] {
        self.bodies.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether a word marks code that a kernel can use.
    pub(super) fn marks(&self, word: &str) -> bool {
        self.device.contains(word)
    }

    /// Whether what this macro declares may be a kernel's business.
    pub(super) fn is_shared(&self, name: &str) -> bool {
        let is_only_marks = |body: &&[Token<'_>]| !body.iter().any(Token::is_word);
        self.marks(name)
            || (self.has(name) && self.shared.contains(name))
            || self.bodies(name).iter().any(is_only_marks)
    }

    /// Whether a call of this macro is whole declarations, and not the start of one.
    pub(super) fn stands_alone(&self, mut name: &'a str) -> bool {
        for _ in 0..MAX_DEPTH {
            let Some(body) = self.bodies(name).iter().find(|body| !body.is_empty()) else {
                return false;
            };
            if matches!(body[body.len() - 1].text, ";" | "{" | "}") {
                return true;
            }
            let mut depth = 0;
            let last = body.iter().rev().find(|token| {
                depth += nesting(token);
                depth == 0 && token.text != "("
            });
            name = last.map_or("", |token| token.text);
        }
        false
    }
}
