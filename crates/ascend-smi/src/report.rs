//! The report's layout. Each line is written at once, so that a crash loses none.

use std::fmt::Display;
use std::io::{self, Write};

const LABEL_WIDTH: usize = 18;

pub fn heading(text: &str) {
    print(&format!("\n{text}"));
}

/// A label and its value, whose further lines stay in its column.
pub fn row(label: &str, value: impl Display) {
    let mut label = label;
    for line in value.to_string().lines() {
        print(&format!("  {label:LABEL_WIDTH$} {}", printable(line)));
        label = "";
    }
}

/// A row for what may have gone wrong. Gives the value if it has not.
pub fn check<T>(label: &str, result: Result<T, impl Display>) -> Option<T> {
    result
        .map_err(|error| row(label, format!("FAILED: {error}")))
        .ok()
}

/// A list, one item to a line.
pub fn list(label: &str, items: impl IntoIterator<Item = impl Display>) {
    let lines = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    row(
        label,
        if lines.is_empty() {
            "none".into()
        } else {
            lines.join("\n")
        },
    );
}

/// Keeps what files and other programs say from steering the terminal.
fn printable(line: &str) -> String {
    line.replace(char::is_control, " ")
}

fn print(line: &str) {
    // With its reader gone, as after `| head`, the exit code still tells.
    let _ = writeln!(io::stdout(), "{line}");
}
