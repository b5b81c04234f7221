//! The rules of captures.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::mistakes::{copy, launch, stream};
use crate::*;

const GLOBAL: aclmdlRICaptureMode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

#[track_caller]
fn ok(code: aclError) {
    assert_eq!(code, ACL_SUCCESS, "{:?}", message());
}

fn begin(stream: aclrtStream) {
    ok(raw!(aclmdlRICaptureBegin(stream, GLOBAL)));
}

fn end(stream: aclrtStream) -> Result<aclmdlRI, aclError> {
    let mut model = null_mut();
    match raw!(aclmdlRICaptureEnd(stream, &mut model)) {
        ACL_SUCCESS => Ok(model),
        code => Err(code),
    }
}

fn record(stream: aclrtStream) -> aclrtEvent {
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    ok(raw!(aclrtRecordEvent(event, stream)));
    event
}

fn link(from: aclrtStream, to: aclrtStream) -> aclError {
    raw!(aclrtStreamWaitEvent(to, record(from)))
}

fn run(model: aclmdlRI, stream: aclrtStream) -> aclError {
    ok(raw!(aclmdlRIExecuteAsync(model, stream)));
    raw!(aclrtSynchronizeStream(stream))
}

fn state(stream: aclrtStream) -> aclmdlRICaptureStatus {
    made(9, |out| {
        raw!(aclmdlRICaptureGetInfo(stream, out, null_mut()))
    })
}

#[test]
fn nothing_can_be_read_back_during_a_capture() {
    let ((_, main), other, memory) = (set_up(), stream(), malloc(4));
    let (outside, mut host) = (record(other), [0u8; 4]);
    let (host, kind) = (host.as_mut_ptr().cast(), ACL_MEMCPY_DEVICE_TO_HOST);
    ok(fill(memory, 1, main));
    ok(raw!(aclrtSynchronizeStream(main)));
    begin(main);
    ok(fill(memory, 2, main));
    assert_eq!(raw!(aclrtSynchronizeStream(main)), 107027);
    assert_eq!(raw!(aclrtSynchronizeDevice()), 107027);
    assert_eq!(raw!(aclrtStreamQuery(main, &mut 0)), 107027);
    assert_eq!(raw!(aclrtDestroyStream(main)), 107027);
    assert_eq!(raw!(aclmdlRICaptureBegin(main, GLOBAL)), 107027);
    assert_eq!(raw!(aclrtSynchronizeEvent(record(main))), 107028);
    assert_eq!(raw!(aclrtQueryEventStatus(record(main), &mut 0)), 107028);
    assert_eq!(raw!(aclrtStreamWaitEvent(main, outside)), 107024);
    assert_eq!(link(main, null_mut()), 107031);
    assert_eq!(raw!(aclrtMemcpy(host, 4, memory, 4, kind)), 107030);
    assert_eq!(
        raw!(aclrtMemcpyAsync(host, 4, memory, 4, kind, other)),
        107041
    );
    assert_report(
        raw!(aclrtMemcpyAsync(host, 4, memory, 4, kind, main)),
        "pinned",
    );
    let open = made(null_mut(), |out| {
        raw!(aclmdlRICaptureGetInfo(main, null_mut(), out))
    });
    assert_eq!(raw!(aclmdlRIExecuteAsync(open, other)), 107026);
    assert_eq!(raw!(aclmdlRIDestroy(open)), 107026);

    let mut mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
    ok(raw!(aclmdlRICaptureThreadExchangeMode(&mut mode)));
    assert_eq!((mode, read(memory)), (GLOBAL, [1; 4]));
    assert_eq!(end(main), Ok(open));
    assert_eq!(end(main), Err(107029));
    ok(raw!(aclmdlRIExecute(open, -1)));
    assert_eq!(read(memory), [2; 4]);
    ok(raw!(aclmdlRIDestroy(open)));
}

#[test]
fn a_forked_stream_must_be_joined_after_its_last_task() {
    let ((_, main), side, [a, b]) = (set_up(), stream(), [malloc(4), malloc(4)]);
    for (is_joined, goes_on) in [(false, false), (true, true), (true, false)] {
        begin(main);
        ok(fill(a, 7, main));
        ok(link(main, side));
        ok(copy(b, a, side));
        assert_eq!(end(side), Err(107036));
        if is_joined {
            ok(link(side, main));
        }
        if goes_on {
            ok(fill(b, 0, side));
        }
        match end(main) {
            Ok(model) if is_joined && !goes_on => ok(run(model, side)),
            refused => assert_eq!(refused, Err(107025)),
        }
        assert_eq!(state(side), ACL_MODEL_RI_CAPTURE_STATUS_NONE);
    }
    assert_eq!(read(b), [7; 4]);
}

#[test]
fn a_capture_stays_with_its_thread_and_apart_from_others() {
    let ((id, main), other) = (set_up(), stream());
    begin(main);
    begin(other);
    assert_eq!(link(main, other), 107032);
    assert_eq!(state(main), ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED);
    assert_eq!([end(main), end(other)], [Err(507903); 2]);
    begin(main);
    let address = main.expose_provenance();
    let elsewhere = std::thread::spawn(move || {
        ok(raw!(aclrtSetDevice(id)));
        end(std::ptr::with_exposed_provenance_mut(address)).err()
    });
    assert_eq!(elsewhere.join().unwrap(), Some(107038));
    assert_report(
        raw!(aclmdlRICaptureBegin(null_mut(), GLOBAL)),
        "default stream",
    );
}

#[test]
fn a_run_reports_freed_memory_and_races_between_its_streams() {
    let ((_, main), side, memory) = (set_up(), stream(), malloc(4));
    begin(main);
    ok(link(main, side));
    ok(fill(memory, 1, main) | fill(memory, 2, side));
    ok(link(side, main));
    let model = end(main).unwrap();
    assert_report(run(model, main), "between the graph's own streams: race");
    ok(raw!(aclrtFree(memory)));
    assert_eq!(run(model, main), ACL_ERROR_RT_MODEL_EXECUTE);
    assert!(message().unwrap().contains("was freed"));
}

#[test]
fn a_task_group_holds_kernels_and_an_update_must_match_it() {
    let ((_, main), side, memory) = (set_up(), stream(), malloc(4));
    assert_eq!(raw!(aclmdlRICaptureTaskGrpBegin(main)), 107029);
    for (stream, code) in [(main, 507009), (side, 107034)] {
        begin(main);
        ok(link(main, side));
        ok(raw!(aclmdlRICaptureTaskGrpBegin(main)));
        assert_eq!(fill(memory, 0, stream), code);
        assert!(end(main).is_err());
    }
    begin(main);
    ok(raw!(aclmdlRICaptureTaskGrpBegin(main)));
    ok(launch(memory, main));
    let group = made(null_mut(), |out| raw!(aclmdlRICaptureTaskGrpEnd(main, out)));
    assert_eq!(raw!(aclmdlRICaptureTaskUpdateBegin(main, group)), 107027);
    end(main).unwrap();
    assert_eq!(raw!(aclmdlRICaptureTaskUpdateEnd(main)), 107033);
    ok(raw!(aclmdlRICaptureTaskUpdateBegin(main, group)));
    assert_eq!(raw!(aclmdlRICaptureTaskUpdateBegin(side, group)), 107033);
    assert_report(raw!(aclmdlRICaptureTaskUpdateEnd(main)), "has 0 tasks");
    ok(raw!(aclmdlRICaptureTaskUpdateBegin(side, group)));
    ok(launch(memory, side));
    assert_report(launch(memory, side), "more tasks");
    ok(raw!(aclmdlRICaptureTaskUpdateEnd(side)));
}

#[test]
fn notifies_and_callbacks_work_on_each_run() {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn count(_: *mut c_void) {
        CALLS.fetch_add(1, Relaxed);
    }
    let ((_, main), side, other) = (set_up(), stream(), stream());
    let notifies = [(); 2].map(|()| made(null_mut(), |out| raw!(aclrtCreateNotify(out, 0))));
    begin(main);
    ok(link(main, side));
    ok(raw!(aclrtWaitAndResetNotify(notifies[0], main, 0)));
    ok(raw!(aclrtWaitAndResetNotify(notifies[1], side, 0)));
    ok(raw!(aclrtLaunchHostFunc(side, Some(count), null_mut())));
    ok(link(side, main));
    let model = end(main).unwrap();
    for turn in 0..3 {
        ok(raw!(aclmdlRIExecuteAsync(model, main)));
        assert_eq!(raw!(aclrtSynchronizeStreamWithTimeout(main, 1)), 507046);
        assert_eq!(CALLS.load(Relaxed), turn);
        for notify in notifies {
            ok(raw!(aclrtRecordNotify(notify, other)));
        }
        ok(raw!(aclrtSynchronizeStream(main)));
        assert_eq!(CALLS.load(Relaxed), turn + 1);
    }
}

#[test]
fn each_model_holds_a_stream_until_it_is_destroyed() {
    let (_, main) = set_up();
    let capture = || (raw!(aclmdlRICaptureBegin(main, GLOBAL)) == 0).then(|| end(main).unwrap());
    let models: Vec<_> = std::iter::from_fn(capture).collect();
    assert_eq!(models.len(), 1983);
    assert_eq!(raw!(aclmdlRICaptureBegin(main, GLOBAL)), 207008);
    assert_report(raw!(aclrtCreateStream(&mut null_mut())), "1984 streams");
    ok(raw!(aclmdlRIDestroy(models[0])));
    assert!(capture().is_some());
}
