//! The data-flow checks of the unified buffer: races between pipes, and the use of bytes that were
//! never written or have been freed.

use std::ops::Range;

use super::check::Stamp;
use super::footprint::Footprint;
use super::local::{Operand, UnifiedBuffer};
use super::{Access, Checked, Event, Local, Unit};

impl UnifiedBuffer {
    /// Checks an access whose footprint counts from the buffer's start.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
        end: u64,
    ) -> Checked {
        use Unit::*;
        if !self.freed.is_empty() {
            self.refuse_freed(operand, footprint)?;
        }
        let writes = matches!(access, Access::Write | Access::Scratch);
        if self.is_manual {
            self.follow_manually(unit, writes, operand, footprint, end)?;
        }
        let order = &mut self.order;
        // The vendor's compiler orders vector instructions, and scalar accesses with all others.
        let mut race: Option<(Event, Stamp)> = None;
        macro_rules! follows {
            ($log:ident, $from:ident) => {
                if let Some(earlier) = self.$log.find(footprint, end, order.known(unit, $from)) {
                    let event = Event {
                        from: $from,
                        to: unit,
                    };
                    if unit == Scalar {
                        order.wait_until(event, earlier.time);
                    } else if race.is_none_or(|(_, other)| other.time < earlier.time) {
                        race = Some((event, earlier));
                    }
                }
            };
        }
        follows!(loads, Mte2);
        if writes {
            follows!(stores, Mte3);
        }
        if unit != Vector {
            follows!(vector_writes, Vector);
            if writes {
                follows!(vector_reads, Vector);
            }
        }
        // Waiting for the last of them is what mends all.
        if let Some((event, earlier)) = race {
            return Err(operand.race(event, earlier.site));
        }
        let log: Option<(_, &[_])> = match unit {
            Scalar | Mte1 | Cube | Fix => None,
            Vector if writes => Some((&mut self.vector_writes, &[Mte2, Mte3])),
            Vector => Some((&mut self.vector_reads, &[Mte2])),
            Mte2 => Some((&mut self.loads, &[Vector, Mte2, Mte3])),
            Mte3 => Some((&mut self.stores, &[Vector, Mte2])),
        };
        if let Some((log, searchers)) = log {
            let stamp = Stamp {
                time: order.tick(),
                site: self.site,
            };
            log.push(footprint, end, stamp, || {
                order.known_to_all(if self.is_manual { &[Scalar] } else { searchers }, unit)
            });
        }
        self.follow_contents(unit, access, operand, footprint, end)
    }

    /// Looks for the races that the compiler would have ordered. What one call does is in order.
    #[inline(never)]
    fn follow_manually(
        &mut self,
        unit: Unit,
        writes: bool,
        operand: Operand<'_>,
        footprint: Footprint,
        end: u64,
    ) -> Checked {
        use Unit::*;
        let is_scalar = unit == Scalar;
        for (log, from, matters) in [
            (
                &mut self.vector_writes,
                Vector,
                is_scalar || (unit == Vector && !writes),
            ),
            (&mut self.vector_reads, Vector, is_scalar && writes),
            (&mut self.loads, Mte2, is_scalar),
            (&mut self.stores, Mte3, is_scalar && writes),
            (&mut self.scalar_writes, Scalar, !is_scalar && !writes),
        ] {
            if matters
                && let Some(earlier) = log.find(footprint, end, self.order.known(unit, from))
                && earlier.site != self.site
            {
                return Err(operand.race(Event { from, to: unit }, earlier.site));
            }
        }
        if is_scalar && writes {
            let stamp = Stamp {
                time: self.order.tick(),
                site: self.site,
            };
            let settled = || self.order.known_to_all(&[Vector, Mte3], Scalar);
            self.scalar_writes.push(footprint, end, stamp, settled);
        }
        Ok(())
    }

    /// Keeps track of the bytes that hold nothing, and refuses their use.
    #[inline(always)]
    pub(super) fn follow_contents(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
        end: u64,
    ) -> Checked {
        match access {
            Access::Write => self.unwritten.write(footprint, end),
            Access::Scratch => footprint
                .runs()
                .for_each(|run| self.unwritten.forget(run, None)),
            Access::Peek => {}
            _ if !self.unwritten.any(footprint.start..end) => {}
            Access::Lanes if !self.is_blank(operand.tensor) => {
                self.unwritten.pass_on(footprint, self.site)
            }
            _ => self.refuse_unwritten(unit, operand, footprint)?,
        }
        Ok(())
    }

    pub(super) fn refuse_freed(&self, operand: Operand<'_>, footprint: Footprint) -> Checked {
        let freed = self
            .freed
            .iter()
            .find(|(bytes, _)| footprint.meets(bytes.clone()));
        freed.map_or(Ok(()), |(_, site)| {
            Err(format!(
                "the {} lies in a buffer that was freed at {site}, so the queue's next tensor may \
                 overwrite it; free a tensor after the last use of it and of its views",
                operand.role
            ))
        })
    }

    /// Whether nothing at all has been written to `tensor`.
    pub(super) fn is_blank(&self, tensor: Local) -> bool {
        let first = self.unwritten.within(tensor.range()).next();
        first.is_some_and(|(part, origin)| part == tensor.range() && origin.is_none())
    }

    /// Whether any of these bytes of `tensor` is known to be unwritten.
    #[inline]
    pub(super) fn lacks(&self, tensor: Local, bytes: Range<usize>) -> bool {
        let [start, end] = [bytes.start, bytes.end].map(|at| at as u64 + u64::from(tensor.offset));
        self.checked && start < end && self.unwritten.any(start..end)
    }

    /// Checks a part of an operand that was declared as [`Access::Peek`], as a read would.
    #[inline]
    pub(super) fn require_written(
        &self,
        unit: Unit,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked {
        let footprint = footprint.at(operand.tensor.offset.into());
        match self.checked && self.unwritten.any(footprint.start..footprint.end()) {
            true => self.refuse_unwritten(unit, operand, footprint),
            false => Ok(()),
        }
    }

    #[cold]
    fn refuse_unwritten(&self, unit: Unit, operand: Operand<'_>, footprint: Footprint) -> Checked {
        let mut parts = footprint.runs().flat_map(|run| self.unwritten.within(run));
        parts.next().map_or(Ok(()), |(part, origin)| {
            Err(operand.unwritten(unit, part, origin))
        })
    }

    /// Counts a part of an operand that was declared as [`Access::Scratch`] as written.
    pub(super) fn mark_written(&mut self, tensor: Local, footprint: Footprint) {
        let footprint = footprint.at(tensor.offset.into());
        if self.checked && footprint.len > 0 {
            self.unwritten.write(footprint, footprint.end());
        }
    }

    /// Makes a tensor's contents arbitrary, as those of a new one are.
    #[inline]
    pub(super) fn renew(&mut self, tensor: Local) {
        if self.checked {
            self.unwritten.forget(tensor.range(), None);
            self.reclaim(tensor);
        }
    }

    /// Allows the use of a buffer that was released.
    #[inline]
    pub(super) fn reclaim(&mut self, tensor: Local) {
        self.freed.retain(|(bytes, _)| *bytes != tensor.range());
    }

    /// Makes each use of a tensor a fault, until it is renewed.
    pub(super) fn release(&mut self, tensor: Local) {
        if self.checked {
            self.steps += 1;
            self.freed.push((tensor.range(), self.site));
        }
    }
}
