//! The cores of a cooperative launch, and which of them a flag joins.

use std::iter::StepBy;
use std::ops::Range;

use super::super::{CoreType, KernelType};

/// Which cores a cross-core flag joins. The numbers are Ascend C's modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reach {
    /// All cores of the setter's type set it, and each of them waits.
    Peers,
    /// The vector cores of one block set it, and each of them waits.
    Vectors,
    /// A block's cube core sets it and its vector cores wait, or the reverse.
    Across,
}

/// Cores are numbered block by block, with a block's cube core first.
#[derive(Clone, Copy)]
pub struct Roster {
    pub blocks: usize,
    /// Of one block.
    pub cubes: usize,
    /// Of one block.
    pub vectors: usize,
    /// Whether a card turns the hardware for flags on.
    pub has_flags: bool,
}

/// The cores that set a flag, and those that it then reaches.
pub struct Parties {
    pub setters: Vec<usize>,
    pub waiters: Vec<usize>,
}

impl Parties {
    pub fn all_of(cores: Vec<usize>) -> Self {
        let waiters = cores.clone();
        Self {
            setters: cores,
            waiters,
        }
    }
}

impl Roster {
    pub fn new(kernel: KernelType, blocks: u32) -> Self {
        let (cubes, vectors) = kernel.cores();
        Self {
            blocks: blocks as usize,
            cubes,
            vectors,
            has_flags: kernel != KernelType::AiCore,
        }
    }

    pub fn per_block(self) -> usize {
        self.cubes + self.vectors
    }

    pub fn len(self) -> usize {
        self.blocks * self.per_block()
    }

    pub fn is_mixed(self) -> bool {
        self.cubes > 0 && self.vectors > 0
    }

    pub fn block(self, core: usize) -> usize {
        core / self.per_block()
    }

    pub fn cores_of(self, block: usize) -> Range<usize> {
        block * self.per_block()..(block + 1) * self.per_block()
    }

    /// The cores that have this one's place in their blocks.
    pub fn like(self, core: usize) -> StepBy<Range<usize>> {
        (core % self.per_block()..self.len()).step_by(self.per_block())
    }

    /// Its type, which of its block's cores of that type it is, and how many those are.
    pub fn place(self, core: usize) -> (CoreType, usize, usize) {
        match (core % self.per_block()).checked_sub(self.cubes) {
            Some(index) => (CoreType::Vector, index, self.vectors),
            None => (CoreType::Cube, 0, 1),
        }
    }

    /// Those of `cores` that have this type.
    pub fn among(self, cores: Range<usize>, core_type: CoreType) -> Vec<usize> {
        let is_it = |&core: &usize| self.place(core).0 == core_type;
        cores.filter(is_it).collect()
    }

    /// `None` if the kernel or the setter has no such flag.
    pub fn parties(self, setter: usize, reach: Reach) -> Option<Parties> {
        let (own, block) = (self.place(setter).0, self.cores_of(self.block(setter)));
        let other = match own {
            CoreType::Vector => CoreType::Cube,
            CoreType::Cube => CoreType::Vector,
        };
        match reach {
            Reach::Peers => Some(Parties::all_of(self.among(0..self.len(), own))),
            _ if !self.is_mixed() => None,
            Reach::Vectors if own == CoreType::Cube => None,
            Reach::Vectors => Some(Parties::all_of(self.among(block, own))),
            Reach::Across => Some(Parties {
                setters: self.among(block.clone(), own),
                waiters: self.among(block, other),
            }),
        }
    }

    /// What goes before the word "block" to name a core.
    pub fn role(self, core: usize) -> String {
        match self.place(core) {
            _ if !self.is_mixed() => String::new(),
            (CoreType::Cube, ..) => "the cube core of ".into(),
            (_, _, 1) => "the vector core of ".into(),
            (_, index, _) => format!("vector core {index} of "),
        }
    }

    pub fn name(self, core: usize) -> String {
        format!("{}block {}", self.role(core), self.block(core))
    }
}
