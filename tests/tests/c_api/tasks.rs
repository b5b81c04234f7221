//! Task types, the ring, timeouts and failure modes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use ascend_core::{Chip, Context, Fault, Kernel, Plant, Task, TaskKind, Unit};

use crate::*;

struct Idle(Unit);

impl Kernel for Idle {
    fn name(&self) -> &str {
        "idle"
    }

    fn unit(&self) -> Unit {
        self.0
    }

    fn run(&self, _: &'static Chip, _: u32, _: &[u8], _: &AtomicBool) -> Result<(), Fault> {
        Ok(())
    }
}

#[test]
fn each_unit_has_its_own_type_of_task_and_its_own_fault() {
    let device = Device::get(set_up().0).unwrap();
    let stream = Context::current().unwrap().default_stream().unwrap();
    for (unit, kind, code) in [
        (Unit::AiCore, TaskKind::AiCore, 507015),
        (Unit::VectorCore, TaskKind::VectorCore, 507035),
        (Unit::AiCpu, TaskKind::AiCpu, 507018),
    ] {
        device.set_profiling(true).unwrap();
        device.plant(Plant::Kernel, 1);
        stream
            .submit(Task::launch(&device, Arc::new(Idle(unit)), 1, &[7; 300]))
            .unwrap();
        assert_eq!(raw!(aclrtSynchronizeStream(null_mut())), code);
        assert_eq!(device.take_task_log().last().unwrap().kind, kind);
    }
}

#[test]
fn finished_tasks_are_reclaimed_though_the_host_never_comes_back() {
    let device = Device::create_private(DeviceConfig::default());
    let (stream, kernel) = (
        Context::new(&device).create_stream(0).unwrap(),
        Arc::new(Idle(Unit::AiCore)),
    );
    stream
        .submit(Task::launch(&device, kernel.clone(), 1, &[]))
        .unwrap();
    while Arc::strong_count(&kernel) > 1 {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

#[test]
fn a_wait_for_a_value_takes_four_entries_of_the_ring() {
    let (id, stream) = set_up();
    let (device, value) = (Device::get(id).unwrap(), malloc(8));
    device.set_profiling(true).unwrap();
    let wait = || {
        assert_eq!(
            raw!(aclrtValueWait(
                value,
                u64::MAX,
                ACL_STREAM_WAIT_VALUE_AND,
                stream
            )),
            0
        )
    };
    (0..=2013 / 4).for_each(|_| wait());
    // Only the last found the ring full, and had to run the first.
    let log = device.take_task_log();
    assert_eq!(
        log.iter()
            .filter(|task| task.kind == TaskKind::ValueWait)
            .count(),
        1
    );
}

#[test]
fn timeouts_have_their_own_codes() {
    let (_, stream) = set_up();
    let notify = made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0)));
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    assert_eq!(
        [
            raw!(aclrtWaitAndResetNotify(notify, stream, 1)),
            raw!(aclrtRecordEvent(event, stream))
        ],
        [0; 2]
    );
    assert_eq!(raw!(aclrtSynchronizeStreamWithTimeout(stream, 0)), 107000);
    assert_eq!(raw!(aclrtSynchronizeStreamWithTimeout(stream, 1)), 507046);
    assert_eq!(raw!(aclrtSynchronizeEventWithTimeout(event, 1)), 507047);
    assert_eq!(raw!(aclrtSynchronizeStream(stream)), 107019);
    assert_eq!(raw!(aclrtEventElapsedTime(&mut 0.0, event, event)), 107006);
}

#[test]
fn a_failure_mode_is_set_once() {
    let (_, stream) = set_up();
    assert_eq!(
        [0; 2].map(|_| raw!(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE))),
        [0, 107000]
    );
}

#[test]
fn a_callback_runs_on_another_thread_where_calls_are_refused() {
    static CODE: AtomicI32 = AtomicI32::new(0);
    extern "C" fn allocate(context: *mut c_void) {
        raw!(aclrtSetCurrentContext(context));
        CODE.store(raw!(aclrtMalloc(&mut null_mut(), 4, 0)), Relaxed);
    }
    let (_, stream) = set_up();
    let context = made(null_mut(), |out| raw!(aclrtGetCurrentContext(out)));
    assert_eq!(
        [
            raw!(aclrtLaunchHostFunc(stream, Some(allocate), context)),
            raw!(aclrtSynchronizeStream(stream))
        ],
        [0; 2]
    );
    assert_eq!(CODE.load(Relaxed), 107000);
}
