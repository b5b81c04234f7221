//! The rotary position embedding.

use super::aclnn::aclnn;
use crate::kernel::AnyFloat;
use crate::tensor::require;
use crate::{Dispatch, Result, Tensor, ops};

/// Which elements of a head [`rotary`] turns together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// Element `i` and element `i + dim / 2`, as in Llama.
    Halves,
    /// Element `2 * i` and the next, as in GPT-J.
    Neighbours,
}

/// `x * cos + turned * sin`, where `turned` has `(-b, a)` for each pair `(a, b)` of `x`.
///
/// `x` is `[batch, heads, tokens, dim]`, with an even `dim`. `cos` and `sin` are `[tokens, dim]`, or
/// `[batch, tokens, dim]`. Where the chip or the sizes rule CANN's operator out, the result is
/// composed of others.
///
/// Returns before the work runs.
///
/// # Errors
///
/// [`Error::Operands`](crate::Error::Operands) if the shapes are not those above. Also as for
/// [any operator](crate::ops#errors).
#[doc(alias = "aclnnRotaryPositionEmbedding", alias = "rope")]
#[track_caller]
pub fn rotary<T: AnyFloat>(
    on: &impl Dispatch,
    x: &Tensor<T>,
    cos: &Tensor<T>,
    sin: &Tensor<T>,
    pairs: Pairs,
) -> Result<Tensor<T>> {
    const NAME: &str = "rotary";
    require!(
        NAME,
        cos.shape() == sin.shape()
            && matches!(*x.shape(), [batch, _, tokens, dim]
            if dim % 2 == 0 && (cos.shape() == [tokens, dim] || cos.shape() == [batch, tokens, dim])),
        "the shapes {:?} of `cos` and {:?} of `sin` must be [tokens, dim] or [batch, tokens, dim], and {:?} of `x` must be [batch, heads, tokens, an even dim]",
        cos.shape(),
        sin.shape(),
        x.shape()
    );
    let [batch, heads, tokens, dim] = x.dims()?;
    let table = [
        if cos.shape().len() == 2 { 1 } else { batch },
        1,
        tokens,
        dim,
    ];
    let (cos, sin) = (cos.reshape(&table)?, sin.reshape(&table)?);
    let mut out = Tensor::unwritten(on, NAME, x.shape())?;
    let (mode, fits, split, axis) = match pairs {
        Pairs::Halves => (
            0,
            batch.max(heads) < 1000,
            [batch, heads, tokens, 2, dim / 2],
            3,
        ),
        Pairs::Neighbours => (
            1,
            batch * heads < 1000 && table[0] == 1,
            [batch, heads, tokens, dim / 2, 2],
            4,
        ),
    };
    if fits && dim < 896 && ops::supports(on.device(), "aclnnRotaryPositionEmbedding", T::DTYPE) {
        aclnn!(on, aclnnRotaryPositionEmbedding(x, cos, sin, mode, out), reads: [x, cos, sin], fills: [out])?;
        return Ok(out);
    }
    let parts = x.reshape(&split)?;
    let (first, second) = (
        parts.select(axis, 0)?,
        ops::scale(on, &parts.select(axis, 1)?, -1.0)?,
    );
    for (index, part) in [second, first].iter().enumerate() {
        ops::copy(
            on,
            &mut out.view_mut()?.reshape(&split)?.select(axis, index)?,
            part,
        )?;
    }
    ops::add(on, &ops::mul(on, x, &cos)?, &ops::mul(on, &out, &sin)?)
}
