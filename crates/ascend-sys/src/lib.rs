//! CANN's C API, declared once, as one table of functions.
//!
//! [`Api`] is the seam of the `ascend` SDK: the safe crate makes every call through it, on the mock
//! device and on a card alike. Names, signatures and error codes are the vendor's. No CANN
//! installation is needed to build.
//!
//! [`aclnn`] has the operators, and [`cann`] finds the vendor's libraries. Programs reach this crate
//! as `ascend::raw::sys`; `ascend::raw` lends streams and buffers to its calls, and keeps them in
//! order with other work.

#![allow(non_snake_case, non_camel_case_types)] // The vendor's names.

pub mod aclnn;
mod api;
mod calls;
pub mod cann;
mod codes;
#[doc(hidden)]
pub mod declared;
mod hccl;
#[doc(hidden)]
pub mod mock;
mod types;

pub use aclnn::{aclIntArray, aclOpExecutor, aclScalar, aclTensor, aclTensorList, aclnnStatus};
pub use api::Api;
pub use codes::*;
pub use hccl::*;
pub use types::*;
