//! Runs an offline model that scores rows of features, and prints each row's best class.
//!
//! `offline [MODEL.om]`. On a card the file must exist. The mock runs a stand-in for it.

use ascend::mock::StandIn;
use ascend::prelude::*;
use ascend::{Model, Result};

const FEATURES: usize = 4;

/// The application, which is the same on a card and on the mock.
fn classify(device: &Device, path: &str, rows: &[[f32; FEATURES]]) -> Result<Vec<i64>> {
    let (model, stream) = (Model::load(device, path)?, device.stream()?);
    println!("{path}: {model}");

    // Full batches first, and then the smallest that holds the rest.
    let (sizes, mut classes) = (model.batch_sizes(), Vec::new());
    let largest = model
        .inputs()
        .first()
        .and_then(|input| input.shape().first());
    let largest = largest.map_or(1, |&rows| rows.max(1));
    for chunk in rows.chunks(largest) {
        let size = *sizes
            .iter()
            .find(|&&size| size >= chunk.len())
            .unwrap_or(&largest);
        let mut batch = chunk.to_vec();
        batch.resize(size, [0.0; FEATURES]);
        let features = Tensor::from_slice(&stream, batch.as_flattened(), &[size, FEATURES])?;
        let scores: Tensor<f32> = model.run(&stream, &features)?;
        classes.extend(&ops::argmax(&stream, &scores, 1)?.to_vec(&stream)?[..chunk.len()]);
    }
    Ok(classes)
}

/// Scores a row by the sums of its two halves.
fn stand_in() -> StandIn {
    StandIn::new(|inputs, outputs| {
        let halves = inputs[0].values::<f32>().chunks(FEATURES / 2);
        for (score, half) in outputs[0].values_mut::<f32>().iter_mut().zip(halves) {
            *score = half.iter().sum();
        }
    })
    .input::<f32>("features", &[-1, FEATURES as i64])
    .output::<f32>("scores", &[-1, 2])
    .batch_sizes(&[1, 2, 4])
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).unwrap_or("classifier.om".into());
    let device = Device::new(0)?;
    if let Some(mock) = device.as_mock() {
        println!("{device}: running a stand-in, and not the file");
        mock.register_model(&path, stand_in())?;
    }
    let rows: Vec<_> = (0..6).map(|row| [row as f32, 1.0, 3.0, 0.5]).collect();
    println!("classes: {:?}", classify(&device, &path, &rows)?);
    Ok(())
}
