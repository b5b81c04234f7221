//! Puts a core's instructions on the time axis, as it makes its calls.
//!
//! The rules of order are not written again here. [`Order`] knows, for each pipe, up to which of its
//! logical times each other pipe has ended. A [`Mark`] turns such a time into a cycle.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::super::check::Clock;
use super::super::order::Order;
use super::super::{Core, DATA_BLOCK, Local, Memory, Site, UNITS, Unit};
use super::cost::{Call, Cost};
use super::{MemoryUse, Span, Track, Work};
use crate::sync::lock;

/// The most spans of one core, which then take some 30 MB.
pub const MAX_SPANS: usize = 250_000;

/// The pipes in the order in which data flows, each with what it is for.
const PIPES: [(Unit, &str); UNITS] = [
    (Unit::Mte2, "loads"),
    (Unit::Mte1, "L1 to L0"),
    (Unit::Cube, "cube"),
    (Unit::Fix, "sums out"),
    (Unit::Vector, "vector"),
    (Unit::Mte3, "stores"),
    (Unit::Scalar, "scalar"),
];

/// The instruction that came at this logical time ends at this cycle.
struct Mark {
    time: u64,
    end: u64,
}

/// Those of one core, by pipe.
#[derive(Default)]
pub struct Marks([Vec<Mark>; UNITS]);

impl Marks {
    /// The cycle at which all that `known` stands for has ended, and the pipe that ends last.
    fn ended(&self, known: impl Fn(Unit) -> u64) -> (u64, &'static str) {
        let ends = PIPES.map(|(unit, _)| {
            let marks = &self.0[unit as usize];
            let count = marks.partition_point(|mark| mark.time <= known(unit));
            let end = marks[..count].last().map_or(0, |mark| mark.end);
            (end, unit.name())
        });
        ends.into_iter().max().unwrap_or_default()
    }
}

/// The marks of a launch's recorded cores, by their numbers.
pub type AllMarks = Arc<Mutex<HashMap<usize, Marks>>>;

/// One recorded core.
pub struct Schedule {
    number: usize,
    marks: AllMarks,
    /// Whether its spans are kept. The other blocks of a cooperative launch only hold the shown one up.
    is_shown: bool,
    spans: [Vec<Span>; UNITS],
    count: usize,
    /// For each pipe, the cycle from which it is free.
    free: [u64; UNITS],
    /// What it last knew of the other cores.
    heard: Option<Rc<Clock>>,
    /// For each memory, whether each data block has been in a buffer.
    taken: [Vec<bool>; Memory::ALL.len()],
    /// Copies, since a kernel's library may be unloaded.
    sources: HashMap<Site, Arc<str>>,
}

impl Core {
    /// Makes a call of the plain table, and records it.
    pub(in crate::aicore) fn record(
        &mut self,
        call: Call,
        plain: &mut dyn FnMut(&mut Self) -> bool,
    ) -> bool {
        let (time, steps) = (self.memory.order.tick(), self.memory.steps);
        if !plain(self) {
            return false;
        }
        let Some(mut schedule) = self.schedule.take_if(|it| !it.is_too_long()) else {
            return true;
        };
        schedule.hold_scalar_unit(self);
        match call {
            // The half of a mixed kernel takes no steps for an instruction of the other.
            Call::Instruction(cost) if self.memory.steps > steps => {
                schedule.run(&self.memory.order, self.memory.site, time, cost)
            }
            Call::Buffers => Memory::ALL.into_iter().for_each(|memory| {
                let (offset, bytes) = (memory.base(), self.pipe.used(memory) as u32);
                schedule.take(Local { offset, bytes })
            }),
            Call::Tensor(tensor) => schedule.take(tensor),
            Call::Instruction(_) | Call::Other => {}
        }
        self.schedule = Some(schedule);
        true
    }
}

impl Schedule {
    pub(super) fn new(number: usize, marks: AllMarks, is_shown: bool) -> Self {
        lock(&marks).insert(number, Marks::default());
        Self {
            number,
            marks,
            is_shown,
            spans: Default::default(),
            count: 0,
            free: [0; UNITS],
            heard: None,
            taken: Default::default(),
            sources: HashMap::new(),
        }
    }

    pub(super) fn is_too_long(&self) -> bool {
        self.count > MAX_SPANS
    }

    /// The cycle at which all that `unit` has to wait for on its own core has ended.
    fn ready(&self, order: &Order, unit: Unit) -> (u64, &'static str) {
        lock(&self.marks)[&self.number].ended(|of| order.known(unit, of))
    }

    /// Records what the call has made the scalar unit wait for.
    fn hold_scalar_unit(&mut self, core: &Core) {
        let site = core.memory.site;
        // While this holds the clock, a change to it makes a new one.
        if let Some(witness) = &core.traffic.witness
            && !(self.heard.as_ref()).is_some_and(|heard| Rc::ptr_eq(heard, &witness.known))
        {
            let known = self.heard.insert(witness.known.clone());
            let end = (lock(&self.marks).iter())
                .filter(|(core, _)| **core != self.number)
                .map(|(&core, marks)| marks.ended(|unit| known.of(core)[unit as usize]).0)
                .max();
            self.wait(site, (end.unwrap_or(0), "another core"));
        }
        // This comes second: an answer also proves that work of its own has ended, which is not the cause.
        self.wait(site, self.ready(&core.memory.order, Unit::Scalar));
    }

    fn wait(&mut self, site: Site, (end, cause): (u64, &'static str)) {
        let start = self.free[Unit::Scalar as usize];
        if end > start {
            let cost = Cost {
                unit: Unit::Scalar,
                name: "wait",
                work: Work::Wait,
                cycles: end - start,
            };
            self.push(site, cost, start, Some(cause));
        }
    }

    /// An instruction starts once its pipe is free, its waits have ended and the scalar unit has come to it.
    fn run(&mut self, order: &Order, site: Site, time: u64, cost: Cost) {
        let (unit, free) = (cost.unit as usize, self.free[cost.unit as usize]);
        let issued = (self.free[Unit::Scalar as usize], Unit::Scalar.name());
        let (ready, cause) = self.ready(order, cost.unit).max(issued);
        self.push(site, cost, ready.max(free), (ready > free).then_some(cause));
        let end = self.free[unit];
        let mut marks = lock(&self.marks);
        marks.entry(self.number).or_default().0[unit].push(Mark { time, end });
    }

    fn push(&mut self, site: Site, cost: Cost, start: u64, waited_for: Option<&'static str>) {
        let end = start + cost.cycles;
        self.free[cost.unit as usize] = end;
        self.count += 1;
        if self.is_shown {
            let source = self.sources.entry(site);
            let source = source.or_insert_with(|| site.to_string().into());
            self.spans[cost.unit as usize].push(Span {
                name: cost.name,
                source: source.clone(),
                start,
                end,
                work: cost.work,
                waited_for,
            });
        }
    }

    fn take(&mut self, tensor: Local) {
        let start = (tensor.offset - tensor.memory().base()) as usize;
        let end = (start + tensor.bytes as usize).div_ceil(DATA_BLOCK);
        if self.is_shown && tensor.bytes > 0 {
            let taken = &mut self.taken[tensor.memory() as usize];
            taken.resize(taken.len().max(end), false);
            taken[start / DATA_BLOCK..end].fill(true);
        }
    }

    /// The use of the memories that `core` has. The two small ones are left out unless they are used.
    pub(super) fn memories(&self, core: &Core, name: &'static str) -> Vec<MemoryUse> {
        let row = |memory: Memory| {
            let blocks = self.taken[memory as usize].iter().filter(|&&taken| taken);
            let used = (blocks.count() * DATA_BLOCK) as u64;
            let is_small = matches!(memory, Memory::BiasTable | Memory::Scales);
            (core.memory.order.has(memory.owner()) && (used > 0 || !is_small)).then(|| MemoryUse {
                core: name,
                memory: memory.name(),
                used,
                size: memory.size(core.chip) as u64,
            })
        };
        Memory::ALL.into_iter().filter_map(row).collect()
    }

    pub(super) fn into_tracks(mut self, core: &'static str) -> Vec<Track> {
        // A wait that nothing follows, as at the end of each C++ kernel, holds nothing up.
        let is_work = |span: &&Span| span.work != Work::Wait;
        let last = self.spans.iter().flatten().filter(is_work);
        let last = last.map(|span| span.start).max().unwrap_or(0);
        self.spans[Unit::Scalar as usize].retain(|span| is_work(&span) || span.end <= last);
        let tracks = PIPES.into_iter().map(|(unit, role)| {
            let spans = std::mem::take(&mut self.spans[unit as usize]);
            Track {
                core,
                pipe: unit.name(),
                role,
                busy: spans.iter().filter(is_work).map(Span::cycles).sum(),
                spans,
            }
        });
        tracks.filter(|track| !track.spans.is_empty()).collect()
    }
}
