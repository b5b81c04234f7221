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
        let (kernel, place, mut row) = (&self.0.kernel, self.place(), 0);
        for (group, pipes) in (1..).zip(self.tracks().chunk_by(|a, b| a.core == b.core)) {
            let core = pipes[0].core;
            out.name_group(
                group,
                &format!("{core} (estimated times): {kernel}, {place}"),
            )?;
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

    fn write_span(&self, out: &mut Writer<'_>, track: Track, span: &Span) -> io::Result<()> {
        let nanos = |cycles| (self.micros(cycles) * 1e3).round() as u64;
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
            start: nanos(span.start),
            end: nanos(span.end),
            details: &details,
        })
    }
}
