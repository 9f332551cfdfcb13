"""The README.md of a Transformers export: what the model is, and the runs that made it."""

import re
from pathlib import Path
from typing import Any

import keras

from tfseqgen import storage
from tfseqgen.engine.records.summary import ModelSummary
from tfseqgen.errors import InputError

CARD_FILE = "README.md"
_HUB_NAME = re.compile(r"hf://([\w.-]+(?:/[\w.-]+)?)(?:@.*)?", re.ASCII)


def model_card(model: Any) -> bytes:
    """Return the card. Whatever a user has named stands in a code block, and so stays text."""
    front_matter = ["library_name: transformers", "tags:", "- tfseqgen"]
    if not model.backbone.has_encoder:
        front_matter.append("pipeline_tag: text-generation")
    if base := _HUB_NAME.fullmatch(model.backbone.origin):
        front_matter.append(f'base_model: "{base[1]}"')
    paragraphs = [
        "\n".join(["---", *front_matter, "---"]),
        "# Model card",
        "Exported by tfseqgen, with any LoRA adapters merged. The runs are listed oldest first.",
    ]
    summary = ModelSummary.of_config(keras.saving.serialize_keras_object(model))
    for title, lines in summary.sections().items():
        fence = "`" + max(["``", *re.findall("`+", lines)], key=len)
        paragraphs += [f"## {title}", f"{fence}text\n{lines}\n{fence}"]
    return _sealed("\n\n".join(paragraphs).encode())


def check_card_is_unedited(folder: storage.PathLike) -> None:
    """Refuse to replace a card that someone has written in."""
    card = Path(folder, CARD_FILE)
    if card.is_file() and (text := card.read_bytes()) != _sealed(text.rpartition(b"\n\n")[0]):
        raise InputError(f"{card}: has been edited, and would be lost; choose a new folder")


def _sealed(text: bytes) -> bytes:
    return text + f"\n\n<!-- Written by tfseqgen: {storage.digest([text])} -->\n".encode()
