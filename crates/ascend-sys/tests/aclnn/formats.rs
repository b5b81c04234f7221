//! The NZ format.

use crate::rig::*;

#[test]
fn nz_runs_down_strips_of_32_bytes_and_is_padded_with_zeros() {
    let rig = Rig::new();
    let (nd, stored) = (rig.tensor(F16, &[17, 20], Layout::Dense), [2, 2, 16, 16]);
    let memory = rig.tensor(F16, &stored.map(|len| len as usize), Layout::Dense);
    let nz = |stored: &[i64; 4]| unsafe {
        let (shape, address) = ([17, 20], memory.storage.address);
        let (dtype, format, dense) = (
            data_type(F16),
            ascend_sys::ACL_FORMAT_FRACTAL_NZ,
            std::ptr::null(),
        );
        API.aclCreateTensor(
            shape.as_ptr(),
            2,
            dtype,
            dense,
            0,
            format,
            stored.as_ptr(),
            4,
            address,
        )
    };
    let (good, bad) = (nz(&stored), nz(&[4, 1, 16, 16]));
    call!(rig, aclnnNpuFormatCast(nd.handle, good)).unwrap();
    let mut expected = vec![0.0; 1024];
    for (at, value) in nd.values().into_iter().enumerate() {
        let (row, column) = (at / 20, at % 20);
        expected[column / 16 * 512 + row * 16 + column % 16] = value;
    }
    assert_eq!(memory.values(), expected);

    for (refusal, why) in [
        (
            plan!(aclnnNpuFormatCast(nd.handle, bad)),
            "storage shape [2, 2, 16, 16]",
        ),
        (plan!(aclnnSilu(good, nd.handle)), "format NZ"),
        (
            plan!(aclnnMatmulWeightNz(
                nd.handle, nd.handle, nd.handle, KEEP_DTYPE
            )),
            "must have format NZ",
        ),
    ] {
        assert!(format!("{:?}", refusal.unwrap_err()).contains(why), "{why}");
    }
    for handle in [good, bad] {
        unsafe { API.aclDestroyTensor(handle) };
    }
}
