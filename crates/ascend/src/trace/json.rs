//! The writer of trace events, in the JSON format of Chrome that Perfetto opens.

use std::io::{Result, Write};

use write_json::Object;

/// A row of the timeline. Rows are shown in groups, and both in the order of their numbers, from 1.
/// No two rows have the same number, even in different groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Track {
    pub(crate) group: u32,
    pub(crate) row: u32,
}

/// A detail of a slice.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Text(&'a str),
    Number(f64),
}

/// A bar on a track. Those of one track must nest or be apart. Times are in nanoseconds.
pub(crate) struct Slice<'a> {
    pub(crate) track: Track,
    pub(crate) category: &'a str,
    pub(crate) name: &'a str,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) details: &'a [(&'a str, Value<'a>)],
}

/// Writes one event a line. The text is whole once [`Writer::finish`] has run.
pub(crate) struct Writer<'a> {
    out: &'a mut dyn Write,
    line: String,
    separator: &'static str,
    arrows: u32,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(out: &'a mut dyn Write) -> Result<Self> {
        out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
        Ok(Self {
            out,
            line: String::new(),
            separator: "\n",
            arrows: 0,
        })
    }

    pub(crate) fn name_group(&mut self, group: u32, name: &str) -> Result<()> {
        self.name("process", Track { group, row: 0 }, group, name)
    }

    pub(crate) fn name_track(&mut self, track: Track, name: &str) -> Result<()> {
        self.name("thread", track, track.row, name)
    }

    pub(crate) fn slice(&mut self, slice: &Slice<'_>) -> Result<()> {
        self.event("X", slice.track, slice.name, |event| {
            event.string("cat", slice.category);
            event.number("ts", microseconds(slice.start));
            event.number("dur", microseconds(slice.end.saturating_sub(slice.start)));
            let mut details = event.object("args");
            for &(key, value) in slice.details {
                match value {
                    Value::Text(text) => details.string(key, text),
                    Value::Number(number) => details.number(key, number),
                };
            }
        })
    }

    /// An arrow between two slices that are written already. Each is given by its track and a time
    /// within it, and `to` is not the earlier time.
    pub(crate) fn arrow(&mut self, name: &str, from: (Track, u64), to: (Track, u64)) -> Result<()> {
        self.arrows += 1;
        let id = self.arrows.into();
        for (phase, (track, time)) in [("s", from), ("f", to)] {
            self.event(phase, track, name, |event| {
                event.string("cat", "arrow").string("bp", "e");
                event.number("id", id).number("ts", microseconds(time));
            })?;
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.out.write_all(b"\n]}\n")?;
        self.out.flush()
    }

    fn name(&mut self, what: &str, track: Track, place: u32, name: &str) -> Result<()> {
        self.event("M", track, &format!("{what}_name"), |event| {
            event.object("args").string("name", name);
        })?;
        self.event("M", track, &format!("{what}_sort_index"), |event| {
            event.object("args").number("sort_index", place.into());
        })
    }

    fn event(
        &mut self,
        phase: &str,
        track: Track,
        name: &str,
        fill: impl FnOnce(&mut Object<'_>),
    ) -> Result<()> {
        self.line.clear();
        self.line += std::mem::replace(&mut self.separator, ",\n");
        let mut event = write_json::object(&mut self.line);
        event.string("ph", phase).string("name", name);
        event.number("pid", track.group.into());
        fill(event.number("tid", track.row.into()));
        drop(event);
        self.out.write_all(self.line.as_bytes())
    }
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}
