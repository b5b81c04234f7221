//! The types and constants of CANN's operator API.

use ascend_core::DType;

use crate::types::c_enums;

/// The result of a call: 0, or a code that [`error_name`](crate::error_name) names.
pub type aclnnStatus = i32;

/// A description of a view of device memory.
#[repr(C)]
pub struct aclTensor([u8; 0]);

/// A number and its type, in host memory.
#[repr(C)]
pub struct aclScalar([u8; 0]);

/// A list of `i64`, in host memory.
#[repr(C)]
pub struct aclIntArray([u8; 0]);

/// What phase one of an operator planned.
#[repr(C)]
pub struct aclOpExecutor([u8; 0]);

c_enums! {
    /// How a tensor's elements lie in its storage.
    aclFormat: i32 {
        /// Strided, as images with the channel before the height and width.
        ACL_FORMAT_NCHW = 0,
        /// Strided, as images with the channel last.
        ACL_FORMAT_NHWC = 1,
        /// Strided, with no meaning given to the dimensions.
        ACL_FORMAT_ND = 2,
        /// Strided, as filters with the height and width first.
        ACL_FORMAT_HWCN = 16,
        /// Strided, as volumes with the channel last.
        ACL_FORMAT_NDHWC = 27,
        /// In the cube unit's tiles.
        ACL_FORMAT_FRACTAL_NZ = 29,
        /// Strided, as volumes with the channel first.
        ACL_FORMAT_NCDHW = 30,
        /// Strided, as a batch of channels.
        ACL_FORMAT_NC = 35,
        /// Strided, as sequences with the channel first.
        ACL_FORMAT_NCL = 47,
    }
    /// The precision that a matrix product may use.
    CubeMathType: i8 {
        /// That of the operands.
        KEEP_DTYPE = 0,
        /// Less than `f32`, as the chip prefers.
        ALLOW_FP32_DOWN_PRECISION = 1,
        /// `f16`.
        USE_FP16 = 2,
        /// The cube unit's shortened `f32`.
        USE_HF32 = 3,
    }
}

/// An element type.
pub type aclDataType = i32;

macro_rules! data_types {
    ($($name:ident = $code:literal is $dtype:ident,)*) => {
        $(#[doc = concat!("[`DType::", stringify!($dtype), "`].")] pub const $name: aclDataType = $code;)*

        /// CANN's code for an element type.
        pub const fn data_type(dtype: DType) -> aclDataType {
            match dtype {
                $(DType::$dtype => $name,)*
            }
        }

        /// The element type with CANN's `code`, unless it is one that this crate does not know.
        pub const fn dtype_of(code: aclDataType) -> Option<DType> {
            match code {
                $($name => Some(DType::$dtype),)*
                _ => None,
            }
        }
    };
}

data_types! {
    ACL_FLOAT = 0 is F32,
    ACL_FLOAT16 = 1 is F16,
    ACL_INT8 = 2 is I8,
    ACL_INT32 = 3 is I32,
    ACL_UINT8 = 4 is U8,
    ACL_INT16 = 6 is I16,
    ACL_UINT16 = 7 is U16,
    ACL_UINT32 = 8 is U32,
    ACL_INT64 = 9 is I64,
    ACL_UINT64 = 10 is U64,
    ACL_DOUBLE = 11 is F64,
    ACL_BOOL = 12 is Bool,
    ACL_BF16 = 27 is Bf16,
}
