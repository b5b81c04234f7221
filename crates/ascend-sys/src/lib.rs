//! CANN's C API.
