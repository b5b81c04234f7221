//! A core's accesses to global memory: their order within a block, and their record for the search
//! for races between blocks.

use super::super::footprint::Footprint;
use super::super::order::Order;
use super::super::{Checked, Event, Global, Site, Unit, Usage};
use super::cache::{Cache, LINE};
use super::shadow::{Access, Mark};
use super::{Log, Stamp, Touch, Use, Witness};
use crate::DType;

/// How many of a block's last touches a new one may continue.
const RECENT: usize = 8;
/// From this many touches of a block on, those that repeat are looked for.
const MANY: usize = 4096;

/// The pipes that write global memory.
const WRITERS: [Unit; 2] = [Unit::Mte3, Unit::Fix];

#[derive(Default)]
pub struct Traffic {
    /// The running block, if its launch has others.
    pub block: Option<u32>,
    /// What takes the accesses instead, in a cooperative launch.
    pub witness: Option<Box<Witness>>,
    /// Of all blocks that have run on this core since they were last taken.
    touches: Vec<Touch>,
    /// Where the running block's touches start.
    first: usize,
    /// How many of them the last look for repeats left.
    kept: usize,
    loads: Log,
    /// For each of [`WRITERS`].
    stores: [Log; 2],
    atomics: [Log; 2],
    cache: Cache,
}

impl Traffic {
    /// Declares a copy's use of `footprint`, which is not empty, and lies in `tensor`.
    #[inline(always)]
    pub fn copy(
        &mut self,
        order: &mut Order,
        site: Site,
        (unit, kind): (Unit, Use),
        tensor: &Global,
        dtype: DType,
        footprint: Footprint,
    ) -> Checked {
        let footprint = footprint.at(tensor.address.addr() as u64);
        let (end, writes) = (footprint.end(), kind != Use::Read);
        let writer = usize::from(unit == Unit::Fix);
        if let Some((event, earlier)) = self.unordered(order, unit, kind, footprint, end) {
            return Err(race(event, earlier.site, tensor));
        }
        if !self.cache.is_empty() {
            self.cache.copy(site, footprint, writes)?;
        }
        let log = match kind {
            Use::Read => &mut self.loads,
            Use::Atomic(_) => &mut self.atomics[writer],
            _ => &mut self.stores[writer],
        };
        let stamp = Stamp {
            time: order.tick(),
            site,
        };
        let searchers: &[_] = if writes {
            &[Unit::Mte2, Unit::Mte3, Unit::Fix]
        } else {
            &WRITERS
        };
        log.push(footprint, end, stamp, || {
            order.known_to_all(searchers, unit)
        });
        self.record(stamp, (unit, kind), tensor, dtype, footprint);
        Ok(())
    }

    /// An earlier copy that must end before this use of `footprint`, and need not have.
    #[inline(always)]
    fn unordered(
        &mut self,
        order: &Order,
        to: Unit,
        kind: Use,
        footprint: Footprint,
        end: u64,
    ) -> Option<(Event, Stamp)> {
        let find = |log: &mut Log, from, conflicts: bool| {
            let known = order.known(to, from);
            let found = (conflicts && log.has_after(known))
                .then(|| log.find_out_of_line(footprint, end, known))?;
            Some((Event { from, to }, found?))
        };
        let mut written = |writer: usize| {
            let (from, is_atomic) = (WRITERS[writer], matches!(kind, Use::Atomic(_)));
            find(&mut self.stores[writer], from, true)
                .or_else(|| find(&mut self.atomics[writer], from, !is_atomic))
        };
        written(0)
            .or_else(|| written(1))
            .or_else(|| find(&mut self.loads, Unit::Mte2, kind != Use::Read))
    }

    /// Declares the scalar unit's use of the element that starts `at` bytes into `tensor`.
    pub fn scalar(
        &mut self,
        order: &mut Order,
        site: Site,
        kind: Use,
        tensor: &Global,
        dtype: DType,
        at: u64,
    ) -> Checked {
        let element = Footprint::elements(dtype, 1).at(tensor.address.addr() as u64 + at);
        let bytes = element.start..element.end();
        // The vendor's compiler makes a scalar access wait for copies of its own bytes, though
        // not on a cube core.
        while let Some((event, earlier)) =
            self.unordered(order, Unit::Scalar, kind, element, bytes.end)
        {
            if !order.has(Unit::Vector) {
                return Err(race(event, earlier.site, tensor));
            }
            order.wait_until(event, earlier.time);
        }
        if tensor.usage == Usage::Cached {
            self.cache.scalar(site, bytes.clone(), kind == Use::Write)?;
        }
        let stamp = Stamp {
            time: order.tick(),
            site,
        };
        if tensor.usage == Usage::Uncached {
            if kind == Use::Write {
                self.record(stamp, (Unit::Scalar, Use::Signal), tensor, dtype, element);
            }
            return self.cache.copy(site, element, kind == Use::Write);
        }
        if kind == Use::Write {
            let line = Footprint::bytes(LINE).at(bytes.start / LINE * LINE);
            if let Some((event, store)) =
                self.unordered(order, Unit::Scalar, Use::Read, line, line.end())
            {
                return Err(format!(
                    "this scalar store writes back a whole {LINE}-byte line of {}, part of which the \
                     store at {} may still be writing; {}",
                    tensor.label(),
                    store.site,
                    event.advice()
                ));
            }
            self.record(stamp, (Unit::Scalar, Use::Line), tensor, dtype, line);
        }
        self.record(stamp, (Unit::Scalar, kind), tensor, dtype, element);
        Ok(())
    }

    /// Writes back and drops the cache's line that holds `address`; every line, for 0.
    pub fn flush(&mut self, order: &mut Order, address: u64) {
        self.cache.flush(address);
        if let Some(witness) = &mut self.witness {
            witness.flush(address, order.tick());
        }
    }

    #[inline]
    fn record(
        &mut self,
        Stamp { time, site }: Stamp,
        (unit, kind): (Unit, Use),
        tensor: &Global,
        dtype: DType,
        footprint: Footprint,
    ) {
        if let Some(witness) = &mut self.witness {
            let mark = Mark {
                core: witness.core,
                unit,
                kind,
                time,
                site,
            };
            return witness.record(Access {
                mark,
                tensor: *tensor,
                dtype,
                footprint,
            });
        }
        let Some(block) = self.block else { return };
        let touch = Touch::new(block, site, kind, tensor, dtype, footprint);
        let own = &mut self.touches[self.first..];
        let mut recent = own.iter_mut().rev().take(RECENT);
        if recent
            .find(|earlier| earlier.is_like(&touch))
            .is_some_and(|earlier| earlier.absorb(&touch))
        {
            return;
        }
        if own.len() >= MANY + 2 * self.kept {
            self.drop_repeats();
        }
        self.touches.push(touch);
    }

    #[cold]
    fn drop_repeats(&mut self) {
        let mut own = self.touches.split_off(self.first);
        own.sort_by_key(Touch::key);
        own.dedup_by_key(|touch| touch.key());
        self.kept = own.len();
        self.touches.append(&mut own);
    }

    /// Ends a block, and keeps only its touches.
    #[inline]
    pub fn close(&mut self) {
        self.loads.clear();
        self.stores
            .iter_mut()
            .chain(&mut self.atomics)
            .for_each(Log::clear);
        if !self.cache.is_empty() {
            self.cache.flush(0);
        }
        (self.first, self.kept) = (self.touches.len(), 0);
    }

    #[inline]
    pub fn has_touches(&self) -> bool {
        !self.touches.is_empty()
    }

    /// Hands the touches over to the launch.
    pub fn drain_into(&mut self, all: &mut Vec<Touch>) {
        all.append(&mut self.touches);
        self.touches.shrink_to(MANY);
        self.first = 0;
    }
}

#[cold]
fn race(event: Event, earlier: Site, tensor: &Global) -> String {
    format!(
        "this {} races with the {} at {earlier}: they share elements of {}, and nothing makes it wait; {}",
        event.to.instruction(),
        event.from.instruction(),
        tensor.label(),
        event.advice()
    )
}
