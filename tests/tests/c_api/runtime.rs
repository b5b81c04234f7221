//! Contexts, streams, events and memory.

use crate::*;

#[test]
fn a_second_init_has_its_own_code() {
    raw!(aclInit(std::ptr::null()));
    assert_eq!(raw!(aclInit(std::ptr::null())), 100002);
}

#[test]
fn a_new_thread_has_no_context() {
    let stream = set_up().1.expose_provenance();
    let record = move || {
        let stream = std::ptr::with_exposed_provenance_mut(stream);
        (
            raw!(aclrtCreateStream(&mut null_mut())),
            raw!(aclrtDestroyStream(stream)),
        )
    };
    assert_eq!(std::thread::spawn(record).join().unwrap(), (107002, 107002));
}

#[test]
fn a_stream_of_another_context_is_refused() {
    let (device, stream) = set_up();
    let memory = malloc(4);
    let context = made(null_mut(), |out| raw!(aclrtCreateContext(out, device)));
    assert_eq!(fill(memory, 1, stream), 107003);
    assert_eq!(raw!(aclrtDestroyStream(stream)), 107003);
    assert_eq!(raw!(aclrtDestroyContext(context)), ACL_SUCCESS);
    assert_eq!(raw!(aclrtSetCurrentContext(context)), 107002);
}

#[test]
fn the_last_reset_ends_the_default_context_and_frees_its_memory() {
    let (device, _) = set_up();
    malloc(600 << 10);
    let codes = [
        raw!(aclrtSetDevice(device)),
        raw!(aclrtResetDevice(device)),
        raw!(aclrtSynchronizeDevice()),
        raw!(aclrtResetDevice(device)),
        raw!(aclrtSynchronizeDevice()),
        raw!(aclrtSetDevice(device)),
    ];
    assert_eq!(codes, [0, 0, 0, 0, 107002, 0]);
    malloc(600 << 10);
}

#[test]
fn private_devices_are_not_counted() {
    set_up();
    assert_eq!(made(0, |count| raw!(aclrtGetDeviceCount(count))), 8);
    assert_eq!(raw!(aclrtSetDevice(8)), 107001);
}

#[test]
fn allocation_follows_canns_rules() {
    set_up();
    assert_eq!(raw!(aclrtMalloc(&mut null_mut(), 0, 0)), 107000);
    assert_eq!(raw!(aclrtMalloc(&mut null_mut(), 1 << 20, 0)), 207001);
    assert_eq!(raw!(aclrtFree(null_mut())), 107000);
    let memory = malloc(33);
    assert_eq!(memory.addr() % 64, 0);
    let sizes = made((0, 0), |(free, total)| {
        raw!(aclrtGetMemInfo(ACL_HBM_MEM, free, total))
    });
    assert_eq!(sizes, ((1 << 20) - 96, 1 << 20));
    assert_eq!(
        [0; 2].map(|_| raw!(aclrtFree(memory.wrapping_byte_add(1)))),
        [107000; 2]
    );
    assert_eq!(raw!(aclrtFreeHost(memory)), 107000);
}

#[test]
fn a_free_does_not_wait_and_the_fault_surfaces_once() {
    let (_, stream) = set_up();
    let (freed, kept) = (malloc(4), malloc(4));
    assert_eq!(
        [
            fill(freed, 1, stream),
            fill(kept, 2, stream),
            raw!(aclrtFree(freed))
        ],
        [0; 3]
    );
    assert_eq!(raw!(aclrtSynchronizeStream(stream)), ACL_ERROR_RT_SYS_DMA);
    assert!(message().unwrap().contains("was freed while"));
    assert_eq!(message(), None);
    assert_eq!(raw!(aclrtSynchronizeStream(stream)), ACL_SUCCESS);
    assert_eq!(read(kept), [2; 4]);
}

#[test]
fn a_blocking_copy_is_not_ordered_against_a_stream() {
    let (_, stream) = set_up();
    let memory = malloc(4);
    fill(memory, 9, stream);
    assert_ne!(read(memory), [9; 4]);
    raw!(aclrtSynchronizeStream(stream));
    assert_eq!(read(memory), [9; 4]);
}

#[test]
fn a_queued_copy_blocks_for_pageable_memory_but_not_for_pinned() {
    let (_, stream) = set_up();
    let (memory, mut pageable) = (malloc(4), [0u8; 4]);
    let pinned = made(null_mut(), |out| raw!(aclrtMallocHost(out, 4)));
    let download = |to| {
        raw!(aclrtMemcpyAsync(
            to,
            4,
            memory,
            4,
            ACL_MEMCPY_DEVICE_TO_HOST,
            stream
        ))
    };
    assert_eq!([fill(memory, 9, stream), download(pinned)], [0; 2]);
    assert_ne!(read(pinned), [9; 4]);
    assert_eq!(download(pageable.as_mut_ptr().cast()), ACL_SUCCESS);
    assert_eq!([read(pinned), pageable], [[9; 4]; 2]);
}

#[test]
fn a_copy_outside_its_memory_or_against_its_kind_is_refused() {
    let (_, stream) = set_up();
    let (small, large) = (malloc(4), malloc(64));
    let pinned = made(null_mut(), |out| raw!(aclrtMallocHost(out, 64)));
    let copy =
        |to, max, from, count, kind| raw!(aclrtMemcpyAsync(to, max, from, count, kind, stream));
    assert_eq!(
        copy(small, 64, large, 8, ACL_MEMCPY_DEVICE_TO_DEVICE),
        107000
    );
    assert!(message().unwrap().contains("allocation of 4 bytes"));
    assert_eq!(copy(large, 4, pinned, 8, ACL_MEMCPY_HOST_TO_DEVICE), 107000);
    assert_eq!(
        copy(large, 64, pinned, 8, ACL_MEMCPY_DEVICE_TO_HOST),
        107000
    );
    assert_eq!(
        copy(large, 64, large.wrapping_byte_add(4), 8, ACL_MEMCPY_DEFAULT),
        107000
    );
    assert_eq!(
        copy(
            pinned,
            8,
            pinned.wrapping_byte_add(8),
            8,
            ACL_MEMCPY_HOST_TO_HOST
        ),
        207000
    );
}

#[test]
fn a_wait_binds_to_the_latest_record_and_ignores_later_ones() {
    let (_, first) = set_up();
    let memory = malloc(4);
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    let status = || made(9, |out| raw!(aclrtQueryEventStatus(event, out)));
    assert_eq!(status(), ACL_EVENT_RECORDED_STATUS_COMPLETE);
    let codes = [
        fill(memory, 1, first),
        raw!(aclrtRecordEvent(event, first)),
        raw!(aclrtStreamWaitEvent(null_mut(), event)),
        fill(memory, 2, first),
        raw!(aclrtRecordEvent(event, first)),
        raw!(aclrtSynchronizeStream(null_mut())),
    ];
    assert_eq!((codes, read(memory)), ([0; 6], [1; 4]));
    assert_eq!(status(), ACL_EVENT_RECORDED_STATUS_NOT_READY);
    assert_eq!(raw!(aclrtDestroyEvent(event)), ACL_SUCCESS);
}

#[test]
fn a_stream_cannot_wait_for_an_event_without_the_flag_or_of_another_device() {
    let (_, stream) = set_up();
    let create = |flag| {
        made(null_mut(), |out| {
            raw!(aclrtCreateEventExWithFlag(out, flag))
        })
    };
    let (unflagged, flagged) = (create(0x2), create(ACL_EVENT_SYNC));
    assert_eq!(raw!(aclrtStreamWaitEvent(stream, unflagged)), 207000);
    let (_, elsewhere) = set_up();
    assert_eq!(raw!(aclrtStreamWaitEvent(elsewhere, flagged)), 107000);
}

#[test]
fn the_safe_api_leaves_a_raw_callers_context_current() {
    let (_, stream) = set_up();
    let safe = ascend::Device::mock().unwrap().stream().unwrap();
    assert_eq!(safe.download(&safe.upload(&[1]).unwrap()).unwrap(), [1]);
    drop(safe);
    assert_eq!(fill(malloc(4), 0, stream), ACL_SUCCESS);
}
