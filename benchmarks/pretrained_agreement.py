"""Real checkpoints beside Transformers: token ids, log-probabilities, states and greedy texts.

Generators are also fine-tuned for a step with LoRA, and read back by Transformers and by PEFT.
"""

import json
import random
from pathlib import Path
from typing import Any

import harness
import numpy as np

import tfseqgen as tsg

GENERATORS = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    "facebook/bart-base",
    "facebook/bart-large-cnn",
    "distilbert/distilgpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
]
ENCODERS = [
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
]
AWKWARD = [
    "  two  spaces  12 ",
    "a\ttab",
    "ﬁn ①",
    "</s> <pad>",
    "\U0001f642",
    "e\u0301",
    "x\u00a0y",
    "我今天去北京开会。",
    "東京は晴れです",
    "مرحبا بالعالم",
    "नमस्ते दुनिया",
    "สวัสดีครับ",
    "안녕하세요",
]
MAX_LENGTH = 20


def raw_lines(data: Path) -> list[str]:
    """From several languages and scripts."""
    files = [*sorted(data.glob("tatoeba/valid.*")), data / "mlqe" / "valid.tsv"]
    files += sorted(data.glob("xlwa/*.dev.tsv"))
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()[:300]]
    return random.Random(0).sample(lines, 1000 - len(AWKWARD)) + AWKWARD


def generator_answers(model: Any, job: dict[str, Any]) -> dict[str, Any]:
    return {
        "ids": model.source_tokenizer.checkpoint_ids(job["lines"]),
        "numbers": model.log_prob(job["sources"], job["targets"]),
        "greedy": model.generate(job["sources"], max_length=MAX_LENGTH),
    }


def main() -> None:
    parser = harness.parser(__doc__, peers=True)
    parser.add_argument("--generators", nargs="*", default=GENERATORS)
    parser.add_argument("--encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--round-trips", action="store_true", help="also check the exports")
    arguments = parser.parse_args()
    folder = arguments.data / "tatoeba"
    sources, targets = tsg.text.read_parallel(folder / "valid.en", folder / "valid.fr")
    job = {
        "lines": raw_lines(arguments.data),
        "sources": [f"translate English to French: {text}" for text in sources[:16]],
        "targets": targets[:16],
        "max_length": MAX_LENGTH,
        "generators": {name: [name] for name in arguments.generators},
        "encoders": arguments.encoders,
    }

    ours = {}
    for name in arguments.generators:
        rank = 4 if arguments.round_trips else None
        model = tsg.models.from_pretrained(f"hf://{name}", lora_rank=rank, chat=False)
        ours[name] = generator_answers(model, job)
        if arguments.round_trips:
            model.compile()
            model.train_on_batch(job["sources"][:4], job["targets"][:4])
            merged, adapters = (str(arguments.work / name / x) for x in ("merged", "adapters"))
            model.export(merged, format="transformers")
            model.save_adapters(adapters)
            ours[f"{name}, merged"] = ours[f"{name}, adapters"] = generator_answers(model, job)
            job["generators"] |= {
                f"{name}, merged": [merged],
                f"{name}, adapters": [name, adapters],
            }
    for name in arguments.encoders:
        encoder = tsg.models.TextEncoder.from_pretrained(f"hf://{name}")
        states = np.concatenate(encoder.token_states(job["sources"]))
        ours[name] = {"ids": encoder.tokenizer.checkpoint_ids(job["lines"]), "numbers": states}

    path = arguments.work / "agreement-job.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(job), encoding="utf-8")
    for name, theirs in harness.peer(arguments.peers, "transformers_answers.py", path).items():
        gap = np.abs(ours[name]["numbers"] - np.array(theirs["numbers"])).max()
        print(f"{name}: largest difference {gap:.1e}")
        for key, inputs in (("ids", job["lines"]), ("greedy", job["sources"])):
            if key in theirs:
                rows = zip(inputs, ours[name][key], theirs[key], strict=True)
                differing = [text for text, own, their in rows if own != their]
                print(f"    {key}: {len(differing)} of {len(inputs)} differ {differing[-2:] or ''}")


if __name__ == "__main__":
    main()
