//! The definitions that a kernel may need.
//!
//! Each is a paragraph that opens with `// Name`, and uses only those before it. Its lines between
//! `#if HAS(Name, ..)`, `#else` and `#endif` depend on the chip, and only the chip's own are printed.

use ascend_core::Chip;
use ascend_core::aicore::Memory;

const FOR_ALL: &str = concat!(
    include_str!("basics.h"),
    "\n",
    include_str!("buffers.h"),
    "\n",
    include_str!("copies.h"),
    "\n",
    include_str!("scalars.h"),
    "\n",
    include_str!("vector.h"),
    "\n",
    include_str!("cube.h"),
    "\n",
    include_str!("team.h")
);
/// These come first on the AI CPU, and replace those of the same name.
const FOR_AI_CPU: &str = include_str!("ai_cpu.h");

fn paragraphs(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let named = |text: &'static str| (text.split(' ').nth(1).expect("a name"), text);
    file.trim_end().split("\n\n").map(named)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    [FOR_ALL, FOR_AI_CPU]
        .into_iter()
        .flat_map(paragraphs)
        .map(|row| row.0)
}

/// The definitions, with their names.
pub(super) fn definitions(chip: &Chip, for_ai_cpu: bool) -> Vec<(&'static str, String)> {
    let mut all = Vec::from_iter(paragraphs(FOR_AI_CPU).filter(|_| for_ai_cpu));
    for paragraph in paragraphs(FOR_ALL) {
        if all.iter().all(|row| row.0 != paragraph.0) {
            all.push(paragraph);
        }
    }
    let qualifier = if for_ai_cpu { "" } else { "__aicore__ " };
    let resolve = |text| resolve(text, chip).replace("__aicore__ ", qualifier);
    all.into_iter()
        .map(|(name, text)| (name, resolve(text)))
        .collect()
}

fn resolve(text: &str, chip: &Chip) -> String {
    let (mut kept, mut holds) = (Vec::new(), true);
    for line in text.lines() {
        match line.strip_prefix("#if HAS(") {
            Some(names) => {
                holds = names
                    .trim_end_matches(')')
                    .split(", ")
                    .all(|name| chip.has(name))
            }
            None if line == "#else" => holds = !holds,
            None if line == "#endif" => holds = true,
            None => kept.extend(holds.then_some(line)),
        }
    }
    let [memories @ .., _scales] = Memory::ALL.map(|memory| memory.size(chip).to_string());
    kept.join("\n")
        .replace("MEMORY_SIZES", &memories.join(", "))
        .replace("CHIP_ARCH", &chip.arch.to_string())
        .replace("USABLE_UB", &chip.usable_ub.to_string())
}
