"""Writes the tiny checkpoints under tiny/, and what PyTorch computes with them.

Run it with torch and transformers installed. The tests only read its output.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

ROOT = Path(__file__).parent / "tiny"
# Long enough to be split into chunks, and for its continuation to outgrow the first KV cache.
PROMPT = "Zürich, 東京 and a 🦀 walk into a bar. " * 8 + "And then, at long last,"
TOKENS = 24
SHAPE = {
    "vocab_size": 256,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": None,
    "eos_token_id": None,
}
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR = {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.0}
# The name, the model type, the stored type, the most bytes of a shard, and the settings.
VARIANTS: list[tuple[str, str, torch.dtype, int, dict[str, Any]]] = [
    ("tied", "llama", torch.bfloat16, 10**6, {"tie_word_embeddings": True}),
    (
        "sharded",
        "llama",
        torch.float32,
        30_000,
        {
            "head_dim": 10,
            "num_key_value_heads": 4,
            "attention_bias": True,
            "mlp_bias": True,
            "rope_parameters": LLAMA3,
        },
    ),
    ("qwen2", "qwen2", torch.float16, 10**6, {"rope_parameters": LINEAR}),
    (
        "mistral",
        "mistral",
        torch.bfloat16,
        10**6,
        {"num_key_value_heads": 1, "sliding_window": 448},
    ),
]


def byte_tokenizer() -> Tokenizer:
    """One token for each byte, so that a random model's text is full of broken characters."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(
        models.BPE({char: index for index, char in enumerate(alphabet)}, [])
    )
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def write_bert(tokenizer: Tokenizer) -> None:
    torch.manual_seed(0)
    settings = SHAPE | {"max_position_embeddings": 64}
    model = AutoModel.from_config(AutoConfig.for_model("bert", **settings)).eval()
    for label, parameter in model.named_parameters():
        parameter.normal_(1.0 if "Norm.weight" in label else 0.0, 0.4)
    model.save_pretrained(ROOT / "bert")
    cases = []
    for text in ["Zürich, 東京 and a 🦀 walk into a bar.", "a", "Far shorter."]:
        states = model(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state
        mean = torch.nn.functional.normalize(states.mean(1))[0].tolist()
        cases.append({"text": text, "embedding": [round(value, 6) for value in mean]})
    (ROOT / "bert.json").write_text(json.dumps({"cases": cases}) + "\n")


def main() -> None:
    torch.set_grad_enabled(False)
    shutil.rmtree(ROOT, ignore_errors=True)
    ROOT.mkdir()
    tokenizer = byte_tokenizer()
    tokenizer.save(str(ROOT / "tokenizer.json"), pretty=False)
    write_bert(tokenizer)
    prompt = torch.tensor([tokenizer.encode(PROMPT).ids])
    cases = []
    for name, model_type, dtype, shard, settings in VARIANTS:
        torch.manual_seed(0)
        config = AutoConfig.for_model(model_type, **(SHAPE | settings))
        model = AutoModelForCausalLM.from_config(config)
        for label, parameter in model.named_parameters():
            parameter.normal_(1.0 if "norm" in label else 0.0, 0.4)
        model.to(dtype).save_pretrained(ROOT / name, max_shard_size=shard)
        (ROOT / name / "generation_config.json").unlink()

        model = AutoModelForCausalLM.from_pretrained(ROOT / name, dtype=torch.float32)
        output = model.generate(prompt, max_new_tokens=TOKENS, do_sample=False)
        tokens = output[0, -TOKENS:].tolist()
        logits = [round(value, 5) for value in model(output).logits[0, -1].tolist()]
        text = tokenizer.decode(tokens)
        cases.append(
            {
                "model": name,
                "prompt": PROMPT,
                "tokens": tokens,
                "text": text,
                "next_logits": logits,
            }
        )
    (ROOT / "expected.json").write_text(json.dumps(cases) + "\n")


if __name__ == "__main__":
    main()
