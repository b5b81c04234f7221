//! The unified buffer, and the rules for addressing it.

use std::ops::Range;

use super::check::{Log, Stamp, Unwritten};
use super::deferred::Deferred;
use super::footprint::Footprint;
use super::memories::CubeMemories;
pub(super) use super::operand::Operand;
use super::order::Order;
use super::{Checked, DATA_BLOCK, Event, Local, Memory, Site, Unit};
use crate::{Chip, DType};

/// The host's vector loads are fastest from whole cache lines.
const CACHE_LINE: usize = 64;
/// The steps that an operand counts for, besides one for each [`STEP_BYTES`].
pub(super) const INSTRUCTION_STEPS: u64 = 8;
const STEP_BYTES: u64 = 256;

/// What an instruction does with the bytes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    /// Reads them, and needs each to have been written, as a reduction does.
    Read,
    /// Reads them lane by lane: each part decides only the same part of the next [`Self::Write`]'s
    /// footprint. A lane that was never written is then a fault only once its result is used.
    Lanes,
    /// May read any of them, written or not, as a gather or a select does.
    Peek,
    /// Writes them.
    Write,
    /// Works in them, and leaves them arbitrary.
    Scratch,
}

/// The bytes of one memory. Zeroed once, it then keeps what earlier blocks left, as on a card.
pub(super) struct Aligned {
    storage: Vec<u8>,
    /// The aligned part of `storage`.
    usable: Range<usize>,
}

impl Aligned {
    pub(super) fn new(len: usize) -> Self {
        let storage = vec![0; len + CACHE_LINE];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self {
            storage,
            usable: start..start + len,
        }
    }

    #[inline(always)]
    pub(super) fn start(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().wrapping_add(self.usable.start)
    }
}

/// The unified buffer, and through it the core's other memories.
pub(super) struct UnifiedBuffer {
    pub(super) chip: &'static Chip,
    bytes: Aligned,
    pub(super) cube: CubeMemories,
    /// The line of the running instruction.
    pub(super) site: Site,
    /// The work that the block has done.
    pub(super) steps: u64,
    pub(super) order: Order,
    pub(super) deferred: Deferred,
    /// Whether the data-flow checks are on.
    pub(super) checked: bool,
    /// Whether the block was compiled with `--cce-auto-sync=off`.
    pub(super) is_manual: bool,
    pub(super) unwritten: Unwritten,
    /// The queues' buffers that were freed and not taken again, each with the line that freed it.
    freed: Vec<(Range<u64>, Site)>,
    loads: Log,
    stores: Log,
    vector_reads: Log,
    vector_writes: Log,
    /// Kept only if the compiler does not order them.
    scalar_writes: Log,
}

impl UnifiedBuffer {
    pub(super) fn new(chip: &'static Chip, checked: bool) -> Self {
        let mut memory = Self {
            chip,
            // The last data block stands for the register of comparisons.
            bytes: Aligned::new(Memory::Ub.built(chip) + DATA_BLOCK),
            cube: CubeMemories::default(),
            site: Site::UNKNOWN,
            steps: 0,
            order: Order::new(chip),
            deferred: Deferred::default(),
            checked,
            is_manual: false,
            unwritten: Unwritten::default(),
            freed: Vec::new(),
            loads: Log::default(),
            stores: Log::default(),
            vector_reads: Log::default(),
            vector_writes: Log::default(),
            scalar_writes: Log::default(),
        };
        memory.close();
        memory
    }

    /// Ends a block that has taken any steps, and forgets what it did.
    pub(super) fn close(&mut self) {
        self.steps = 0;
        self.cube.close();
        self.deferred.clear();
        self.unwritten.reset();
        self.freed.clear();
        for log in [
            &mut self.loads,
            &mut self.stores,
            &mut self.vector_reads,
            &mut self.vector_writes,
            &mut self.scalar_writes,
        ] {
            log.clear();
        }
    }

    /// The one way to the buffer's bytes: declares that `unit` makes this `access` to this
    /// `footprint` of `operand`, and checks it. An instruction declares its sources first.
    ///
    /// The result is the address of the tensor's first byte. It is good for all of the tensor, and
    /// addresses from earlier calls stay good.
    #[inline(always)]
    pub(super) fn declare(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked<*mut u8> {
        if unit != Unit::Vector && operand.tensor.memory() != Memory::Ub {
            return self.declare_in_cube(unit, access, operand, footprint);
        }
        self.check(unit, access, operand, footprint)?;
        Ok(self.settled(operand.tensor))
    }

    /// As [`Self::operand`], for elements that are only read. The address is good for those alone,
    /// and need not show what the instruction itself writes.
    #[inline]
    pub(super) fn source(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*const u8> {
        let (operand, footprint) = (
            Operand::new(role, dtype, tensor),
            Footprint::elements(dtype, count),
        );
        self.check(Unit::Vector, access, operand, footprint)?;
        let start = tensor.offset as usize;
        let found = self.deferred.find(start..start + footprint.len as usize);
        Ok(found.unwrap_or_else(|| self.settled(tensor)))
    }

    pub(super) fn start(&mut self) -> *mut u8 {
        self.bytes.start()
    }

    /// The address of a tensor that lies in the buffer, with all that was loaded into it.
    #[inline(always)]
    fn settled(&mut self, tensor: Local) -> *mut u8 {
        let buffer = self.bytes.start();
        let start = tensor.offset as usize;
        // SAFETY: that is the buffer's start.
        unsafe {
            self.deferred
                .settle(buffer, start..start + tensor.bytes as usize)
        };
        buffer.wrapping_add(start)
    }

    #[inline(always)]
    fn check(
        &mut self,
        unit: Unit,
        access: Access,
        operand: Operand<'_>,
        footprint: Footprint,
    ) -> Checked {
        let Operand { role, tensor, .. } = operand;
        let end = operand.holds(footprint)?;
        if tensor.offset as usize + tensor.bytes as usize > self.bytes.usable.len() {
            return Err(outside(role));
        }
        self.count_steps(footprint);
        if self.checked && end > 0 {
            let offset = tensor.offset.into();
            self.follow(unit, access, operand, footprint.at(offset), offset + end)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn count_steps(&mut self, footprint: Footprint) {
        self.steps += INSTRUCTION_STEPS + footprint.len * footprint.count() / STEP_BYTES;
    }

    /// The data-flow checks, for a footprint that counts from the buffer's start.
    #[inline(always)]
    fn follow(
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

    /// As [`Self::declare`], for the first `count` elements of an operand of the vector unit.
    #[inline]
    pub(super) fn operand(
        &mut self,
        access: Access,
        role: &str,
        dtype: DType,
        tensor: Local,
        count: u64,
    ) -> Checked<*mut u8> {
        let footprint = Footprint::elements(dtype, count);
        self.declare(
            Unit::Vector,
            access,
            Operand::new(role, dtype, tensor),
            footprint,
        )
    }
}

#[cold]
fn outside(role: &str) -> String {
    format!("the {role} lies outside the unified buffer")
}
