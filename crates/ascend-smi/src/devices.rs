//! Each device: what it is, and how it does in the self-test.

use ascend::{Device, Result};

use crate::report::{check, heading, row};
use crate::self_test::TESTS;

/// Whether each of these devices works; with none named, each of the machine's.
pub fn list_and_test(named: &[usize]) -> bool {
    heading("Devices");
    let indices = match named {
        // If there are none, opening the first says why.
        [] => Vec::from_iter(0..Device::count().unwrap_or(0).max(1)),
        _ => named.to_vec(),
    };
    let opened = Vec::from_iter(indices.iter().filter_map(|index| {
        let label = format!("device {index}");
        let (device, text) = check(&label, open(*index))?;
        row(&label, text);
        Some((label, device))
    }));
    let mut works = opened.len() == indices.len();
    if !opened.is_empty() {
        heading("Self-test");
    }
    // A broken installation fails alike on each device, and compilers say a lot.
    let mut said = Vec::new();
    for (label, device) in &opened {
        let results = TESTS.map(|(name, test)| match test(device) {
            Ok(()) => format!("{name} ok"),
            Err(error) => {
                works = false;
                let text = format!("{name} FAILED: {error}");
                if said.contains(&text) {
                    return format!("{name} FAILED, as above");
                }
                said.push(text.clone());
                text
            }
        });
        let is_long = results.iter().any(|result| said.contains(result));
        row(label, results.join(if is_long { "\n" } else { ", " }));
    }
    works
}

fn open(index: usize) -> Result<(Device, String)> {
    let device = Device::new(index)?;
    let (properties, (free, total)) = (device.properties()?, device.memory_info()?);
    let [free, total] = [free, total].map(|bytes| bytes as f64 / f64::from(1 << 30));
    let text = format!(
        "{device}, {} cube and {} vector cores, {free:.1} of {total:.1} GiB free",
        properties.cube_cores, properties.vector_cores
    );
    Ok((device, text))
}
