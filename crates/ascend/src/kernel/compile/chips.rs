//! Which code each chip runs.

use ascend_core::Chip;
use ascend_core::aicore::KernelType;
use ascend_sys::{
    ACL_RT_BINARY_MAGIC_ELF_AICORE as AI_CORE, ACL_RT_BINARY_MAGIC_ELF_CUBE_CORE as CUBE_CORE,
    ACL_RT_BINARY_MAGIC_ELF_VECTOR_CORE as VECTOR_CORE,
};

#[derive(Clone, Copy)]
pub(super) struct Architecture {
    /// A chip whose cores are those of the whole family.
    pub(super) chip: &'static Chip,
    /// What `bisheng` calls its cores.
    core: &'static str,
}

/// How a chip's name begins, and the fields of its architecture.
const FAMILIES: [(&str, &Chip, &str); 6] = [
    ("Ascend310B", Chip::ASCEND_310B, "dav-m300"),
    ("Ascend310P", Chip::ASCEND_310P, "dav-m200"),
    ("Ascend910A", Chip::ASCEND_910A, "dav-c100"),
    ("Ascend910B", Chip::ASCEND_910B1, "dav-c220"),
    ("Ascend910_93", Chip::ASCEND_A3, "dav-c220"),
    ("Ascend950", Chip::ASCEND_950, "dav-c310"),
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
            Some(&(_, chip, core)) => Ok(Self { chip, core }),
            None => Err(format!(
                "the chip {chip:?} is unknown; known names begin with {}",
                FAMILIES.map(|family| family.0).join(", ")
            )),
        }
    }

    /// What `bisheng` calls the core that runs such a kernel.
    pub(super) fn core(self, kernel_type: KernelType) -> String {
        let unit = match kernel_type.cores() {
            _ if !self.chip.is_split() => "",
            (0, _) => "-vec",
            _ => "-cube",
        };
        format!("{}{unit}", self.core)
    }

    /// How CANN is told of that core.
    pub(super) fn magic(self, kernel_type: KernelType) -> u32 {
        match kernel_type.cores() {
            _ if !self.chip.is_split() => AI_CORE,
            (0, _) => VECTOR_CORE,
            _ => CUBE_CORE,
        }
    }
}
