use ascend::prelude::*;

#[kernel(helper)]
fn ping() {
    pong();
}

#[kernel(helper)]
fn pong() {
    ping();
}

fn main() {}
