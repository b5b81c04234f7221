//! Makes five mistakes in kernels, and shows the mock's report of each.

use std::error::Error;

use ascend::Device;

fn main() -> Result<(), Box<dyn Error>> {
    for (what, outcome) in ascend_examples::mistakes::make_all(&Device::mock()?.stream()?) {
        let report = outcome.err().ok_or(format!("no report: {what}"))?;
        println!("{what}:\n{report}\n");
    }
    Ok(())
}
