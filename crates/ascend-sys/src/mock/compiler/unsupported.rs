//! The parts of Ascend C that the mock does not have.

/// Each, with the words that show it in what a compiler says.
const FEATURES: [(&str, &[&str]); 5] = [
    ("Catlass", &["Catlass", "catlass", "CATLASS_DEVICE"]),
    (
        "the high-level `Matmul` object",
        &[
            "Matmul",
            "MatmulImpl",
            "MatmulType",
            "MatmulConfig",
            "REGIST_MATMUL_OBJ",
            "TCubeTiling",
        ],
    ),
    (
        "the 950's register API",
        &[
            "MicroAPI",
            "Reg",
            "RegTensor",
            "MaskReg",
            "__VEC_SCOPE__",
            "__simd_vf__",
            "__simd_callee__",
        ],
    ),
    (
        "the 950's SIMT code",
        &["Simt", "__simt_vf__", "threadIdx", "dim3"],
    ),
    ("the `Hccl` object", &["Hccl", "GetHcclContext"]),
];

/// Heads a failed build's log with the features that it failed for, if it did.
pub(super) fn explain(log: String) -> String {
    let mut text = String::new();
    for (feature, words) in FEATURES {
        // Only the compiler's own words count, and not the lines that it quotes.
        let shows = |line: &&str| {
            let said = line
                .split_once(" error: ")
                .or_else(|| line.split_once(" warning: "));
            let mut parts = said
                .map_or("", |said| said.1)
                .split(|c: char| !c.is_alphanumeric() && c != '_');
            parts.any(|part| words.contains(&part))
        };
        if log.lines().any(|line| shows(&line)) {
            text += &format!("it uses {feature}, which the mock does not support\n");
        }
    }
    text + &log
}
