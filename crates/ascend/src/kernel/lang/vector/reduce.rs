//! The methods of the listed reductions.

use ascend_core::aicore::{A310P, A910, Form, Instruction};

use super::super::element::VectorFloat;
use super::{Extent, LocalTensor, Repeats, print};
use crate::kernel;

fn whole<T, E: Extent>(instruction: Instruction, indexed: bool) -> String {
    let kept = match instruction {
        Instruction::ReduceSum => 0,
        _ => 1 + usize::from(indexed),
    };
    let (call, index) = (
        format!("AscendC::{instruction:?}({{self}}, {{a}}, {{work}}"),
        if indexed { ", true" } else { "" },
    );
    match E::STRIDED {
        false => format!(
            "if (Reducible({{self}}, {{work}}, {{count}}, {kept}, false)) {call}, Within({{count}}, {{a}}){index});"
        ),
        true => format!(
            "{}if (Reducible({{self}}, {{work}}, Walk_.Count(), {kept}, true)) {call}, Walk_.mask, Walk_.times, Walk_.repeat[1]{index});",
            print::walk::<T, T>(instruction, &print::over(&["{a}"]))
        ),
    }
}

fn parts<T>(instruction: Instruction, indexed: bool) -> String {
    let (results, repeats) = match instruction.row().0 {
        Form::Pair(_) => (print::lanes::<T, T>() / 2, "Walk_.times, Walk_.mask"),
        Form::Block(_) => (8, "Walk_.times, Walk_.mask"),
        _ => (1 + usize::from(indexed), "Walk_.mask, Walk_.times"),
    };
    let order = match instruction {
        Instruction::WholeReduceMax | Instruction::WholeReduceMin if !indexed => {
            ", AscendC::ReduceOrder::ORDER_ONLY_VALUE"
        }
        _ => "",
    };
    let guard = print::unless(|chip| !order.is_empty() && matches!(chip.arch, A910 | A310P));
    let checks = format!("{}.Results({{self}}, {results})", print::over(&["{a}"]));
    format!(
        "{guard}{}AscendC::{instruction:?}({{self}}, {{a}}, {repeats}, Walk_.repeat[0], Walk_.block[1], Walk_.repeat[1]{order});",
        print::walk::<T, T>(instruction, &checks)
    )
}

/// The values of Ascend C's `ReduceOrder`.
const VALUE_INDEX: u8 = 0;
const ONLY_VALUE: u8 = 2;

macro_rules! method {
    (whole $name:ident $method:ident $indexed:literal $($doc:literal)*) => {
        #[kernel]
        impl<T: VectorFloat> LocalTensor<T> {
            #[doc = concat!($($doc),*)]
            #[doc = concat!("\n\nWith no elements, it does nothing. `work` is room to work in: `count / 16 + 64` elements are enough. This is Ascend C's `", stringify!($name), "`.")]
            ///
            /// # Faults
            ///
            /// If `work` is too short, an element was never written, or the index of an `f16` would
            /// pass 16 bits. Also as for [any instruction](crate::kernel::LocalTensor#faults).
            #[intrinsic(print::guarded::<T>(Instruction::$name, whole::<T, E>(Instruction::$name, $indexed)))]
            #[inline]
            #[track_caller]
            pub fn $method<E: Extent>(&mut self, a: &Self, work: &mut Self, count: E) {
                self.request(Instruction::$name, &[a, &*work]).mode($indexed.into()).run(count);
            }
        }
    };
    (parts $name:ident $method:ident $indexed:literal $($doc:literal)*) => {
        #[kernel]
        impl<T: VectorFloat> LocalTensor<T> {
            #[doc = concat!($($doc),*)]
            #[doc = concat!("\n\nThis is Ascend C's `", stringify!($name), "`.")]
            ///
            /// # Faults
            ///
            /// If an element was never written. Also as for
            /// [any instruction](crate::kernel::LocalTensor#faults).
            #[intrinsic(print::guarded::<T>(Instruction::$name, parts::<T>(Instruction::$name, $indexed)))]
            #[inline]
            #[track_caller]
            pub fn $method(&mut self, a: &Self, count: Repeats) {
                self.request(Instruction::$name, &[a]).mode(if $indexed { VALUE_INDEX } else { ONLY_VALUE }).run(count);
            }
        }
    };
}

macro_rules! form {
    (Whole $name:ident $what:literal $method:ident $($indexed:ident)?) => {
        method!(whole $name $method false "Sets `self[0]` to the " $what " of the elements of `a`.");
        $(method!(whole $name $indexed true "Sets `self[0]` to the " $what " of the elements of `a`, and `self[1]` to its lowest index, for [`index_at`](Self::index_at).");)?
    };
    (Repeat $name:ident $what:literal $method:ident $($indexed:ident)?) => {
        method!(parts $name $method false "Gives the " $what " of each repeat of `a`.");
        $(method!(parts $name $indexed true "Gives the " $what " of each repeat of `a`, and after it its lowest lane, for [`index_at`](Self::index_at).");)?
    };
    (Block $name:ident $what:literal $method:ident) => {
        method!(parts $name $method false "Gives the " $what " of each data block of `a`: 8 results for each repeat.");
    };
    (Pair $name:ident $what:literal $method:ident) => {
        method!(parts $name $method false "Gives the " $what " of each two neighbours in `a`.");
    };
    ($($another_form:tt)*) => {};
}

macro_rules! declare {
    ($($form:ident { $($name:ident: $($method:ident)*, $_set:ident, $_routine:expr, $what:literal, $_gaps:tt;)* })*) => {
        $($(form!($form $name $what $($method)*);)*)*
    };
}
ascend_core::instructions!(declare);

#[kernel]
impl<T: VectorFloat> LocalTensor<T> {
    /// The index that a search left in element `at`, as that element's bits.
    ///
    /// # Faults
    ///
    /// As for [`get`](Self::get).
    #[inline]
    #[track_caller]
    pub fn index_at(&self, at: usize) -> usize {
        if const { size_of::<T>() == 2 } {
            self.reinterpret::<u16>().get(at) as usize
        } else {
            self.reinterpret::<u32>().get(at) as usize
        }
    }
}
