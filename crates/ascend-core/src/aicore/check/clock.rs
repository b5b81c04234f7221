//! What one core of a cooperative launch knows to have ended on all of them.

use super::super::UNITS;
use super::super::Unit;

/// For each pipe of each core, the time up to which its accesses have ended. A core's times are those
/// of its own [`Order`](super::super::order::Order).
#[derive(Clone)]
pub struct Clock(Box<[[u64; UNITS]]>);

impl Clock {
    pub fn new(cores: usize) -> Self {
        Self(vec![[0; UNITS]; cores].into())
    }

    pub fn of(&self, core: usize) -> [u64; UNITS] {
        self.0[core]
    }

    pub fn has_seen(&self, core: usize, unit: Unit, time: u64) -> bool {
        time <= self.0[core][unit as usize]
    }

    pub fn with(mut self, core: usize, times: [u64; UNITS]) -> Self {
        self.0[core] = times;
        self
    }

    pub fn join(&mut self, other: &Self) {
        let pairs = self.0.as_flattened_mut().iter_mut();
        for (time, other) in pairs.zip(other.0.as_flattened()) {
            *time = (*other).max(*time);
        }
    }
}
