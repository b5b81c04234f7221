//! Host memory for the temporaries of a running operator.

use std::cell::RefCell;

use crate::{Fault, FaultKind};

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "reached through raw pointers")] [u8; 64]);

thread_local! {
    /// What this thread has given back, the latest last: [`KEPT`] bytes in [`PIECES`] pieces at most.
    static SPARES: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

const KEPT: usize = 4 << 20;
const PIECES: usize = 8;

/// Uninitialised memory that starts at a cache line.
pub(super) struct Scratch(Vec<Line>);

impl Scratch {
    pub(super) fn new(bytes: usize) -> Result<Self, Fault> {
        let count = bytes.div_ceil(size_of::<Line>());
        let best_fit = |spares: &RefCell<Vec<Vec<Line>>>| {
            let mut spares = spares.borrow_mut();
            let fits = (0..spares.len()).filter(|&at| spares[at].capacity() >= count);
            let at = fits.min_by_key(|&at| spares[at].capacity())?;
            Some(spares.remove(at))
        };
        let mut lines = SPARES.try_with(best_fit).ok().flatten().unwrap_or_default();
        lines.try_reserve_exact(count).map_err(|_| {
            Fault::new(
                FaultKind::AiCore,
                format!("the host has no {bytes} bytes for a temporary"),
            )
        })?;
        Ok(Self(lines))
    }

    pub(super) fn as_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let bytes = |lines: &Vec<Line>| lines.capacity() * size_of::<Line>();
        if bytes(&self.0) <= KEPT {
            let _ = SPARES.try_with(|spares| {
                let mut spares = spares.borrow_mut();
                spares.push(std::mem::take(&mut self.0));
                while spares.len() > PIECES || spares.iter().map(bytes).sum::<usize>() > KEPT {
                    spares.remove(0);
                }
            });
        }
    }
}
