//! Handing a recording to CANN.
//!
//! The user's closure has returned by now, and the streams are the graph's own. So nothing that a
//! program does, on this thread or another, can meet a stream that is being captured.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::schedule::Schedule;
use crate::driver::{RawEvent, RawModel, RawStream};
use crate::executor::{Memory, Order, Program, Scratch, Sink};
use crate::{Device, DeviceBuffer, Error, Result};

/// A recording with its memory.
pub(crate) struct Script<'a> {
    pub(crate) device: &'a Device,
    pub(crate) program: &'a Program,
    pub(super) schedule: &'a Schedule,
    /// The steps that stand for programs, in order.
    pub(super) groups: Vec<(usize, &'a Program)>,
    pub(crate) memory: Memory<'a>,
    /// For each stream: what its operators use, and the workspace of its groups.
    pub(super) scratch: &'a [Scratch],
    pub(super) group_workspaces: &'a [DeviceBuffer<u8>],
}

impl Script<'_> {
    /// The number of steps.
    pub(crate) fn len(&self) -> usize {
        self.program.steps.len()
    }

    /// Queues a step on a stream that stores it.
    pub(crate) fn issue(&self, step: usize, raw: &RawStream) -> Result<()> {
        self.issue_as(step, raw, true)
    }

    fn group_at(&self, step: usize) -> Option<&Program> {
        let found = self.groups.binary_search_by_key(&step, |(step, _)| *step);
        found.ok().map(|index| self.groups[index].1)
    }

    fn issue_as(&self, index: usize, raw: &RawStream, may_allocate: bool) -> Result<()> {
        let (step, stream) = (&self.program.steps[index], self.schedule.stream(index));
        let sink = Sink::Stored {
            raw,
            device: self.device,
            scratch: &self.scratch[stream],
            may_allocate,
        };
        let Some(group) = self.group_at(index) else {
            return self.program.issue(step, &self.memory, sink);
        };
        let (mut arguments, mut returned) = (SmallVec::<[_; 8]>::new(), SmallVec::<[_; 4]>::new());
        for used in &step.uses {
            let (storage, offset) = self.program.place(used.slot, &self.memory)?;
            match arguments.len() < group.arguments.len() {
                true => arguments.push((storage, offset + used.layout.offset)),
                false => returned.push(storage),
            }
        }
        let memory = Memory {
            arguments: &arguments,
            returned: &returned,
            workspace: self.group_workspaces[stream].span(),
        };
        group.issue_all(&memory, sink)
    }

    /// Replaces the tasks of all groups. The caller holds a stream's lock, which the pool may need, so
    /// this allocates nothing.
    pub(super) fn update(&self, model: &RawModel, raw: &RawStream) -> Result<()> {
        let mut groups = self.groups.iter().enumerate();
        groups.try_for_each(|(index, (step, _))| {
            model.update(index, raw, || self.issue_as(*step, raw, false))
        })
    }

    /// Makes the model by a capture. Only CANN knows which tasks an operator has, and so whether it
    /// takes them as a task group. If it does not, the model has no groups.
    pub(super) fn capture(&self) -> Result<RawModel> {
        match self.capture_as(true) {
            Err(Error::Cann { .. }) if !self.groups.is_empty() => self.capture_as(false),
            captured => captured,
        }
    }

    fn capture_as(&self, has_groups: bool) -> Result<RawModel> {
        let new = |_| RawStream::new(&self.device.0.context, 0);
        let streams: Vec<_> = (0..self.schedule.streams).map(new).collect::<Result<_>>()?;
        let (main, forks) = (&streams[0], &streams[1..]);
        let mut last_waits = HashMap::new();
        for (step, place) in self.schedule.places.iter().enumerate() {
            last_waits.extend(place.waits.iter().map(|&awaited| (awaited, step)));
        }
        // An event serves again once its last wait is stored: a 310P has few.
        let (mut records, mut spare, mut groups) = (HashMap::new(), Vec::new(), Vec::new());
        let record = |raw: &RawStream, spare: &mut Vec<RawEvent>| match spare.pop() {
            Some(event) => raw.record_again(&event).map(|()| event),
            None => raw.record(false),
        };
        let link = |from: &RawStream, to: &RawStream, spare: &mut Vec<RawEvent>| {
            let event = record(from, spare)?;
            let waited = to.wait(&event);
            spare.push(event);
            waited
        };
        let mut model = main.capture(|| {
            forks
                .iter()
                .try_for_each(|fork| link(main, fork, &mut spare))?;
            for step in 0..self.len() {
                let place = &self.schedule.places[step];
                let raw = &streams[place.stream];
                for awaited in &place.waits {
                    raw.wait(&records[awaited])?;
                    if last_waits[awaited] == step {
                        spare.extend(records.remove(awaited));
                    }
                }
                match has_groups && self.group_at(step).is_some() {
                    true => groups.push(raw.group(|| self.issue(step, raw))?),
                    false => self.issue(step, raw)?,
                }
                if last_waits.contains_key(&step) {
                    records.insert(step, record(raw, &mut spare)?);
                }
            }
            forks
                .iter()
                .try_for_each(|fork| link(fork, main, &mut spare))
        })?;
        model.groups = groups;
        model.kept.push(Box::new(spare));
        Ok(model)
    }
}
