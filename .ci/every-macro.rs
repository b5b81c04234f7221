//! Each form of `#[kernel]` and the other macros, in a crate that knows the SDK only as `npu`.

use npu::prelude::*;

#[kernel]
#[derive(Clone, Copy)]
struct Line {
    slope: i32,
}

#[kernel]
impl Line {
    fn at(&self, x: i32) -> i32 {
        self.slope * x
    }
}

#[kernel(helper)]
fn next(x: i32) -> i32 {
    x + 1
}

#[npu::kernel(aicpu)]
fn walk(line: Line, out: &mut CpuSlice<i32>) {
    for at in 0..out.len() {
        out[at] = next(line.at(at as i32));
    }
}

#[kernel]
fn double(core: VectorCore, x: &Global<i32>, y: &mut Global<i32>) {
    let tiles = core.tiles(y.len(), 1024);
    let pipe = core.pipe();
    let xs = pipe.queue::<VecIn, i32>(2, 1024);
    let ys = pipe.queue::<VecOut, i32>(2, 1024);
    for tile in tiles {
        xs.alloc().load(x, tile).enque();
        let mut doubled = ys.alloc();
        doubled.mul_scalar(&xs.deque(), 2, tile.len());
        doubled.enque();
        ys.deque().store(y, tile);
    }
}

npu::operators! {
    // SAFETY: this is the signature in CANN's header, and phase one checks the shapes.
    unsafe extern "aclnn" {
        fn aclnnNeg(x: &Tensor<f32>, out: &mut Tensor<f32>);
    }
}

fn main() -> npu::Result<()> {
    let stream = Device::mock()?.stream()?;
    let (mut x, mut y) = (stream.zeros(3)?, stream.zeros(3)?);
    launch!(walk<<<1, &stream>>>(Line { slope: 10 }, &mut x))?;
    npu::launch!(double<<<1, &stream>>>(&x, &mut y))?;
    assert_eq!(stream.download(&y)?, [2, 22, 42]);

    let mut out = Tensor::zeros(&stream, &[1])?;
    aclnnNeg(&stream, &ops::full(&stream, 2.0, &[1])?, &mut out)?;
    assert_eq!(out.to_vec(&stream)?, [-2.0]);
    assert_eq!(npu::with_element!(npu::DType::Bf16, T => size_of::<T>()), 2);
    Ok(())
}
