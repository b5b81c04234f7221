//! The runtime rows: what it costs to launch, to wait, to copy and to allocate.

mod launch;
mod memory;
mod overhead;

use crate::Row;
pub use memory::memcpy_on_all_cores;

pub const ROWS: &[Row] = &[
    Row {
        name: "launch",
        target: 10.0,
        measure: launch::queued,
    },
    Row {
        name: "launch_sync",
        target: 40.0,
        measure: launch::synchronised,
    },
    Row {
        name: "launch_idle",
        target: 2.0,
        measure: launch::after_idling,
    },
    Row {
        name: "event_hop",
        target: 5.0,
        measure: launch::event_hop,
    },
    Row {
        name: "copy_4k",
        target: 3.0,
        measure: memory::copy_4k,
    },
    Row {
        name: "alloc_4k",
        target: 10.0,
        measure: || memory::alloc(4 << 10, 2000),
    },
    Row {
        name: "alloc_64m",
        target: 5.0,
        measure: || memory::alloc(64 << 20, 2),
    },
    Row {
        name: "copy_64m",
        target: 0.9,
        measure: memory::copy_64m,
    },
    Row {
        name: "graph_replay",
        target: 60.0,
        measure: launch::graph_replay,
    },
    Row {
        name: "launch_added",
        target: 1.0,
        measure: overhead::launch,
    },
];
