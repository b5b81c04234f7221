//! Offline models.

use ascend_core::DType;
use ascend_core::offline::{Port, Source, StandIn};

use crate::*;

/// Loads a model that copies rows of two bytes.
fn load(device: i32, rows: i64, batch_sizes: &[usize]) -> u32 {
    let port = |name: &str| {
        vec![Port {
            name: name.into(),
            dtype: DType::U8,
            dims: vec![rows, 2],
        }]
    };
    let stand_in = StandIn {
        inputs: port("x"),
        outputs: port("y"),
        batch_sizes: batch_sizes.into(),
        compute: std::sync::Arc::new(|inputs, _| Ok(inputs)),
    };
    let stand_ins = &Device::get(device).unwrap().stand_ins;
    stand_ins.register(Source::file("copy.om".as_ref()), stand_in);
    made(0, |id| raw!(aclmdlLoadFromFile(c"copy.om".as_ptr(), id)))
}

fn dataset(buffers: &[(*mut c_void, usize)]) -> *mut aclmdlDataset {
    let dataset = raw!(aclmdlCreateDataset());
    for &(address, size) in buffers {
        let buffer = raw!(aclCreateDataBuffer(address, size));
        assert_eq!(raw!(aclmdlAddDatasetBuffer(dataset, buffer)), 0);
    }
    dataset
}

#[test]
fn a_load_that_fails_gives_the_code_for_its_cause() {
    set_up();
    let load = |bytes: &[u8]| {
        raw!(aclmdlLoadFromMem(
            bytes.as_ptr().cast(),
            bytes.len(),
            &mut 0
        ))
    };
    assert_eq!(
        raw!(aclmdlLoadFromFile(c"none.om".as_ptr(), &mut 0)),
        145002
    );
    assert_eq!(
        [load(b""), load(b"IMOD"), load(&[1; 256])],
        [100000, 145006, 145000]
    );
    assert_eq!(raw!(aclmdlUnload(u32::MAX)), 145003);
}

#[test]
fn a_run_checks_its_buffers_and_its_context() {
    let (device, stream) = set_up();
    let (id, x, y) = (load(device, 2, &[]), malloc(4), malloc(4));
    assert_eq!(
        (fill(x, 5, stream), raw!(aclrtSynchronizeStream(stream))),
        (0, 0)
    );
    let run = |inputs: &[_]| {
        let (inputs, outputs) = (dataset(inputs), dataset(&[(y, 4)]));
        raw!(aclmdlExecute(id, inputs, outputs))
    };
    assert_eq!((run(&[(x, 4)]), read(y)), (0, [5; 4]));
    let pageable = [0_u8; 4];
    for wrong in [
        &[][..],
        &[(x, 3)],
        &[(x, 4); 2],
        &[(pageable.as_ptr() as _, 4)],
    ] {
        assert_eq!(run(wrong), 145000);
    }
    let (inputs, outputs) = (dataset(&[(x, 4)]), dataset(&[(y, 4)]));
    assert_eq!(
        raw!(aclmdlRICaptureBegin(
            stream,
            ACL_MODEL_RI_CAPTURE_MODE_RELAXED
        )),
        0
    );
    assert_eq!(
        raw!(aclmdlExecuteAsync(id, inputs, outputs, stream)),
        107027
    );
    made(null_mut(), |out| raw!(aclrtCreateContext(out, device)));
    assert_eq!([run(&[(x, 4)]), raw!(aclmdlUnload(id))], [107004; 2]);
}

#[test]
fn a_dynamic_batch_must_be_set_to_one_of_its_sizes() {
    let (device, _) = set_up();
    let id = load(device, -1, &[1, 2]);
    let (inputs, outputs) = (
        dataset(&[(malloc(2), 2), (malloc(8), 8)]),
        dataset(&[(malloc(2), 2)]),
    );
    assert_eq!(raw!(aclmdlExecute(id, inputs, outputs)), 145000);
    assert_eq!(raw!(aclmdlSetDynamicBatchSize(id, inputs, 1, 3)), 145013);
    assert_eq!(raw!(aclmdlSetDynamicBatchSize(id, inputs, 0, 1)), 100000);
    assert_eq!(raw!(aclmdlSetDynamicBatchSize(id, inputs, 1, 1)), 0);
    assert_eq!(raw!(aclmdlExecute(id, inputs, outputs)), 0);
}

#[test]
fn runs_that_may_overlap_and_an_early_unload_are_faults() {
    let (device, first) = set_up();
    let second = made(null_mut(), |out| raw!(aclrtCreateStream(out)));
    let id = load(device, 2, &[]);
    let queue = |stream| {
        let [inputs, outputs] = [(); 2].map(|()| dataset(&[(malloc(4), 4)]));
        raw!(aclmdlExecuteAsync(id, inputs, outputs, stream))
    };
    assert_eq!(
        [
            queue(first),
            queue(second),
            raw!(aclrtSynchronizeStream(first))
        ],
        [0; 3]
    );
    assert!(is_task_fault(raw!(aclrtSynchronizeStream(second))));
    assert!(message().unwrap().contains("race"));

    assert_eq!([queue(first), raw!(aclmdlUnload(id))], [0; 2]);
    assert!(is_task_fault(raw!(aclrtSynchronizeStream(first))));
    assert!(message().unwrap().contains("freed while"));
}
