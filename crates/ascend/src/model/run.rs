//! Running a model.

use std::panic::Location;
use std::sync::Arc;

use super::{Gear, Model, ModelInputs, ModelOutputs, Port, port};
use crate::driver::{Dataset, refuse_in_callback};
use crate::error::CalledAt;
use crate::hazard::{Access, Mode};
use crate::memory::Span;
use crate::sync::lock;
use crate::tensor::{Checked, Storage, View, check};
use crate::trace::Label;
use crate::{AnyTensor, Format, Result, Stream, Tensor, ops, with_element};

const RUN: &str = "Model::run";
/// What CANN wants the start of a model's buffer aligned to, as that of each allocation is.
const ALIGNMENT: usize = 64;

impl Model {
    /// Queues a run on `stream`, and returns its outputs, which are new each time.
    ///
    /// It is ordered like any other work, and after the model's earlier runs on any stream. The shapes
    /// of the inputs pick a dynamic batch's size. An input that does not lie as the model needs it,
    /// such as a transposed one, is copied first. What the model leaves unwritten in an output is 0.
    ///
    /// Returns before the work runs.
    ///
    /// # Errors
    ///
    /// [`Error::Operands`](crate::Error::Operands) if the number, a type or a shape of the inputs
    /// is not the model's, or if `O` does not fit its outputs. Nothing is queued then. Also as for
    /// [any queuing call](crate::Stream#errors).
    #[doc(alias = "aclmdlExecuteAsync", alias = "aclmdlSetDynamicBatchSize")]
    #[track_caller]
    pub fn run<O: ModelOutputs>(&self, stream: &Stream, inputs: impl ModelInputs) -> Result<O> {
        stream.device().check_is("model", &self.device.0.name)?;
        let (mut tensors, mut types) = (Vec::new(), Vec::new());
        inputs.list(&mut tensors);
        O::types(self.outputs().len(), &mut types);
        let gear = check(RUN, self.gear_for(&tensors))?;
        check(RUN, fit(&types, &gear.outputs))?;
        for tensor in &tensors {
            let owner = check(RUN, tensor.view.storage.device())?;
            self.device.check_is("tensor", &owner.0.name)?;
        }
        Ok(O::take(&mut self.queue(stream, gear, tensors)?.into_iter()))
    }

    /// As [`run`](Self::run), on a stream of the model's own, and blocks until the outputs are
    /// there. It waits for the work that writes the inputs, on any stream.
    ///
    /// # Errors
    ///
    /// [`Error::Fault`](crate::Error::Fault) if the model fails, or the work that writes its
    /// inputs. Also as for [`run`](Self::run), and at first as for
    /// [`Device::stream`](crate::Device::stream).
    #[doc(alias = "aclmdlExecute")]
    #[track_caller]
    pub fn run_blocking<O: ModelOutputs>(&self, inputs: impl ModelInputs) -> Result<O> {
        refuse_in_callback()?;
        // Held to the end, so that each caller gets its own run's fault.
        let mut stream = lock(&self.blocking);
        let stream = match &mut *stream {
            Some(stream) => stream,
            none => none.insert(self.device.stream()?),
        };
        let outputs = self.run(stream, inputs);
        stream.synchronize().and(outputs)
    }

    fn gear_for(&self, tensors: &[AnyTensor]) -> Checked<&Gear> {
        let fits = |gear: &&Gear| {
            let wanted = gear.inputs.iter().map(|port| (port.dtype(), port.shape()));
            wanted.eq(tensors.iter().map(|it| (it.dtype(), it.shape())))
        };
        self.gears.iter().find(fits).ok_or_else(|| {
            let given = tensors
                .iter()
                .map(|it| format!("{}{:?}", it.dtype(), it.shape()));
            let (given, wanted) = (Vec::from_iter(given).join(", "), port::list(self.inputs()));
            let advice = match self.batch_sizes() {
                [] => String::new(),
                sizes => format!(
                    " at the largest of its batch sizes {sizes:?}; pad a batch to one of them"
                ),
            };
            format!("the inputs are ({given}), but the model takes ({wanted}){advice}")
        })
    }

    #[inline] // Only a program that runs a model compiles the copies of each type.
    #[track_caller]
    fn queue(
        &self,
        stream: &Stream,
        gear: &Gear,
        mut inputs: Vec<AnyTensor>,
    ) -> Result<Vec<AnyTensor>> {
        for (input, port) in inputs.iter_mut().zip(&gear.inputs) {
            if memory(input, port).is_none_or(|it| !it.address().addr().is_multiple_of(ALIGNMENT)) {
                let copy = zeros(stream, port)?;
                *input = with_element!(port.dtype(), T => {
                    let (source, mut copy) = (input.shared::<T>(), copy.typed::<T>()?);
                    ops::copy(stream, &mut copy, &ops::to_format(stream, &source, Format::Nd)?)?;
                    copy.into()
                });
            }
        }
        let outputs = gear.outputs.iter().map(|port| zeros(stream, port));
        let outputs = outputs
            .collect::<Result<Vec<_>>>()
            .called_at(Location::caller())?;
        let [mut read, written] =
            [(&inputs, &gear.inputs), (&outputs, &gear.outputs)].map(|(tensors, ports)| {
                let spans = tensors
                    .iter()
                    .zip(ports)
                    .map(|(tensor, port)| memory(tensor, port));
                Vec::from_iter(spans.map(|span| span.expect("it was made for its port")))
            });
        if let Some(selector) = &gear.selector {
            read.insert(selector.index, selector.buffer.span());
        }
        let dataset = |spans: &[Span<'_>]| {
            let memory = spans.iter().map(|span| (span.address(), span.bytes));
            Dataset::new(&self.device.0.context, memory)
        };
        let (input_set, output_set) = (dataset(&read)?, dataset(&written)?);

        let (raw, usage) = (self.raw.as_ref().expect("not dropped"), lock(&self.turn));
        if let Some(selector) = &gear.selector {
            // SAFETY: the model keeps the buffer, for this batch size alone.
            unsafe { raw.set_batch(&input_set, selector.index, selector.batch) }?;
        }
        let accesses = (read.iter().map(|span| span.read()))
            .chain(written.iter().map(|span| span.update()))
            .chain([Access {
                usage: &usage,
                mode: Mode::Overwrite,
            }]);
        // SAFETY: each buffer has the bytes that the model asks for, and is among the accesses, as
        // the model is. Its drop waits for queued work.
        stream.submit(Label::Model, accesses, |queue| unsafe {
            raw.execute(queue, &input_set, &output_set)
        })?;
        Ok(outputs)
    }
}

/// Fails unless tensors of these types can be the outputs.
fn fit(types: &[Option<crate::DType>], ports: &[Port]) -> Checked<()> {
    let mut pairs = types.iter().zip(ports);
    if types.len() == ports.len()
        && pairs.all(|(dtype, port)| dtype.is_none_or(|it| it == port.dtype()))
    {
        return Ok(());
    }
    let names = types
        .iter()
        .map(|dtype| dtype.map_or("any", crate::DType::name));
    let (asked, given) = (Vec::from_iter(names).join(", "), port::list(ports));
    Err(format!(
        "the outputs are taken as ({asked}), but the model gives ({given})"
    ))
}

/// The buffer for a port, if the tensor is contiguous and its memory has all the bytes.
fn memory<'a>(tensor: &'a AnyTensor, port: &Port) -> Option<Span<'a>> {
    let View { storage, layout } = &tensor.view;
    let start = layout.offset * port.dtype().size();
    let span = storage
        .span()
        .ok()?
        .part(start..start.checked_add(port.bytes)?, 1)
        .ok()?;
    layout.is_contiguous().then_some(span)
}

/// A tensor for a port, at the start of all the bytes that the model asks for.
#[track_caller]
fn zeros(stream: &Stream, port: &Port) -> Result<AnyTensor> {
    let storage = Arc::new(Storage::Buffer(stream.zeros(port.bytes)?));
    let view = View {
        storage,
        layout: port.layout,
    };
    Ok(with_element!(port.dtype(), T => Tensor::<T>::new(view).into()))
}
