//! Finds the kernels in Ascend C, and their types.

use std::collections::{BTreeMap, HashMap, HashSet};

use ascend_core::aicore::KernelType::{self, *};

use super::tokens::{Token, closing, nesting, tokens};

/// Each type, with the qualifier that stands for it.
const QUALIFIERS: [(KernelType, &[&str]); 6] = [
    (AivOnly, &["__vector__"]),
    (AicOnly, &["__cube__"]),
    (MixAiv10, &["__mix__", "(", "0", ",", "1"]),
    (MixAic10, &["__mix__", "(", "1", ",", "0"]),
    (MixAic11, &["__mix__", "(", "1", ",", "1"]),
    (MixAic12, &["__mix__", "(", "1", ",", "2"]),
];
/// The calls by which cores wait for each other.
const MEETS: &[&str] = &[
    "SyncAll",
    "CrossCoreSetFlag",
    "NotifyEvent",
    "IBWait",
    "GroupBarrier",
    "WaitPreBlock",
    "ReadGmByPassDCache",
];
/// What shows that a kernel has work for a cube core.
const CUBE: &[&str] = &["Mmad", "MmadWithSparse"];
/// What shows that it has work for vector cores too.
const VECTOR: &[&str] = &["ASCEND_IS_AIV", "AIV"];

/// A function that the source marks `__global__`.
#[derive(Clone, Debug)]
pub struct EntryPoint {
    /// Its type, if the source gives it one and no other.
    pub declared: Option<KernelType>,
    /// The type that it runs as. The vendor's compiler infers one from the instructions.
    pub kernel_type: KernelType,
    /// The names of its parameters. One that has none may show its type.
    pub parameters: Vec<String>,
    /// Whether it needs template arguments.
    pub is_template: bool,
}

/// Each kernel by its name, as it is built for this tiling key.
pub fn kernels_in(source: &str, key: Option<u64>) -> BTreeMap<String, EntryPoint> {
    let code = tokens(source);
    let words = HashSet::<_>::from_iter(code.iter().map(|token| token.text));
    let uses = |calls: &[&str]| calls.iter().any(|call| words.contains(call));
    let (meets, has_cube, has_vector) = (uses(MEETS), uses(CUBE), uses(VECTOR));

    // A qualifier may come before `__global__`.
    let (mut starts, mut start) = (Vec::new(), 0);
    for (at, token) in code.iter().enumerate() {
        match token.text {
            ";" | "{" | "}" => start = at + 1,
            "__global__" if starts.last() != Some(&start) => starts.push(start),
            _ => {}
        }
    }
    starts.push(code.len());
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for text in starts.windows(2).map(|ends| &code[ends[0]..ends[1]]) {
        if let Some(at) = name(text) {
            by_name.entry(text[at].text).or_default().push((text, at));
        }
    }
    // The functions that kernels call come before them, and may give the type too.
    let shared = declarations(&code[..starts[0]], key);
    let entry = |(name, texts): (&str, Vec<(&[Token<'_>], usize)>)| {
        let mut types = Vec::from_iter(texts.iter().flat_map(|text| declarations(text.0, key)));
        if types.is_empty() {
            types.clone_from(&shared);
        }
        let best = types.iter().min_by_key(|found| found.0).copied();
        let agree = |best: &(u8, _)| types.iter().all(|it| it.0 > best.0 || it.1 == best.1);
        let is_vector = texts[0].0.iter().any(|token| token.text == "__vector__");
        let kernel_type = match (best.map(|best| best.1), has_cube) {
            // The vendor's manual asks for `__mix__(0, 1)` here, but its own samples do without.
            (Some(AivOnly), _) if is_vector && uses(&["SyncAll"]) => MixAiv10,
            (Some(AivOnly), _) if meets => AiCore,
            (Some(declared), _) => declared,
            (None, true) if has_vector => MixAic12,
            (None, true) if meets => MixAic10,
            (None, true) => AicOnly,
            (None, false) if meets => MixAiv10,
            (None, false) => AivOnly,
        };
        let (text, at) = texts[texts.len() - 1];
        let mut head = text[..at].iter().filter(|token| !token.in_directive);
        let entry = EntryPoint {
            declared: best.filter(agree).map(|best| best.1),
            kernel_type,
            parameters: parameters(&text[at..]),
            is_template: head.any(|token| token.text == "template"),
        };
        (name.to_owned(), entry)
    };
    by_name.into_iter().map(entry).collect()
}

/// The place of the first word after `__global__` that is no qualifier, and has parameters.
fn name(text: &[Token<'_>]) -> Option<usize> {
    let global = text.iter().position(|token| token.text == "__global__")?;
    (global..text.len() - 1).find(|&at| {
        let is_qualifier = text[at].text.ends_with("__");
        text[at].is_word() && !is_qualifier && matches!(text[at + 1].text, "(" | "<")
    })
}

fn parameters(text: &[Token<'_>]) -> Vec<String> {
    let Some(open) = text.iter().position(|token| token.text == "(") else {
        return Vec::new();
    };
    let mut depth = 0;
    let list = text[open..closing(text, open)].split(|token| {
        depth += nesting(token) + isize::from(token.text == "<") - isize::from(token.text == ">");
        token.text == "," && depth == 1
    });
    let name = |parameter: &[Token<'_>]| {
        let declarator = parameter.iter().take_while(|token| token.text != "=");
        let last = declarator.last().filter(|token| token.is_word());
        last.map_or("", |token| token.text).to_owned()
    };
    list.map(name).collect()
}

/// The types that a text declares, each with its rank: the lowest counts.
fn declarations(text: &[Token<'_>], key: Option<u64>) -> Vec<(u8, KernelType)> {
    let words = Vec::from_iter(text.iter().map(|token| token.text));
    let named = |word: &str| {
        let name = word.strip_prefix("KERNEL_TYPE_")?;
        QUALIFIERS
            .iter()
            .map(|row| row.0)
            .find(|it| it.name() == name)
    };
    let at = |at| match words[at..] {
        ["KERNEL_TASK_TYPE", "(", own, ",", word, ..] => {
            let own = own.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok();
            (own.is_none() || own == key).then_some((0, named(word)?))
        }
        ["KERNEL_TASK_TYPE_DEFAULT", "(", word, ..] => Some((2, named(word)?)),
        ref rest => Some((1, QUALIFIERS.iter().find(|row| rest.starts_with(row.1))?.0)),
    };
    (0..words.len()).filter_map(at).collect()
}
