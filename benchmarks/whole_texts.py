"""What each family of tokenizers writes back, and how much of MTS-Dialog is learned whole."""

import argparse
import inspect
import json
import random
import unicodedata
import warnings
from pathlib import Path

import harness
import numpy as np
import tensorflow as tf

import tfseqgen as tsg

KINDS = ["word", "subword", "character", "pass-through"]
MODELS = [
    "builtin://translator",
    "hf://google-t5/t5-small",
    "hf://google/flan-t5-small",
    "hf://facebook/bart-base",
    "hf://distilbert/distilgpt2",
    "hf://HuggingFaceTB/SmolLM2-135M-Instruct",
]
# Greek, Hebrew, Arabic, Devanagari, Thai, kana, Han, Hangul, full-width forms, symbols and emoji.
BLOCKS = [0x391, 0x5D0, 0x621, 0x915, 0xE01, 0x3041, 0x4E00, 0xAC00, 0xFF01, 0x2150, 0x1F600]


def hard_texts(data: Path) -> list[str]:
    """Return 300 pieces of code, 300 JSON objects, 200 real sentences and 200 of random letters."""
    lines = inspect.getsource(argparse).splitlines()
    pieces = ("\n".join(lines[start : start + 5]) for start in range(0, len(lines), 5))
    code = [piece for piece in pieces if piece.strip()][:300]
    rows = tsg.text.read_lines(data / "snips" / "train.jsonl")[:300]
    objects = [
        json.dumps(json.loads(row), ensure_ascii=False, indent=[None, 2, "\t"][number % 3])
        for number, row in enumerate(rows)
    ]
    sentences = [
        row.split("\t")[1]
        for language in ("ru", "hu")
        for row in tsg.text.read_lines(data / "xlwa" / f"{language}.train.tsv")[:100]
    ]
    rng = random.Random(0)

    def word(first: int) -> str:
        return "".join(chr(first + rng.randrange(56)) for _ in range(rng.randint(1, 6)))

    letters = [" ".join(word(BLOCKS[row % len(BLOCKS)]) for _ in range(6)) for row in range(200)]
    return [unicodedata.normalize("NFC", x) for x in (*code, *objects, *sentences, *letters)]


def count_whole(model: tsg.models.Generator, sources: list[str], targets: list[str]) -> int:
    """Count the targets that come back from the ids that the model would learn."""
    with warnings.catch_warnings(action="ignore"):  # A text that is cut counts as lost.
        ids = model.preprocessor.encode_targets(targets, sources).padded(np.arange(len(targets)))
    written = model.decode_outputs(ids, tf.constant(sources)).numpy()
    return sum(x.decode() == y for x, y in zip(written, targets, strict=True))


def load(name: str) -> tsg.models.Generator:
    return tsg.models.load(name) if name.startswith("builtin") else tsg.models.from_pretrained(name)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--models", nargs="*", default=KINDS + MODELS)
    arguments = parser.parse_args()
    targets = hard_texts(arguments.data)
    sources = ["Write it."] * len(targets)
    dialogues = tsg.text.read_table(
        arguments.data / "mts_dialog" / "train.csv",
        source_column="dialogue",
        target_column="section_text",
    )
    for name in arguments.models:
        if name in KINDS:
            model, before = tsg.models.for_corpus(sources, targets, tokens=name), None
        else:
            model = load(name)
            before = count_whole(model, sources, targets)
            model.adapt(tsg.text.Pairs(sources, targets), verbose=0)
        after = count_whole(model, sources, targets)
        print(f"{name}: of {len(targets)} texts, {before} whole before and {after} after")

        sides = dialogues.sources, dialogues.targets
        model = tsg.models.for_corpus(*sides, tokens=name) if name in KINDS else load(name)
        model.adapt(dialogues, verbose=0)
        kept = model.within_limits(dialogues)
        with warnings.catch_warnings(action="error", category=tsg.InputWarning):  # Any cut.
            columns = model.encode_for_training(kept)
        whole = count_whole(model, list(kept.sources), list(kept.targets))
        print(
            f"  MTS-Dialog: {len(kept)} of {len(dialogues)} kept, {whole} targets whole; the "
            f"longest source has {columns['source'].lengths.max()} tokens, and the "
            f"longest target {columns['target'].lengths.max()}",
            flush=True,
        )


if __name__ == "__main__":
    main()
