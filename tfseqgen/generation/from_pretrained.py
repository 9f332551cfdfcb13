"""A checkpoint from the hub or a folder, as a `Generator`."""

import json
from collections.abc import Sequence
from typing import Any

from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.heads.checkpoint import CheckpointHead
from tfseqgen.generation.preprocessors.checkpoint import CheckpointPreprocessor
from tfseqgen.generation.preprocessors.domain_labels import DomainLabels
from tfseqgen.generation.preprocessors.domains import checked_domains
from tfseqgen.generation.preprocessors.preprocessor import MAX_LENGTH, USUAL_MAX_LENGTH
from tfseqgen.pretrained import peft
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.languages import Languages
from tfseqgen.pretrained.loading import LoadedGenerator, load_generator
from tfseqgen.pretrained.names import DTYPES
from tfseqgen.storage import PathLike

_LEAST_SHARE_OF_OUTPUT = 1 / 16
_OLD_DEFAULT_LENGTH = 20  # Transformers once wrote this into every checkpoint.
_OF_A_TRANSLATOR = {"length": 1000, "has_paragraphs": False, "sentence_for_sentence": True}


def from_pretrained(
    name: PathLike,
    *,
    lora_rank: int | None = None,
    lora_alpha: float | None = None,
    chat: bool | None = None,
    dropout: float | None = None,
    max_length: int | None = None,
    max_source_length: int | None = None,
    domains: Sequence[str] = (),
    source_language: str | None = None,
    target_language: str | None = None,
    dtype: str | None = None,
) -> Generator:
    """Load a checkpoint of Transformers, as a generator like any other.

    It may be a T5, mT5, ByT5, BART, mBART, M2M100, NLLB, Marian, GPT-2, Llama, Qwen or Gemma 3.
    It answers its inputs, greedily by default, and learns from `(sources, targets)`. A decoder-only
    one also learns from plain texts and, if it has a chat template, from conversations.

    Args:
        name: `hf://OWNER/NAME`, with `@REVISION` if you like, or a Transformers folder. It may
            hold PEFT's adapters alone, which are then loaded onto the model that they name.
        lora_rank: trains only LoRA adapters of this rank, on every linear layer of the blocks.
        lora_alpha: scales them by alpha / rank. By default it is twice the rank.
        chat: takes each plain prompt for a user's message, and applies the chat template. By
            default it does so if the checkpoint has one, and is given no `domains`.
        dropout: in place of the checkpoint's own rates.
        max_length: the most tokens of an output. By default it is the checkpoint's own limit or
            else 256, and rises if `fit` meets longer targets.
        max_source_length: the most tokens of an input: by default what the positions leave. It
            rises likewise.
        domains: the names of the languages or styles that it is to be told to write, as for a
            `Seq2Seq`. The name is put with each input, so choose short ones.
        source_language, target_language: for M2M100, NLLB and mBART, in the checkpoint's own codes,
            such as "eng_Latn". They are needed unless the checkpoint names them.
        dtype: "bfloat16" holds and multiplies the matrices that LoRA freezes in half the bytes.
    """
    if adapters := peft.read_adapters(name):
        given: dict[str, Any] = {
            "lora_rank": lora_rank,
            "lora_alpha": lora_alpha,
            "chat": chat,
            "dropout": dropout,
            "max_length": max_length,
            "max_source_length": max_source_length,
            "domains": domains or None,
            "source_language": source_language,
            "target_language": target_language,
            "dtype": dtype,
        }
        return _with_adapters(adapters, {name: x for name, x in given.items() if x is not None})
    dtype = dtype or DTYPES[0]
    if require_choice("dtype", dtype, DTYPES) != DTYPES[0] and lora_rank is None:
        raise InputError(
            "bfloat16 is for frozen weights, so it needs LoRA: give lora_rank (--lora)"
        )
    domains = checked_domains(domains)
    loaded = load_generator(
        name,
        languages=Languages(source_language, target_language),
        has_turns=chat is not False and not domains,
        kernel_dtype=dtype,
        lora_rank=lora_rank,
        lora_alpha=lora_alpha,
        dropout=dropout,
    )
    backbone, source, target = loaded.backbone, loaded.source_tokenizer, loaded.target_tokenizer
    if domains:  # A rewrite is spaced as its source is.
        source, target = source.keeping_spaces(), target and target.keeping_spaces()
    labels = DomainLabels(domains, source, is_decoder_only=not backbone.has_encoder)
    limits = {"max_source_length": max_source_length, "max_length": max_length}
    max_source_length, max_length = _limits(
        backbone, loaded.generation, max_source_length, max_length, labels.longest
    )
    if chat is None:
        chat = source.template_source is not None and not domains
    preprocessor = CheckpointPreprocessor(
        source,
        target,
        max_length=max_length,
        max_source_length=max_source_length,
        domains=domains,
        is_decoder_only=not backbone.has_encoder,
        chat=bool(chat),
        generation=json.dumps(loaded.generation),
        usual_sources=_OF_A_TRANSLATOR if _translates_sentences(loaded) else None,
        fixed_limits=[name for name, limit in limits.items() if limit is not None],
    )
    preprocessor.set_limits(max_source_length, max_length, backbone.max_positions)
    return Generator(preprocessor, backbone, CheckpointHead())


def _with_adapters(adapters: peft.Adapters, given: dict[str, Any]) -> Generator:
    """Load the base model with its adapters, and as it was set when they were written."""
    model = from_pretrained(adapters.base, **adapters.settings | given)
    model.load_adapters(adapters.folder)
    model.preprocessor.system_prompt = adapters.system_prompt
    if adapters.limits and not model.preprocessor.fixed_limits:
        model.preprocessor.set_limits(*adapters.limits, model.backbone.max_positions)
    return model


def _translates_sentences(loaded: LoadedGenerator) -> bool:
    """Whether it is a translator. A multilingual Marian would need its label on every sentence."""
    kind = loaded.backbone.checkpoint_config["model_type"]
    if kind == "m2m_100":
        return True
    return kind == "marian" and not any(
        x.startswith(">>") for x in loaded.source_tokenizer.vocabulary
    )


def _limits(
    backbone: GeneratorBackbone,
    generation: dict[str, Any],
    max_source_length: int | None,
    max_length: int | None,
    label_length: int,
) -> tuple[int, int]:
    """Return the most tokens of a source and of an output, which must fit the positions."""
    positions, is_shared = backbone.architecture.max_positions, not backbone.has_encoder
    is_given = max_length is not None
    if max_length is None:
        max_length = generation.get("max_new_tokens")
    if max_length is None and not is_shared:
        whole = generation.get("max_length", _OLD_DEFAULT_LENGTH)
        max_length = None if whole == _OLD_DEFAULT_LENGTH else min(whole - 1, positions)
    if max_length is None:
        max_length = min(USUAL_MAX_LENGTH, positions // 2 if is_shared else positions)
    reserved = require_count("max_length", max_length)
    if not is_given:  # A long prompt is kept, and its output has the positions that are left.
        reserved = min(reserved, max(int(_LEAST_SHARE_OF_OUTPUT * positions), 1))
    room = positions - label_length - (reserved if is_shared else 0)
    is_bounded = backbone.architecture.positions != "relative"
    if is_bounded and (room < 1 or max_length > positions):
        raise InputError(
            f"max_length {max_length} is too long for a model of {positions} positions"
        )
    if max_source_length is None:
        max_source_length = min(room, MAX_LENGTH) if is_bounded else MAX_LENGTH
    if require_count("max_source_length", max_source_length) > MAX_LENGTH:
        raise InputError(f"max_source_length can be at most {MAX_LENGTH}, not {max_source_length}")
    if is_bounded and max_source_length > room:
        each = "a prompt and its completion together" if is_shared else "each side"
        raise InputError(
            f"max_source_length {max_source_length} and max_length {max_length} are too long: "
            f"the model has {positions} positions for {each}"
        )
    return max_source_length, max_length
