//! The vector instructions, as methods of their destination.

mod cast;
mod compare;
mod elementwise;
mod library;
mod print;
mod rearrange;
mod reduce;
mod repeats;
mod sort;
mod views;

use ascend_core::aicore::{Instruction, Issue, Local};

pub(super) use cast::{cast, narrowing};
pub use repeats::{Extent, Repeats};

use super::element::{KernelElement, to_bytes};
use super::memory::LocalTensor;
use super::native::Handle;

/// An instruction on its way to the mock's core.
struct Request {
    handle: Handle,
    issue: Issue<'static>,
    /// Which of the strides of a [`Repeats`] each tensor takes.
    strides: [usize; 3],
}

impl<T: KernelElement> LocalTensor<T> {
    /// An instruction with `self` as its destination. As a source, `self` keeps its strides.
    #[inline]
    fn request<U: KernelElement>(
        &self,
        instruction: Instruction,
        sources: &[&LocalTensor<U>],
    ) -> Request {
        let (mut tensors, mut strides) = ([self.local; 5], [0, 1, 2]);
        for (place, &source) in (1..).zip(sources) {
            tensors[place] = source.local;
            if std::ptr::addr_eq(self, source) {
                strides[place] = 0;
            }
        }
        let issue = Issue {
            instruction,
            dtype: T::DTYPE,
            source: U::DTYPE,
            mode: 0,
            tensors,
            scalar: [0; 8],
            count: 0,
            repeats: None,
        };
        Request {
            handle: self.handle,
            issue,
            strides,
        }
    }
}

impl Request {
    #[inline]
    fn mode(mut self, mode: u8) -> Self {
        self.issue.mode = mode;
        self
    }

    #[inline]
    fn scalar<T: KernelElement>(mut self, value: T) -> Self {
        self.issue.scalar = to_bytes(value);
        self
    }

    /// Adds a tensor that is not a source, at its place among all.
    #[inline]
    fn with(mut self, place: usize, tensor: Local) -> Self {
        self.issue.tensors[place] = tensor;
        self
    }

    /// Gives the count that the instruction leaves.
    #[inline]
    #[track_caller]
    fn run<E: Extent>(mut self, extent: E) -> usize {
        if E::STRIDED && self.strides[1] == 0 && accumulates(self.issue.instruction) {
            self.issue.tensors.swap(1, 2);
            self.strides.swap(1, 2);
        }
        let (count, repeats) = extent.split(self.strides);
        let mut issue = Issue {
            count,
            repeats: repeats.as_ref(),
            ..self.issue
        };
        self.handle.vector(&mut issue);
        issue.count as usize
    }
}

/// Whether its sources may change places, and the hardware hands each repeat's result on to the next
/// if the destination is the second. So that is how it works in place.
#[inline]
fn accumulates(instruction: Instruction) -> bool {
    use Instruction::*;
    matches!(instruction, Add | Mul | Max | Min | AddRelu)
}
