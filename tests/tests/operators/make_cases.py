"""Writes what PyTorch computes for each operator into `cases/`, one file for each family.

Run it with the names of the families to write, or with none for all. A file is one line of JSON,
which lists the cases, and then the elements of their tensors.
"""

import json
import sys
from collections.abc import Callable, Sequence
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


def main() -> None:
    for name in sys.argv[1:] or FAMILIES:
        cases = Cases()
        FAMILIES[name](cases)
        cases.write(Path(__file__).parent / "cases" / f"{name}.bin")


if __name__ == "__main__":
    main()
