"""Writes what PyTorch computes for each operator into `cases/`, one file for each family.

Run it with the names of the families to write, or with none for all. A file is one line of JSON,
which lists the cases, and then the elements of their tensors.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

NAMES = {
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float64: "f64",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
}
FLOATS = [torch.float32, torch.float16, torch.bfloat16]
NUMBERS = [*FLOATS, torch.float64, torch.int8, torch.uint8, torch.int32, torch.int64]
ALL = [*NUMBERS, torch.bool]
INF, NAN = float("inf"), float("nan")

Shape = Sequence[int]


class Cases:
    """The cases of one family. Tensors with the same elements are stored once."""

    def __init__(self) -> None:
        self.cases: list[list[Any]] = []
        self.data = bytearray()
        self.starts: dict[bytes, int] = {}

    def add(
        self, name: str, function: Callable[..., Any], *args: Any, slack: float = 1
    ) -> None:
        """Stores `function(*args)`, for the row `name` of the family's table in Rust.

        The first tensor, of the arguments or else the result, gives the element type. `slack`
        multiplies the tolerance.
        """
        stored = [self.store(arg) for arg in args]
        copies = [arg.clone() if isinstance(arg, Tensor) else arg for arg in args]
        self.cases.append([name, stored, self.store(function(*copies)), slack])

    def store(self, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        flat = torch.empty(value.numel(), dtype=value.dtype).copy_(value.flatten())
        elements = flat.view(torch.uint8).numpy().tobytes() if len(flat) else b""
        if elements not in self.starts:
            self.starts[elements] = len(self.data)
            self.data += elements
        start = self.starts[elements]
        return {"is": [NAMES[value.dtype], list(value.shape), start]}

    def write(self, path: Path) -> None:
        listing = json.dumps(self.cases, separators=(",", ":"), allow_nan=False)
        path.write_bytes(listing.encode() + b"\n" + self.data)


FAMILIES: dict[str, Callable[[Cases], None]] = {}


def family(fill: Callable[[Cases], None]) -> Callable[[Cases], None]:
    FAMILIES[fill.__name__] = fill
    return fill


def sample(dtype: torch.dtype, shape: Shape, seed: int = 0) -> Tensor:
    """Random elements, which depend on the arguments alone. Integers often tie."""
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point:
        return (2 * torch.randn(shape, generator=generator)).to(dtype)
    low, high = (0, 2) if dtype == torch.bool else (-9, 10)
    return torch.randint(low, high, tuple(shape), generator=generator).to(dtype)


def edges(dtype: torch.dtype) -> Tensor:
    """The values at which operators go wrong."""
    if dtype.is_floating_point:
        values = [NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, -2.5, 1e-4, -30, 100]
        return torch.tensor(values, dtype=dtype)
    return torch.tensor([0, 1, -1, 2, 127, -128, 2**24 + 1]).to(dtype)


def singles(dtype: torch.dtype) -> list[Tensor]:
    """Inputs for an operator on one tensor."""
    shapes: list[Shape] = [[], [2, 0], [2, 1, 19]]
    return [*(sample(dtype, shape) for shape in shapes), edges(dtype)]


def pairs(dtype: torch.dtype) -> list[tuple[Tensor, Tensor]]:
    """Inputs for an operator that broadcasts two."""
    shapes: list[tuple[Shape, Shape]] = [
        ([19], [19]),
        ([], [3]),
        ([2, 1, 3], [2, 1]),
        ([0, 3], [1]),
    ]
    both = [(sample(dtype, a), sample(dtype, b, 1)) for a, b in shapes]
    return [*both, (edges(dtype)[:, None], edges(dtype))]


def lanes(dtype: torch.dtype) -> list[tuple[Tensor, int]]:
    """Inputs for an operator along a dimension, each with one that is not empty."""
    cube = sample(dtype, [2, 3, 4])
    inputs = [(cube, 0), (cube, 1), (cube, 2), (sample(dtype, [70]), 0)]
    inputs += [(sample(dtype, [0, 3]), 1), (edges(dtype), 0)]
    if dtype.is_floating_point:
        rows = [[1, NAN, 2], [-INF, 0, 1], [INF, 1, INF], [-INF, -INF, -INF]]
        inputs += [(torch.tensor(rows, dtype=dtype), dim) for dim in (0, 1)]
    return inputs


@family
def elementwise(cases: Cases) -> None:
    comparisons = ["eq", "ne", "lt", "le", "gt", "ge"]
    logic = ["logical_and", "logical_or", "logical_xor"]
    functions = "exp log sqrt rsqrt reciprocal sin cos tanh floor ceil round sigmoid"
    for dtype in ALL:
        three = torch.tensor(3).to(dtype)
        for a, b in pairs(dtype):
            for name in [*comparisons, *logic, "maximum", "minimum"]:
                cases.add(name, getattr(torch, name), a, b)
            if dtype in NUMBERS:
                cases.add("pow", torch.pow, a, b)
            condition = sample(torch.bool, [2, *(a + b).shape], 2)
            cases.add("where_cond", lambda a, b, c: a.where(c, b), a, b, condition)
        for x in singles(dtype):
            cases.add("logical_not", torch.logical_not, x)
            for name in [*comparisons, "add", "mul"]:
                one = torch.tensor(1).to(dtype) if name in comparisons else three
                cases.add(f"{name}_scalar", getattr(torch, name), x, one)
            if dtype not in NUMBERS:
                continue
            cases.add("sub_scalar", torch.sub, x, three)
            cases.add("abs", torch.abs, x)
            cases.add("clamp", torch.clamp, x, three - 2, three)
            cases.add("clamp from below", torch.clamp_min, x, three)
            cases.add("clamp from above", torch.clamp_max, x, three)
            for power in [0, 1, 2, 3, -1.5] if dtype in FLOATS else [0, 2, 3]:
                cases.add("pow_scalar", torch.pow, x, torch.tensor(power).to(dtype))
            if dtype != torch.uint8:
                cases.add("neg", torch.neg, x)
            if dtype != torch.float64:
                cases.add("relu", torch.relu, x)
    for dtype in FLOATS:
        # Wide enough for each branch of each function.
        sweep = torch.logspace(-3, 4.5, 60) * torch.tensor([1, -1]).repeat(30)
        for x in [*singles(dtype), sweep.to(dtype)]:
            for name in functions.split():
                cases.add(name, getattr(torch, name), x)
            cases.add("div_scalar", torch.div, x, torch.tensor(3, dtype=dtype))
            # PyTorch's routines for shorter floats disagree about infinity.
            cases.add("gelu", lambda x: F.gelu(x.double()).to(x.dtype), x)
            cases.add("gelu_tanh", lambda x: F.gelu(x, approximate="tanh"), x)


@family
def along(cases: Cases) -> None:
    for dtype in ALL:
        choices: list[tuple[Shape, list[int]]] = [
            ([2, 3, 17], [1]),
            ([2, 3, 17], [2, 0]),
            ([2, 3, 17], []),
            ([], []),
            ([2, 0], [1]),
        ]
        inputs = [(sample(dtype, shape), dims) for shape, dims in choices]
        for x, dims in inputs + [(x, [dim]) for x, dim in lanes(dtype)]:
            reductions: dict[str, Callable[..., Tensor]] = {
                "sum": partial(torch.sum, dtype=dtype)
            }
            if dtype in FLOATS:
                reductions["mean"] = torch.mean
            if all(x.shape[dim] for dim in dims):
                reductions |= {"max": torch.amax, "min": torch.amin}
            for name, reduce in reductions.items():
                cases.add(name, reduce, x, dims, slack=4)
                keeping = partial(reduce, keepdim=True)
                cases.add(f"{name}_keepdim", keeping, x, dims, slack=4)
        for x, dim in lanes(dtype):
            for down in (False, True):
                values, indices = torch.sort(x, stable=True, dim=dim, descending=down)
                if dtype != torch.float64:
                    cases.add("sort", given(values), x, dim, down)
                    cases.add("sort's indices", given(indices), x, dim, down)
                for k in (0, 2) if dtype in NUMBERS else ():
                    top = torch.topk(x, k, dim, largest=down).values
                    cases.add("top_k", given(top), x, dim, down, k)
                    cases.add("top_k by indices", given(top), x, dim, down, k)
            if dtype in NUMBERS:
                cases.add("argmin", torch.argmin, x, dim)
                cases.add("cumsum", partial(torch.cumsum, dtype=dtype), x, dim)
            if dtype in FLOATS:
                # In a half type, PyTorch rounds on the way.
                exact = torch.log_softmax(x.float(), dim).to(dtype)
                cases.add("log_softmax", given(exact), x, dim)
                weight, bias = (sample(dtype, x.shape[dim:], seed) for seed in (1, 2))
                cases.add("layer_norm", layer_norm, x, weight, bias, slack=4)
                cases.add("layer_norm without bias", layer_norm, x, weight, slack=4)


def given(result: Tensor) -> Callable[..., Tensor]:
    return lambda *_: result


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias, 0.1)


@family
def placing(cases: Cases) -> None:
    for dtype in ALL:
        x, source = sample(dtype, [3, 4, 5]), sample(dtype, [3, 4, 5], 1)
        x.view(-1)[: len(edges(dtype))] = edges(dtype)
        for dim in range(3):
            distinct = sample(torch.float32, [2, 3, 3], dim).argsort(dim)
            repeated = sample(torch.int64, [2, 4, 3]) % 3
            for indices in (distinct, repeated, repeated[:0]):
                cases.add("gather", torch.gather, x, dim, indices)
                cases.add("scatter_add", torch.scatter_add, x, dim, indices, source)
            cases.add("scatter", torch.scatter, x, dim, distinct, source)
            for picked in (repeated[0, :, 0], repeated[0, :0, 0]):
                cases.add("index_select", torch.index_select, x, dim, picked)
            for length in (0, 2):
                part = source.narrow(dim, 0, length)
                cases.add(
                    "concat", lambda a, b, d: torch.cat([a, b, a], d), x, part, dim
                )
        for widths in ([], [[1, 2]], [[1, 0], [0, 2]]):
            for inner in (x[0], x[:1, :2], x[0, :0]):
                three = torch.tensor(3).to(dtype)
                flat = [width for pair in reversed(widths) for width in pair]
                padded = F.pad(inner, flat, value=three.item())
                cases.add("pad", given(padded), inner, widths, three)
    for dtype in [*FLOATS, torch.float64, torch.int32, torch.int64]:
        for bounds in [(0, 19, 1), (5, -6, -3), (2, 2, 1), (1, 2, 9)]:
            cases.add("arange", partial(torch.arange, dtype=dtype), *bounds)
    for dtype in FLOATS:
        for count in (0, 1, 2, 19):
            cases.add("linspace", partial(torch.linspace, dtype=dtype), -1, 2.5, count)
        # The generators differ, so the deciles of many numbers are compared, to about 3%.
        slack = {torch.float32: 3000, torch.float16: 15, torch.bfloat16: 2}[dtype]
        many, seeded = torch.empty(100_000), torch.Generator().manual_seed(0)
        for name, draw, parameters in [
            ("uniform", many.uniform_, (1, 4)),
            ("normal", many.normal_, (6, 2)),
        ]:
            drawn = draw(*parameters, generator=seeded).sort().values
            deciles = drawn[5000::10_000].to(dtype)
            cases.add(name, given(deciles), *parameters, slack=slack)


@family
def basic(cases: Cases) -> None:
    for dtype in ALL:
        for a, b in pairs(dtype):
            cases.add("add", torch.add, a, b)
            cases.add("mul", torch.mul, a, b)
            if dtype in NUMBERS:
                cases.add("sub", torch.sub, a, b)
            if dtype in FLOATS:
                cases.add("div", torch.div, a, b)
            whole = (a + b).clone()
            cases.add("add_assign", Tensor.add_, whole, b)
            cases.add("copy", Tensor.copy_, whole, b)
        for x in singles(dtype):
            cases.add("zero", Tensor.zero_, x)
            cases.add("fill", Tensor.fill_, x, torch.tensor(3).to(dtype))
            cases.add("cast to bf16", Tensor.bfloat16, x)
            cases.add("cast to bool", Tensor.bool, x)
        cases.add("cast to i32", Tensor.int, sample(dtype, [19]))
        for rows in ([[3, 0], [3, 1]], []):
            indices = torch.tensor(rows, dtype=torch.int64)
            cases.add("embedding", lambda t, i: t[i], sample(dtype, [4, 3]), indices)
    for dtype in NUMBERS:
        for x, dim in lanes(dtype):
            cases.add("argmax", torch.argmax, x, dim)
    for dtype in FLOATS:
        for x in singles(dtype):
            cases.add("scale", torch.mul, x, -1.5)
            cases.add("silu", F.silu, x)
        for x, dim in lanes(dtype):
            cases.add("softmax", torch.softmax, x, dim)
            gamma = sample(dtype, x.shape[dim:], 1)
            cases.add("rms_norm", lambda x, g: F.rms_norm(x, g.shape, g, 0.1), x, gamma)
        shapes: list[tuple[Shape, Shape]] = [
            ([3, 19], [19, 5]),
            ([2, 1, 2, 3], [3, 3, 2]),
            ([4], [4, 2]),
            ([2, 0], [0, 3]),
            ([0, 2], [2]),
        ]
        for left, right in shapes:
            a, b = sample(dtype, left), sample(dtype, right, 1)
            cases.add("matmul", torch.matmul, a, b, slack=4)
        cases.add("matmul", torch.matmul, edges(dtype)[:, None], edges(dtype)[None])


def in_f32(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """`function` computed in `f32` and rounded once, as a fused operator does."""

    def widened(*args: Any) -> Tensor:
        wide = [a.float() if getattr(a, "dtype", 0) in FLOATS else a for a in args]
        return function(*wide).to(args[0].dtype)

    return widened


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool,
    hidden: Tensor | None,
    lengths: list[int] | None,
    scale: float | None,
) -> Tensor:
    queries, keys = q.shape[2], k.shape[2]
    ends = torch.tensor(lengths or [keys]).view(-1, 1, 1, 1)
    later = torch.arange(queries).flip(0)[:, None] * causal
    seen = torch.arange(keys) < ends - later
    mask = seen if hidden is None else seen & ~hidden
    return F.scaled_dot_product_attention(q, k, v, mask, scale=scale, enable_gqa=True)


def rotary(x: Tensor, cos: Tensor, sin: Tensor, neighbours: bool) -> Tensor:
    if neighbours:
        turned = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    else:
        first, second = x.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    return x * cos.unsqueeze(-3) + turned * sin.unsqueeze(-3)


def max_pool(x: Tensor, size: Any, stride: Any, padding: Any, ceil: bool) -> Any:
    return F.max_pool2d(x, size, stride, padding, ceil_mode=ceil)


def linear_int8(x: Tensor, w: Tensor, scales: Tensor, bias: Tensor | None) -> Tensor:
    return F.linear(x, w * scales[:, None], bias)


def attentions(cases: Cases, dtype: torch.dtype) -> None:
    holes = sample(torch.bool, [2, 1, 3, 5])
    holes[1, 0, 1] = True
    # The batch, heads, key heads, queries, keys and dim; then the mask, lengths and scale.
    settings: list[tuple[Shape, bool, Tensor | None, list[int] | None, Any]] = [
        ([2, 4, 2, 3, 5, 8], False, None, None, None),
        ([2, 4, 2, 3, 5, 8], True, None, None, 0.25),
        ([2, 4, 2, 3, 5, 8], True, None, [2, 4], None),
        ([2, 4, 2, 3, 5, 8], False, None, [0, 4], None),
        ([2, 4, 2, 3, 5, 8], False, holes, [5, 4], None),
        ([2, 4, 2, 3, 5, 8], False, holes[0, 0, 0], None, None),
        ([1, 6, 2, 1, 21, 16], True, None, [19], None),
        ([1, 1, 1, 100, 103, 2], True, None, None, None),
        ([1, 2, 1, 2, 0, 4], False, None, None, None),
        ([0, 2, 1, 2, 2, 4], True, None, None, None),
    ]
    for (batch, heads, groups, queries, keys, dim), *rest in settings:
        q = sample(dtype, [batch, heads, queries, dim]) / 2
        k, v = (sample(dtype, [batch, groups, keys, dim], seed) for seed in (1, 2))
        cases.add("attention", in_f32(attention), q, k, v, *rest, slack=2)
    q, k = sample(dtype, [1, 1, 3, 2]), sample(dtype, [1, 1, 3, 2], 1)
    q[0, 0, 1, 0] = NAN
    cases.add("attention", in_f32(attention), q, k, k, True, None, None, None)
    for shape in ([2, 3, 2, 6], [2, 0, 2, 6]):
        for table in ([2, 6], [2, 2, 6]):
            cos, sin = sample(dtype, table, 1).cos(), sample(dtype, table, 1).sin()
            for neighbours in (False, True):
                args = (sample(dtype, shape), cos, sin, neighbours)
                cases.add("rotary", in_f32(rotary), *args, slack=8)


def windows(cases: Cases, dtype: torch.dtype) -> None:
    # The shapes of the input and the weight; the stride, padding, dilation and groups.
    convolutions: list[tuple[Shape, Shape, Shape, Shape, Shape, int]] = [
        ([2, 4, 5, 6], [6, 2, 3, 2], [2, 1], [1, 2], [1, 2], 2),
        ([2, 4, 5, 6], [4, 1, 3, 3], [1, 2], [1, 1], [1, 1], 4),
        ([2, 4, 5, 6], [7, 4, 1, 1], [1, 1], [0, 0], [1, 1], 1),
        ([2, 4, 5, 6], [2, 4, 1, 1], [2, 2], [3, 0], [1, 1], 1),
        ([1, 1, 17, 19], [1, 1, 3, 3], [1, 1], [1, 1], [1, 1], 1),
        ([0, 4, 5, 6], [2, 4, 1, 1], [1, 1], [0, 0], [1, 1], 1),
        ([2, 2, 9], [3, 2, 3], [2], [1], [2], 1),
        ([1, 2, 4, 3, 4], [2, 2, 2, 3, 2], [2, 1, 1], [1, 1, 0], [1, 1, 2], 1),
    ]
    for index, (shape, filters, *rest) in enumerate(convolutions):
        x, weight = sample(dtype, shape), sample(dtype, filters, 1) / 4
        bias = None if index % 3 == 2 else sample(dtype, filters[:1], 2)
        name = f"conv{len(shape) - 2}d"
        cases.add(name, in_f32(getattr(F, name)), x, weight, bias, *rest, slack=4)
    odd = edges(dtype).view(1, 1, 3, 4)
    one = torch.ones([1, 1, 1, 2], dtype=dtype)
    cases.add("conv2d", in_f32(F.conv2d), odd, one, None, [1, 1], [0, 0], [1, 1], 1)
    for x in (sample(dtype, [2, 2, 5, 7]), sample(dtype, [0, 2, 5, 7]), odd):
        for window in ([[2, 2], [2, 2], [0, 0]], [[3, 2], [2, 3], [1, 1]]):
            for ceil in (False, True):
                cases.add("max_pool2d", in_f32(max_pool), x, *window, ceil)
                for counts in (False, True):
                    average = in_f32(F.avg_pool2d)
                    cases.add("avg_pool2d", average, x, *window, ceil, counts)
        for size in ([1, 1], [3, 4], [6, 2]):
            cases.add("adaptive_avg_pool2d", in_f32(F.adaptive_avg_pool2d), x, size)


@family
def layers(cases: Cases) -> None:
    batch_norm = in_f32(lambda *args: F.batch_norm(*args, eps=0.1))
    group_norm = in_f32(lambda *args: F.group_norm(*args, eps=0.1))
    for dtype in FLOATS:
        attentions(cases, dtype)
        windows(cases, dtype)
        weight, bias, mean, spread = (sample(dtype, [4], seed) for seed in range(1, 5))
        inputs = [sample(dtype, shape) for shape in ([3, 4], [2, 4, 3, 7], [0, 4, 2])]
        for x in [*inputs, edges(dtype).view(1, 4, 3)]:
            for affine in ((weight, bias), (None, None)):
                args = (x, mean, spread.abs(), *affine)
                cases.add("batch_norm", batch_norm, *args, slack=2)
                cases.add("group_norm", group_norm, x, 2, *affine, slack=2)
        for shape in ([19], [2, 3, 19], [17, 19], [0, 19], [2, 0]):
            x, filters = sample(dtype, shape), [5, shape[-1]]
            weight, small = sample(dtype, filters, 1), sample(torch.int8, filters) * 14
            scales = sample(dtype, [5], 3) / 128
            for added in (sample(dtype, [5], 2), None):
                cases.add("linear", in_f32(F.linear), x, weight, added, slack=4)
                quantised = (x, small, scales, added)
                cases.add("linear_int8", in_f32(linear_int8), *quantised, slack=4)


def main() -> None:
    for name in sys.argv[1:] or FAMILIES:
        cases = Cases()
        FAMILIES[name](cases)
        cases.write(Path(__file__).parent / "cases" / f"{name}.bin")


if __name__ == "__main__":
    main()
