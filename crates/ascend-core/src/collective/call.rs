//! What a rank asks for, and whether a chip can do it.

use std::fmt;
use std::panic::Location;

use crate::DType::{self, Bf16, I16};
use crate::{Chip, Result};

/// How the ranks' elements are combined. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// Their product.
    Product,
    /// The greatest.
    Max,
    /// The least.
    Min,
}

/// The way in which elements move between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// Each rank gets the reduction of all.
    AllReduce(Reduction),
    /// The rank with this number does.
    Reduce(Reduction, u32),
    /// Each rank gets one part of it.
    ReduceScatter(Reduction),
    /// Each rank gets the elements of all, in the order of ranks.
    AllGather,
    /// Each rank gets those of the rank with this number.
    Broadcast(u32),
    /// The first rank sends, and the second receives.
    Message(u32, u32),
    /// Nothing moves.
    Barrier,
}

/// The calls that pair up in order: those of all ranks, or those of one sender and one receiver.
pub type Channel = Option<(u32, u32)>;

/// All on which the ranks of one exchange must agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Exchange {
    /// How the elements move.
    pub pattern: Pattern,
    /// Their type.
    pub dtype: DType,
    /// Their number. For an all-gather and a reduce-scatter, that of one rank's part.
    pub count: usize,
}

impl Pattern {
    /// The channel of its calls.
    pub fn channel(self) -> Channel {
        match self {
            Self::Message(from, to) => Some((from, to)),
            _ => None,
        }
    }

    /// How it combines elements, if it does.
    pub fn reduction(self) -> Option<Reduction> {
        match self {
            Self::AllReduce(how) | Self::Reduce(how, _) | Self::ReduceScatter(how) => Some(how),
            _ => None,
        }
    }

    /// Fails, with the reason, unless the ranks that it names are among `size`.
    pub fn check_ranks(self, size: u32) -> std::result::Result<(), String> {
        let named = match self {
            Self::Message(from, to) if from == to => {
                return Err(format!("rank {from} cannot send to itself"));
            }
            Self::Message(from, to) => from.max(to),
            Self::Reduce(_, root) | Self::Broadcast(root) => root,
            _ => 0,
        };
        let why = || format!("there is no rank {named}: there are {size}, numbered from 0");
        (named < size).then_some(()).ok_or_else(why)
    }
}

impl Exchange {
    pub(super) fn check_chip(self, chip: &Chip) -> Result<()> {
        let (Self { pattern, dtype, .. }, types) = (self, chip.reduced_types);
        let is_310p = chip.arch == Chip::ASCEND_310P.arch;
        let has_pattern = !is_310p
            || matches!(
                pattern,
                Pattern::AllReduce(_) | Pattern::ReduceScatter(_) | Pattern::AllGather
            );
        let has_type = match pattern.reduction() {
            None => dtype != Bf16 || types.contains(&Bf16),
            Some(Reduction::Product) if matches!(dtype, I16 | Bf16) => false,
            Some(Reduction::Max | Reduction::Min) if is_310p && dtype == I16 => false,
            Some(_) => types.contains(&dtype),
        };
        match has_pattern && has_type {
            true => Ok(()),
            false => chip.require(false, &format!("run {self}")),
        }
    }

    /// What to tell ranks that disagree, given each one's number, call and line.
    pub fn disagreement(
        calls: impl Iterator<Item = (u32, Self, Option<&'static Location<'static>>)>,
    ) -> String {
        let lines = calls.map(|(rank, call, line)| {
            let line = line.map(|at| format!(" at {at}")).unwrap_or_default();
            format!("\n  rank {rank} calls {call}{line}")
        });
        let lines: String = lines.collect();
        format!("the ranks disagree; all must make the same calls, in the same order{lines}")
    }
}

impl fmt::Display for Exchange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, dtype) = (self.count, self.dtype);
        match self.pattern {
            Pattern::AllReduce(how) => write!(f, "an all-reduce ({how:?}) of {count} {dtype}"),
            Pattern::Reduce(how, root) => {
                write!(f, "a reduce ({how:?}) of {count} {dtype} to rank {root}")
            }
            Pattern::ReduceScatter(how) => {
                write!(f, "a reduce-scatter ({how:?}) of {count} {dtype} a rank")
            }
            Pattern::AllGather => write!(f, "an all-gather of {count} {dtype} a rank"),
            Pattern::Broadcast(root) => {
                write!(f, "a broadcast of {count} {dtype} from rank {root}")
            }
            Pattern::Message(from, to) => {
                write!(
                    f,
                    "a message of {count} {dtype} from rank {from} to rank {to}"
                )
            }
            Pattern::Barrier => write!(f, "a barrier"),
        }
    }
}
