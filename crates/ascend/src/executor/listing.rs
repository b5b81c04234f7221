//! A plan as text.

use std::fmt;

use super::Plan;
use super::program::{Slot, Step, Use};
use crate::hazard::Mode;
use crate::tensor::Storage;

/// Lists the tasks, with what each reads and writes and the line that recorded it. Then comes the
/// workspace: the bytes of each temporary, and the tasks from its first use to its last.
impl<S, R> fmt::Display for Plan<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (slots, steps) = (&self.program.slots, &self.program.steps);
        // Each temporary's bytes and tasks, in the order of first use, and each slot's place there.
        let (mut temporaries, mut numbers) = (Vec::new(), vec![None; slots.len()]);
        write!(f, "plan for {}", self.device)?;
        for (
            task,
            Step {
                name, origin, uses, ..
            },
        ) in steps.iter().enumerate()
        {
            let mut describe = |&Use {
                                    slot,
                                    layout,
                                    dtype,
                                    ..
                                }: &Use| {
                let place = match &slots[slot] {
                    Slot::Argument => format!("argument {slot}"),
                    Slot::Constant(storage) => match **storage {
                        Storage::Host(_) => "host constant".into(),
                        _ => "constant".into(),
                    },
                    Slot::Returned(index) => format!("result {index}"),
                    &Slot::Temporary { offset, bytes } => {
                        let number = *numbers[slot].get_or_insert_with(|| {
                            temporaries.push((offset..offset.saturating_add(bytes), task, task));
                            temporaries.len() - 1
                        });
                        temporaries[number].2 = task;
                        format!("t{number}")
                    }
                };
                format!("{place} {dtype}{:?}", layout.shape)
            };
            let [reads, writes] = [true, false].map(|reads| {
                let listed = uses
                    .iter()
                    .filter(|used| (used.mode == Mode::Read) == reads);
                listed.map(&mut describe).collect::<Vec<_>>().join(", ")
            });
            write!(f, "\n{task:4}  {name}({reads}) -> {writes}  at {origin}")?;
        }
        write!(f, "\nworkspace of {} bytes", self.program.workspace_size)?;
        for (number, (bytes, first, last)) in temporaries.iter().enumerate() {
            write!(f, "\n  t{number}  bytes {bytes:?}  tasks {first} to {last}")?;
        }
        Ok(())
    }
}

impl<S, R> fmt::Debug for Plan<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
