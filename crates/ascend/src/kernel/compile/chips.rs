//! Which code each chip runs.

use ascend_sys::{
    ACL_RT_BINARY_MAGIC_ELF_AICORE as AI_CORE, ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE as VECTOR_CORE,
};

#[derive(Clone, Copy)]
pub(super) struct Architecture {
    /// `None` if `aclrtc` does not support it.
    pub(super) rtc_option: Option<&'static str>,
    /// What `bisheng` calls the core that runs vector code.
    pub(super) core: &'static str,
    /// How CANN is told of that core.
    pub(super) magic: u32,
}

/// How a chip's name begins, and the fields of its architecture.
const FAMILIES: [(&str, Option<&str>, &str, u32); 6] = [
    ("Ascend310B", None, "dav-m300", AI_CORE),
    ("Ascend310P", None, "dav-m200", AI_CORE),
    ("Ascend910A", None, "dav-c100", AI_CORE),
    (
        "Ascend910B",
        Some("--npu-arch=dav-2201"),
        "dav-c220-vec",
        VECTOR_CORE,
    ),
    (
        "Ascend910_93",
        Some("--npu-arch=dav-2201"),
        "dav-c220-vec",
        VECTOR_CORE,
    ),
    (
        "Ascend950",
        Some("--npu-arch=dav-3510"),
        "dav-c310-vec",
        VECTOR_CORE,
    ),
];

impl Architecture {
    pub(super) fn of(chip: &str) -> Result<Self, String> {
        // With no digit after it, this names a model of the first generation.
        let name = if chip == "Ascend910B" {
            "Ascend910A"
        } else {
            chip
        };
        match FAMILIES.iter().find(|family| name.starts_with(family.0)) {
            Some(&(_, rtc_option, core, magic)) => Ok(Self {
                rtc_option,
                core,
                magic,
            }),
            None => Err(format!(
                "the chip {chip:?} is unknown; known names begin with {}",
                FAMILIES.map(|family| family.0).join(", ")
            )),
        }
    }
}
