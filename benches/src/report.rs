//! Prints rows, as a table or as JSON lines.

use std::io::{Write, stdout};

use anyhow::Result;

use crate::Row;
use crate::measure::{Measurement, Unit};

pub struct Report {
    json: bool,
}

impl Report {
    pub fn start(json: bool) -> Result<Self> {
        if !json {
            print_line(["name", "ours", "peer", "unit", "ratio", "target", "peer is"])?;
        }
        Ok(Self { json })
    }

    pub fn add(&self, row: &Row, measured: &Measurement) -> Result<()> {
        let (scale, unit) = match measured.unit {
            Unit::Rate(unit) | Unit::Cost(unit) => (1.0, unit),
            Unit::Time if measured.ours < 1e-4 => (1e6, "µs"),
            Unit::Time => (1e3, "ms"),
        };
        let (ours, peer) = (
            measured.ours * scale,
            measured.peer.map(|peer| peer * scale),
        );
        let (name, ratio) = (row.name, measured.ratio());
        if self.json {
            let object = serde_json::json!({
                "name": name, "ours": ours, "peer": peer, "unit": unit, "ratio": ratio
            });
            return Ok(writeln!(stdout(), "{object}")?);
        }
        let missed = if ratio.is_some_and(|ratio| ratio < row.target) {
            "missed "
        } else {
            ""
        };
        let target = format!("{missed}{}", row.target);
        let [ours, peer, ratio] = [Some(ours), peer, ratio].map(three_digits);
        print_line([
            name,
            &ours,
            &peer,
            unit,
            &ratio,
            &target,
            measured.peer_name,
        ])
    }
}

fn print_line([name, ours, peer, unit, ratio, target, who]: [&str; 7]) -> Result<()> {
    let line = format!("{name:<15} {ours:>8} {peer:>8} {unit:<12} {ratio:>7} {target:>11}  {who}");
    Ok(writeln!(stdout(), "{line}")?)
}

pub fn three_digits(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| {
        let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
        format!("{value:.decimals$}")
    })
}
