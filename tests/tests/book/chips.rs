//! The tables of chips have the figures that the mock goes by.

use ascend::DType;
use ascend::mock::Chip;
use ascend_core::chip::PeerAccess;

use crate::{assert_each, page};

/// With a comma between thousands.
fn number(value: usize) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", number(thousands), value % 1000),
    }
}

fn yes(has: bool) -> String {
    if has { "yes" } else { "no" }.into()
}

fn types(types: &[DType]) -> String {
    Vec::from_iter(types.iter().map(|dtype| dtype.name())).join(" ")
}

/// How a row's title ends, and its cell for a chip.
type Row = (&'static str, fn(&Chip) -> String);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("Model", |chip| chip.model().into()),
    ("`core.architecture()`", |chip| chip.arch.to_string()),
    ("Memory, in GiB", |chip| (chip.memory >> 30).to_string()),
    ("L2 cache, in MiB", |chip| number(chip.l2_cache >> 20)),
    ("Cube cores", |chip| chip.cube_cores.to_string()),
    ("Vector cores", |chip| chip.vector_cores.to_string()),
    ("Unified buffer, in bytes", |chip| number(chip.usable_ub)),
    ("L1, in bytes", |chip| number(chip.l1)),
    ("L0B, each in KiB", |chip| number(chip.l0 >> 10)),
    ("L0C, in KiB", |chip| number(chip.l0c >> 10)),
    ("Bias table, in KiB", |chip| number(chip.bias_table >> 10)),
    ("at one position", |chip| number(chip.pipe_events)),
    ("Streams", |chip| number(chip.max_streams)),
    ("Events", |chip| number(chip.max_events)),
    ("Notifies", |chip| number(chip.max_notifies)),
    ("a stream's ring", |chip| number(chip.stream_depth)),
    ("a graph with branches", |chip| number(chip.max_model_tasks)),
    ("(graphs.md)", |chip| yes(chip.has_capture)),
    ("(waiting.md#gates)", |chip| yes(chip.has_value_wait)),
    ("(waiting.md#aborting)", |chip| yes(chip.has_stream_abort)),
    ("2-D copies within the device", |chip| yes(chip.has_2d_copy_on_device)),
    ("(devices.md#copies-and-order)", |chip| yes(chip.peer_access != PeerAccess::Never)),
    ("(devices.md#exchanges)", |chip| yes(!chip.reduced_types.is_empty())),
    ("`aclrtActiveStream`", |chip| yes(chip.has_stream_switch)),
    ("The padded copy", |chip| yes(chip.has("DataCopyPad"))),
    ("`store_add` of", |chip| types(chip.atomic_types)),
    ("`store_min` of those", |chip| yes(chip.has("SetAtomicMin"))),
    ("(cube.md#chips) of", |chip| types(chip.cube_types)),
    ("`Fixpipe` and `Matmul`", |chip| yes(chip.has("Fixpipe"))),
    ("Flags between cores", |chip| yes(chip.has("CrossCoreSetFlag"))),
    ("AI CPU kernels", |chip| yes(chip.has("__aicpu__"))),
    ("`println!` prints on a card", |chip| yes(chip.has("printf"))),
    ("`dump` prints on a card", |chip| yes(chip.has("DumpTensor"))),
    ("stops by `Trap`", |chip| yes(chip.has("Trap"))),
];

#[test]
fn each_row_has_the_figure_of_every_chip() {
    let text = page("chips.md");
    let line = |(title, cell): &Row| {
        let cells = Vec::from_iter(Chip::ALL.iter().map(|chip| cell(chip)));
        format!("{title} | {} |\n", cells.join(" | "))
    };
    let lines = ROWS.iter().map(line);
    assert_each(lines, |line| text.contains(line), "chips.md must have");
}
