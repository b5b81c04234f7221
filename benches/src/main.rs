//! Measures the SDK on the mock, beside its peers: `ascend-bench [--json] [GROUP | ROW]...`.
//!
//! `ascend-bench [--json] sweep [WORD]...` shows each case of the operator sweep whose name has those
//! words, as in `sweep softmax,sum bf16`.

mod child;
mod devices;
mod growth;
mod idle;
mod kernel;
mod measure;
mod model;
mod opencl;
mod ops;
mod process;
mod report;
mod runtime;
mod sweep;
mod wait;

use anyhow::{Result, bail};

use measure::Measurement;

/// One line of the table.
struct Row {
    name: &'static str,
    /// The least ratio that we aim for.
    target: f64,
    measure: fn() -> Result<Measurement>,
}

const GROUPS: &[(&str, &[Row])] = &[
    ("runtime", runtime::ROWS),
    ("kernel", kernel::ROWS),
    ("ops", ops::ROWS),
    ("devices", devices::ROWS),
    ("model", model::ROWS),
    ("growth", growth::ROWS),
    ("idle", idle::ROWS),
    (SLOW_GROUP, wait::ROWS),
];

/// It takes minutes, so it runs only if it is named.
const SLOW_GROUP: &str = "wait";

fn main() -> Result<()> {
    process::serve(&[growth::JOBS, idle::JOBS, model::JOBS])?;
    let (json, wanted): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|arg| arg == "--json");
    if cfg!(debug_assertions) {
        eprintln!("this is a debug build: pass --release for figures that mean something");
    }
    if let [first, words @ ..] = &wanted[..]
        && first == "sweep"
    {
        return sweep::table(words, !json.is_empty());
    }
    let rows = || {
        GROUPS
            .iter()
            .flat_map(|(group, rows)| rows.iter().map(move |row| (*group, row)))
    };
    for word in &wanted {
        if !rows().any(|(group, row)| word == group || word == row.name) {
            let groups: Vec<_> = GROUPS.iter().map(|(group, _)| *group).collect();
            bail!(
                "{word:?} is no group or row\nusage: ascend-bench [--json] [GROUP | ROW]...\n       ascend-bench [--json] sweep [WORD]...\ngroups: {}",
                groups.join(", ")
            );
        }
    }

    let report = report::Report::start(!json.is_empty())?;
    for (group, row) in rows() {
        let is_named = wanted.iter().any(|word| word == group || word == row.name);
        if is_named || (wanted.is_empty() && group != SLOW_GROUP) {
            report.add(row, &(row.measure)()?)?;
        }
    }
    Ok(())
}
