//! The mock's own call that makes a kernel of a native function, and kernels for the AI CPU.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ascend_core::aicore::{Entry, KernelType, NativeKernel};
use ascend_core::{Chip, Fault, FaultKind, Kernel, Unit};

use super::Function;
use crate::aclrtFuncHandle;

/// Runs a kernel as a task of the AI CPU.
struct OnAiCpu<K>(K);

impl<K: Kernel> Kernel for OnAiCpu<K> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn unit(&self) -> Unit {
        Unit::AiCpu
    }

    fn run(
        &self,
        chip: &'static Chip,
        blocks: u32,
        args: &[u8],
        stop: &AtomicBool,
    ) -> Result<(), Fault> {
        let result = self.0.run(chip, blocks, args, stop);
        result.map_err(|fault| Fault::new(FaultKind::AiCpu, fault.message))
    }
}

pub(super) fn function(kernel: impl Kernel + 'static, on_ai_cpu: bool) -> Box<Function> {
    Box::new(match on_ai_cpu {
        true => Arc::new(OnAiCpu(kernel)),
        false => Arc::new(kernel),
    })
}

/// Registers `entry` as a kernel that faults call `name`. The handle is good on every mock device,
/// for as long as the process lives.
///
/// # Safety
///
/// `name` is `name_len` bytes. `entry` keeps the contract of [`NativeKernel::new`].
pub unsafe extern "C" fn ascendMockRegisterKernel(
    name: *const u8,
    name_len: usize,
    entry: Entry,
    kernel_type: KernelType,
    on_ai_cpu: bool,
) -> aclrtFuncHandle {
    // SAFETY: the caller's promise.
    let kernel = unsafe {
        let name = String::from_utf8_lossy(std::slice::from_raw_parts(name, name_len));
        NativeKernel::new(name.into_owned(), entry, kernel_type)
    };
    Box::into_raw(function(kernel, on_ai_cpu)).cast()
}
