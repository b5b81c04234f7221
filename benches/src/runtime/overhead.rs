//! What the safe layer adds to the raw calls. A card's user pays this too.

use std::ptr::null_mut;

use anyhow::{Ok, Result, ensure};
use ascend::MockBuilder;
use ascend_core::Origin;
use ascend_core::aicore::KernelType;
use ascend_sys::mock::ascendMockRegisterKernel;
use ascend_sys::{Api, aclError};

use super::launch::Ours;
use crate::measure::{Measurement, compare, per_step};

/// The most that a launch with three buffers may add, in seconds.
const BUDGET: f64 = 60e-9;
/// Fewer than a ring holds. The device runs on demand, so only the host's side is timed.
const COUNT: usize = 2000;

fn check(code: aclError) -> Result<()> {
    ensure!(code == 0, "a raw call failed with {code}");
    Ok(())
}

/// The time that `launch!` adds, beside the budget for it.
pub fn launch() -> Result<Measurement> {
    extern "C" fn nothing(_: &ascend_core::aicore::Block) {}

    let device = MockBuilder::new().on_demand().build()?;
    let mut ours = Ours::new(&device)?;
    let (stream, mut launch) = ours.parts();
    let (api, mut raw_stream, mut arguments) = (Api::mock(), null_mut(), [0u64; 6]);
    // SAFETY: the name and the out parameters are valid, and the kernel does nothing. The current
    // context is the safe device's, which outlives the raw stream's last use.
    let function = unsafe {
        check(api.aclrtCreateStream(&mut raw_stream))?;
        ascendMockRegisterKernel(
            "nothing".as_ptr(),
            "nothing".len(),
            nothing,
            KernelType::AivOnly,
            false,
        )
    };
    let arguments = arguments.as_mut_ptr().cast();

    let safe = || {
        let time = per_step(COUNT, &mut launch, || Ok(()))?;
        stream.synchronize()?;
        Ok(time)
    };
    let raw_launch = || {
        // The mock would audit a raw caller's tasks, which a card does not.
        Origin {
            is_tracked: true,
            ..Origin::default()
        }
        .announce();
        // SAFETY: the handles are live, and `arguments` has 48 bytes.
        check(unsafe {
            api.aclrtLaunchKernelWithHostArgs(
                function,
                1,
                raw_stream,
                null_mut(),
                arguments,
                48,
                null_mut(),
                0,
            )
        })
    };
    // SAFETY: the stream is live.
    let drain = || check(unsafe { api.aclrtSynchronizeStream(raw_stream) });
    let raw = || per_step(COUNT, raw_launch, || Ok(())).and_then(|time| drain().map(|()| time));

    let both = compare(51, safe, "the budget", Some(raw))?;
    // SAFETY: the stream is live, and is not used again.
    check(unsafe { api.aclrtDestroyStream(raw_stream) })?;
    Ok(Measurement {
        ours: both.ours - both.peer.unwrap_or(0.0),
        peer: Some(BUDGET),
        ..both
    })
}
