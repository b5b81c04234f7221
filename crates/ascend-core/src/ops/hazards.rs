//! What an operator's task checks of its memory before it touches any.

use super::Tensor;
use crate::memory::Region;

/// An operand that is not empty, and the memory from its first element to its last.
#[derive(Clone, Copy)]
pub(super) struct Extent<'a> {
    pub(super) name: &'static str,
    pub(super) tensor: &'a Tensor,
    pub(super) region: &'a Region,
}

fn overlap(a: &Region, b: &Region) -> bool {
    a.address() < b.address() + b.len() && b.address() < a.address() + a.len()
}

pub(super) fn check_memory<'a>(
    operands: impl Iterator<Item = Extent<'a>>,
    workspace: Option<&Region>,
) -> Result<(), String> {
    let freed = |name| {
        Err(format!(
            "`{name}` was freed while the operator was queued: freeing does not wait, so \
             synchronise the stream first"
        ))
    };
    if workspace.is_some_and(Region::is_freed) {
        return freed("workspace");
    }
    for Extent {
        name,
        tensor,
        region,
    } in operands
    {
        let Tensor { data, dtype, .. } = *tensor;
        if region.is_freed() {
            return freed(name);
        }
        if workspace.is_some_and(|workspace| overlap(workspace, region)) {
            return Err(format!(
                "the workspace overlaps `{name}`: give it memory of its own"
            ));
        }
        if data.addr() & (dtype.size() - 1) != 0 {
            return Err(format!("`{name}` at {data:p} is not aligned for {dtype}"));
        }
    }
    Ok(())
}

/// Fails if an element would be written twice.
pub(super) fn check_outputs<'a>(
    mut outputs: impl Iterator<Item = Extent<'a>> + Clone,
) -> Result<(), String> {
    while let Some(Extent {
        name,
        tensor,
        region,
    }) = outputs.next()
    {
        let repeats = tensor.axes().any(|(len, stride)| len > 1 && stride == 0);
        if repeats || tensor.len() * tensor.dtype.size() > region.len() {
            let Tensor { shape, strides, .. } = tensor;
            return Err(format!(
                "`{name}`, of shape {shape:?} and strides {strides:?}, overlaps itself and cannot \
                 be written"
            ));
        }
        if let Some(other) = outputs.clone().find(|other| overlap(region, other.region)) {
            return Err(format!("the outputs `{name}` and `{}` overlap", other.name));
        }
    }
    Ok(())
}

/// Whether `input` must be copied before the outputs are written. If `in_place`, the first output
/// may be written over an input that is laid out alike.
pub(super) fn needs_copy<'a>(
    input: Extent,
    outputs: impl Iterator<Item = Extent<'a>>,
    in_place: bool,
) -> Result<bool, String> {
    let mut needs_copy = false;
    for (index, output) in outputs.enumerate() {
        if !overlap(input.region, output.region) {
            continue;
        }
        let (a, b) = (input.tensor, output.tensor);
        // A card's kernel gets such operands as they are. It gets copies of any others.
        let direct = a.dtype == b.dtype && a.is_contiguous() && b.is_contiguous();
        let alike = match direct {
            true => a.len() == b.len(),
            false => a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides,
        };
        if in_place && index == 0 && alike && a.data == b.data {
            continue;
        }
        if direct {
            return Err(format!(
                "`{}` overlaps `{}`, so the cores would race: write to other memory",
                output.name, input.name
            ));
        }
        needs_copy = true;
    }
    Ok(needs_copy)
}
