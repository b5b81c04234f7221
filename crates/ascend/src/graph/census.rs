//! Which graphs hold a device's streams.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::panic::Location;
use std::sync::Arc;

use ascend_sys::ACL_ERROR_RT_NO_STREAM_RESOURCE;

use crate::sync::{Mutex, lock};
use crate::{Device, Error};

/// An error names this many of the lines that made graphs.
const MAX_LINES: usize = 5;

/// For each line that has made graphs, a token that each of those holds.
#[derive(Default)]
pub(crate) struct Census(Mutex<BTreeMap<&'static Location<'static>, Arc<()>>>);

impl Census {
    /// Counts a graph, for as long as the result lives.
    pub(super) fn count(&self, made_at: &'static Location<'static>) -> Arc<()> {
        lock(&self.0).entry(made_at).or_default().clone()
    }
}

impl Device {
    /// If `error` says that the streams have run out, adds the limit and the graphs that hold them.
    #[cold]
    pub(crate) fn explain_lack_of_streams(&self, mut error: Error) -> Error {
        let Error::Cann {
            code: ACL_ERROR_RT_NO_STREAM_RESOURCE,
            message,
            ..
        } = &mut error
        else {
            return error;
        };
        let census = lock(&self.0.graphs.0);
        let counts = census
            .iter()
            .map(|(at, it)| (Arc::strong_count(it) - 1, at));
        let mut lines: Vec<_> = counts.filter(|(count, _)| *count > 0).collect();
        lines.sort_by_key(|(count, _)| Reverse(*count));
        if let Some(chip) = self.chip() {
            let _ = write!(
                message,
                "\n  the {} has {} streams",
                chip.model(),
                chip.max_streams
            );
        }
        if !lines.is_empty() {
            let all: usize = lines.iter().map(|(count, _)| count).sum();
            let _ = write!(
                message,
                "\n  {all} graphs hold one or more each; drop some, or keep one and change it with `Graph::update`"
            );
        }
        for (count, at) in lines.iter().take(MAX_LINES) {
            let _ = write!(message, "\n  {count} of them were made at {at}");
        }
        error
    }
}
