//! The tensors that several arms of a switch write, or each pass of a loop.

use std::sync::Arc;

use super::Tensors;
use super::tensors::replace;
use crate::executor::SlotId;
use crate::tensor::{Layout, Storage, View, require};
use crate::{AnyTensor, DType, Dispatch, Result, Tensor, ops, with_element};

/// Contiguous stand-ins, by their slots. Holding no reference to them leaves them writable in place.
pub(super) struct Variables(Vec<(SlotId, Layout, DType)>);

fn list(tensors: &mut impl Tensors) -> Vec<AnyTensor> {
    let mut list = Vec::new();
    tensors.visit(&mut |view, dtype| list.push(any(view.clone(), dtype)));
    list
}

fn any(view: View, dtype: DType) -> AnyTensor {
    with_element!(dtype, T => Tensor::<T>::new(view).into())
}

fn slot(tensor: &AnyTensor) -> Option<SlotId> {
    match *tensor.view.storage {
        Storage::StandIn(slot) => Some(slot),
        _ => None,
    }
}

fn describe<'a>(tensors: impl Iterator<Item = &'a AnyTensor>) -> String {
    Vec::from_iter(tensors.map(|it| format!("{}{:?}", it.dtype(), it.shape()))).join(", ")
}

impl Variables {
    /// New ones like `tensors`, which [`assign`](Self::assign) must fill before they are read.
    #[track_caller]
    pub(super) fn like(on: &impl Dispatch, tensors: &mut impl Tensors) -> Result<Self> {
        let mut variables = Vec::new();
        for like in list(tensors) {
            let new: AnyTensor = with_element!(like.dtype(), T => Tensor::<T>::unwritten(on, "graph", like.shape())?.into());
            variables.push((
                slot(&new).expect("a stand-in"),
                new.view.layout,
                new.dtype(),
            ));
        }
        Ok(Self(variables))
    }

    fn tensors(&self) -> impl Iterator<Item = AnyTensor> {
        self.0.iter().map(|&(slot, layout, dtype)| {
            let storage = Arc::new(Storage::StandIn(slot));
            any(View { storage, layout }, dtype)
        })
    }

    /// Puts them in the places of `tensors`, which are like them.
    pub(super) fn lend(&self, tensors: &mut impl Tensors) {
        replace(tensors, self.tensors().map(|it| it.view));
    }

    /// Copies `values` into them, as if all at once. `(name, whose)` say who gave other shapes, if so.
    #[track_caller]
    pub(super) fn assign(
        &self,
        on: &impl Dispatch,
        values: &mut impl Tensors,
        (name, whose): (&'static str, &str),
    ) -> Result<()> {
        let (values, targets) = (list(values), Vec::from_iter(self.tensors()));
        let (given, wanted) = (describe(values.iter()), describe(targets.iter()));
        require!(
            name,
            given == wanted,
            "({given}) was returned, but {whose} ({wanted}): types and shapes must agree"
        );

        let mut copies = Vec::new();
        for (target, mut value) in targets.into_iter().zip(values) {
            if slot(&value) == slot(&target) && value.view.layout == target.view.layout {
                continue;
            }
            // It may be overwritten before its turn, as in a swap.
            if self.0.iter().any(|(ours, ..)| Some(*ours) == slot(&value)) {
                value = with_element!(value.dtype(), T => ops::duplicate(on, &value.shared::<T>())?.into());
            }
            copies.push((target, value));
        }
        for (target, value) in copies {
            with_element!(value.dtype(), T => ops::copy(on, &mut target.typed::<T>()?, &value.shared())?);
        }
        Ok(())
    }
}
