//! Vector clocks.

/// For each lane, a number of its work; 0 is none.
#[derive(Clone, Default)]
pub(super) struct Clock(Vec<u64>);

impl Clock {
    pub(super) fn get(&self, lane: usize) -> u64 {
        self.0.get(lane).copied().unwrap_or(0)
    }

    /// The lanes that have a number, with it.
    pub(super) fn entries(&self) -> impl Iterator<Item = (usize, u64)> {
        let all = self.0.iter().copied().enumerate();
        all.filter(|(_, number)| *number > 0)
    }

    /// Takes in the work of `lane` up to `number`, and the clock that it had there.
    pub(super) fn join(&mut self, lane: usize, number: u64, theirs: &Clock) {
        let len = self.0.len().max(theirs.0.len()).max(lane + 1);
        self.0.resize(len, 0);
        for (lane, number) in theirs.entries().chain([(lane, number)]) {
            self.0[lane] = self.0[lane].max(number);
        }
    }
}
