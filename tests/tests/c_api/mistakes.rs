//! What the mock reports to raw callers.

use ascend_core::aicore::Block;
use ascend_core::aicore::KernelType;
use ascend_sys::mock::ascendMockRegisterKernel;

use crate::*;

pub fn stream() -> aclrtStream {
    made(null_mut(), |out| raw!(aclrtCreateStream(out)))
}

pub fn copy(to: *mut c_void, from: *mut c_void, stream: aclrtStream) -> aclError {
    raw!(aclrtMemcpyAsync(
        to,
        4,
        from,
        4,
        ACL_MEMCPY_DEVICE_TO_DEVICE,
        stream
    ))
}

/// Launches a kernel that takes one pointer, and does nothing.
pub fn launch(mut pointer: *mut c_void, stream: aclrtStream) -> aclError {
    extern "C" fn nothing(_: &Block) {}
    // SAFETY: the name has this length, and the kernel does nothing.
    let kernel =
        unsafe { ascendMockRegisterKernel("k".as_ptr(), 1, nothing, KernelType::AivOnly, false) };
    let (arguments, none) = ((&raw mut pointer).cast(), null_mut());
    raw!(aclrtLaunchKernelWithHostArgs(
        kernel,
        1,
        stream,
        none,
        arguments,
        8,
        null_mut(),
        0
    ))
}

#[test]
fn freed_memory_is_refused_by_each_kind_of_task() {
    let (_, stream) = set_up();
    let (live, freed, mut host) = (malloc(4), malloc(1 << 18), [0u8; 4]);
    raw!(aclrtFree(freed));
    assert_report(fill(freed, 0, stream), "use after free");
    assert_report(copy(live, freed, stream), "use after free");
    assert_report(
        launch(freed.wrapping_byte_add(64), stream),
        "use after free",
    );
    let host = host.as_mut_ptr().cast();
    assert_report(
        raw!(aclrtMemcpy(host, 4, freed, 4, ACL_MEMCPY_DEVICE_TO_HOST)),
        "use after free",
    );
}

#[test]
fn a_workspace_that_is_freed_after_its_launch_is_queued_is_a_fault() {
    let (_, stream) = set_up();
    let workspace = malloc(64);
    assert_eq!(
        [launch(workspace, stream), raw!(aclrtFree(workspace))],
        [0; 2]
    );
    assert_report(
        raw!(aclrtSynchronizeStream(stream)),
        "was freed while task 0 of stream 1",
    );
}

#[test]
fn so_is_a_free_that_got_away_with_it_but_not_one_after_a_synchronise() {
    let device = Device::create_private(DeviceConfig::default());
    raw!(aclrtSetDevice(device.id()));
    let (stream, [early, late]) = (stream(), [malloc(4), malloc(4)]);
    fill(early, 1, stream);
    std::thread::sleep(std::time::Duration::from_millis(20));
    raw!(aclrtFree(early));
    assert_report(raw!(aclrtSynchronizeStream(stream)), "was freed while");
    let synchronize = || raw!(aclrtSynchronizeStream(stream));
    assert_eq!(
        [
            fill(late, 1, stream),
            synchronize(),
            raw!(aclrtFree(late)),
            synchronize()
        ],
        [0; 4]
    );
}

#[test]
fn two_streams_that_share_memory_with_no_order_are_a_race() {
    let ((_, first), second) = (set_up(), stream());
    let (shared, other) = (malloc(4), malloc(4));
    let pairs: [&dyn Fn(); 3] = [
        &|| _ = (fill(shared, 1, first), copy(other, shared, second)),
        &|| _ = (copy(other, shared, first), fill(shared, 1, second)),
        &|| _ = (fill(shared, 1, first), launch(shared, second)),
    ];
    for queue_both in pairs {
        queue_both();
        assert_eq!(raw!(aclrtSynchronizeStream(first)), 0);
        assert_report(raw!(aclrtSynchronizeStream(second)), "of stream 1");
    }
}

#[test]
fn a_stream_that_is_gone_races_only_with_tasks_queued_before_it_went() {
    let ((_, second), shared) = (set_up(), malloc(4));
    for is_early in [false, true] {
        let first = stream();
        assert_eq!(fill(shared, 1, first), 0);
        if is_early {
            assert_eq!(fill(shared, 2, second), 0);
        }
        assert_eq!(raw!(aclrtSynchronizeStream(first)), 0);
        assert_eq!(raw!(aclrtDestroyStream(first)), 0);
        assert_eq!(fill(shared, 3, second), 0);
        match is_early {
            true => assert_report(raw!(aclrtSynchronizeStream(second)), "race"),
            false => assert_eq!(raw!(aclrtSynchronizeStream(second)), 0),
        }
    }
}

#[test]
fn an_event_a_notify_a_value_or_the_host_is_order_enough() {
    let ((_, first), second) = (set_up(), stream());
    let (shared, value) = (malloc(8), malloc(8));
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    let notify = made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0)));
    let orders: [&dyn Fn() -> [aclError; 2]; 5] = [
        &|| {
            [
                raw!(aclrtRecordEvent(event, first)),
                raw!(aclrtStreamWaitEvent(second, event)),
            ]
        },
        &|| {
            [
                raw!(aclrtRecordEvent(event, first)),
                raw!(aclrtSynchronizeEvent(event)),
            ]
        },
        &|| {
            [
                raw!(aclrtWaitAndResetNotify(notify, second, 0)),
                raw!(aclrtRecordNotify(notify, first)),
            ]
        },
        &|| {
            [
                raw!(aclrtValueWait(value, 7, ACL_STREAM_WAIT_VALUE_EQ, second)),
                raw!(aclrtValueWrite(value, 7, 0, first)),
            ]
        },
        &|| [raw!(aclrtSynchronizeStream(first)), 0],
    ];
    for order in orders {
        assert_eq!(
            (fill(shared, 1, first), order(), fill(shared, 2, second)),
            (0, [0; 2], 0)
        );
        assert_eq!(raw!(aclrtSynchronizeDevice()), 0, "{:?}", message());
    }
    // Nor are two parts of one allocation a race.
    assert_eq!(
        [
            fill(shared, 1, first),
            fill(shared.wrapping_byte_add(4), 2, second)
        ],
        [0; 2]
    );
    assert_eq!(raw!(aclrtSynchronizeDevice()), 0);
}

#[test]
fn a_reset_lists_what_was_never_freed() {
    let (id, _stream) = set_up();
    malloc(32);
    made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0)));
    assert_eq!(raw!(aclrtResetDevice(id)), 0);
    let leaks = Device::get(id).unwrap().leaks().unwrap();
    assert_eq!(
        leaks,
        "never freed: 64 bytes of device memory, 1 streams, 1 notifies"
    );
}

#[test]
fn a_notify_that_is_destroyed_under_its_waiter_is_a_fault() {
    let (_, stream) = set_up();
    let notify = made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0)));
    assert_eq!(
        [
            raw!(aclrtWaitAndResetNotify(notify, stream, 0)),
            raw!(aclrtDestroyNotify(notify))
        ],
        [0; 2]
    );
    assert_report(raw!(aclrtSynchronizeStream(stream)), "destroyed while");
}

#[test]
fn a_wait_for_an_event_whose_stream_was_aborted_is_a_fault_and_no_hang() {
    let ((_, first), second) = (set_up(), stream());
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    let codes = [
        raw!(aclrtRecordEvent(event, first)),
        raw!(aclrtStreamWaitEvent(second, event)),
        raw!(aclrtStreamAbort(first)),
    ];
    assert_eq!(codes, [0; 3]);
    assert_report(raw!(aclrtSynchronizeStream(second)), "wait for it for ever");
}
