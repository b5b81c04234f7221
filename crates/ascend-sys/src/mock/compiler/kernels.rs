//! Finds the kernels in Ascend C, and their types.

use std::collections::BTreeMap;

use ascend_core::aicore::KernelType::{self, *};

/// Each type, with the qualifier that stands for it.
const QUALIFIERS: [(KernelType, &str); 6] = [
    (AivOnly, "__vector__"),
    (AicOnly, "__cube__"),
    (MixAiv10, "__mix__(0,1)"),
    (MixAic10, "__mix__(1,0)"),
    (MixAic11, "__mix__(1,1)"),
    (MixAic12, "__mix__(1,2)"),
];

fn without_comments(source: &str) -> String {
    let lines = source.lines().filter_map(|line| line.split("//").next());
    lines.collect::<Vec<_>>().join("\n")
}

/// Each function that the source marks `__global__`, with its type if it declares one.
pub fn declared_in(source: &str) -> BTreeMap<String, Option<KernelType>> {
    let code = without_comments(source);
    // A qualifier may come before `__global__`.
    let start = |(at, _)| code[..at].rfind([';', '{', '}']).map_or(0, |end| end + 1);
    let mut starts = Vec::from_iter(code.match_indices("__global__").map(start));
    starts.push(code.len());
    let texts = starts.windows(2).map(|ends| &code[ends[0]..ends[1]]);
    texts
        .filter_map(|text| Some((name(text)?.into(), declared(text))))
        .collect()
}

/// The first word after `__global__` that a parenthesis follows, and that is no qualifier.
fn name(text: &str) -> Option<&str> {
    let heads = text.split_once("__global__")?.1.split('(');
    let mut words = heads.filter_map(|head| head.split_whitespace().last());
    words.find(|word| !word.ends_with("__"))
}

fn declared(text: &str) -> Option<KernelType> {
    let text = String::from_iter(text.split_whitespace());
    let places = QUALIFIERS.iter().filter_map(|&(kernel_type, qualifier)| {
        let by_macro = || text.find(&format!("KERNEL_TYPE_{}", kernel_type.name()));
        Some((text.find(qualifier).or_else(by_macro)?, kernel_type))
    });
    places.min_by_key(|place| place.0).map(|place| place.1)
}

/// Each kernel, with the type that it runs as. The vendor's compiler infers a type that is not
/// declared from the instructions.
pub fn kernels_in(source: &str) -> BTreeMap<String, KernelType> {
    let code = without_comments(source);
    let meets = code.contains("SyncAll") || code.contains("CrossCoreSetFlag");
    let kernel_type = |declared| match (declared, code.contains("Mmad")) {
        (Some(AivOnly), _) if meets => AiCore,
        (Some(declared), _) => declared,
        (None, true) if code.contains("ASCEND_IS_AIV") => MixAic12,
        (None, true) if meets => MixAic10,
        (None, true) => AicOnly,
        (None, false) if meets => MixAiv10,
        (None, false) => AivOnly,
    };
    let kernels = declared_in(source).into_iter();
    kernels
        .map(|(name, declared)| (name, kernel_type(declared)))
        .collect()
}
