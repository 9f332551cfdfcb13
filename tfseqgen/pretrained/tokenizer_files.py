"""A checkpoint's tokenizer files, made to describe what Transformers runs."""

import json
from typing import Any

from tfseqgen.pretrained import older_tokenizers
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles, parse_json
from tfseqgen.pretrained.codecs import SPACE_MARK, Files
from tfseqgen.pretrained.families.family import Config
from tfseqgen.pretrained.tokenizer import MARIAN_FILES, SETTINGS_FILES
from tfseqgen.pretrained.tokenizer_settings import read_settings

_USUAL_KINDS = {
    "bart": "Bart",
    "bert": "Bert",
    "distilbert": "DistilBert",
    "gpt2": "GPT2",
    "llama": "Llama",
    "m2m_100": "M2M100",
    "mbart": "MBart",
    "mt5": "T5",
    "roberta": "Roberta",
    "t5": "T5",
}


def read_tokenizer_files(checkpoint: CheckpointFiles, config: Config) -> Files:
    files = {name: path.read_bytes() for name in SETTINGS_FILES if (path := checkpoint.find(name))}
    if config["model_type"] == "marian":
        return files | {name: checkpoint.require(name).read_bytes() for name in MARIAN_FILES}
    kind, settings = tokenizer_kind(files, config), read_settings(files)
    if path := checkpoint.find("tokenizer.json"):
        data = path.read_bytes()
    else:
        usual = _USUAL_KINDS.get(config["model_type"], "")
        data = older_tokenizers.convert(
            checkpoint, usual if kind == "PreTrained" else kind, settings
        )
    description = parse_json(data, "tokenizer.json")
    if isinstance(description, dict) and "model" in description:
        is_changed = _drop_tokens_without_rows(description, config["vocab_size"])
        if kind == "Llama":
            is_changed |= _mark_first_word_alone(description, settings)
        data = json.dumps(description).encode() if is_changed else data
    return files | {"tokenizer.json": data}


def tokenizer_kind(files: Files, config: Config) -> str:
    """Return the tokenizer's class in Transformers, without "Tokenizer"."""
    name = read_settings(files).get("tokenizer_class") or config.get("tokenizer_class")
    if name is None:
        return _USUAL_KINDS.get(config["model_type"], "")
    return name.replace("TokenizersBackend", "PreTrained").partition("Tokenizer")[0]


def _drop_tokens_without_rows(description: dict[str, Any], rows: int) -> bool:
    """Make text of added tokens that the model cannot embed, such as bart-large-cnn's `<mask>`."""
    added, vocabulary = description.get("added_tokens", []), description["model"].get("vocab", [])
    dropped = {token["content"] for token in added if token["id"] >= rows}
    if dropped:
        description["added_tokens"] = [x for x in added if x["content"] not in dropped]
        if isinstance(vocabulary, dict):
            description["model"]["vocab"] = {
                x: n for x, n in vocabulary.items() if x not in dropped
            }
        else:
            description["model"]["vocab"] = [x for x in vocabulary if x[0] not in dropped]
    return bool(dropped)


def _mark_first_word_alone(description: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Older Llama files put a space after every special token too, which Transformers does not."""
    if '"Prepend"' not in json.dumps(description.get("normalizer")):
        return False
    scheme = "always" if settings.get("legacy") else "first"
    description["normalizer"] = None
    description["pre_tokenizer"] = {
        "type": "Metaspace",
        "replacement": SPACE_MARK,
        "prepend_scheme": "never" if settings.get("add_prefix_space") is False else scheme,
        "split": False,
    }
    return True
