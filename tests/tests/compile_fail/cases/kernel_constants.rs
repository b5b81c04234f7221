use ascend::prelude::*;

const ODD: [i32; 2] = [1, 3];

#[kernel(helper)]
fn first(values: &[i32; 2]) -> &i32 {
    &values[0]
}

#[kernel(helper)]
fn named() -> &'static i32 {
    first(&ODD)
}

#[kernel(helper)]
fn written() -> &'static i32 {
    first(&[1, 3])
}

fn main() {}
