//! An existing Ascend C kernel, `kernels/axpy.asc`, called from Rust and tested without a card:
//! `cargo test -p ascend-examples cxx_kernel`.

use ascend::Result;
use ascend::kernel::{ByValue, In, InOut, Module, Source};
use ascend::prelude::*;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/axpy.asc");
const BLOCKS: u32 = 8;

/// The twin of the source's `AxpyTiling`.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Tiling {
    length: u32,
    per_block: u32,
    a: f32,
}

/// `y = a * x + y`
pub struct Axpy(Kernel<(In<f32>, InOut<f32>, ByValue<Tiling>)>);

impl Axpy {
    /// Compiles the kernel for this device.
    pub fn new(device: &Device) -> Result<Self> {
        let module = Module::from_source(device, &Source::file(FILE))?;
        // SAFETY: it reads `length` elements of `x`, and updates as many of `y`. `run` sees to that.
        unsafe { module.kernel("axpy<float, 1024>") }.map(Self)
    }

    /// Queues it, for the elements that both buffers have.
    pub fn run(
        &self,
        stream: &Stream,
        a: f32,
        x: &DeviceBuffer<f32>,
        y: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        let length = u32::try_from(x.len().min(y.len())).expect("fewer than 2^32 elements");
        let tiling = Tiling {
            length,
            per_block: length.div_ceil(BLOCKS),
            a,
        };
        launch!(self.0<<<BLOCKS, stream>>>(x, y, tiling))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::noise;

    #[test]
    fn it_agrees_with_rust_at_ragged_lengths() -> Result<()> {
        let device = Device::mock()?;
        let (axpy, stream) = (Axpy::new(&device)?, device.stream()?);
        for len in [1, 7, 1024, 20_001] {
            let (x, y) = (noise::<f32>(len, 1), noise::<f32>(len, 2));
            let mut sum = stream.upload(&y)?;
            axpy.run(&stream, 0.5, &stream.upload(&x)?, &mut sum)?;
            let expected = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| 0.5 * x + y));
            assert_eq!(stream.download(&sum)?, expected);
        }
        Ok(())
    }

    #[test]
    fn a_tiling_that_passes_the_buffers_is_reported_at_its_line_of_cxx() -> Result<()> {
        let device = Device::mock()?;
        let (Axpy(kernel), stream) = (Axpy::new(&device)?, device.stream()?);
        let (x, mut y) = (stream.zeros(100)?, stream.zeros(100)?);
        let tiling = Tiling {
            length: 104,
            per_block: 13,
            a: 1.0,
        };
        launch!(kernel<<<BLOCKS, &stream>>>(&x, &mut y, tiling))?;
        let report = stream.synchronize().unwrap_err().to_string();
        assert!(
            report.contains("axpy.asc:48: elements 91..104 are out of bounds of `x`"),
            "{report}"
        );
        Ok(())
    }
}
