"""Writes two tiny random ResNets, and PyTorch's logits for them and for microsoft/resnet-50."""

import json
from pathlib import Path
from typing import Any

import torch
from transformers import ResNetConfig, ResNetForImageClassification

FOLDER = Path(__file__).parent / "resnet"
PREPROCESSOR = {
    "size": {"shortest_edge": 28},
    "crop_pct": 0.875,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


def logits(model: Any, side: int) -> list[float]:
    """For the input that `tests/classify.rs` generates too."""
    index = torch.arange(3 * side * side)
    photo = ((index * index // 7 + index // side) % 251 / 64 - 2).view(1, 3, side, side)
    with torch.no_grad():
        return [round(x, 5) for x in model.eval()(photo).logits[0].tolist()]


def tiny(layer_type: str) -> Any:
    config = ResNetConfig(
        embedding_size=4,
        hidden_sizes=[8, 12],
        depths=[2, 1],
        layer_type=layer_type,
        id2label=dict(enumerate(["ant", "bee", "cat", "dog", "eel", "fox", "gnu"])),
    )
    model = ResNetForImageClassification(config)
    for name, values in model.state_dict().items():
        if "normalization" in name and values.is_floating_point():
            centre = 1 if name.endswith(("weight", "var")) else 0
            values.uniform_(centre - 0.4, centre + 0.4)
    model.save_pretrained(FOLDER / layer_type)
    path = FOLDER / layer_type / "preprocessor_config.json"
    path.write_text(json.dumps(PREPROCESSOR) + "\n")
    return model


def main() -> None:
    torch.manual_seed(0)
    expected = {kind: logits(tiny(kind), 28) for kind in ("basic", "bottleneck")}
    name = "microsoft/resnet-50"
    expected[name] = logits(ResNetForImageClassification.from_pretrained(name), 224)
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
