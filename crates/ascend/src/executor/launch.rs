//! Kernels in composite operators.

use std::sync::Arc;

use super::{Call, Dispatch, Executor, Route};
use crate::Result;
use crate::error::CalledAt;
use crate::kernel::{Buffer, Code, Launch, LaunchTarget};
use crate::tensor::require;
use crate::trace::Label;

impl<D: Dispatch> LaunchTarget for &D {
    #[inline]
    fn accept<const N: usize>(self, launch: &Launch<'_, N>) -> Result<()> {
        match self.route() {
            Route::Now(stream) => launch.queue(stream),
            Route::Later(executor) => {
                let arguments = (launch.packed, launch.writes());
                record(
                    executor,
                    launch.code,
                    launch.blocks,
                    arguments,
                    launch.buffers,
                )
            }
        }
    }
}

/// Keeps the packed arguments, and has each run put its own addresses in.
#[track_caller]
fn record(
    executor: &Executor,
    code: &Code,
    blocks: u32,
    (packed, writes): (&[u8], u64),
    buffers: &[Option<Buffer<'_>>],
) -> Result<()> {
    let name = code
        .definition()
        .map_or("a module's kernel", |definition| definition.name);
    let (mut operands, mut places) = (Vec::new(), Vec::new());
    for buffer in buffers.iter().flatten() {
        require!(
            name,
            buffer.tensor.is_some(),
            "a plan or a graph cannot keep a borrowed buffer; make it a tensor with `Tensor::from_buffer`"
        );
        operands.extend(buffer.tensor);
        places.push(buffer.place);
    }
    let (code, packed) = (code.clone(), packed.to_vec());
    let work = move |call: Call<'_>| {
        let mut packed = smallvec::SmallVec::<[u8; 256]>::from_slice(&packed);
        for (operand, &place) in call.operands.iter().zip(&places) {
            let address = operand.span.address().expose_provenance().to_le_bytes();
            packed[place..][..address.len()].copy_from_slice(&address);
        }
        let label = Label::Kernel(code.name(), blocks);
        if code.kernel_type().is_cooperative() {
            // SAFETY: as below.
            return unsafe {
                code.launch_together(call.device(), blocks, (&packed, writes), |bytes, queue| {
                    call.submit_with_scratch(label, bytes, queue)
                })
            }
            .called_at(call.origin);
        }
        let function = code.function(call.device()).called_at(call.origin)?;
        // SAFETY: the arguments were packed for this kernel, and each buffer among them is now an
        // operand of the same length, in the mode that its parameter has.
        call.submit(label, |raw| unsafe {
            raw.launch(function, blocks, &packed, writes, false)
        })
    };
    executor.record(name, &operands, Arc::new(work))
}
