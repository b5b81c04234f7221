//! Built models, labels and switches.

use ascend_core::{Chip, TaskKind};

use crate::*;

/// A model under construction, with a head and so many streams that wait to be activated.
fn begin<const N: usize>() -> (aclmdlRI, aclrtStream, [aclrtStream; N]) {
    let model = made(null_mut(), |out| raw!(aclmdlRIBuildBegin(out, 0)));
    let bound = |flag| {
        let stream = persistent();
        assert_eq!(raw!(aclmdlRIBindStream(model, stream, flag)), 0);
        stream
    };
    (
        model,
        bound(ACL_MODEL_STREAM_FLAG_HEAD),
        [ACL_MODEL_STREAM_FLAG_DEFAULT; N].map(bound),
    )
}

fn persistent() -> aclrtStream {
    made(null_mut(), |out| {
        raw!(aclrtCreateStreamWithConfig(out, 0, ACL_STREAM_PERSISTENT))
    })
}

fn end(model: aclmdlRI, stream: aclrtStream) {
    assert_eq!(raw!(aclmdlRIEndTask(model, stream)), 0);
    assert_eq!(raw!(aclmdlRIBuildEnd(model, null_mut())), 0);
}

fn labels<const N: usize>() -> ([aclrtLabel; N], aclrtLabelList) {
    let mut labels = [(); N].map(|()| made(null_mut(), |out| raw!(aclrtCreateLabel(out))));
    let list = made(null_mut(), |out| {
        raw!(aclrtCreateLabelList(labels.as_mut_ptr(), N, out))
    });
    (labels, list)
}

fn write(address: *mut c_void, value: i32) -> *mut c_void {
    let source = (&raw const value).cast();
    assert_eq!(
        raw!(aclrtMemcpy(
            address,
            4,
            source,
            4,
            ACL_MEMCPY_HOST_TO_DEVICE
        )),
        0
    );
    address
}

fn set_chip(chip: &'static Chip) -> aclrtStream {
    let device = Device::create_private(DeviceConfig {
        chip,
        ..Default::default()
    });
    assert_eq!(raw!(aclrtSetDevice(device.id())), 0);
    made(null_mut(), |out| raw!(aclrtCreateStream(out)))
}

#[test]
fn a_switch_takes_the_label_of_its_index_or_else_the_last() {
    set_up();
    let ((model, head, [other]), ([first, second], list)) = (begin(), labels());
    let (([done], to_done), index, out) = (labels(), malloc(4), malloc(4));
    let stored = [
        raw!(aclrtSwitchLabelByIndex(index, 2, list, head)),
        raw!(aclrtSetLabel(first, head)),
        fill(out, 1, head),
        raw!(aclrtSetLabel(done, head)),
        raw!(aclrtSetLabel(second, other)),
        fill(out, 2, other),
        raw!(aclrtSwitchLabelByIndex(index, 1, to_done, other)),
    ];
    assert_eq!(stored, [0; 7]);
    end(model, head);
    for (value, expected) in [(1, 2), (0, 1), (2, 2), (0, 1), (-1, 2)] {
        write(index, value);
        assert_eq!(
            (raw!(aclmdlRIExecute(model, -1)), read(out)),
            (0, [expected; 4])
        );
    }
    assert_eq!(raw!(aclrtDestroyLabelList(list)), 0);
    assert_eq!(raw!(aclmdlRIExecute(model, -1)), 507011);
}

#[test]
fn a_stream_switch_leaves_its_stream_and_an_activation_does_not() {
    let device = Device::get(set_up().0).unwrap();
    let (left, zero) = (malloc(4), write(malloc(4), 0));
    // Whether each condition holds for -1, 0 and 1 against 0.
    for (condition, truths) in (0..).zip(["010", "101", "001", "011", "100", "110"]) {
        device.set_profiling(true).unwrap();
        let ((model, head, [taken, last]), out) = (begin(), malloc(4));
        let stored = [
            raw!(aclrtSwitchStream(
                left,
                condition,
                zero,
                ACL_RT_SWITCH_INT32,
                taken,
                null_mut(),
                head
            )),
            raw!(aclrtActiveStream(last, head)),
            fill(out, b'0'.into(), head),
            fill(out, b'1'.into(), taken),
            raw!(aclrtActiveStream(last, taken)),
        ];
        assert_eq!(stored, [0; 5]);
        end(model, last);
        for (value, truth) in (-1..).zip(truths.bytes()) {
            write(left, value);
            assert_eq!(
                (raw!(aclmdlRIExecute(model, -1)), read(out)),
                (0, [truth; 4])
            );
        }
        assert_eq!(raw!(aclmdlRIUnbindStream(model, head)), 0);
        let log = device.take_task_log();
        let count = |kind| log.iter().filter(|task| task.kind == kind).count();
        use TaskKind::*;
        let kinds = [
            ModelBind,
            ModelExecute,
            StreamSwitch,
            StreamActive,
            ModelEnd,
            ModelUnbind,
        ];
        assert_eq!(kinds.map(count), [3, 3, 3, 3, 3, 1]);
    }
}

#[test]
fn each_chip_has_its_own_ways_to_steer_and_to_run() {
    for (chip, switch, queue) in [
        (Chip::ASCEND_910B1, 0, 0),
        (Chip::ASCEND_A3, 207000, 0),
        (Chip::ASCEND_950, 0, 0),
        (Chip::ASCEND_310P, 0, 0),
        (Chip::ASCEND_310B, 0, 207000),
        (Chip::ASCEND_910A, 0, 207000),
    ] {
        let (stream, (model, head, [other]), x) = (set_chip(chip), begin(), write(malloc(4), 0));
        assert_eq!(raw!(aclrtActiveStream(other, head)), switch);
        assert_eq!(
            raw!(aclrtSwitchStream(
                x,
                ACL_RT_LESS,
                x,
                0,
                other,
                null_mut(),
                head
            )),
            switch
        );
        end(model, head);
        assert_eq!(raw!(aclmdlRIExecute(model, -1)), 0);
        assert_eq!(raw!(aclmdlRIExecuteAsync(model, stream)), queue);
    }
}

#[test]
fn the_rules_of_building_have_their_codes() {
    let (_, plain) = set_up();
    let empty = made(null_mut(), |out| raw!(aclmdlRIBuildBegin(out, 0)));
    let ((model, head, []), ([mut label], list), x) = (begin(), labels(), malloc(4));
    let unlisted = made(null_mut(), |out| raw!(aclrtCreateLabel(out)));
    let event = made(null_mut(), |out| {
        raw!(aclrtCreateEventExWithFlag(out, ACL_EVENT_SYNC))
    });
    let cases = [
        (raw!(aclmdlRIBindStream(model, plain, 0)), 107000),
        (raw!(aclmdlRIBindStream(empty, head, 0)), 107005),
        (raw!(aclmdlRIUnbindStream(empty, head)), 107005),
        (raw!(aclmdlRIBuildEnd(empty, null_mut())), 107005),
        (fill(x, 0, persistent()), 107005),
        (raw!(aclrtSetLabel(label, plain)), 107005),
        (raw!(aclrtSwitchLabelByIndex(x, 1, list, plain)), 107005),
        (raw!(aclrtActiveStream(plain, head)), 107005),
        (
            raw!(aclrtSwitchStream(x, 0, x, 0, head, head, head)),
            107000,
        ),
        (raw!(aclrtSwitchLabelByIndex(x, 2, list, head)), 107000),
        (raw!(aclrtSetLabel(unlisted, head)), 507000),
        (
            raw!(aclrtCreateLabelList(&mut label, 1, &mut null_mut())),
            507000,
        ),
        (raw!(aclrtSetLabel(label, head)), 0),
        (raw!(aclrtSetLabel(label, head)), 507000),
        (raw!(aclrtRecordEvent(event, head)), 207000),
        (raw!(aclrtStreamWaitEvent(head, event)), 207000),
        (raw!(aclrtStreamAbort(head)), 207000),
        (raw!(aclrtDestroyStream(head)), 107005),
        (raw!(aclmdlRIBuildEnd(model, null_mut())), 507011),
        (raw!(aclmdlRIExecuteAsync(model, plain)), 507011),
        (raw!(aclmdlRIEndTask(model, head)), 0),
        (raw!(aclmdlRIEndTask(model, head)), 507000),
        (raw!(aclmdlRIBuildEnd(model, null_mut())), 0),
        (raw!(aclmdlRIExecuteAsync(model, head)), 107000),
        (raw!(aclmdlRIUnbindStream(model, head)), 0),
        (raw!(aclmdlRIExecuteAsync(model, plain)), 107005),
        (raw!(aclrtDestroyStream(head)), 0),
        (raw!(aclmdlRIDestroy(model)), 0),
    ];
    for (index, (code, expected)) in cases.into_iter().enumerate() {
        assert_eq!(code, expected, "case {index}");
    }
}

#[test]
fn a_bound_stream_holds_only_so_many_tasks() {
    set_chip(Chip::ASCEND_310P);
    let ((_, head, []), x) = (begin(), malloc(4));
    assert!((0..32760).all(|_| fill(x, 0, head) == 0));
    assert_eq!(fill(x, 0, head), 507002);
}

#[test]
fn a_run_that_a_card_would_never_finish_is_a_fault() {
    set_up();
    let (model, _, [idle]) = begin();
    end(model, idle);
    assert_eq!(raw!(aclmdlRIExecute(model, -1)), 507011);
    assert!(message().unwrap().contains("end task"));

    let ((model, head, []), ([_], list)) = (begin(), labels());
    assert_eq!(raw!(aclrtSwitchLabelByIndex(malloc(4), 1, list, head)), 0);
    end(model, head);
    assert_eq!(raw!(aclmdlRIExecute(model, -1)), 507011);
    assert!(message().unwrap().contains("not set in this model"));
}

#[test]
fn an_endless_loop_ends_by_an_abort_of_the_model_and_not_of_its_stream() {
    let (_, stream) = set_up();
    let (model, head, []) = begin();
    let ([top], list) = labels();
    assert_eq!(raw!(aclrtSetLabel(top, head)), 0);
    assert_eq!(raw!(aclrtSwitchLabelByIndex(malloc(4), 1, list, head)), 0);
    end(model, head);
    let start = || {
        assert_eq!(raw!(aclmdlRIExecuteAsync(model, stream)), 0);
        assert_eq!(raw!(aclrtSynchronizeStreamWithTimeout(stream, 1)), 507046);
    };
    start();
    assert_eq!(raw!(aclmdlRIUnbindStream(model, head)), 107037);
    assert_eq!(
        [
            raw!(aclmdlRIAbort(model)),
            raw!(aclrtSynchronizeStream(stream))
        ],
        [0, 507023]
    );

    start();
    assert_eq!(
        [
            raw!(aclrtStreamAbort(stream)),
            raw!(aclmdlRIUnbindStream(model, head))
        ],
        [0, 107037]
    );
    assert_eq!(
        [raw!(aclmdlRIAbort(model)), raw!(aclmdlRIDestroy(model))],
        [0; 2]
    );
    assert_eq!(raw!(aclrtDestroyStream(head)), 0);
}
