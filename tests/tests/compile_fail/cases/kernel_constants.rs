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

#[kernel(helper)]
fn same(value: &i32) -> &i32 {
    value
}

#[kernel]
struct Pair {
    left: i32,
}

#[kernel]
impl Pair {
    fn left(&self) -> &i32 {
        &self.left
    }
}

#[kernel(helper)]
fn written_in_other_ways(way: u8) -> &'static i32 {
    match way {
        0 => same(&[1, 2][0]),
        1 => same(&(1 + 2)),
        2 => same(&(1, 2).0),
        3 => same(&(-1)),
        4 => same(&{ 1 }),
        5 => same(&ODD[1]),
        6 => (Pair { left: 1 }).left(),
        _ => [Pair { left: 1 }][0].left(),
    }
}

fn main() {}
