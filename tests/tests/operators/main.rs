//! Every operator against what PyTorch computes, which `make_cases.py` stores in `cases/`.
//!
//! A family is a function of that script, its file, and a module here whose `table!` says how to
//! call each operator. Each case runs as a plan, on contiguous inputs and on strided ones.

#[macro_use]
mod case;

mod along;
mod basic;
mod chips;
mod elementwise;
mod large;
mod layers;
mod limits;
mod lines;
mod mistakes;
mod placing;
mod products;

use std::collections::BTreeSet;

use ascend_sys::with_operators;
use ascend_tests::device;

use case::{Case, Table};

const FAMILIES: &[(&str, Table)] = &[
    // In the order of the script.
    ("elementwise", elementwise::call),
    ("along", along::call),
    ("placing", placing::call),
    ("basic", basic::call),
    ("layers", layers::call),
];

macro_rules! names {
    ($($(#[$doc:meta])* fn $name:ident $params:tt = $plan:ident;)*) => {
        &[$(stringify!($name)),*]
    };
}
const OPERATORS: &[&str] = with_operators!(names);
/// PyTorch has no NZ format. The conformance suite compares these with their ND forms.
const NZ_ONLY: &[&str] = &["aclnnMatmulWeightNz", "aclnnNpuFormatCast"];

#[test]
fn every_operator_agrees_with_pytorch() {
    let stream = device().stream().unwrap();
    let (mut failures, mut untested) = (Vec::new(), BTreeSet::from_iter(OPERATORS));
    untested.retain(|name| !NZ_ONLY.contains(name));
    for &(family, table) in FAMILIES {
        let (listing, data) = case::read(family);
        for entry in &listing {
            for strided in [false, true] {
                let case = Case::new(entry, &data, &stream, strided);
                match case.check(table) {
                    Ok(tasks) => {
                        let words: Vec<_> = tasks.split(|c: char| !c.is_alphanumeric()).collect();
                        untested.retain(|name| !words.contains(name));
                    }
                    Err(why) => failures.push(format!("{family}: {case}: {why}")),
                }
            }
        }
    }
    let count = failures.len();
    failures.truncate(60);
    assert!(count == 0, "{count} cases fail:\n{}", failures.join("\n"));
    assert!(untested.is_empty(), "no case calls {untested:?}");
}
