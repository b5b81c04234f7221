//! What a wrong call is told.

use std::ptr::{null, null_mut};

use crate::rig::*;

#[track_caller]
fn assert_fails(outcome: Outcome, code: i32, text: &str) {
    let (got, message) = outcome.unwrap_err();
    assert!(got == code && message.contains(text), "{got}: {message}");
}

#[test]
fn phase_one_names_the_argument_and_the_rule() {
    let rig = Rig::new();
    let invalid = |outcome, text| assert_fails(outcome, ACLNN_ERR_PARAM_INVALID, text);
    let tensors = [
        (F32, &[2, 3][..]),
        (F32, &[3, 2]),
        (I32, &[2, 3]),
        (F32, &[1; 9]),
        (F32, &[3]),
        (F32, &[2, 0]),
        (I64, &[2]),
    ]
    .map(|(dtype, shape)| rig.tensor(dtype, shape, Dense));
    let [wide, tall, whole, deep, row, empty, places] =
        tensors.each_ref().map(|tensor| tensor.handle);
    let half = Scalar::new(F32, 0.5);

    assert_fails(
        call!(rig, aclnnMul(wide, null(), wide)),
        ACLNN_ERR_PARAM_NULLPTR,
        "aclnnMul: `other` is null",
    );
    invalid(
        call!(rig, aclnnMul(wide, tall, wide)),
        "[2, 3] of `input` and [3, 2] of `other` do not broadcast",
    );
    invalid(
        call!(rig, aclnnMul(wide, wide, tall)),
        "`out` has shape [3, 2], but must have shape [2, 3]",
    );
    invalid(
        call!(rig, aclnnMul(wide, wide, whole)),
        "cannot hold the f32 result",
    );
    invalid(
        call!(rig, aclnnAdd(whole, whole, half.0, whole)),
        "`alpha` is f32",
    );
    invalid(
        call!(rig, aclnnSilu(whole, whole)),
        "`input` is i32, but the 910B1 takes only f32, f16, bf16",
    );
    invalid(
        call!(rig, aclnnInplaceZero(deep)),
        "9 dimensions, and the most is 8",
    );
    invalid(call!(rig, aclnnInplaceCopy(row, wide)), "does not fit");
    invalid(call!(rig, aclnnCast(wide, 16, whole)), "element type 16");
    invalid(call!(rig, aclnnSoftmax(wide, 2, wide)), "from -2 to 1");
    invalid(
        call!(rig, aclnnArgMax(empty, 1, false, places)),
        "no greatest or least element",
    );
    invalid(
        call!(rig, aclnnEmbedding(row, places, wide)),
        "must be a matrix",
    );
    invalid(
        call!(rig, aclnnMatmul(wide, wide, wide, KEEP_DTYPE)),
        "3 columns meet 2 rows",
    );
    invalid(
        call!(rig, aclnnMatmul(wide, tall, wide, 5)),
        "`cube_math_type` is 5",
    );
    assert_fails(
        call!(rig, aclnnRmsNorm(tall, row, 1e-5, tall, wide)),
        ACLNN_ERR_INNER_TILING_ERROR,
        "`gamma` has shape [3]",
    );

    let storage = &tensors[0].storage;
    let views = [
        (
            storage.view(&[2, 3], &[4, 1], 0),
            "passes the end of its storage of 6",
        ),
        (storage.view(&[2], &[-1isize as usize], 1), "negative"),
        (
            storage.view(&[1 << 40, 1 << 40], &[0, 0], 0),
            "more than any memory holds",
        ),
    ];
    for (view, text) in views {
        invalid(call!(rig, aclnnInplaceZero(view.handle)), text);
    }
}

#[test]
fn phase_two_needs_the_workspace_that_phase_one_asked_for() {
    let rig = Rig::new();
    let (dense, strided) = (
        rig.tensor(F32, &[4, 4], Dense),
        rig.tensor(F32, &[4, 4], Transposed),
    );
    let (executor, size) = plan!(aclnnInplaceZero(dense.handle)).unwrap();
    assert_eq!(
        (size, unsafe { API.aclDestroyAclOpExecutor(executor) }),
        (0, ACL_SUCCESS)
    );

    let run = |workspace| {
        let (executor, size) = plan!(aclnnSilu(strided.handle, dense.handle)).unwrap();
        outcome(unsafe {
            (aclnnSilu.find(API).unwrap().run)(workspace, size, executor, rig.stream)
        })
    };
    assert_fails(
        run(null_mut()),
        ACLNN_ERR_PARAM_INVALID,
        "a workspace of 512 bytes, but it has 0",
    );
    run(rig.allocate(100)).unwrap();
    assert_fails(
        rig.synchronize(),
        ACL_ERROR_RT_AICORE_EXCEPTION,
        "cannot reach `workspace`",
    );
}

#[test]
fn bad_memory_is_a_fault_and_the_device_goes_on() {
    let rig = Rig::new();
    let faults = |outcome, text| assert_fails(outcome, ACL_ERROR_RT_AICORE_EXCEPTION, text);
    let (x, other) = (
        rig.tensor(F32, &[8, 8], Dense),
        rig.tensor(F32, &[8, 8], Dense),
    );
    let before = x.values();
    let view = |len, stride, offset| x.storage.view(&[len], &[stride], offset);
    let (long, head, tail, repeated) = (
        view(65, 1, 0),
        view(40, 1, 0),
        view(40, 1, 1),
        view(4, 0, 0),
    );
    faults(
        call!(rig, aclnnInplaceZero(long.handle)),
        "pass the end of an allocation of 256 bytes",
    );
    faults(
        call!(rig, aclnnInplaceZero(repeated.handle)),
        "overlaps itself",
    );
    faults(
        call!(rig, aclnnSilu(head.handle, tail.handle)),
        "aclnnSilu: `out` overlaps `input`",
    );
    faults(
        call!(
            rig,
            aclnnMatmul(x.handle, other.handle, x.handle, KEEP_DTYPE)
        ),
        "`out` overlaps `input`",
    );

    let (mut host, mut storage) = ([1f32; 4], x.storage.clone());
    storage.address = host.as_mut_ptr().cast();
    let on_host = storage.view(&[4], &[1], 0);
    faults(
        call!(rig, aclnnInplaceZero(on_host.handle)),
        "not in a live allocation",
    );

    x.assert_holds(&before);
    call!(rig, aclnnInplaceZero(x.handle)).unwrap();
    x.assert_holds(&[0.0; 64]);
}

#[test]
fn an_embedding_index_out_of_range_is_a_fault() {
    let rig = Rig::new();
    let (weight, out) = (rig.any(F32, &[5, 3]), rig.any(F32, &[2, 3]));
    for index in [5.0, -1.0, 1e18] {
        let indices = rig.holding(I64, &[2], &[4.0, index]);
        let text = format!("index {index}, at place 1, is out of range for 5 rows");
        let outcome = call!(
            rig,
            aclnnEmbedding(weight.handle, indices.handle, out.handle)
        );
        assert_fails(outcome, ACL_ERROR_RT_AICORE_EXCEPTION, &text);
    }
}

#[test]
fn memory_that_is_freed_under_a_queued_operator_is_a_fault() {
    let rig = Rig::new();
    for name in ["workspace", "mat2"] {
        let [a, b, out] = [(); 3].map(|()| rig.tensor(F32, &[4, 4], Dense));
        let (executor, size) =
            plan!(aclnnMatmul(a.handle, b.handle, out.handle, KEEP_DTYPE)).unwrap();
        let (run, workspace) = (
            aclnnMatmul.find(API).unwrap().run,
            rig.allocate(size as usize),
        );
        outcome(unsafe { run(workspace, size, executor, rig.stream) }).unwrap();
        let freed = if name == "mat2" {
            b.storage.address
        } else {
            workspace
        };
        outcome(unsafe { API.aclrtFree(freed) }).unwrap();
        assert_fails(
            rig.synchronize(),
            ACL_ERROR_RT_SYS_DMA,
            "was freed while task",
        );
    }
}
