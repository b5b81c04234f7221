//! Shows the pipelines of five launches on the mock: prints their summaries, and writes a picture and a
//! trace of each to the folder that the argument names, or else to `target/pipeline`.

use std::error::Error;
use std::fs;
use std::path::PathBuf;

use ascend::prelude::*;
use ascend_examples::{attention, buffering, matmul};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = std::env::args_os().nth(1);
    let folder = PathBuf::from(folder.unwrap_or("target/pipeline".into()));
    fs::create_dir_all(&folder)
        .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;

    let device = Device::mock()?;
    let stream = device.stream()?;
    let sizes = attention::Sizes {
        heads: 1,
        queries: 128,
        keys: 384,
        width: 64,
    };
    let cube = || matmul::run::<f16>(&stream, 1, [256, 256, 256]);
    let mixed = || attention::run(&stream, 1, sizes);
    for (name, pipeline) in [
        ("one-buffer", buffering::pipeline(&device, 1, 6)?),
        ("two-buffers", buffering::pipeline(&device, 2, 6)?),
        ("long", buffering::pipeline(&device, 2, 400)?),
        ("matmul", device.pipeline(cube)?),
        ("attention", device.pipeline(mixed)?),
    ] {
        let path = folder.join(name);
        fs::write(path.with_extension("svg"), pipeline.to_svg())?;
        fs::write(path.with_extension("json"), pipeline.to_trace())?;
        println!("{}.svg and .json\n{pipeline}\n", path.display());
    }
    Ok(())
}
