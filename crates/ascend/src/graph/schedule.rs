//! Which stream of a graph runs each step, and what it must wait for on the others.

use smallvec::SmallVec;

use crate::executor::{Order, Program};
use crate::hazard::Mode;

/// The most streams of one graph. Further branches share them, which is always right, since the order
/// of recording is one in which the steps can run.
pub(super) const MAX_STREAMS: usize = 8;

/// For each stream, the index after the last of its steps that is meant; 0 is none.
type Clock = [usize; MAX_STREAMS];

/// Steps that were recorded by one call of `fork`.
pub(super) struct Branch {
    /// The first step that was recorded in it, and the one after the last.
    pub(super) steps: std::ops::Range<usize>,
}

pub(super) struct Schedule {
    pub(super) places: Vec<Place>,
    pub(super) streams: usize,
}

pub(super) struct Place {
    pub(super) stream: usize,
    /// The steps of other streams that it waits for.
    pub(super) waits: SmallVec<[usize; 2]>,
    /// All steps that come before it.
    clock: Clock,
}

/// The uses of a slot so far.
#[derive(Clone, Default)]
struct Uses {
    write: Option<usize>,
    reads: Clock,
}

/// The main line of a recording, or a branch that it is in.
struct Open {
    end: usize,
    stream: Option<usize>,
    /// Its last step, or else the one that it forked after.
    last: Option<usize>,
}

impl Schedule {
    /// `branches` are in the order in which they began.
    pub(super) fn new(program: &Program, branches: &[Branch]) -> Self {
        let (places, streams) = (Vec::new(), 1);
        let mut schedule = Self { places, streams };
        let mut uses = vec![Uses::default(); program.slots.len()];
        let (mut branches, mut ends) = (branches.iter().peekable(), Clock::default());
        let mut open = vec![Open {
            end: usize::MAX,
            stream: Some(0),
            last: None,
        }];
        for (now, step) in program.steps.iter().enumerate() {
            open.retain(|branch| now < branch.end);
            while let Some(Branch { steps }) = branches.next_if(|next| next.steps.start == now) {
                let (end, stream, last) = (steps.end, None, open[open.len() - 1].last);
                open.extend((now < end).then_some(Open { end, stream, last }));
            }
            let depth = open.len() - 1;
            let after = open[depth].last.replace(now);
            let stream = match open[depth].stream {
                Some(stream) => stream,
                None => schedule.free_stream(after, &ends, &open),
            };
            open[depth].stream = Some(stream);

            let mut needs: Vec<_> = after.into_iter().collect();
            for used in &step.uses {
                let Uses { write, reads } = &uses[used.slot];
                needs.extend(write);
                if used.mode != Mode::Read {
                    needs.extend(reads.iter().filter_map(|end| end.checked_sub(1)));
                }
            }
            for used in &step.uses {
                match used.mode {
                    Mode::Read => uses[used.slot].reads[stream] = now + 1,
                    _ => uses[used.slot].write = Some(now),
                }
            }
            schedule.add(stream, ends[stream].checked_sub(1), needs);
            ends[stream] = now + 1;
        }
        schedule
    }

    /// A stream for a branch that starts after a step: one that is done by then, or a new one, or else
    /// the one that was used longest ago.
    fn free_stream(&mut self, after: Option<usize>, ends: &Clock, open: &[Open]) -> usize {
        let known = after.map(|step| self.clock_after(step)).unwrap_or_default();
        let is_closed = |stream: &usize| open.iter().all(|it| it.stream != Some(*stream));
        let mut closed = (1..self.streams).filter(is_closed);
        if let Some(done) = closed.find(|&stream| ends[stream] <= known[stream]) {
            return done;
        }
        if self.streams < MAX_STREAMS {
            self.streams += 1;
            return self.streams - 1;
        }
        (1..MAX_STREAMS).min_by_key(|&it| ends[it]).unwrap_or(0)
    }

    fn add(&mut self, stream: usize, previous: Option<usize>, mut needs: Vec<usize>) {
        let mut clock = previous.map(|it| self.clock_after(it)).unwrap_or_default();
        let mut waits = SmallVec::new();
        // The latest go first, since they may imply the others.
        needs.sort_unstable();
        for need in needs.into_iter().rev() {
            if clock[self.stream(need)] <= need {
                waits.push(need);
                let theirs = self.clock_after(need);
                clock = std::array::from_fn(|stream| clock[stream].max(theirs[stream]));
            }
        }
        self.places.push(Place {
            stream,
            waits,
            clock,
        });
    }

    fn clock_after(&self, step: usize) -> Clock {
        let mut clock = self.places[step].clock;
        clock[self.stream(step)] = step + 1;
        clock
    }
}

impl Order for Schedule {
    fn stream(&self, step: usize) -> usize {
        self.places[step].stream
    }

    fn is_before(&self, earlier: usize, later: usize) -> bool {
        earlier < self.places[later].clock[self.stream(earlier)]
    }
}
