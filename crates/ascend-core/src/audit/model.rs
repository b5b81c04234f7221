//! Races between the lanes of a captured model, which its waits alone decide.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Audit, Clock, History, Touch, Use};
use crate::Fault;
use crate::model::{Lane, Step};

impl Audit {
    pub(crate) fn find_race(&self, lanes: &[Lane]) -> Option<Fault> {
        if lanes.len() < 2 || !self.is_on.load(Relaxed) {
            return None;
        }
        let (mut histories, mut race) = (HashMap::<_, History>::new(), None);
        let (mut clocks, mut records) = (vec![Clock::default(); lanes.len()], HashMap::new());
        let (mut done, mut has_moved) = (vec![0; lanes.len()], true);
        while std::mem::take(&mut has_moved) {
            for (index, clock) in clocks.iter_mut().enumerate() {
                while let Some(step) = lanes[index].steps.get(done[index]) {
                    let (stream, position) = (index as u32, done[index] as u64 + 1);
                    clock.raise(stream, position);
                    match *step {
                        Step::Record => {
                            drop(records.insert((index, done[index] + 1), clock.clone()))
                        }
                        Step::Wait { lane, position } => match records.get(&(lane, position)) {
                            Some(theirs) => clock.join(theirs),
                            None => break,
                        },
                        _ => {}
                    }
                    step.with_task(|task| {
                        task.regions(&mut |region, touch| {
                            let allocation = region.allocation.as_ref().map(Arc::as_ptr);
                            if allocation.is_none() || touch == Touch::Somewhere {
                                return;
                            }
                            let ours = Use {
                                bytes: region.address()..region.address() + region.len(),
                                writes: touch == Touch::Write,
                                stream,
                                ending: None,
                                position,
                                origin: task.origin.line,
                            };
                            let found = histories.entry(allocation).or_default().add(ours, clock);
                            race = race.take().or(found.err());
                        });
                    });
                    (done[index], has_moved) = (done[index] + 1, true);
                }
            }
        }
        race.map(|race| {
            Fault::new(
                race.kind,
                format!("between the graph's own streams: {race}"),
            )
        })
    }
}
