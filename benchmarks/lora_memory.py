"""Peak memory, time and loss of `train --lora`, with frozen weights in float32 and in bfloat16.

`--model qwen-sized` is a random checkpoint with the sizes of Qwen3-0.6B, and SmolLM2's tokenizer.
"""

import json
import shutil
from pathlib import Path

import harness
import huggingface_hub
import ml_dtypes
import numpy as np
import safetensors.numpy

import tfseqgen as tsg

SMOLLM = "HuggingFaceTB/SmolLM2-360M-Instruct"
WIDTH, INNER, HEAD, HEADS, GROUPS, DEPTH, ROWS = 1024, 3072, 128, 16, 8, 28, 151_936
VARIANTS = {
    "float32": [],
    "bfloat16": ["--dtype", "bfloat16"],
    "trimmed": ["--dtype", "bfloat16", "--trim-vocabulary"],
}


def write_qwen_sized(folder: Path) -> None:
    folder.mkdir(parents=True)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(huggingface_hub.hf_hub_download(SMOLLM, name), folder / name)
    config = {"model_type": "qwen3", "hidden_size": WIDTH, "intermediate_size": INNER}
    config |= {"num_attention_heads": HEADS, "num_key_value_heads": GROUPS, "head_dim": HEAD}
    config |= {"num_hidden_layers": DEPTH, "vocab_size": ROWS, "tie_word_embeddings": True}
    (folder / "config.json").write_text(json.dumps(config | {"eos_token_id": 2}))
    in_layer = {
        **dict.fromkeys(["self_attn.k_proj", "self_attn.v_proj"], (GROUPS * HEAD, WIDTH)),
        **dict.fromkeys(["self_attn.q_norm", "self_attn.k_norm"], (HEAD,)),
        **dict.fromkeys(["input_layernorm", "post_attention_layernorm"], (WIDTH,)),
        **dict.fromkeys(["mlp.gate_proj", "mlp.up_proj"], (INNER, WIDTH)),
        "self_attn.q_proj": (HEADS * HEAD, WIDTH),
        "self_attn.o_proj": (WIDTH, HEADS * HEAD),
        "mlp.down_proj": (WIDTH, INNER),
    }
    shapes = {f"layers.{n}.{name}": x for n in range(DEPTH) for name, x in in_layer.items()}
    shapes |= {"embed_tokens": (ROWS, WIDTH), "norm": (WIDTH,)}
    rng, weights = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        values = 0.02 * rng.standard_normal(shape, np.float32) + (len(shape) == 1)
        weights[f"model.{name}.weight"] = values.astype(ml_dtypes.bfloat16)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--model", default=f"hf://{SMOLLM}")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--pairs", type=int, default=150)
    arguments = parser.parse_args()
    work, model = arguments.work / "lora_memory", arguments.model
    work.mkdir(parents=True, exist_ok=True)
    if model == "qwen-sized" and not (model := work / model).exists():
        write_qwen_sized(model)
    flags = ["--from", model, "--lora", 8, "--epochs", 1, "--out", work / "model.keras", "--json"]
    for part, count in (("train", arguments.pairs), ("valid", 60)):
        for flag, language in (("source", "en"), ("target", "fr")):
            path = work / f"{part}.{language}"
            lines = tsg.text.read_lines(arguments.data / "tatoeba" / f"valid.{language}")
            lines = lines[:count] if part == "train" else lines[-count:]
            path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
            flags += [f"--{flag}" if part == "train" else f"--valid-{flag}", path]
    for name in arguments.variants:
        (work / "model.keras").unlink(missing_ok=True)
        run = harness.tfseqgen("train", *flags, *VARIANTS[name])
        result, size = json.loads(run.output), (work / "model.keras").stat().st_size >> 20
        print(f"{name}: {run.peak_megabytes} MB, {run.seconds:.0f} s, a file of {size} MB")
        print(f"  before: {result['before']}; after: {result['after']}", flush=True)


if __name__ == "__main__":
    main()
