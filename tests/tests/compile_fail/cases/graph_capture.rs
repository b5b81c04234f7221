use ascend::prelude::*;

fn read_back(device: &Device, x: Tensor<f32>) {
    let _ = device.capture(x, |on, x| {
        let _scalar = x.to_vec(on)?;
        on.synchronize()
    });
}

fn never_joined(device: &Device) {
    let mut forked = None;
    let _ = device.capture((), |on, ()| Ok(on.fork(|on| forked = Some(on))));
}

fn outputs_overwritten(graph: &mut Graph<(), Tensor<f32>>, stream: &Stream) -> ascend::Result<()> {
    let first = graph.replay(stream)?;
    graph.replay(stream)?;
    first.to_vec(stream).map(drop)
}

fn main() {}
