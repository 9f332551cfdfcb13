"""Runs a CTranslate2 folder with the library's own code, and never with the folder's scripts."""

import importlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.export.ctranslate2 import run_model
from tfseqgen.export.options import CTRANSLATE2_FORMAT_VERSION, SCRIPT_MODULES
from tfseqgen.migrations.exports import upgrade_export
from tfseqgen.pretrained.names import EXPORT_SETTINGS_FILE

_SCORED_TOKENS = 1024


class Runner(run_model.Model):
    """The folder's `Model`, for an export of any release."""

    def read(self, prompt: Any) -> list[str]:
        """Return the tokens that the network reads for a text."""
        if self.settings["is_pretrained"]:
            return self._pretrained_input(prompt).tokens
        if not self.settings["is_conditional"]:
            return ["<s>"]
        text = self.source.normalize(prompt)
        masked = self.pass_through.mask(text)[0] if self.pass_through else text
        return self._own_input(masked).tokens

    def write(self, inputs: list[list[str]], most_tokens: int) -> list[list[str]]:
        """Return the tokens of the greedy outputs."""
        name = "max_decoding_length" if self.settings["has_encoder"] else "max_length"
        limit = min(most_tokens, self.settings["max_length"])
        return [x.tokens for x in self._write(inputs, {name: limit, self.min_length_name: 1})]

    def room_after(self, inputs: list[list[str]], limit: int) -> int:
        """Return the most tokens, up to `limit`, that can follow every one of the inputs."""
        return self._room(max(inputs, key=len), limit)

    def score(self, inputs: list[list[str]], outputs: list[list[str]]) -> list[list[float]]:
        """Return the log-probability of each token of the outputs."""
        settings = {"max_input_length": 0, "max_batch_size": _SCORED_TOKENS, "batch_type": "tokens"}
        if self.settings["has_encoder"]:
            scored = self.network.score_batch(inputs, outputs, **settings)
            return [x.log_probs[: len(y)] for x, y in zip(scored, outputs, strict=True)]
        whole = [x + y for x, y in zip(inputs, outputs, strict=True)]
        scored = self.network.score_batch(whole, **settings)
        return [x.log_probs[len(y) - 1 :] for x, y in zip(scored, inputs, strict=True)]

    def opening_log_probs(self, prompts: Sequence[Any], openings: Sequence[str]) -> np.ndarray:
        inputs = list(map(self.read, prompts))
        distinct = dict.fromkeys(
            tuple(self.settings["prefix"] + self.target.split(x)) for x in openings
        )
        sums = [list(map(sum, self.score(inputs, [list(x)] * len(inputs)))) for x in distinct]
        return np.logaddexp.reduce(sums, axis=0)

    @property
    def min_length_name(self) -> str:
        return "min_decoding_length" if self.settings["has_encoder"] else "min_length"

    def length_of(self, messages: Any) -> float:
        """Return the tokens of a conversation, or infinity if they are past the model's limit."""
        if not self.settings["is_pretrained"]:
            is_whole = self._own_text(messages) == self._plain_text(messages)
            return 0 if is_whole else float("inf")
        tokens, is_truncated = self._pretrained_input(messages)
        return float("inf") if is_truncated else len(tokens)

    def _module(self, folder: Path, name: str) -> dict[str, Any]:
        return vars(importlib.import_module(SCRIPT_MODULES[name]))

    def _read_settings(self, folder: Path) -> dict[str, Any]:
        settings = json.loads((folder / EXPORT_SETTINGS_FILE).read_bytes())
        storage.check_version("this export", settings["format_version"], CTRANSLATE2_FORMAT_VERSION)
        for side in (settings["source"], settings["target"]):
            if Path(name := side.get("file", "")).name != name:
                raise InputError(f"{name} is outside the export")
        return upgrade_export(settings, lambda: _template_in(folder))


def _template_in(folder: Path) -> dict[str, Any]:
    from tfseqgen.pretrained import tokenizer_settings  # Here, since it imports the hub's client.

    paths = [folder / name for name in ("tokenizer.json", *tokenizer_settings.SETTINGS_FILES)]
    return tokenizer_settings.template_settings(
        {x.name: x.read_bytes() for x in paths if x.is_file()}
    )
