//! A pipeline in words and figures.

use std::collections::BTreeMap;
use std::fmt;

use super::{MemoryUse, Pipeline, Route, Span, Track, Work};

/// The costliest lines that are listed.
const LINES: usize = 8;
/// A busiest pipe below this percentage leaves much to gain from more overlap.
const WELL_FED: f64 = 75.0;

/// All that one line of the kernel ran of one instruction.
pub(super) struct Line<'a> {
    pub(super) track: &'a Track,
    /// The first of them.
    pub(super) span: &'a Span,
    pub(super) count: usize,
    pub(super) cycles: u64,
}

impl Pipeline {
    /// Which block it is, and of what chip.
    pub(super) fn place(&self) -> String {
        let (block, blocks, chip) = (self.0.block, self.0.blocks, self.0.chip.model());
        format!("block {block} of {blocks}, Ascend {chip}")
    }

    pub(super) fn total(&self) -> String {
        let (cycles, micros) = (self.cycles(), self.micros(self.cycles()));
        format!("an estimated {micros:.2} µs ({cycles} cycles)")
    }

    pub(super) fn heading(&self) -> String {
        let kernel = &self.0.kernel;
        format!("kernel `{kernel}`, {}: {}", self.place(), self.total())
    }

    pub(super) fn verdict(&self) -> String {
        let limit @ Track { pipe, role, .. } = self.limit();
        let (core, busy) = (self.core_of(limit.core), self.percent(limit.busy));
        let rest = match busy < WELL_FED {
            true => ", and idle for the rest: more overlap may help",
            false => "",
        };
        format!("{core}{pipe} ({role}) limits it: busy for {busy:.0}% of the time{rest}.")
    }

    /// What goes before the name of a pipe or a memory.
    pub(super) fn core_of(&self, core: &str) -> String {
        match self.is_mixed() {
            true => format!("{core}: "),
            false => String::new(),
        }
    }

    /// The costliest lines. Of two cores that run the same one, the busier stands for both.
    pub(super) fn lines(&self) -> Vec<Line<'_>> {
        let mut lines = BTreeMap::<_, Line<'_>>::new();
        for track in self.tracks() {
            let mut own = BTreeMap::new();
            for span in track.spans.iter().filter(|span| span.work != Work::Wait) {
                let line = own.entry((&*span.source, span.name)).or_insert(Line {
                    track,
                    span,
                    count: 0,
                    cycles: 0,
                });
                line.count += 1;
                line.cycles += span.cycles();
            }
            own.retain(|key, own| lines.get(key).is_none_or(|line| line.cycles < own.cycles));
            lines.append(&mut own);
        }
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|line| u64::MAX - line.cycles);
        lines.truncate(LINES);
        lines
    }
}

pub(super) fn size(bytes: u64) -> String {
    let (count, unit) = match bytes {
        ..1024 => return format!("{bytes} B"),
        1024..0x10_0000 => (bytes as f64 / 1024.0, "KiB"),
        _ => (bytes as f64 / (1024.0 * 1024.0), "MiB"),
    };
    format!("{} {unit}", (count * 10.0).round() / 10.0)
}

pub(super) fn share(memory: &MemoryUse) -> String {
    format!("{} of {}", size(memory.used), size(memory.size))
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.heading())?;
        writeln!(f, "{}\n\nPipes, busy by estimate", self.verdict())?;
        let width = if self.is_mixed() { 30 } else { 16 };
        for track @ Track { pipe, role, .. } in self.tracks() {
            let name = format!("{}{pipe} ({role})", self.core_of(track.core));
            writeln!(f, "  {name:width$} {:3.0}%", self.percent(track.busy))?;
        }
        writeln!(f, "On-chip memory")?;
        for memory in self.memories() {
            let name = self.core_of(memory.core) + memory.memory;
            writeln!(f, "  {name:width$} {}", share(memory))?;
        }
        writeln!(f, "Bytes moved")?;
        for Route {
            from, to, bytes, ..
        } in self.routes()
        {
            writeln!(f, "  {:width$} {}", format!("{from} to {to}"), size(bytes))?;
        }
        write!(f, "Costliest lines, by estimate")?;
        for line in self.lines() {
            let name = format!("{} x {}", line.count, line.span.name);
            let (percent, source) = (self.percent(line.cycles), &line.span.source);
            write!(f, "\n  {name:width$} {percent:3.0}%  {source}")?;
        }
        Ok(())
    }
}

/// The summary, and not each of its spans.
impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
