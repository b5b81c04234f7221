//! `.safetensors` files, alone or as the shards of an index.

mod index;
mod read;
mod write;

use safetensors::Dtype;

pub use read::{SafeTensors, StoredTensor};
pub use write::{save_safetensors, save_shards};

use crate::DType;

/// The most bytes of a header, which is the format's own limit, and of an index.
const MAX_JSON: u64 = 100_000_000;

#[rustfmt::skip]
const TYPES: [(DType, Dtype); 13] = [
    (DType::F16, Dtype::F16), (DType::Bf16, Dtype::BF16), (DType::F32, Dtype::F32), (DType::F64, Dtype::F64),
    (DType::I8, Dtype::I8), (DType::I16, Dtype::I16), (DType::I32, Dtype::I32), (DType::I64, Dtype::I64),
    (DType::U8, Dtype::U8), (DType::U16, Dtype::U16), (DType::U32, Dtype::U32), (DType::U64, Dtype::U64),
    (DType::Bool, Dtype::BOOL),
];
