"""The peers that live in Python: PyTorch, NumPy and transformers.

The arguments are the name of a case and its parameters, as JSON. The script prepares the case and
prints one line. Then, for each line of input, it runs the case and prints the seconds and the result.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

# One run. It gives the moment from which it counts, and a number by which the caller checks it.
Run = Callable[[], tuple[float, float]]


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


CASES: list[Callable[..., Run]] = [
    torch_add,
    numpy_matmul,
    torch_matmul,
    transformers_llama,
]

if __name__ == "__main__":
    try:
        case = {case.__name__: case for case in CASES}[sys.argv[1]](
            **json.loads(sys.argv[2])
        )
    except ImportError:
        sys.exit()
    print("ready", flush=True)
    for _ in sys.stdin:
        start, result = case()
        seconds = time.perf_counter() - start
        time.sleep(0.05)  # Until the libraries' threads have stopped spinning.
        print(json.dumps([seconds, result]), flush=True)
