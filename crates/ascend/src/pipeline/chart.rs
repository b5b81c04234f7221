//! The charts of a picture: a lane for each pipe, over an axis of time.

use std::fmt::Write;
use std::ops::Range;

use super::svg::{MARGIN, Picture, RIGHT, clipped, put};
use super::{Span, Track, Work};

/// Where the lanes start, and their width.
const LEFT: f64 = 128.0;
const WIDTH: f64 = 690.0;
const LANE: f64 = 26.0;
const GAP: f64 = 5.0;
/// More spans than this are too narrow to tell apart.
const MOST_BARS: usize = 240;
/// The spans of a close-up, for each lane.
const CLOSE_UP: usize = 16;
/// The slices of time in a lane that shows how busy it is.
const SLICES: usize = 230;
/// About the width of a letter on a bar.
const LETTER: f64 = 6.6;
const WAIT: &str = "#cbd2d9";

/// The cycles that a chart shows.
struct Axis(Range<u64>);

impl Axis {
    fn x(&self, cycle: f64) -> f64 {
        let Range { start, end } = self.0;
        LEFT + WIDTH * ((cycle - start as f64) / (end - start) as f64).clamp(0.0, 1.0)
    }

    /// The left edge and the width of these cycles.
    fn extent(&self, cycles: Range<u64>) -> [f64; 2] {
        let left = self.x(cycles.start as f64);
        [left, self.x(cycles.end as f64) - left]
    }
}

impl Picture<'_> {
    pub(super) fn charts(&mut self) {
        let (tracks, all) = (self.pipeline.tracks(), Axis(0..self.pipeline.cycles()));
        let spans = tracks.iter().flat_map(|track| &track.spans);
        let mut starts = Vec::from_iter(spans.map(|span| span.start));
        if starts.len() <= MOST_BARS {
            return self.chart(&all, Self::bars);
        }
        starts.sort_unstable();
        let (middle, half) = (
            starts.len() / 2,
            (CLOSE_UP * tracks.len()).min(MOST_BARS) / 2,
        );
        let near = starts[middle - half]..starts[middle + half];

        self.caption("How busy each pipe is, over the whole block");
        let top = self.y - 2.0;
        self.chart(&all, Self::shares);
        let ([x, width], height) = (all.extent(near.clone()), self.y - top - 25.0);
        put!(
            self,
            r##"<rect x="{x:.1}" y="{top}" width="{:.1}" height="{height}" fill="none" stroke="#1f2933" stroke-width="1.5"/>"##,
            width.max(2.0)
        );
        self.caption("Close-up of the framed part");
        self.chart(&Axis(near), Self::bars);
    }

    fn caption(&mut self, text: &str) {
        self.text([MARGIN, self.y + 18.0], "bold", text);
        self.y += 28.0;
    }

    fn chart(&mut self, axis: &Axis, lane: fn(&mut Self, &Axis, &Track)) {
        let (pipeline, mut core) = (self.pipeline, "");
        for track in pipeline.tracks() {
            if pipeline.is_mixed() && std::mem::replace(&mut core, track.core) != track.core {
                self.text([MARGIN, self.y + 12.0], "dim small", track.core);
                self.y += 18.0;
            }
            let baseline = self.y + LANE / 2.0 + 4.0;
            self.text([MARGIN, baseline], "bold", track.pipe);
            self.text([MARGIN + 46.0, baseline], "dim", track.role);
            self.bar([LEFT, self.y, WIDTH, LANE], "#f3f5f7", "");
            lane(self, axis, track);
            if axis.0 == (0..pipeline.cycles()) {
                let is_limit = std::ptr::eq(track, pipeline.limit());
                let busy = format!("{:.0}%", pipeline.percent(track.busy));
                self.text(
                    [RIGHT, baseline],
                    if is_limit { "bold end" } else { "dim end" },
                    &busy,
                );
            }
            self.y += LANE + GAP;
        }
        self.ticks(axis);
    }

    fn ticks(&mut self, axis: &Axis) {
        let [start, end] = [axis.0.start, axis.0.end].map(|cycle| self.pipeline.micros(cycle));
        let (rough, y) = ((end - start) / 8.0, self.y);
        let power = 10f64.powf(rough.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = (steps.into_iter().find(|&step| step >= rough)).unwrap_or(10.0 * power);
        let digits = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        for tick in (start / step).ceil() as u64..=(end / step) as u64 {
            let micros = tick as f64 * step;
            let x = axis.x(micros / self.pipeline.micros(1));
            put!(
                self,
                r##"<path d="M{x:.1} {}v5" stroke="#9aa5b1"/>"##,
                y - GAP
            );
            self.text(
                [x, y + 12.0],
                "dim small mid",
                &format!("{micros:.digits$}"),
            );
        }
        self.text([MARGIN, y + 12.0], "dim small", "estimated µs");
        self.y += 22.0;
    }

    /// A bar for each span.
    fn bars(&mut self, axis: &Axis, track: &Track) {
        let is_seen = |span: &&Span| span.start < axis.0.end && axis.0.start < span.end;
        for span in track.spans.iter().filter(is_seen) {
            let ([x, width], y) = (axis.extent(span.start..span.end), self.y);
            let (fill, ink) = match span.work {
                Work::Wait => (WAIT, "small mid"),
                _ => (self.colour(track, Some(span)), "small mid on"),
            };
            let name = super::title(span);
            let mut tip = format!("{name} at {}\n{}\n", clipped(&span.source, 60), span.work);
            let _ = write!(tip, "an estimated {} cycles", span.cycles());
            if let (Some(cause), false) = (span.waited_for, span.work == Work::Wait) {
                let _ = write!(tip, ", after a wait for {cause}");
            }
            // A hair of the lane shows between two bars.
            self.bar([x, y, (width - 0.8).max(0.6), LANE], fill, &tip);
            let line = span.source.rsplit(':').next().unwrap_or_default();
            let labels = [&name, span.name].map(|name| [format!("{name} :{line}"), name.into()]);
            let fits = |label: &&String| label.len() as f64 * LETTER + 3.0 < width;
            if let Some(label) = labels.iter().flatten().find(fits) {
                self.text([x + width / 2.0, y + LANE / 2.0 + 4.0], ink, label);
            }
        }
    }

    /// How much of the time the pipe waits, if it is the scalar unit, and in front of that how busy it is.
    fn shares(&mut self, axis: &Axis, track: &Track) {
        let (waits, work): (Vec<_>, _) = track.spans.iter().partition(|it| it.work == Work::Wait);
        for (spans, fill) in [(waits, WAIT), (work, self.colour(track, None))] {
            if !spans.is_empty() {
                self.columns(axis, &spans, fill);
            }
        }
    }

    /// For each slice of time, a column as high as the part of it that `spans` cover.
    fn columns(&mut self, axis: &Axis, spans: &[&Span], fill: &str) {
        let (mut parts, slice) = ([0.0; SLICES], axis.0.end as f64 / SLICES as f64);
        for span in spans {
            let (start, end) = (span.start as f64 / slice, span.end as f64 / slice);
            let slices = parts.iter_mut().enumerate().take(end.ceil() as usize);
            for (at, part) in slices.skip(start as usize) {
                *part += end.min(at as f64 + 1.0) - start.max(at as f64);
            }
        }
        let (bottom, step) = (self.y + LANE, WIDTH / SLICES as f64);
        let outline = parts.map(|part| format!("V{:.1}h{step}", bottom - LANE * part));
        let outline = outline.concat();
        put!(
            self,
            r#"<path d="M{LEFT} {bottom}{outline}V{bottom}z" fill="{fill}"/>"#
        );
    }
}
