//! The macros of the `ascend` SDK. Use them through `ascend`.
