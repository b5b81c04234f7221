//! The rotary position embedding.

use super::floats::{Floats, map_rows};
use super::operand::require;
use super::{Operand, Plan, Planned, Refusal};

/// `out = x * cos + turned * sin`, where `turned` has `(-b, a)` for each pair `(a, b)` of `x`. In
/// mode 0 the halves of the last dimension pair up, and in mode 1 neighbours do.
pub fn rotary(x: Operand, cos: Operand, sin: Operand, mode: i64, out: Operand) -> Planned {
    for operand in [cos, sin, out] {
        operand.expect_type(&[x.dtype])?;
    }
    let check = || {
        out.expect_shape(&x.shape)?;
        sin.expect_shape(&cos.shape)?;
        let fits = match (&x.shape[..], &cos.shape[..], mode) {
            (&[a, b, c, dim], &[p, q, r, len], 0 | 1)
                if dim == len && dim % 2 == 0 && dim < 896 =>
            {
                // The table's length for the tokens, and the lengths for the batch and the heads.
                let orders = [
                    ((c, r), [a, b], [p, q]),
                    ((b, q), [a, c], [p, r]),
                    ((a, p), [b, c], [q, r]),
                ];
                orders
                    .into_iter()
                    .any(|((tokens, given), [batch, heads], table)| {
                        let rest = match mode {
                            0 => {
                                batch < 1000
                                    && heads < 1000
                                    && [[1, 1], [batch, 1], [batch, heads]].contains(&table)
                            }
                            _ => batch * heads < 1000 && table == [1, 1],
                        };
                        tokens == given && rest
                    })
            }
            _ => false,
        };
        require!(
            fits || x.len() == 0,
            "mode {mode} cannot turn `x` of shape {:?} by `cos` of shape {:?}: both need 4 dimensions, the last even and under 896, and under 1000 items and heads",
            x.shape,
            cos.shape
        );
        Ok(())
    };
    check().map_err(|why| Refusal::Tiling(why.to_string()))?;

    Ok(Plan::new(
        [out],
        [x, cos, sin],
        move |[out], [x, cos, sin]| {
            let (shape, table, dim) = (x.shape, cos.shape, x.shape[3]);
            let (cos, sin) = (Floats::of(cos)?, Floats::of(sin)?);
            map_rows(
                out,
                x,
                x.len() / dim,
                3,
                #[inline(always)]
                |row, x, out| {
                    let place = [
                        row / shape[2] / shape[1],
                        row / shape[2] % shape[1],
                        row % shape[2],
                    ];
                    let at = (0..3).fold(0, |at, axis| {
                        at * table[axis] + place[axis].min(table[axis] - 1)
                    });
                    let (x, cos, sin) =
                        (&x[..dim], &cos[at * dim..][..dim], &sin[at * dim..][..dim]);
                    if mode == 0 {
                        let ((a, b), (first, second)) =
                            (x.split_at(dim / 2), out.split_at_mut(dim / 2));
                        first.iter_mut().zip(b).for_each(|(turned, b)| *turned = -b);
                        second.copy_from_slice(a);
                    } else {
                        for (turned, &[a, b]) in
                            out.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0)
                        {
                            *turned = [-b, a];
                        }
                    }
                    for (i, out) in out[..dim].iter_mut().enumerate() {
                        *out = x[i] * cos[i] + *out * sin[i];
                    }
                },
            )
        },
    ))
}
