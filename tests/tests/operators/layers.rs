//! Attention, convolution, pooling, and the other layers of networks.

use ascend::Result;
use ascend::ops::{Attention, Convolution, Mask, Pairs, Pooling};
use ascend::prelude::*;

use crate::Case;

table! {
    |on, c, T|
    floats {
        "attention" => attention::<T>(on, c),
        "rotary" => {
            let pairs = if c.arg(3) { Pairs::Neighbours } else { Pairs::Halves };
            ops::rotary::<T>(on, &c.tensor(0), &c.tensor(1), &c.tensor(2), pairs)
        },
        "conv1d" => convolution::<T, 1>(on, c),
        "conv2d" => convolution::<T, 2>(on, c),
        "conv3d" => convolution::<T, 3>(on, c),
        "max_pool2d" => ops::max_pool2d::<T>(on, &c.tensor(0), pooling(c)),
        "avg_pool2d" => ops::avg_pool2d::<T>(on, &c.tensor(0), pooling(c), c.arg(5)),
        "adaptive_avg_pool2d" => ops::adaptive_avg_pool2d::<T>(on, &c.tensor(0), c.arg(1)),
        "batch_norm" => {
            let (weight, bias) = (optional(c, 3), optional(c, 4));
            ops::batch_norm::<T>(on, &c.tensor(0), &c.tensor(1), &c.tensor(2), weight.as_ref(), bias.as_ref(), 0.1)
        },
        "group_norm" => ops::group_norm::<T>(on, &c.tensor(0), c.arg(1), optional(c, 2).as_ref(), optional(c, 3).as_ref(), 0.1),
        "linear" => ops::linear::<T>(on, &c.tensor(0), &c.tensor(1), optional(c, 2).as_ref()),
        "linear_int8" => ops::linear_int8::<T>(on, &c.tensor(0), &c.tensor(1), &c.tensor(2), optional(c, 3).as_ref()),
    }
    any {}
}

fn optional<T: Element>(case: &Case, index: usize) -> Option<Tensor<T>> {
    case.arg::<Option<serde_json::Value>>(index)
        .map(|_| case.tensor(index))
}

fn attention<T: AnyFloat>(on: &Executor, c: &Case) -> Result<Tensor<T>> {
    let (hidden, lengths) = (optional(c, 4), c.arg::<Option<Vec<usize>>>(5));
    let mask = match &hidden {
        Some(hidden) => Mask::Hide(hidden),
        None if c.arg(3) => Mask::Causal,
        None => Mask::None,
    };
    let settings = Attention {
        mask,
        key_lengths: lengths.as_deref(),
        scale: c.arg(6),
    };
    ops::attention(on, &c.tensor(0), &c.tensor(1), &c.tensor(2), settings)
}

fn convolution<T: AnyFloat, const N: usize>(on: &Executor, c: &Case) -> Result<Tensor<T>> {
    let [stride, padding, dilation] =
        [3, 4, 5].map(|index| c.arg::<Vec<usize>>(index).try_into().unwrap());
    let settings = Convolution::<N> {
        stride,
        padding,
        dilation,
        groups: c.arg(6),
    };
    ops::convolution(
        on,
        &c.tensor(0),
        &c.tensor(1),
        optional(c, 2).as_ref(),
        settings,
    )
}

fn pooling(c: &Case) -> Pooling {
    Pooling {
        size: c.arg(1),
        stride: c.arg(2),
        padding: c.arg(3),
        ceil_mode: c.arg(4),
    }
}
