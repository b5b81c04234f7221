//! The scalar unit's cache of global memory, which copies go round.

use std::collections::BTreeMap;
use std::ops::Range;

use super::super::footprint::Footprint;
use super::super::{Checked, Site};

/// The bytes that the cache reads and writes back at once.
pub const LINE: u64 = 64;
const ADVICE: &str = "call DataCacheCleanAndInvalid between them";

/// Some bytes of a line, a bit for each, with the last line of the kernel that wrote any.
type Bytes = Option<(u64, Site)>;

#[derive(Default)]
struct Line {
    /// What the scalar unit has written, and global memory lacks.
    dirty: Bytes,
    /// What a copy has written, and the cache lacks.
    stale: Bytes,
}

/// A card may drop a line at any time, so a kernel can rely neither on that nor on the opposite.
#[derive(Default)]
pub struct Cache(BTreeMap<u64, Line>);

/// The bits of the bytes of `range` in the line that starts at `line`.
fn bits(line: u64, range: &Range<u64>) -> u64 {
    let below = |at: u64| !u64::MAX.unbounded_shl((at.clamp(line, line + LINE) - line) as u32);
    below(range.end) & !below(range.start)
}

fn add(bytes: &mut Bytes, bits: u64, site: Site) {
    *bytes = Some((bytes.map_or(0, |old| old.0) | bits, site));
}

impl Cache {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn scalar(&mut self, site: Site, bytes: Range<u64>, writes: bool) -> Checked {
        let start = bytes.start / LINE * LINE;
        let (line, bits) = (self.0.entry(start).or_default(), bits(start, &bytes));
        if let Some((stale, store)) = line.stale
            && (writes || stale & bits != 0)
        {
            return Err(format!(
                "the scalar unit's cache holds this {LINE}-byte line as it was before the store at {store}; {ADVICE}"
            ));
        }
        if writes {
            add(&mut line.dirty, bits, site);
        }
        Ok(())
    }

    #[cold]
    pub fn copy(&mut self, site: Site, footprint: Footprint, writes: bool) -> Checked {
        for run in footprint.runs() {
            for (&start, line) in self.0.range_mut(run.start / LINE * LINE..run.end) {
                let bits = bits(start, &run);
                if let Some((dirty, store)) = line.dirty
                    && (writes || dirty & bits != 0)
                {
                    return Err(format!(
                        "this copy shares a {LINE}-byte line with the scalar store at {store}, which is \
                         still in the scalar unit's cache; {ADVICE}"
                    ));
                }
                if writes {
                    add(&mut line.stale, bits, site);
                }
            }
        }
        Ok(())
    }

    /// Writes back and drops the line that holds `address`; every line, for 0.
    pub fn flush(&mut self, address: u64) {
        match address {
            0 => self.0.clear(),
            _ => _ = self.0.remove(&(address / LINE * LINE)),
        }
    }
}
