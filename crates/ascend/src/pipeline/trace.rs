//! A pipeline as a trace: a group for each core, and in it a track for each pipe.

use std::io;

use super::{Pipeline, Span, title};
use crate::trace::json::{Slice, Track, Value, Writer};

impl Pipeline {
    /// The text of a `.json` file that [Perfetto](https://ui.perfetto.dev) opens. It has every
    /// instruction, each with its source line, in about 200 bytes.
    #[expect(clippy::missing_panics_doc, reason = "it writes text to memory")]
    pub fn to_trace(&self) -> String {
        let mut bytes = Vec::new();
        let written = self.write_trace(&mut bytes);
        written.expect("a vector takes any bytes");
        String::from_utf8(bytes).expect("JSON is text")
    }

    fn write_trace(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut out = Writer::new(bytes)?;
        let cores = (1..).zip(self.tracks().chunk_by(|a, b| a.core == b.core));
        // Perfetto marks a row that has its group's number as the main thread.
        let mut row = 1 + cores.clone().count() as u32;
        self.write_block(&mut out, Track { group: 1, row })?;
        for (group, pipes) in cores {
            out.name_group(group, &format!("{} (estimated times)", pipes[0].core))?;
            for pipe in pipes {
                row += 1;
                let track = Track { group, row };
                out.name_track(track, &format!("{} ({})", pipe.pipe, pipe.role))?;
                for span in &pipe.spans {
                    self.write_span(&mut out, track, span)?;
                }
            }
        }
        out.finish()
    }

    /// One bar over the whole block. It has room for a heading, which a group's name has not.
    fn write_block(&self, out: &mut Writer<'_>, track: Track) -> io::Result<()> {
        out.name_track(track, "whole block")?;
        out.slice(&Slice {
            track,
            category: "block",
            name: &format!("{}. {}", self.heading(), self.verdict()),
            start: 0,
            end: self.nanos(self.cycles()),
            details: &[],
        })
    }

    fn nanos(&self, cycles: u64) -> u64 {
        (self.micros(cycles) * 1e3).round() as u64
    }

    fn write_span(&self, out: &mut Writer<'_>, track: Track, span: &Span) -> io::Result<()> {
        let work = span.work.to_string();
        let details = [
            ("source", Value::Text(&span.source)),
            ("work", Value::Text(&work)),
            ("estimated cycles", Value::Number(span.cycles() as f64)),
            (
                "waited for",
                Value::Text(span.waited_for.unwrap_or("nothing")),
            ),
        ];
        out.slice(&Slice {
            track,
            category: "estimate",
            name: &title(span),
            start: self.nanos(span.start),
            end: self.nanos(span.end),
            details: &details,
        })
    }
}
