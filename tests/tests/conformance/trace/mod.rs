//! The profiler. The tests read its files as a viewer does.

mod files;
mod harmless;
mod timeline;

use std::collections::BTreeMap;
use std::path::Path;

use ascend::Result;
use ascend::prelude::*;
use ascend::trace::{Summary, Trace};
use serde_json::Value;

#[kernel(elementwise)]
fn increment(x: i32) -> i32 {
    x + 1
}

#[derive(Debug)]
struct Slice {
    group: String,
    track: String,
    row: u64,
    category: String,
    name: String,
    /// In nanoseconds.
    start: u64,
    end: u64,
    details: Value,
}

struct Timeline {
    /// By their starts.
    slices: Vec<Slice>,
    /// Each one's name, and the slices at its two ends.
    arrows: Vec<(String, [usize; 2])>,
}

impl Timeline {
    /// Also asserts that the slices of each track nest, and that each arrow leads forward between two.
    fn read(path: &Path) -> Self {
        let file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let events = file["traceEvents"].as_array().unwrap();
        let of = |phase: &'static str| events.iter().filter(move |it| it["ph"] == phase);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let time = |value: &Value| (value.as_f64().unwrap() * 1e3).round() as u64;
        let names = |what: &str, key: &str| -> BTreeMap<_, _> {
            let named = of("M").filter(|it| it["name"] == what);
            (named.map(|it| (it[key].as_u64(), text(&it["args"]["name"])))).collect()
        };
        let (groups, tracks) = (names("process_name", "pid"), names("thread_name", "tid"));
        // Perfetto would call such a track the main thread, even a stream's.
        assert!(of("X").all(|it| it["tid"] != it["pid"]));
        let slice = |it: &Value| Slice {
            group: groups[&it["pid"].as_u64()].clone(),
            track: tracks[&it["tid"].as_u64()].clone(),
            row: it["tid"].as_u64().unwrap(),
            category: text(&it["cat"]),
            name: text(&it["name"]),
            start: time(&it["ts"]),
            end: time(&it["ts"]) + time(&it["dur"]),
            details: it["args"].clone(),
        };
        let mut slices: Vec<_> = of("X").map(slice).collect();
        slices.sort_by_key(|it| it.start);

        let mut open = BTreeMap::<_, Vec<_>>::new();
        for slice in &slices {
            let ends = open.entry(slice.row).or_default();
            ends.retain(|end| *end > slice.start);
            assert!(ends.iter().all(|end| slice.end <= *end), "{slice:?}");
            ends.push(slice.end);
        }
        let under = |point: &Value| {
            let at = time(&point["ts"]);
            let before = &slices[..slices.partition_point(|it| it.start <= at)];
            let found = before
                .iter()
                .rposition(|it| point["tid"] == it.row && at <= it.end);
            found.expect("an arrow ends in a slice")
        };
        let arrow = |(from, to): (&Value, &Value)| {
            assert!(from["id"] == to["id"] && time(&from["ts"]) <= time(&to["ts"]));
            (text(&from["name"]), [under(from), under(to)])
        };
        let arrows = of("s").zip(of("f")).map(arrow).collect();
        Self { slices, arrows }
    }

    /// The names of the slices on the tracks whose names start so.
    fn on(&self, track: &str) -> Vec<&str> {
        let slices = self.slices.iter().filter(|it| it.track.starts_with(track));
        slices.map(|it| &*it.name).collect()
    }

    /// Those of this thread. Ranges of other tests are in the trace too.
    fn on_this_thread(&self) -> Vec<&str> {
        self.on(std::thread::current().name().unwrap())
    }

    fn only(&self, name: &str) -> &Slice {
        let found: Vec<_> = self.slices.iter().filter(|it| it.name == name).collect();
        assert_eq!(found.len(), 1, "{name}");
        found[0]
    }

    fn arrows(&self, name: &str) -> Vec<[&Slice; 2]> {
        let named = self.arrows.iter().filter(|(it, _)| it == name);
        (named.map(|(_, ends)| ends.map(|end| &self.slices[end]))).collect()
    }

    fn arrow_names(&self, name: &str) -> Vec<[&str; 2]> {
        let arrows = self.arrows(name).into_iter();
        arrows.map(|ends| ends.map(|it| &*it.name)).collect()
    }
}

fn traced(devices: &[Device], work: impl FnOnce() -> Result<()>) -> Result<(Timeline, Summary)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let trace = Trace::start(devices, &path)?;
    work()?;
    let summary = trace.finish()?;
    Ok((Timeline::read(&path), summary))
}

/// How many timed tasks have this name.
fn calls(summary: &Summary, name: &str) -> u64 {
    let rows = summary.device.iter().filter(|row| row.name == name);
    rows.map(|row| u64::from(row.calls)).sum()
}
