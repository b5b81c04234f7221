//! The ring, and the sleep-and-wake protocol. A lost wake-up shows as a deadlock, and a task that
//! runs too early or twice at once as a race on a cell.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use loom::sync::mpsc::{Sender, channel};
use loom::thread::spawn;

use crate::model;
use crate::pool::Pool;
use crate::scheduler::{Blocker, Gate, Point, Queue, Work};
use crate::sync::{AtomicBool, Ordering, UnsafeCell};

thread_local! {
    /// The pool of the scenario that is running.
    static POOL: Cell<Option<&'static Pool>> = const { Cell::new(None) };
}

/// A list that only an order between its writers protects.
#[derive(Default)]
struct Log(UnsafeCell<Vec<u32>>);

// SAFETY: `loom` runs one thread at a time, and reports any access that is not ordered.
unsafe impl Sync for Log {}

impl Log {
    fn push(&self, number: u32) {
        // SAFETY: as above.
        self.0.with_mut(|list| unsafe { (*list).push(number) });
    }

    fn get(&self) -> Vec<u32> {
        // SAFETY: as above.
        self.0.with(|list| unsafe { (*list).clone() })
    }
}

enum Task {
    Write(u32),
    Wait(Point<Task>),
    Pass(Arc<Gate>, Arc<AtomicBool>),
    /// Tells a host thread that does not help.
    Signal(Sender<()>),
}

impl Work for Task {
    type Shared = Arc<Log>;

    fn execute(&self, log: &Arc<Log>, _: u64) -> Result<(), Blocker<Self>> {
        match self {
            Self::Write(number) => log.push(*number),
            Self::Wait(point) if !point.is_reached() => return Err(Blocker::Point(point.clone())),
            Self::Wait(_) => {}
            Self::Pass(gate, is_open) => {
                return gate
                    .unless(|| is_open.load(Ordering::Acquire))
                    .map_or(Ok(()), Err);
            }
            Self::Signal(host) => host.send(()).unwrap(),
        }
        Ok(())
    }
}

/// Queues a task as a stream does.
fn push(queue: &Arc<Queue<Task>>, task: Task) -> u64 {
    queue.submit(task, 1, |position| finish(queue, position))
}

fn finish(queue: &Arc<Queue<Task>>, position: u64) {
    while queue.head() < position {
        queue.help(position, Duration::MAX);
    }
}

/// Runs `host` beside `workers` threads, with two queues of this depth that write one log.
fn with_device(workers: usize, depth: usize, host: impl FnOnce(&[Arc<Queue<Task>>; 2], &Log)) {
    let (pool, log) = (
        &*Box::leak(Box::new(Pool::new(2))),
        Arc::new(Log::default()),
    );
    POOL.set(Some(pool));
    let queues = [0, 1].map(|_| {
        Arc::new(Queue::new(
            pool,
            depth,
            (workers > 0).then_some(0),
            log.clone(),
        ))
    });
    let workers: Vec<_> = (0..workers).map(|_| spawn(|| pool.work())).collect();
    host(&queues, &log);
    pool.close();
    workers
        .into_iter()
        .for_each(|worker| worker.join().unwrap());
    queues.iter().for_each(|queue| queue.reclaim());
}

/// Blocks until the queue has run all that it holds, without helping it.
fn watch(queue: &Arc<Queue<Task>>) {
    let (sender, receiver) = channel();
    push(queue, Task::Signal(sender));
    receiver.recv().unwrap();
}

fn wait_for(queue: &Arc<Queue<Task>>) -> Task {
    let (queue, position) = (queue.clone(), queue.end());
    Task::Wait(Point { queue, position })
}

#[test]
fn a_full_ring_wraps_and_keeps_its_order() {
    model(2, || {
        with_device(1, 2, |[queue, _], log| {
            let last = [1, 2, 3].map(|number| push(queue, Task::Write(number)))[2];
            finish(queue, last);
            assert_eq!(log.get(), [1, 2, 3]);
        });
    });
}

#[test]
fn two_hosts_share_a_ring_and_take_turns_to_run_it() {
    model(3, || {
        with_device(0, 1, |[queue, _], log| {
            let shared = queue.clone();
            let other = spawn(move || finish(&shared, push(&shared, Task::Write(1))));
            finish(queue, push(queue, Task::Write(1)));
            other.join().unwrap();
            assert_eq!(log.get(), [1, 1]);
        });
    });
}

#[test]
fn the_doorbell_reaches_a_worker_that_is_retiring_or_asleep() {
    model(3, || {
        with_device(1, 4, |[queue, _], log| {
            push(queue, Task::Write(1));
            watch(queue);
            assert_eq!(log.get(), [1]);
        });
    });
}

#[test]
fn what_a_helping_host_leaves_is_run_by_a_worker() {
    model(3, || {
        with_device(1, 4, |[queue, _], _| {
            let (sender, receiver) = channel();
            let first = push(queue, Task::Write(1));
            push(queue, Task::Signal(sender));
            finish(queue, first);
            receiver.recv().unwrap();
        });
    });
}

#[test]
fn a_stream_that_waits_is_woken_by_the_other() {
    for (workers, preemptions) in [(1, 3), (2, 2)] {
        model(preemptions, move || {
            with_device(workers, 4, |[first, second], log| {
                push(first, Task::Write(1));
                push(second, wait_for(first));
                watch(second);
                assert_eq!(log.get(), [1]);
            });
        });
    }
}

#[test]
fn a_host_runs_or_sleeps_through_a_wait_between_streams() {
    model(2, || {
        with_device(1, 4, |[first, second], log| {
            push(first, Task::Write(1));
            push(second, wait_for(first));
            finish(second, push(second, Task::Write(2)));
            assert_eq!(log.get(), [1, 2]);
        });
    });
}

#[test]
fn a_gate_that_opens_while_its_stream_parks_is_not_missed() {
    model(3, || {
        with_device(1, 4, |[queue, _], _| {
            let (gate, is_open) = (Gate::new(), Arc::new(AtomicBool::new(false)));
            push(queue, Task::Pass(gate.clone(), is_open.clone()));
            is_open.store(true, Ordering::Release);
            gate.turn(POOL.get().unwrap());
            watch(queue);
        });
    });
}

#[test]
fn looking_at_a_queue_or_prodding_it_strands_no_task() {
    model(2, || {
        with_device(1, 4, |[queue, _], log| {
            push(queue, Task::Write(1));
            queue.peek(|_, _| ());
            queue.prod();
            watch(queue);
            assert_eq!(log.get(), [1]);
        });
    });
}

#[test]
fn steps_move_a_queue_that_has_no_job() {
    model(1, || {
        with_device(0, 4, |[first, second], log| {
            push(first, Task::Write(1));
            push(second, wait_for(first));
            let steps = [second, first, second, second].map(|queue| queue.step().ok());
            assert_eq!(steps, [None, Some(true), Some(true), Some(false)]);
            assert_eq!(log.get(), [1]);
        });
    });
}

#[test]
fn a_fork_ends_only_after_its_helper() {
    model(4, || {
        let pool = &*Box::leak(Box::new(Pool::new(2)));
        let worker = spawn(|| pool.work());
        let logs: Vec<_> = (0..pool.cores()).map(|_| Log::default()).collect();
        for round in 0..2 {
            pool.for_each(logs.len(), &|index| logs[index].push(round));
        }
        assert!(logs.iter().all(|log| log.get() == [0, 1]));
        pool.close();
        worker.join().unwrap();
    });
}
