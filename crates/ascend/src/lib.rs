//! The safe API.
