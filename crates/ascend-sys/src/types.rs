//! The types and constants of CANN's runtime API.

use std::ffi::{c_int, c_void};

/// The result of a call: 0, or a code that [`error_name`](crate::error_name) names.
pub type aclError = c_int;
/// A context.
pub type aclrtContext = *mut c_void;
/// A stream. Null stands for the current context's default stream.
pub type aclrtStream = *mut c_void;
/// An event.
pub type aclrtEvent = *mut c_void;
/// A kernel that can be launched.
pub type aclrtFuncHandle = *mut c_void;

/// Options of one launch. The SDK passes null.
#[repr(C)]
pub struct aclrtLaunchKernelCfg([u8; 0]);

/// A pointer argument whose data travels in the argument list. The SDK passes none.
#[repr(C)]
pub struct aclrtPlaceHolderInfo([u8; 0]);

/// Declares C enums as an integer type and constants, since C may pass any value.
macro_rules! c_enums {
    ($($(#[$doc:meta])* $name:ident: $repr:ty { $($(#[$about:meta])* $constant:ident = $value:expr,)* })*) => {$(
        $(#[$doc])*
        pub type $name = $repr;
        $($(#[$about])* pub const $constant: $name = $value;)*
    )*};
}
pub(crate) use c_enums;

c_enums! {
    /// The direction of a copy.
    aclrtMemcpyKind: u32 {
        /// Within the host.
        ACL_MEMCPY_HOST_TO_HOST = 0,
        /// To the device.
        ACL_MEMCPY_HOST_TO_DEVICE = 1,
        /// From the device.
        ACL_MEMCPY_DEVICE_TO_HOST = 2,
        /// Within the device.
        ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
        /// Whichever the addresses imply.
        ACL_MEMCPY_DEFAULT = 4,
        /// To the device, from a copy that the runtime takes before the call returns.
        ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE = 5,
    }
    /// The pages that an allocation may use.
    aclrtMemMallocPolicy: u32 {
        /// Huge pages for more than 1 MiB, if there are any.
        ACL_MEM_MALLOC_HUGE_FIRST = 0,
    }
    /// A kind of device memory.
    aclrtMemAttr: u32 {
        /// High-bandwidth memory, or DDR on a chip that has none.
        ACL_HBM_MEM = 1,
    }
    /// Whether a stream has work left.
    aclrtStreamStatus: u32 {
        /// All its tasks have finished.
        ACL_STREAM_STATUS_COMPLETE = 0,
        /// Some have not.
        ACL_STREAM_STATUS_NOT_READY = 1,
    }
    /// Whether an event has been reached. The values are the reverse of a stream's.
    aclrtEventRecordedStatus: u32 {
        /// Its latest record has not been reached.
        ACL_EVENT_RECORDED_STATUS_NOT_READY = 0,
        /// It has.
        ACL_EVENT_RECORDED_STATUS_COMPLETE = 1,
    }
    /// A property of a device.
    aclrtDevAttr: u32 {
        /// The number of cube cores.
        ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
        /// The number of vector cores.
        ACL_DEV_ATTR_VECTOR_CORE_NUM = 201,
    }
}

/// The event flag that lets streams wait for it.
pub const ACL_EVENT_SYNC: u32 = 0x1;
