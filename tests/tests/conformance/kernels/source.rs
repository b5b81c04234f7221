//! The generated Ascend C as text.

use ascend::prelude::*;

use super::{add, emit};

#[test]
fn a_kernel_prints_as_the_stored_ascend_c() {
    assert_eq!(add::<f32>().source(), include_str!("add.asc"));
}

#[kernel]
fn to_float(core: VectorCore, a: u8, b: u32, c: usize, out: &mut Global<f32>) {
    emit(&core.pipe(), [a as f32, b as f32, c as f32, 0.1], out);
}

/// The host's compiler accepts all of these, so running the source shows nothing.
#[test]
fn the_source_avoids_what_the_vendors_compiler_refuses() {
    let source = to_float().source();
    let casts = source.matches("static_cast<float>(").count();
    assert!(casts >= 3);
    assert_eq!(
        casts,
        source
            .matches("static_cast<float>(static_cast<int64_t>(")
            .count()
    );
    assert!(source.contains("0.1f") && !source.contains("double") && !source.contains("std::"));
    assert_eq!(source.matches("#include").count(), 1);
}
