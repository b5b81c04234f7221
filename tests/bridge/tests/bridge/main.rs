//! The bridge to C++. The other half of each test is in `cpp/`.

mod crossing;
mod export;
mod ffi;
mod headers;
mod import;
