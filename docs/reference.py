"""Says what the public interface is, and writes it out: `python docs/reference.py`."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tfseqgen
from tfseqgen.engine.text_model import TextModel
from tfseqgen.networks.decoder import Decoder

PAGE = Path(__file__).with_name("api.md")
# Classes have further methods that the package's own modules call. Those may change.
METHODS = {
    *("compile", "fit", "evaluate", "save", "load", "export", "predict"),
    *("from_texts", "from_pairs", "from_corpora", "from_generator", "for_corpus", "of"),
    *("tokenize", "encode", "decode", "encode_tensor", "decode_tensor", "vocabulary_size"),
    *("split", "join"),
    *("generate", "generate_scored", "iter_generate", "stream", "log_prob", "token_log_probs"),
    *("frozen_copy", "tokenizers", "train_on_batch", "test_on_batch", "condition"),
    *("check", "embed", "output_table", "default_optimizer", "repeated"),
    *("rewards", "log_probs_under", "by_prompt", "with_rewards"),
    *("score", "agreement", "beats_chance", "classify", "features"),
    *("align", "iter_align", "word_list", "pharaoh"),
    *("prior", "posterior", "most_similar", "most_similar_in_context", "rank_substitutes"),
    *("entailment", "breadth", "knows", "save_vectors", "embedding_layer"),
    *("attach", "prepare", "loss", "objectives", "start", "improve", "edit", "score_card"),
    *("sample", "initial_state", "step", "remove", "to_dict"),
    *("update_state", "result", "reset_state", "merge_state", "scores"),
}
# Users subclass these. Our own subclasses offer no further methods.
_SEAMS = (
    tfseqgen.layers.Backbone,
    tfseqgen.objectives.Objective,
    tfseqgen.objectives.RolloutObjective,
)
_OPENING = """# API reference

These names, and the commands' flags, keep working in every later release. Anything else may change.
Each is under `tfseqgen`, and a `**kwargs` goes on to Keras.
`python docs/reference.py` writes this page from the docstrings.
"""


def exported(module: Any = tfseqgen, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exported(value, f"{name}.")
        else:
            yield prefix + name, value


def methods(kind: type) -> dict[str, type]:
    """The public ones, each with the class that defines it."""
    owners = {name: owner for owner in reversed(_own_classes(kind)) for name in vars(owner)}
    if issubclass(kind, TextModel):
        del owners["default_optimizer"]  # A backbone's is public, and a model's is not.
    if issubclass(kind, Decoder):
        del owners["decode"]
    if issubclass(kind, _SEAMS) and kind not in _SEAMS:
        return {}
    return {
        name: owner
        for name, owner in sorted(owners.items())
        if name in METHODS and (callable(getattr(kind, name)) or _is_property(kind, name))
    }


def parameters(value: Any, method: str | None = None) -> list[inspect.Parameter] | None:
    """With a base class's in place of a `**settings` that only hands them on."""
    if method and _is_property(value, method):
        return None
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return None
    if value is tfseqgen.models.Generator and not method:
        return []
    if not inspect.isclass(value) or (method is None and issubclass(value, tuple)):
        return list(inspect.signature(value).parameters.values())
    name, found, rest = method or "__init__", {}, []
    for depth, owner in enumerate(x for x in _own_classes(value) if name in vars(x)):
        own = inspect.signature(getattr(owner, name)).parameters.values()
        rest = [each for each in own if each.kind == each.VAR_KEYWORD]
        for each in own:
            is_option = each.kind == each.KEYWORD_ONLY and each.default is not each.empty
            if each not in rest and each.name != "self" and (is_option or not depth):
                found.setdefault(each.name, each)
        if not rest:
            break
    shown = [*found.values(), *rest]
    return [x.replace(annotation=x.empty) for x in shown if not x.name.startswith("_")]


def page() -> str:
    lines, section = [_OPENING], ""
    seen: dict[tuple, str] = {(TextModel, "fit"): "models.Generator"}
    for name, value in exported():
        if (module := name.rpartition(".")[0]) != section:
            section = module
            lines.append(f"## {module}\n\n{_prose(getattr(tfseqgen, module))}\n")
        if (own := parameters(value)) is None:
            lines.append(f"### `{name}`\n\n{_constant(value)}\n")
            continue
        lines.append(
            f"### `{name}`\n\n`{_call(name.rpartition('.')[2], own)}`\n\n{_prose(value)}\n"
        )
        inherited: dict[str, list[str]] = {}
        for method, owner in methods(value).items() if inspect.isclass(value) else ():
            if (first := seen.setdefault((owner, method), name)) != name:
                inherited.setdefault(first, []).append(f"`{method}`")
                continue
            text = _prose(getattr(owner, method)).replace("\n", "\n  ")
            lines.append(f"- `{_call(method, parameters(value, method))}`  \n  {text}".rstrip())
        lines += [f"- {', '.join(x)}: see `{first}`." for first, x in inherited.items()]
        lines.append("")
    return re.sub(r"\n *\n( *\n)*", "\n\n", "\n".join(lines)).strip() + "\n"


def _own_classes(kind: type) -> list[type]:
    return [each for each in kind.__mro__ if each.__module__.startswith("tfseqgen")]


def _is_property(kind: type, name: str) -> bool:
    return isinstance(getattr(kind, name), property)


def _call(name: str, own: list[inspect.Parameter] | None) -> str:
    if own is None:
        return name
    return f"{name}{inspect.Signature([each.replace(annotation=each.empty) for each in own])}"


def _constant(value: Any) -> str:
    return f"The id {value}." if isinstance(value, int) else "A type, for annotations."


def _prose(value: Any) -> str:
    """Its own docstring as Markdown, without the examples."""
    text = inspect.cleandoc(value.__doc__ or "")
    is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
    if is_record and text.startswith(f"{value.__name__}("):
        return ""
    paragraphs = [x for x in text.split("\n\n") if not x.startswith(">>>")]
    return "\n\n".join(map(_listed, paragraphs))


def _listed(paragraph: str) -> str:
    if not paragraph.startswith(("Args:", "Attributes:")):
        return paragraph
    entries = re.sub(r"\n {8}", " ", paragraph).splitlines()[1:]
    return "\n".join(re.sub(r"^ {4}([^:]+):", r"* `\1`:", entry) for entry in entries)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
