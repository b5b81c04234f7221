//! One core's side of the search for races in a cooperative launch.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::super::{Unit, Usage};
use super::cache::LINE;
use super::shadow::{Access, CACHED};
use super::{Clock, Shadow, Use};

pub struct Witness {
    pub core: usize,
    pub known: Rc<Clock>,
    shadow: Arc<Shadow>,
    /// Whether the chip can flush its scalar unit's cache.
    flushes: bool,
    /// The lines in that cache, by their addresses.
    lines: BTreeMap<u64, Line>,
}

struct Line {
    /// What the core knew when it read the line.
    filled: Rc<Clock>,
    /// The stores that global memory lacks, by their addresses.
    stores: BTreeMap<(u64, Use), Access>,
}

impl Witness {
    pub fn new(core: usize, cores: usize, shadow: Arc<Shadow>, flushes: bool) -> Self {
        Self {
            core,
            known: Rc::new(Clock::new(cores)),
            shadow,
            flushes,
            lines: BTreeMap::new(),
        }
    }

    #[inline(never)]
    pub fn record(&mut self, mut access: Access) {
        let is_cached = access.tensor.usage == Usage::Cached || !self.flushes;
        if access.mark.unit != Unit::Scalar || !is_cached {
            return self.shadow.visit(&access, &self.known, &self.known);
        }
        let start = access.footprint.start;
        let line = self
            .lines
            .entry(start / LINE * LINE)
            .or_insert_with(|| Line {
                filled: self.known.clone(),
                stores: BTreeMap::new(),
            });
        if access.mark.kind != Use::Read {
            access.mark.time = CACHED;
            line.stores.insert((start, access.mark.kind), access);
        }
        self.shadow.visit(&access, &self.known, &line.filled);
    }

    /// Writes back and drops the line that holds `address`; every line, for 0.
    pub fn flush(&mut self, address: u64, time: u64) {
        let lines = match address {
            0 => Vec::from_iter(std::mem::take(&mut self.lines).into_values()),
            _ => Vec::from_iter(self.lines.remove(&(address / LINE * LINE))),
        };
        for Line { filled, stores } in lines {
            for mut store in stores.into_values() {
                store.mark.time = time;
                self.shadow.visit(&store, &self.known, &filled);
            }
        }
    }
}
