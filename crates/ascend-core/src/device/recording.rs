//! Catches the one launch whose pipeline a user wants to see.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Device;
use crate::aicore::Timeline;
use crate::sync::lock;
use crate::{Chip, Fault, Kernel};

#[derive(Default)]
pub(crate) struct Recorder {
    is_on: AtomicBool,
    caught: Mutex<Caught>,
}

#[derive(Default)]
struct Caught {
    block: usize,
    launches: u64,
    /// The names of the first two.
    kernels: Vec<String>,
    /// That of the first, once it has ended.
    timeline: Option<Result<Timeline, String>>,
}

/// While it lives, its device records the first launch that runs.
pub struct Recording(Arc<Device>);

impl Device {
    /// Starts to record one block of the next launch, unless a recording is under way.
    pub fn record_block(self: &Arc<Self>, block: usize) -> Option<Recording> {
        let mut caught = lock(&self.recorder.caught);
        (!self.recorder.is_on.swap(true, Relaxed)).then(|| {
            *caught = Caught {
                block,
                ..Caught::default()
            };
            Recording(self.clone())
        })
    }
}

impl Recorder {
    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// As [`Kernel::run`].
    #[cold]
    pub(crate) fn run(
        &self,
        kernel: &dyn Kernel,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &AtomicBool,
    ) -> Result<(), Fault> {
        let mut caught = lock(&self.caught);
        caught.launches += 1;
        if caught.kernels.len() < 2 {
            caught.kernels.push(kernel.name().into());
        }
        let (block, is_first) = (caught.block, caught.launches == 1);
        let Some(native) = kernel.on_ai_core().filter(|_| is_first) else {
            caught.timeline = Some(Err("it runs on the AI CPU, which has no pipes".into()));
            drop(caught);
            return kernel.run(chip, blocks, args, stop);
        };
        drop(caught);
        let timeline = native.run_recorded(chip, blocks, args, stop, block)?;
        lock(&self.caught).timeline = Some(timeline);
        Ok(())
    }
}

impl Recording {
    /// The timeline of the one launch that has run, or why there is none. It does not wait.
    pub fn finish(self) -> Result<Timeline, String> {
        let caught = std::mem::take(&mut *lock(&self.0.recorder.caught));
        match (&caught.kernels[..], caught.timeline) {
            ([], _) => Err(
                "no kernel ran on this device; launch one on a stream of it. Operators and copies \
                 have no pipeline on the mock"
                    .into(),
            ),
            ([kernel], timeline) => timeline
                .unwrap_or_else(|| Err("it did not run to its end".into()))
                .map_err(|problem| format!("kernel `{kernel}`: {problem}")),
            ([first, second, ..], _) => Err(format!(
                "{} launches ran on this device, first `{first}` and then `{second}`; launch just \
                 one in the closure, and none on other threads",
                caught.launches
            )),
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let mut caught = lock(&self.0.recorder.caught);
        *caught = Caught::default();
        self.0.recorder.is_on.store(false, Relaxed);
    }
}
