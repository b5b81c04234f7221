//! Raw calls that span devices.

use std::time::Duration;

use crate::*;

/// Two devices of one machine, each with a stream and four bytes. The second is current.
fn pair() -> [(i32, aclrtStream, *mut c_void); 2] {
    let next = Device::private_machine(DeviceConfig {
        order: Order::OnDemand,
        rank_timeout: Duration::from_millis(20),
        ..Default::default()
    });
    [next().id(), next().id()].map(|id| {
        assert_eq!(raw!(aclrtSetDevice(id)), ACL_SUCCESS);
        let stream = made(null_mut(), |out| raw!(aclrtCreateStream(out)));
        (id, stream, malloc(4))
    })
}

#[test]
fn a_stream_cannot_wait_for_another_devices_event() {
    let [(a, first, _), (_, second, _)] = pair();
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    assert_eq!(raw!(aclrtRecordEvent(event, second)), ACL_SUCCESS);
    raw!(aclrtSetDevice(a));
    assert_report(raw!(aclrtStreamWaitEvent(first, event)), "by a notify");
}

#[test]
fn another_device_can_record_a_notify_once_it_is_exported_and_reachable() {
    let [(a, first, _), (b, second, _)] = pair();
    let (notify, mut key) = (
        made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0))),
        [0; 65],
    );
    assert_eq!(
        raw!(aclrtWaitAndResetNotify(notify, second, 0)),
        ACL_SUCCESS
    );
    raw!(aclrtSetDevice(a));
    assert_report(raw!(aclrtRecordNotify(notify, first)), "not exported");
    assert_eq!(
        raw!(aclrtNotifyGetExportKey(notify, key.as_mut_ptr(), 65, 0)),
        ACL_SUCCESS
    );
    assert_report(raw!(aclrtRecordNotify(notify, first)), "peer access");
    assert_eq!(raw!(aclrtDeviceEnablePeerAccess(b, 0)), ACL_SUCCESS);
    assert_report(
        raw!(aclrtWaitAndResetNotify(notify, first, 0)),
        "only a stream of the device",
    );
    assert_eq!(raw!(aclrtRecordNotify(notify, first)), ACL_SUCCESS);
    assert_eq!(raw!(aclrtSynchronizeStream(second)), ACL_SUCCESS);
}

#[test]
fn a_copy_between_devices_needs_peer_access_and_an_order() {
    let [(a, first, x), (b, second, y)] = pair();
    let kind = ACL_MEMCPY_DEVICE_TO_DEVICE;
    let copy = || raw!(aclrtMemcpyAsync(y, 4, x, 4, kind, second));
    assert_report(copy(), "peer access");
    assert_report(raw!(aclrtMemcpy(y, 4, x, 4, kind)), "peer access");
    assert_eq!(raw!(aclrtDeviceEnablePeerAccess(a, 0)), ACL_SUCCESS);
    raw!(aclrtSetDevice(a));
    assert_report(
        raw!(aclrtMemcpyAsync(y, 4, x, 4, kind, first)),
        "peer access",
    );
    fill(x, 7, first);
    raw!(aclrtSetDevice(b));
    assert_eq!(copy(), ACL_SUCCESS);
    assert_eq!(raw!(aclrtSynchronizeStream(second)), ACL_SUCCESS);
    assert_report(raw!(aclrtSynchronizeStream(first)), "race");
    assert_eq!(raw!(aclrtDeviceDisablePeerAccess(a)), ACL_SUCCESS);
    assert_report(copy(), "peer access");
}

#[test]
fn hccl_refuses_foreign_memory_and_its_first_call_blocks_for_the_other_ranks() {
    let [(a, first, x), (b, second, y)] = pair();
    let comms = made([null_mut(); 2], |out| {
        raw!(HcclCommInitAll(2, [a, b].as_mut_ptr(), out.as_mut_ptr()))
    });
    let (int, sum) = (HCCL_DATA_TYPE_INT32, HCCL_REDUCE_SUM);
    let reduce =
        |data, count, stream| raw!(HcclAllReduce(data, data, count, int, sum, comms[1], stream));
    assert_eq!(reduce(y, 1, null_mut()), HCCL_E_PTR);
    assert_report(reduce(y, 1, first), "context");
    assert_report(reduce(x, 1, second), "communicator's device");
    assert_report(reduce(y, 2, second), "pass the end");
    assert_eq!(reduce(y, 1, second), HCCL_E_TIMEOUT);
    assert_report(HCCL_E_TIMEOUT, "ranks [0] to call an all-reduce");
    assert_eq!(
        comms.map(|comm| raw!(HcclCommDestroy(comm))),
        [ACL_SUCCESS; 2]
    );
}
