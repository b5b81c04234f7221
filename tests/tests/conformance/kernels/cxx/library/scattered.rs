//! The moves of data blocks that the library's layouts are made of on a card, and the checks of each block.

use super::*;

/// Takes the data blocks of `source` that `block` gives for each `i` below 128.
fn gather(source: &str, block: &str) -> String {
    format!(
        "for (int i = 0; i < 128; ++i) ints.SetValue(i, ({block}) * 32); \
         Gatherb(y, {source}, ints.ReinterpretCast<uint32_t>(), 16, {{}})"
    )
}

/// Transposes the data blocks of `source` that `block` gives for each `i` below 16.
fn transpose(source: &str, block: &str) -> String {
    format!(
        "LocalTensor<float> dsts[16], srcs[16]; \
         for (int i = 0; i < 16; ++i) dsts[i] = y[i / 2 * 24 + i % 2 * 8], srcs[i] = {source}[({block}) * 8]; \
         TransDataTo5HD(dsts, srcs, {{}})"
    )
}

#[test]
fn blocks_move_in_any_order() {
    let [a, ..] = inputs();
    let mut cases = Vec::new();
    macro_rules! orders {
        ($(|$i:ident| $block:expr;)*) => {$(
            let (text, block) = (stringify!($block), |$i: usize| $block);
            let gathered = table(128, 8, |row, col| a[block(row) * 8 + col]);
            let transposed = table(8, 24, |row, col| if col < 16 { a[block(col) * 8 + row] } else { 0.0 });
            cases.push((gather("a", text), vec![gathered]));
            cases.push((transpose("a", text), vec![transposed]));
        )*};
    }
    orders! {
        |i| i;
        |i| i * 3;
        |i| i % 4 * 70 + i / 4;
        |i| i / 16;
        |i| 300 - i;
        |i| i * i % 509;
    }
    check(&cases);
}

#[test]
fn only_the_blocks_that_move_are_checked() -> Result<()> {
    // Each line loads the block of `a` that it names, or leaves that of `part` unwritten.
    let load = |block: u32| format!("DataCopy(a[{block} * 8], from, 8); ");
    let part = |block: u32| {
        format!(
            "auto part = h.ReinterpretCast<float>(); Duplicate(part, 1.f, {block} * 8); Duplicate(part[{block} * 8 + 8], 1.f, 1900 - {block} * 8); "
        )
    };
    let read = "; for (int i = 0; i < 1024; ++i) y.GetValue(i)";
    let mut lines = Vec::new();
    for moves in [gather, transpose] {
        // Both take block 9, and pass over block 8.
        for order in ["i % 16 * 3", "45 - i % 16 * 3", "i % 4 * 9 + i % 16 / 4"] {
            for (block, race, gap) in [(8, "", ""), (9, "MTE2_V", "never written")] {
                lines.push((load(block) + &moves("a", order), race));
                lines.push((part(block) + &moves("part", order) + read, gap));
            }
        }
    }
    let run = compile(
        &Device::mock()?,
        &Vec::from_iter(lines.iter().map(|line| &*line.0)),
    );
    for (case, (line, report)) in (0..).zip(&lines) {
        match *report {
            "" => drop(run(case).unwrap_or_else(|error| panic!("{line}: {error}"))),
            _ => assert_error(run(case), &[report]),
        }
    }
    Ok(())
}
