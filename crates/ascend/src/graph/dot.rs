//! A graph in the language of Graphviz.

use std::collections::BTreeMap;

use super::body::Body;
use crate::executor::{Order, Step};
use crate::hazard::Mode;

/// Where the jumps of a built graph lead. A list of labels is known by its address.
#[derive(Default)]
pub(super) struct Jumps {
    /// The list of each step that is a jump.
    pub(super) lists: BTreeMap<usize, usize>,
    /// The step that sets each label, by its list and its place there.
    pub(super) labels: BTreeMap<(usize, usize), usize>,
}

impl Jumps {
    /// Where there is a choice, each edge shows the index that takes it.
    fn edges(&self) -> String {
        let mut edges = String::new();
        for (from, &list) in &self.lists {
            let is_choice = self.labels.contains_key(&(list, 1));
            for ((_, place), to) in self.labels.range((list, 0)..=(list, usize::MAX)) {
                edges += &match is_choice {
                    true => format!("  t{from} -> t{to} [label=\" {place}\"];\n"),
                    false => format!("  t{from} -> t{to};\n"),
                };
            }
        }
        edges
    }
}

impl<P> Body<P> {
    pub(super) fn to_dot(&self) -> String {
        let mut streams = vec![String::new(); self.schedule.streams];
        let (mut edges, mut last) = (String::new(), vec![None; streams.len()]);
        let mut groups = self.groups.iter().peekable();
        for (index, step) in self.program.steps.iter().enumerate() {
            let (lines, style) = match groups.next_if(|group| group.step == index) {
                Some(group) => (&group.program.steps[..], ", style=dashed"),
                None => (std::slice::from_ref(step), ""),
            };
            let label: Vec<_> = lines.iter().map(describe).collect();
            let (label, stream) = (quoted(&label.join("\n")), self.schedule.stream(index));
            streams[stream] += &format!("    t{index} [label={label}{style}];\n");
            let previous = last[stream].replace(index);
            let previous = previous.filter(|step| !self.jumps.lists.contains_key(step));
            for before in previous.iter().chain(&self.schedule.places[index].waits) {
                edges += &format!("  t{before} -> t{index};\n");
            }
        }
        let mut dot = format!(
            "digraph {{\n  label={};\n  node [shape=box];\n",
            quoted(&self.to_string())
        );
        for (index, nodes) in streams.iter().enumerate() {
            dot += &format!(
                "  subgraph cluster_{index} {{\n    label=\"stream {index}\";\n{nodes}  }}\n"
            );
        }
        dot + &edges + &self.jumps.edges() + "}\n"
    }
}

fn describe(step: &Step) -> String {
    let [reads, writes] = [true, false].map(|reads| {
        let uses = step
            .uses
            .iter()
            .filter(|it| (it.mode == Mode::Read) == reads);
        let shapes = uses.map(|it| format!("{}{:?}", it.dtype, it.layout.shape));
        shapes.collect::<Vec<_>>().join(", ")
    });
    let arrow = if writes.is_empty() { "" } else { " -> " };
    format!("{}({reads}){arrow}{writes}\n{}", step.name, step.origin)
}

/// A label that shows `text` as it is. Graphviz would act on backslashes, quotes and HTML entities.
fn quoted(text: &str) -> String {
    let mut label = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => label.extend(['\\', character]),
            '&' => label += "&amp;",
            '\n' => label += "\\n",
            _ if character.is_control() => label.push(char::REPLACEMENT_CHARACTER),
            _ => label.push(character),
        }
    }
    label + "\""
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_and_paths_stay_text() {
        assert_eq!(
            super::quoted("C:\\new\\a\"]; x [&lt;\0\n名"),
            "\"C:\\\\new\\\\a\\\"]; x [&amp;lt;\u{fffd}\\n名\""
        );
    }
}
