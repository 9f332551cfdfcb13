"""The tests' tiny checkpoints, with random adapters, exported and read back by Transformers.

Run it from the repository's root, where torch, transformers and peft are installed beside tfseqgen.
"""

import json
import warnings
from pathlib import Path

import harness
import numpy as np

import tfseqgen as tsg
from tfseqgen.export import checking
from tfseqgen.export.transformers import answers_of_transformers

FOLDER = Path("tests/pretrained/families")


def main() -> None:
    work, rng = harness.parser(__doc__).parse_args().work / "families", np.random.default_rng(0)
    warnings.simplefilter("ignore", tsg.InputWarning)  # A random model seldom ends its output.
    work.mkdir(parents=True, exist_ok=True)
    families = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
    for name in sorted(families.keys() - {"version"}):
        settings = {"lora_rank": 2, "max_length": checking.NEW_TOKENS, **families[name]["settings"]}
        model = tsg.models.from_pretrained(FOLDER / name, **settings)
        for adapter in model.backbone.adapters:
            adapter.up.assign(rng.normal(0, 0.1, adapter.up.shape))
        checks = {
            x: model.export(work / f"{name}-{x}", format=x) for x in ("transformers", "adapters")
        }
        texts = prompts = ["the dog runs home, and the cat sleeps", "où est le café ?", "a"]
        if model.preprocessor.chat:
            prompts = [[{"role": "user", "content": text}] for text in texts]
        answers = answers_of_transformers(work / f"{name}-transformers", None, prompts)
        theirs = model.target_tokenizer.codec.decode([answer.output_ids for answer in answers])
        equal = sum(map(str.__eq__, theirs, model.generate(texts, sentences=False)))
        gaps = ", ".join(f"{kind} {check.difference:.0e}" for kind, check in checks.items())
        print(f"{name}: {gaps}; {equal} of {len(texts)} greedy texts equal", flush=True)


if __name__ == "__main__":
    main()
