//! The hazard tracker, with several host threads at once.

use std::cell::Cell;
use std::sync::Arc;

use loom::thread::spawn;

use crate::driver::{ABORT, RawStream, SEEN, Tasks};
use crate::hazard::Mode::{self, Overwrite, Read, Update};
use crate::hazard::{Access, Hold, Lane, Patience, Tracker, Usage};
use crate::{Error, Result, model};

/// Three streams and three buffers.
struct Device {
    tracker: Tracker,
    lanes: [Arc<Lane>; 3],
    buffers: [Usage; 3],
}

/// The task that fails.
const BAD: Tasks = 1 << 31;
/// The task that waits at a gate.
const HELD: Tasks = 1 << 30;

impl Device {
    fn new() -> Arc<Self> {
        let tracker = Tracker::default();
        Arc::new(Self {
            lanes: [0; 3].map(|_| tracker.open(RawStream::default())),
            buffers: [0; 3].map(|_| Usage::new("model".into())),
            tracker,
        })
    }

    fn access(&self, (buffer, mode): (usize, Mode)) -> Access<'_> {
        let usage = &self.buffers[buffer];
        Access { usage, mode }
    }

    /// Queues `task`, and gives the tasks that it is sure to follow.
    fn run(&self, lane: usize, task: Tasks, uses: &[(usize, Mode)]) -> Result<Tasks> {
        let mut before = 0;
        let hold = (task == HELD).then_some(Hold::Gate);
        self.tracker.submit(
            &self.lanes[lane],
            uses.iter().map(|&it| self.access(it)),
            hold,
            |stream| {
                before = stream.run(task, task == BAD);
                Ok(())
            },
        )?;
        Ok(before)
    }

    fn read_back(&self, buffer: usize) -> Result<()> {
        self.tracker.wait_on_host(self.access((buffer, Read)))
    }

    /// Runs two host threads side by side.
    fn race<A: 'static, B>(self: &Arc<Self>, a: fn(&Self) -> A, b: fn(&Self) -> B) -> (A, B) {
        let device = self.clone();
        let a = spawn(move || a(&device));
        let b = b(self);
        (a.join().unwrap(), b)
    }
}

#[test]
fn two_readers_follow_the_write_and_the_next_write_follows_both() {
    model(2, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        let (a, b) = device.race(|d| d.run(1, 2, &[(0, Read)]), |d| d.run(2, 4, &[(0, Read)]));
        assert_eq!((a.unwrap(), b.unwrap()), (1, 1));
        assert_eq!(device.run(0, 8, &[(0, Overwrite)]).unwrap(), 7);
    });
}

#[test]
fn writers_of_two_parts_are_both_remembered() {
    model(2, || {
        let device = Device::new();
        let (a, b) = device.race(
            |d| d.run(0, 1, &[(0, Update)]),
            |d| d.run(1, 2, &[(0, Update)]),
        );
        a.and(b).unwrap();
        assert_eq!(device.run(2, 4, &[(0, Read)]).unwrap(), 3);
    });
}

#[test]
fn streams_that_need_each_other_at_once_do_not_deadlock() {
    model(3, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        device.run(1, 2, &[(1, Overwrite)]).unwrap();
        let (a, b) = device.race(|d| d.run(0, 4, &[(1, Read)]), |d| d.run(1, 8, &[(0, Read)]));
        assert_eq!((a.unwrap() & 3, b.unwrap() & 3), (3, 3));
    });
}

#[test]
fn a_block_is_in_use_until_the_host_has_waited_for_all_its_readers() {
    model(2, || {
        let device = Device::new();
        let (a, b) = device.race(|d| d.run(0, 1, &[(0, Read)]), |d| d.run(1, 2, &[(0, Read)]));
        let block = &device.buffers[0];
        a.and(b).and(block.poll()).unwrap();
        assert!(!block.is_idle(Some(&device.lanes[0])) && !device.lanes[1].is_idle().unwrap());
        device.tracker.wait_until_unused(block).unwrap();
        assert!(block.is_idle(None));
        assert_eq!(SEEN.with(Cell::get), 3);
        assert_eq!(&*block.owner, "model");
    });
}

#[test]
fn a_reader_follows_a_stream_that_ends_meanwhile_or_finds_it_finished() {
    model(3, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        let reopen = |d: &Device| {
            d.tracker
                .close(&d.lanes[0], Patience::Forever, || ())
                .unwrap();
            assert_eq!(SEEN.with(Cell::get), 1);
            d.tracker.open(RawStream::default());
        };
        let read = |d: &Device| {
            let follows = d.run(1, 2, &[(0, Read)]).unwrap() == 1;
            follows || d.buffers[0].is_idle(Some(&d.lanes[1]))
        };
        assert!(device.race(reopen, read).1);
    });
}

#[test]
fn a_fault_that_one_thread_collects_is_not_missed_by_another() {
    model(3, || {
        let device = Device::new();
        device.run(0, BAD, &[(0, Overwrite)]).unwrap();
        let (synchronized, read) = device.race(|d| d.tracker.synchronize_all(), |d| d.read_back(0));
        assert!(matches!(synchronized, Err(Error::Fault { .. })));
        assert!(matches!(read, Err(Error::Poisoned { .. })));
    });
}

#[test]
fn poison_outruns_work_that_is_queued_while_the_fault_is_found() {
    model(3, || {
        let device = Device::new();
        device.run(0, BAD, &[(0, Overwrite)]).unwrap();
        let derive = |d: &Device| {
            d.run(2, 1, &[(0, Read), (1, Overwrite)])?;
            d.run(1, 2, &[(1, Read), (2, Overwrite)])?;
            d.read_back(2)
        };
        let (_, derived) = device.race(|d| d.tracker.synchronize(&d.lanes[0]), derive);
        assert!(matches!(derived, Err(Error::Poisoned { .. })));
    });
}

#[test]
fn a_wait_for_an_event_carries_the_fault_before_it() {
    model(2, || {
        let device = Device::new();
        device.run(0, BAD, &[]).unwrap();
        let mark = device.tracker.record(&device.lanes[0], false).unwrap();
        device
            .tracker
            .wait(&device.lanes[1], &device.lanes[0], &mark)
            .unwrap();
        let (a, b) = device.race(
            |d| d.tracker.synchronize(&d.lanes[0]),
            |d| d.tracker.synchronize(&d.lanes[1]),
        );
        assert!(a.is_err() && b.is_err());
    });
}

#[test]
fn a_read_never_waits_for_a_gate_that_was_queued_after_the_write() {
    model(3, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        let (held, read) = device.race(
            |d| d.run(0, HELD, &[]),
            |d| {
                let before = d.run(1, 2, &[(0, Read), (1, Overwrite)])?;
                d.read_back(1).map(|()| before | SEEN.with(Cell::get))
            },
        );
        assert_eq!((held.unwrap(), read.unwrap()), (1, 3));
    });
}

#[test]
fn a_stream_that_waits_for_aborted_work_is_aborted_or_never_waits() {
    model(3, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        let abort = |d: &Device| {
            let mut count = 0;
            d.tracker
                .abort(&d.lanes[0], &mut |_| count += 1)
                .map(|()| count)
        };
        let (aborted, before) = device.race(abort, |d| d.run(1, 2, &[(0, Overwrite)]));
        assert!(aborted.unwrap() == 2 || before.unwrap() & 1 == 0);
    });
}

#[test]
fn a_future_that_asks_while_work_is_queued_gets_a_stream_to_itself() {
    model(3, || {
        let device = Device::new();
        device.run(0, BAD, &[]).unwrap();
        let (tracker, lane) = (&device.tracker, &device.lanes[0]);
        let checkpoint = lane.checkpoint();
        tracker.set_apart(lane, &checkpoint);
        let other = device.clone();
        let newer = spawn(move || other.run(0, 1, &[]));
        assert!(!tracker.verify(lane, &checkpoint, Patience::None).unwrap());
        newer.join().unwrap().unwrap();
        tracker
            .verify(lane, &checkpoint, Patience::Forever)
            .unwrap();
        assert_eq!(SEEN.with(Cell::get), BAD);
        assert!(lane.outcome_of(&checkpoint).is_err());
    });
}

#[test]
fn work_that_an_abort_has_dropped_never_passes_for_good() {
    model(3, || {
        let device = Device::new();
        device.run(0, 1, &[(0, Overwrite)]).unwrap();
        let (aborted, (read, seen)) = device.race(
            |d| d.tracker.abort(&d.lanes[0], &mut |_| ()),
            |d| (d.read_back(0), SEEN.with(Cell::get)),
        );
        assert!(aborted.is_ok() && (read.is_err() || seen & ABORT == 0));
    });
}
