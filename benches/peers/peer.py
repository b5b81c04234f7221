"""The peers that live in Python: PyTorch, NumPy and transformers.

The benchmark's child.rs says what the script reads and prints.
"""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

# One run. It gives the moment from which it counts, and a number by which the caller checks it.
Run = Callable[[], tuple[float, float]]
# One run that times itself. It gives its seconds, and what the caller checks.
Timed = Callable[[], tuple[float, Any]]


def torch_add(elements: int, count: int) -> Run:
    import torch

    a, b, add = torch.full((elements,), 1.0), torch.full((elements,), 2.0), torch.add

    def run() -> tuple[float, float]:
        start = time.perf_counter()
        for _ in range(count - 1):
            add(a, b)
        return start, float(add(a, b)[-1])

    return run


def square(size: int) -> Any:
    """The same matrix as in ops.rs."""
    import numpy

    return (
        (numpy.arange(size * size) % 7 / 4 - 0.5)
        .astype(numpy.float32)
        .reshape(size, size)
    )


def numpy_matmul(size: int) -> Run:
    a, b = square(size), square(size)
    return lambda: (time.perf_counter(), float((a @ b)[-1, -1]))


def torch_matmul(size: int) -> Run:
    import torch

    a, b = (torch.from_numpy(square(size)).bfloat16() for _ in range(2))
    return lambda: (time.perf_counter(), float((a @ b)[-1, -1]))


def sweep(
    operator: str,
    half: bool,
    shapes: list[list[int]],
    places: list[int],
    seconds: float,
) -> Timed:
    """A case of the operator sweep, repeated for `seconds`. Gives the elements at `places`."""
    import numpy
    import torch
    from torch.nn import functional

    def operand(number: int, shape: list[int]) -> Any:
        """The same values as in sweep/cases.rs."""
        bits: Any = numpy.arange(math.prod(shape), dtype=numpy.uint32) + 7919 * number
        bits *= 2_654_435_761
        bits = (bits ^ bits >> 15) * 1_103_515_245 >> 24
        values = torch.from_numpy(bits.astype(numpy.float32)).reshape(shape) / 64 - 2
        return values.bfloat16() if half else values

    x, *rest = (operand(number, shape) for number, shape in enumerate(shapes))
    function, *arguments = {
        "Add": (torch.add, x, *rest),
        "Mul": (torch.mul, x, *rest),
        "Exp": (torch.exp, x),
        "Gelu": (functional.gelu, x),
        "Silu": (torch._C._nn.silu, x),
        "Cast": (x.float if half else x.bfloat16,),
        "Softmax": (torch.softmax, x, 1),
        "LayerNorm": (torch.layer_norm, x, x.shape[1:], *rest, 1e-5),
        "RmsNorm": (torch.rms_norm, x, x.shape[1:], *rest, 1e-5),
        "Sum": (torch.sum, x, 1),
        "Argmax": (torch.argmax, x, 1),
        "Transpose": (lambda: x.t().contiguous(),),
        "Matmul": (torch.mm, x, *rest),
        # One query is the last, and sees all keys.
        "Attention": (
            partial(
                functional.scaled_dot_product_attention,
                is_causal=x.shape[2:3] != (1,),
            ),
            x,
            *rest,
        ),
        "Convolution": (torch.conv2d, x, *rest, None, 1, 1),
    }[operator]
    call, count = partial(function, *arguments), 1

    def run() -> tuple[float, Any]:
        with torch.inference_mode():
            start = time.perf_counter()
            for _ in range(count - 1):
                call()
            result = call()
            each = (time.perf_counter() - start) / count
        return each, result.flatten()[places].double().tolist()

    # The first call may load or compile code, and so seem long enough by itself.
    if run()[0] < 50 * seconds:
        while run()[0] * count < seconds:
            count *= 2
    return run


def transformers_llama(name: str, prompt: list[int], steps: int) -> Run:
    """The prompt, or if there are steps, that many tokens after it. Gives the last token."""
    import torch
    from transformers import AutoModelForCausalLM
    from transformers.utils import logging

    logging.disable_progress_bar()
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)

    def run() -> tuple[float, float]:
        with torch.inference_mode():
            start = time.perf_counter()
            output = model(torch.tensor([prompt]), logits_to_keep=1)
            if steps:
                start = time.perf_counter()
            for _ in range(steps):
                output = model(output.logits.argmax(-1), cache=output.cache)
            return start, float(output.logits.argmax())

    return run


def transformers_bert(name: str, sentences: list[list[int]]) -> Run:
    """Embeds one batch. Gives how many sentences lie nearest to the other of their pair."""
    import torch
    from torch.nn.utils.rnn import pad_sequence
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    tokens = pad_sequence([torch.tensor(one) for one in sentences], batch_first=True)
    mask, partners = (tokens > 0).long(), torch.arange(len(sentences)) ^ 1

    def run() -> tuple[float, float]:
        with torch.inference_mode():
            start = time.perf_counter()
            states = model(tokens, attention_mask=mask).last_hidden_state
            pooled = torch.nn.functional.normalize((states * mask[..., None]).sum(1))
            nearest = (pooled @ pooled.T).fill_diagonal_(-1).argmax(1)
            return start, float((nearest == partners).sum())

    return run


CASES: list[Callable[..., Run]] = [
    torch_add,
    numpy_matmul,
    torch_matmul,
    transformers_llama,
    transformers_bert,
]


def prepare(name: str, parameters: dict[str, Any]) -> Timed:
    if name == "sweep":
        return sweep(**parameters)
    case = {case.__name__: case for case in CASES}[name](**parameters)

    def run() -> tuple[float, float]:
        start, result = case()
        return time.perf_counter() - start, result

    return run


if __name__ == "__main__":
    for line in sys.stdin:
        if line.strip():
            try:
                prepared = prepare(*json.loads(line))
            except ImportError:
                sys.exit()
        print(json.dumps(True if line.strip() else prepared()), flush=True)
