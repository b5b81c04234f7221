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

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn a_fork_runs_on_as_many_threads_as_there_are_cores() {
        let (pool, all_here) = (Pool::new(3), Barrier::new(3));
        std::thread::scope(|scope| {
            scope.spawn(|| pool.work());
            scope.spawn(|| pool.work());
            pool.for_each(3, &|_| {
                all_here.wait();
            });
            pool.close();
        });
    }

    #[test]
    fn nested_forks_visit_each_index_once() {
        let visits: Vec<_> = (0..900).map(|_| AtomicUsize::new(0)).collect();
        for_each(30, |outer| {
            for_each(30, |inner| {
                visits[outer * 30 + inner].fetch_add(1, Relaxed);
            });
        });
        assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
    }

    #[test]
    fn a_panic_reaches_the_caller_after_the_other_indices() {
        let ran = AtomicUsize::new(0);
        let unwound = std::panic::catch_unwind(|| {
            for_each(100, |index| match index {
                7 => std::panic::resume_unwind(Box::new(index)),
                _ => drop(ran.fetch_add(1, Relaxed)),
            });
        });
        assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&7usize));
        assert_eq!(ran.load(Relaxed), 99);
    }
}
