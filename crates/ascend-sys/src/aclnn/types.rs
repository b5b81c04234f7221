//! The types and constants of CANN's operator headers.

use ascend_core::DType;

use crate::declared::c_types;
use crate::types::*;

c_types! {
    aliases {
        /// The result of a call: 0, or a code that [`error_name`](crate::error_name) names.
        aclnnStatus = i32;
    }
    opaque {
        /// A description of a view of device memory.
        aclTensor;
        /// A number and its type, in host memory.
        aclScalar;
        /// A list of `i64`, in host memory.
        aclIntArray;
        /// A list of tensors, which owns their descriptions.
        aclTensorList;
        /// What phase one of an operator planned.
        aclOpExecutor;
    }
    structs {}
    constants {
        /// A matrix product keeps the precision of the operands.
        KEEP_DTYPE: i8 = 0;
        /// It may use less than `f32`, as the chip prefers.
        ALLOW_FP32_DOWN_PRECISION: i8 = 1;
        /// It may use `f16`.
        USE_FP16: i8 = 2;
        /// It may use the cube unit's shortened `f32`.
        USE_HF32: i8 = 3;
    }
}

macro_rules! data_types {
    ($($name:ident is $dtype:ident,)*) => {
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
    ACL_FLOAT is F32,
    ACL_FLOAT16 is F16,
    ACL_INT8 is I8,
    ACL_INT32 is I32,
    ACL_UINT8 is U8,
    ACL_INT16 is I16,
    ACL_UINT16 is U16,
    ACL_UINT32 is U32,
    ACL_INT64 is I64,
    ACL_UINT64 is U64,
    ACL_DOUBLE is F64,
    ACL_BOOL is Bool,
    ACL_BF16 is Bf16,
}
