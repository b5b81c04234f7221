//! The one pool of threads that all mock devices share.
//!
//! It runs two kinds of work: jobs, which drain a stream, and forks, which spread one task over the
//! cores. A thread that waits for its fork takes no other work meanwhile, so a long kernel on one
//! stream never delays the end of a task on another.

mod fork;
mod workers;

use std::sync::{LazyLock, Once};

pub(crate) use workers::{Job, Pool};

static POOL: LazyLock<Pool> =
    LazyLock::new(|| Pool::new(std::thread::available_parallelism().map_or(1, usize::from)));

/// The shared pool. Its threads start on first use.
pub(crate) fn global() -> &'static Pool {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Two at least, so that streams run beside each other on any machine.
        for index in 0..threads().max(2) {
            // Should the system refuse a thread, the host runs the work that it waits for.
            let _ = std::thread::Builder::new()
                .name(format!("ascend-mock-{index}"))
                .spawn(|| POOL.work());
        }
    });
    &POOL
}

/// How many threads [`for_each`] can keep busy.
pub fn threads() -> usize {
    POOL.cores()
}

/// Calls `body` with each index below `count`, on this thread and on any that are free, and returns
/// when all calls have. Indices are handed out in order, one at a time, so each should be worth a
/// microsecond or more. A panic in `body` is resumed here.
pub fn for_each(count: usize, body: impl Fn(usize) + Sync) {
    if count <= 1 {
        return (0..count).for_each(body);
    }
    global().for_each(count, &body);
}
