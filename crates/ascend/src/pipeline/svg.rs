//! A pipeline as a picture: a heading, its charts, and tables below them.

use std::fmt::{self, Write};

use super::summary::{Line, share, size};
use super::{Pipeline, Span, Track};

const WIDTH: f64 = 880.0;
pub(super) const MARGIN: f64 = 20.0;
pub(super) const RIGHT: f64 = WIDTH - MARGIN;
/// Where the second column of tables starts.
const COLUMN: f64 = 500.0;
const ROW: f64 = 19.0;

const STYLE: &str = "text{font:12px system-ui,'Segoe UI',Helvetica,Arial,sans-serif;fill:#1f2933}\
    .title{font-size:18px}.title,.bold{font-weight:600}.dim{fill:#616e7c}.end{text-anchor:end}\
    .mid{text-anchor:middle}.small{font-size:11px}.on{fill:#fff;pointer-events:none}";

/// For each pipe, a colour for its costliest line and some for the next.
const COLOURS: [(&str, [&str; 4]); 7] = [
    ("MTE2", ["#2563c9", "#4b8be6", "#173f8a", "#3a76d8"]),
    ("MTE1", ["#0b7f93", "#1ba3b8", "#075564", "#1391a5"]),
    ("M", ["#c2334d", "#e0607a", "#8a1c32", "#d14a63"]),
    ("FIX", ["#7445c4", "#9a73e0", "#4f2a91", "#875cd2"]),
    ("V", ["#d9600f", "#f29a38", "#9c3f08", "#e8b84a"]),
    ("MTE3", ["#1a8452", "#3aa873", "#0f5a37", "#2a9662"]),
    ("S", ["#52606d", "#7b8794", "#323f4b", "#667380"]),
];

/// Adds formatted text to a picture.
macro_rules! put {
    ($picture:expr, $($format:tt)*) => {
        $picture.put(format_args!($($format)*))
    };
}
pub(super) use put;

pub(super) struct Picture<'a> {
    pub(super) pipeline: &'a Pipeline,
    lines: Vec<Line<'a>>,
    body: String,
    /// How far down it is drawn.
    pub(super) y: f64,
}

impl Pipeline {
    /// A picture for a browser, of less than 250 KB. A pointer that rests on an instruction shows its line.
    ///
    /// Past 240 instructions it shows how busy each pipe is over time, and a close-up of the middle of
    /// the block. [The trace](Self::to_trace) has every instruction.
    pub fn to_svg(&self) -> String {
        let mut picture = Picture {
            pipeline: self,
            lines: self.lines(),
            body: String::new(),
            y: 0.0,
        };
        picture.heading();
        picture.charts();
        picture.tables();
        let (body, height) = (picture.body, picture.y + MARGIN);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\">\n<style>{STYLE}</style>\n\
             <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"#fff\"/>\n{body}</svg>\n"
        )
    }
}

impl Picture<'_> {
    pub(super) fn put(&mut self, element: fmt::Arguments<'_>) {
        // A string takes any text.
        let _ = writeln!(self.body, "{element}");
    }

    pub(super) fn text(&mut self, [x, y]: [f64; 2], class: &str, text: &str) {
        let text = escaped(text);
        put!(
            self,
            r#"<text x="{x:.1}" y="{y}" class="{class}">{text}</text>"#
        );
    }

    /// `tip` shows under the pointer.
    pub(super) fn bar(&mut self, [x, y, width, height]: [f64; 4], fill: &str, tip: &str) {
        let rest = match tip {
            "" => "/>".into(),
            _ => format!("><title>{}</title></rect>", escaped(tip)),
        };
        put!(
            self,
            r#"<rect x="{x:.1}" y="{y}" width="{width:.1}" height="{height}" rx="2" fill="{fill}"{rest}"#
        );
    }

    /// That of a line in the table; or else the pipe's own.
    pub(super) fn colour(&self, track: &Track, span: Option<&Span>) -> &'static str {
        let row = COLOURS.iter().find(|row| row.0 == track.pipe);
        let (_, shades) = row.expect("each pipe has colours");
        let mut own = (self.lines.iter()).filter(|line| line.track.pipe == track.pipe);
        let rank = span.map_or(Some(0), |span| {
            own.position(|line| (line.span.name, &line.span.source) == (span.name, &span.source))
        });
        shades[rank.unwrap_or(usize::MAX).min(shades.len() - 1)]
    }

    fn heading(&mut self) {
        let pipeline = self.pipeline;
        let (kernel, place) = (escaped(&clipped(&pipeline.0.kernel, 30)), pipeline.place());
        put!(
            self,
            r#"<text x="{MARGIN}" y="34"><tspan class="title">{kernel}</tspan><tspan dx="12" class="dim">{place}</tspan></text>"#
        );
        self.text([RIGHT, 34.0], "bold end", &pipeline.total());
        self.text([MARGIN, 56.0], "", &pipeline.verdict());
        self.y = 72.0;
    }

    /// Starts the next row of a table, and gives its baseline.
    fn row(&mut self) -> f64 {
        self.y += ROW;
        self.y
    }

    fn tables(&mut self) {
        let top = self.y + 8.0;
        self.y = top;
        self.costliest_lines();
        let bottom = std::mem::replace(&mut self.y, top);
        self.memories();
        self.y += 8.0;
        self.routes();
        self.y = self.y.max(bottom);
    }

    fn costliest_lines(&mut self) {
        let y = self.row();
        self.text([MARGIN, y], "bold", "Costliest lines, by estimate");
        for at in 0..self.lines.len() {
            let (y, line) = (self.row(), &self.lines[at]);
            let colour = self.colour(line.track, Some(line.span));
            let name = format!("{} × {}", line.count, line.span.name);
            let percent = format!("{:.0}%", self.pipeline.percent(line.cycles));
            let source = clipped(&line.span.source, 34);
            self.bar([MARGIN, y - 10.0, 11.0, 11.0], colour, "");
            self.text([MARGIN + 18.0, y], "", &name);
            self.text([MARGIN + 204.0, y], "end", &percent);
            self.text([MARGIN + 216.0, y], "dim", &source);
        }
    }

    fn memories(&mut self) {
        let (pipeline, y) = (self.pipeline, self.row());
        self.text([COLUMN, y], "bold", "On-chip memory");
        let (start, end) = (if pipeline.is_mixed() { 125.0 } else { 40.0 }, 215.0);
        for memory in pipeline.memories() {
            let (y, name) = (self.row(), pipeline.core_of(memory.core) + memory.memory);
            let part = (memory.used as f64 / memory.size as f64).min(1.0);
            self.text([COLUMN, y], "", &name);
            for (part, fill) in [(1.0, "#e4e7eb"), (part, "#52606d")] {
                self.bar(
                    [COLUMN + start, y - 9.0, (end - start) * part, 9.0],
                    fill,
                    "",
                );
            }
            self.text([RIGHT, y], "end", &share(memory));
        }
    }

    fn routes(&mut self) {
        let y = self.row();
        self.text([COLUMN, y], "bold", "Bytes moved");
        for route in self.pipeline.routes() {
            let y = self.row();
            self.text([COLUMN, y], "", &format!("{} → {}", route.from, route.to));
            self.text([COLUMN + 160.0, y], "end", &size(route.bytes));
        }
    }
}

/// The last `most` characters, which say more of a path than its first.
pub(super) fn clipped(text: &str, most: usize) -> String {
    match text.char_indices().nth_back(most - 1) {
        Some((at @ 1.., _)) => format!("…{}", &text[at..]),
        _ => text.into(),
    }
}

/// For the text of an element. XML has no way to write most control characters.
fn escaped(text: &str) -> String {
    let is_illegal = |c| matches!(c, '\0'..='\t' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    let text = text.replace(is_illegal, "\u{fffd}").replace('&', "&amp;");
    text.replace('<', "&lt;").replace('>', "&gt;")
}
