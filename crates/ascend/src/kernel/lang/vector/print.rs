//! The templates of the instructions' Ascend C. `vector.h` has what they call.

use std::collections::BTreeSet;

use ascend_core::Chip;
use ascend_core::aicore::{A310B, Form, Instruction};

use super::{Extent, KernelElement, accumulates};

/// A statement that stops the chips that `lack` what follows, on which Ascend C may do nothing.
pub(super) fn unless(lack: impl Fn(&Chip) -> bool) -> String {
    let lacking = Chip::ALL.iter().filter(|chip| lack(chip));
    let architectures = BTreeSet::from_iter(lacking.map(|chip| chip.arch.to_string()));
    match Vec::from_iter(architectures).join(", ") {
        none if none.is_empty() => none,
        list => format!("NotOn({list}); "),
    }
}

/// The statements of `template`, for the chips that have an instruction for `T`.
pub(super) fn guarded<T: KernelElement>(
    instruction: Instruction,
    template: impl AsRef<str>,
) -> String {
    unless(|chip| !instruction.is_on(chip, T::DTYPE)) + template.as_ref()
}

/// The elements in a repeat of the wider type.
pub(super) fn lanes<T, U>() -> usize {
    256 / size_of::<T>().max(size_of::<U>())
}

/// Opens a statement that runs if there are any repeats, with `Walk_` for them. `checks` are calls of
/// its methods.
pub(super) fn walk<T, U>(instruction: Instruction, checks: &str) -> String {
    let (lanes, (times, [block, repeat])) = (lanes::<T, U>(), instruction.limits());
    format!("if (Walk Walk_ = Walk({{count}}, {lanes}, {times}, {block}, {repeat}){checks}) ")
}

/// The calls that check each source, which is `{a}`, `{b}` or `{self}`, and give it its strides.
pub(super) fn over(sources: &[&str]) -> String {
    let check = |(place, &source): (usize, &&str)| {
        let which = ["{self}", "{a}"].iter().position(|&name| name == source);
        format!(".Over({place}, {}, {source})", which.unwrap_or(2))
    };
    (1..).zip(sources).map(check).collect()
}

/// An instruction that gives an element for each lane. In Ascend C, `before` and `after` are its other
/// arguments around the sources.
pub(super) fn elementwise<T: KernelElement, U: KernelElement, E: Extent>(
    instruction: Instruction,
    before: &[&str],
    sources: &[&str],
    after: &[&str],
) -> String {
    let (mut sources, form) = (sources.to_vec(), instruction.row().0);
    let in_place = sources.first() == Some(&"{self}");
    let accumulates = E::STRIDED && in_place && accumulates(instruction);
    if accumulates {
        sources.reverse();
    }
    let after = match instruction {
        Instruction::ShiftLeft | Instruction::ShiftRight => &["ShiftAmount({b})"],
        _ => after,
    };
    let is_mixed = instruction == Instruction::MulAddDst && T::DTYPE != U::DTYPE;
    let guard =
        unless(|chip| !instruction.is_on(chip, U::DTYPE) || (is_mixed && chip.arch == A310B));
    let arguments = [&["{self}"], before, &sources, after].concat().join(", ");
    let call = format!("AscendC::{instruction:?}({arguments}");
    if !E::STRIDED {
        let checked = [&["{self}"], &sources[usize::from(in_place)..]]
            .concat()
            .join(", ");
        return format!("{guard}{call}, Within({{count}}, {checked}));");
    }
    let mut checks = format!(".Over(0, 0, {{self}}){}", over(&sources));
    if in_place
        || matches!(
            form,
            Form::Scale(_) | Form::AddProduct(()) | Form::AddScaled(())
        )
    {
        checks += &format!(".InPlace({{self}}, {accumulates})");
    }
    let strides = match sources.len() {
        0 => "Walk_.block[0], Walk_.repeat[0]",
        1 if instruction != Instruction::Select => "Walk_.Unary()",
        _ => "Walk_.Binary()",
    };
    format!(
        "{guard}{}{call}, Walk_.mask, Walk_.times, {strides});",
        walk::<T, U>(instruction, &checks)
    )
}
