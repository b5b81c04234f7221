//! Laying out a log's records as slices and arrows.

use std::collections::{BTreeMap, HashMap};
use std::io::{Result, Write};
use std::sync::Arc;

use super::json::{Slice, Track, Value, Writer};
use super::label::{Kind, Latch};
use super::log::{Contents, Place, Record, Task};

/// The nanoseconds that keep the ends of slices apart, whichever way a reader rounds them.
const GAP: u64 = 4;

/// A slice that has been written.
#[derive(Clone, Copy)]
struct Bar {
    track: Track,
    start: u64,
    end: u64,
}

impl Bar {
    /// Where an arrow starts or ends.
    fn point(self) -> (Track, u64) {
        (self.track, self.start + GAP / 2)
    }
}

/// A task, its call's bar, and its own if it has times.
struct Step<'a> {
    record: &'a Record,
    task: &'a Task,
    call: Bar,
    bar: Option<Bar>,
}

/// The steps of each stream, by the number of its place.
type Streams<'a> = BTreeMap<u64, Vec<Step<'a>>>;

struct Timeline<'a> {
    out: Writer<'a>,
    contents: &'a Contents,
    groups: HashMap<Arc<str>, u32>,
    rows: u32,
}

pub(super) fn write<'a>(contents: &'a Contents, out: &'a mut dyn Write) -> Result<()> {
    let mut timeline = Timeline {
        out: Writer::new(out)?,
        contents,
        groups: HashMap::new(),
        rows: 0,
    };
    let mut threads = BTreeMap::<_, Vec<_>>::new();
    for record in &contents.records {
        threads.entry(record.thread.id).or_default().push(record);
    }
    let mut streams = Streams::new();
    for records in threads.values() {
        timeline.thread(records, &mut streams)?;
    }
    for steps in streams.values_mut() {
        steps.sort_by_key(|step| step.task.number);
        timeline.stream(steps)?;
    }
    timeline.waits(&streams)?;
    timeline.out.finish()
}

impl<'a> Timeline<'a> {
    fn time(&self, time: u64) -> u64 {
        time.saturating_sub(self.contents.start)
    }

    fn track(&mut self, place: &Place) -> Result<Track> {
        let next = self.groups.len() as u32 + 1;
        let group = *self.groups.entry(place.group.clone()).or_insert(next);
        if group == next {
            self.out.name_group(group, &place.group)?;
        }
        // Perfetto marks a row that has its group's number as the main thread.
        self.rows = self.rows.max(group) + 1;
        let row = self.rows;
        let track = Track { group, row };
        self.out.name_track(track, &place.name).map(|()| track)
    }

    fn slice(&mut self, bar: Bar, category: &str, name: &str, record: &Record) -> Result<()> {
        let line = record.line.to_string();
        // The launch that follows a compilation has the user's line.
        let has_line = record.title.kind != Kind::Compile;
        let mut details = Vec::from_iter(has_line.then_some(("line", Value::Text(&line))));
        let size = record.title.size.filter(|_| category != Kind::Wait.name());
        details.extend(size.map(|(unit, count)| (unit, Value::Number(count as f64))));
        if record.task.as_ref().is_some_and(|task| task.ran.is_none()) {
            details.push(("task", Value::Text("not timed")));
        }
        self.out.slice(&Slice {
            track: bar.track,
            category,
            name,
            start: bar.start,
            end: bar.end,
            details: &details,
        })
    }

    /// Writes a thread's calls and ranges. One that outlasts the range that it starts in, as those of
    /// async code may, goes on a further track of the thread.
    fn thread(&mut self, records: &[&'a Record], streams: &mut Streams<'a>) -> Result<()> {
        // Each track, with the true and the drawn end of each slice that is open on it.
        let mut levels = Vec::<(Track, Vec<(u64, u64)>)>::new();
        for &record in records {
            let start = self.time(record.start);
            let ended = self.time(record.end.unwrap_or(self.contents.end));
            let fitting = levels.iter_mut().position(|(_, open)| {
                while open.pop_if(|(_, drawn)| *drawn < start).is_some() {}
                open.last().is_none_or(|(outer, _)| ended <= *outer)
            });
            let level = fitting.unwrap_or(levels.len());
            if fitting.is_none() {
                levels.push((self.track(&record.thread)?, Vec::new()));
            }
            let (track, open) = &mut levels[level];
            let limit = open
                .last()
                .map_or(u64::MAX, |(_, drawn)| drawn.saturating_sub(GAP));
            let (track, end) = (*track, ended.min(limit).max(start));
            open.push((ended, end));
            let (call, title) = (Bar { track, start, end }, &record.title);
            let Some(task) = &record.task else {
                self.slice(call, title.kind.name(), &title.name, record)?;
                continue;
            };
            self.slice(call, "call", &format!("queue {}", title.name), record)?;
            streams.entry(task.stream.id).or_default().push(Step {
                record,
                task,
                call,
                bar: None,
            });
        }
        Ok(())
    }

    /// Writes a stream's tasks, each with the arrow from its call.
    fn stream(&mut self, steps: &mut [Step<'_>]) -> Result<()> {
        let (track, mut free) = (self.track(&steps[0].task.stream)?, 0);
        for step in steps {
            let (record, title) = (step.record, &step.record.title);
            let Some([began, ended]) = step.task.ran.map(|ran| ran.map(|it| self.time(it))) else {
                continue;
            };
            // The stream waits from when it has nothing else to do until the task's first event.
            let idle = free.max(step.call.start);
            let mut start = idle.max(began);
            if title.kind == Kind::Wait {
                start = idle;
            } else if !step.task.waits.is_empty() {
                start = start.max(idle + 2 * GAP);
                let wait = Bar {
                    track,
                    start: idle,
                    end: start - GAP,
                };
                self.slice(wait, Kind::Wait.name(), "automatic wait", record)?;
            }
            let end = ended.max(start + GAP);
            let bar = Bar { track, start, end };
            self.slice(bar, title.kind.name(), &title.name, record)?;
            self.out.arrow("queue", step.call.point(), bar.point())?;
            (step.bar, free) = (Some(bar), end + GAP);
        }
        Ok(())
    }

    /// Draws an arrow from each task that was waited for to the work that was held back.
    fn waits(&mut self, streams: &Streams<'_>) -> Result<()> {
        let mut signals = BTreeMap::new();
        for step in streams.values().flatten() {
            let title = &step.record.title;
            if let (Kind::Signal, Some(latch), Some(bar)) = (title.kind, title.latch, step.bar) {
                signals.insert((latch, bar.start), bar);
            }
        }
        for steps in streams.values() {
            for (index, step) in steps.iter().enumerate() {
                let (title, Some(bar)) = (&step.record.title, step.bar) else {
                    continue;
                };
                let is_wait = title.kind == Kind::Wait;
                // A wait starts before what it waits for, so its arrow goes to what comes after it.
                let next = steps.get(index + 1).and_then(|next| next.bar);
                let target = match is_wait {
                    true => next.map_or((bar.track, bar.end - GAP / 2), Bar::point),
                    false => bar.point(),
                };
                let name = match is_wait && title.latch.is_none() {
                    true => &title.name,
                    false => "automatic wait",
                };
                for (place, number) in &step.task.waits {
                    let theirs = streams.get(place).map_or(&[][..], Vec::as_slice);
                    let before = theirs.partition_point(|it| it.task.number <= *number);
                    self.wait(name, theirs[..before].last().and_then(|it| it.bar), target)?;
                }
                if let Some(latch) = title.latch.filter(|_| is_wait) {
                    let signal = signals.range((latch, 0)..=(latch, bar.end)).next_back();
                    // The host may have set a value since an older write.
                    let is_cause =
                        |it: &Bar| matches!(latch, Latch::Notify(_)) || it.end >= bar.start;
                    let signal = signal.map(|(_, signal)| *signal).filter(is_cause);
                    self.wait(&title.name, signal, target)?;
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self, name: &str, cause: Option<Bar>, target: (Track, u64)) -> Result<()> {
        match cause.map(Bar::point) {
            Some(from) if from.1 <= target.1 => self.out.arrow(name, from, target),
            _ => Ok(()),
        }
    }
}
