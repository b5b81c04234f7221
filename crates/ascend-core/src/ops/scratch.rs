//! Host memory for the temporaries of a running operator.

use std::cell::Cell;

use crate::{Fault, FaultKind};

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "reached through raw pointers")] [u8; 64]);

thread_local! {
    /// The largest scratch that this thread has given back, up to [`KEPT`] bytes.
    static SPARE: Cell<Vec<Line>> = const { Cell::new(Vec::new()) };
}

const KEPT: usize = 4 << 20;

/// Uninitialised memory that starts at a cache line.
pub(super) struct Scratch(Vec<Line>);

impl Scratch {
    pub(super) fn new(bytes: usize) -> Result<Self, Fault> {
        let mut lines = SPARE.try_with(Cell::take).unwrap_or_default();
        if lines.capacity() * size_of::<Line>() < bytes {
            lines = Vec::new();
            lines
                .try_reserve_exact(bytes.div_ceil(size_of::<Line>()))
                .map_err(|_| {
                    Fault::new(
                        FaultKind::AiCore,
                        format!("the host has no {bytes} bytes for a temporary"),
                    )
                })?;
        }
        Ok(Self(lines))
    }

    pub(super) fn as_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.capacity() * size_of::<Line>() <= KEPT {
            let _ = SPARE.try_with(|spare| {
                let both = [spare.take(), std::mem::take(&mut self.0)];
                spare.set(
                    both.into_iter()
                        .max_by_key(Vec::capacity)
                        .unwrap_or_default(),
                );
            });
        }
    }
}
