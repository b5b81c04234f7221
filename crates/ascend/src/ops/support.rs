//! What a device's chip has.

use crate::{DType, Device};

/// Whether the device's chip has the operator that CANN calls `name` for `dtype`, without rounding
/// it. A chip that this crate does not know is taken to have everything, and an operator that it does
/// not know to have each type that the chip can cast.
///
/// # Examples
///
/// ```
/// # use ascend::{DType, MockBuilder, mock::Chip, ops};
/// let device = MockBuilder::new().chip(Chip::ASCEND_310P).build()?;
/// assert!(ops::supports(&device, "aclnnAdd", DType::F16));
/// assert!(!ops::supports(&device, "aclnnAdd", DType::Bf16));
/// assert!(!ops::supports(&device, "aclnnMatmul", DType::F32));
/// # ascend::Result::<()>::Ok(())
/// ```
pub fn supports(device: &Device, name: &str, dtype: DType) -> bool {
    device
        .chip()
        .is_none_or(|chip| chip.has_operator(name, dtype))
}
