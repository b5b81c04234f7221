//! The types and constants of HCCL's headers.

use std::ffi::{c_char, c_int, c_void};

use ascend_core::DType;
use ascend_core::collective::Reduction;

use crate::declared::c_types;

c_types! {
    aliases {
        /// The result of a call: 0, or a code that [`error_name`](crate::error_name) names.
        HcclResult = c_int;
        /// One rank of a group.
        HcclComm = *mut c_void;
        /// An element type. The numbers are not those of `aclDataType`.
        HcclDataType = u32;
        /// How elements are combined.
        HcclReduceOp = u32;
    }
    opaque {}
    structs {
        /// What the ranks of a group find each other by.
        HcclRootInfo {
            /// Its bytes.
            internal: [c_char; 4108],
        }
    }
    constants {
        /// The sum.
        HCCL_REDUCE_SUM: HcclReduceOp = 0;
        /// The product.
        HCCL_REDUCE_PROD: HcclReduceOp = 1;
        /// The greatest.
        HCCL_REDUCE_MAX: HcclReduceOp = 2;
        /// The least.
        HCCL_REDUCE_MIN: HcclReduceOp = 3;
        /// `i8`.
        HCCL_DATA_TYPE_INT8: HcclDataType = 0;
        /// `i16`.
        HCCL_DATA_TYPE_INT16: HcclDataType = 1;
        /// `i32`.
        HCCL_DATA_TYPE_INT32: HcclDataType = 2;
        /// `f16`.
        HCCL_DATA_TYPE_FP16: HcclDataType = 3;
        /// `f32`.
        HCCL_DATA_TYPE_FP32: HcclDataType = 4;
        /// `i64`.
        HCCL_DATA_TYPE_INT64: HcclDataType = 5;
        /// `u64`.
        HCCL_DATA_TYPE_UINT64: HcclDataType = 6;
        /// `u8`.
        HCCL_DATA_TYPE_UINT8: HcclDataType = 7;
        /// `u16`.
        HCCL_DATA_TYPE_UINT16: HcclDataType = 8;
        /// `u32`.
        HCCL_DATA_TYPE_UINT32: HcclDataType = 9;
        /// `f64`.
        HCCL_DATA_TYPE_FP64: HcclDataType = 10;
        /// `bf16`.
        HCCL_DATA_TYPE_BFP16: HcclDataType = 11;
    }
}

/// HCCL's element types.
pub const HCCL_TYPES: [(DType, HcclDataType); 12] = [
    (DType::I8, HCCL_DATA_TYPE_INT8),
    (DType::I16, HCCL_DATA_TYPE_INT16),
    (DType::I32, HCCL_DATA_TYPE_INT32),
    (DType::F16, HCCL_DATA_TYPE_FP16),
    (DType::F32, HCCL_DATA_TYPE_FP32),
    (DType::I64, HCCL_DATA_TYPE_INT64),
    (DType::U64, HCCL_DATA_TYPE_UINT64),
    (DType::U8, HCCL_DATA_TYPE_UINT8),
    (DType::U16, HCCL_DATA_TYPE_UINT16),
    (DType::U32, HCCL_DATA_TYPE_UINT32),
    (DType::F64, HCCL_DATA_TYPE_FP64),
    (DType::Bf16, HCCL_DATA_TYPE_BFP16),
];

/// HCCL's reductions.
pub const HCCL_REDUCTIONS: [(Reduction, HcclReduceOp); 4] = [
    (Reduction::Sum, HCCL_REDUCE_SUM),
    (Reduction::Product, HCCL_REDUCE_PROD),
    (Reduction::Max, HCCL_REDUCE_MAX),
    (Reduction::Min, HCCL_REDUCE_MIN),
];
