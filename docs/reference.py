"""Builds the API reference from the docstrings, as a hook of `mkdocs`.

It lists every name in a namespace's `__all__`. Under a class it lists each method and property that
has a docstring and whose name the manual shows, unless its return type is `NoReturn`. So a method
becomes public by being taught.
"""

import dataclasses
import functools
import inspect
import json
import re
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tfseqgen

ROOT = Path(__file__).parents[1]
PAGE = "docs/api.md"  # Its place in the site. It is never written to the repository.
# Users subclass these, so their methods are listed once and not again for each subclass of ours.
_SEAMS = (
    tfseqgen.layers.Backbone,
    tfseqgen.objectives.Objective,
    tfseqgen.objectives.RolloutObjective,
)
_OPENING = """# API reference

What the rest of this manual shows, in prose or in a sample, keeps working in later releases; where
users gain by a break, the changelog gives the upgrade step. A name or an argument that only this
page lists may change.

Each name is under `tfseqgen`, and a `**kwargs` goes on to Keras. This page is built from the
docstrings.
"""


@functools.cache
def manual_code() -> list[str]:
    """Return the manual's Python samples, its spans of code in prose, and the examples.

    The names of Keras, NumPy and TensorFlow are cut out, since some are spelled as ours are.
    """
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("saved_models/*.md")]
    code = [path.read_text(encoding="utf-8") for path in ROOT.glob("examples/*.py")]
    for path in pages:
        pieces = re.findall(r"```(\w*)\n(.*?)```|`([^`]+)`", path.read_text(encoding="utf-8"), re.S)
        code += [span or block for language, block, span in pieces if span or language == "python"]
    return [re.sub(r"\b(keras|np|tf)(\.\w+)+", "", text) for text in code]


@functools.cache
def shown_members() -> set[str]:
    """Return the names that the manual shows as `x.name`, `def name`, `name(...)` or `name`."""
    pattern = re.compile(r"(?:(?<=[\w)\]]\.)|(?<=\bdef )|(?<=^\.))\w+|^\w+(?=\(|\Z)|\w+(?=\(\))")
    return {name for code in manual_code() for name in pattern.findall(code)}


def exported(module: Any = tfseqgen, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each public name, such as "models.Seq2Seq", with its value."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from exported(value, f"{name}.")
        else:
            yield prefix + name, value


def methods(kind: type) -> dict[str, type]:
    """Return the methods and properties to list for a class, each with the class that explains it.

    An override with no docstring of its own is explained by its base class.
    """
    explained_by = {
        name: owner
        for owner in reversed(_own_classes(kind))
        for name, member in vars(owner).items()
        if is_method(member) and member.__doc__ and not name.startswith("_")
    }
    seams = [seam for seam in _SEAMS if issubclass(kind, seam) and kind not in _SEAMS]
    return {
        name: owner
        for name, owner in sorted(explained_by.items())
        if name in shown_members()
        and not any(hasattr(seam, name) for seam in seams)
        and not only_refuses(getattr(kind, name))
    }


def is_method(member: Any) -> bool:
    """Whether an entry of a class's `vars` is a method of any kind, or a property."""
    return inspect.isfunction(member) or isinstance(member, classmethod | staticmethod | property)


def only_refuses(method: Any) -> bool:
    return getattr(method, "__annotations__", {}).get("return") is typing.NoReturn


def parameters(value: Any, method: str | None = None) -> list[inspect.Parameter] | None:
    """Return the parameters of a function, a class or its method, or None if it takes no call.

    A base class's options stand in place of a `**settings` that only hands them on.
    """
    if method and isinstance(getattr(value, method), property):
        return None
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return None
    if not inspect.isclass(value) or (method is None and issubclass(value, tuple)):
        return list(inspect.signature(value).parameters.values())
    name = method or "__init__"
    named: dict[str, inspect.Parameter] = {}
    handed_on: list[inspect.Parameter] = []
    for depth, owner in enumerate(kind for kind in _own_classes(value) if name in vars(kind)):
        handed_on = []
        for parameter in inspect.signature(getattr(owner, name)).parameters.values():
            has_default = parameter.default is not parameter.empty
            if parameter.kind == parameter.VAR_KEYWORD:
                handed_on.append(parameter)
            elif depth == 0 or (parameter.kind == parameter.KEYWORD_ONLY and has_default):
                named.setdefault(parameter.name, parameter)
        if not handed_on:
            break
    shown = [*named.values(), *handed_on]
    return [parameter for parameter in shown if not re.fullmatch(r"self|_.*", parameter.name)]


def page() -> str:
    """Return the whole reference, as Markdown."""
    lines, section = [_OPENING], ""
    # A method that several classes share is explained once: here if it can be.
    generator = tfseqgen.models.Generator
    listed_under = {(owner, name): "models.Generator" for name, owner in methods(generator).items()}
    for name, value in exported():
        namespace, _, short_name = name.rpartition(".")
        if namespace != section:
            section = namespace
            lines.append(f"## {namespace}\n\n{_prose(getattr(tfseqgen, namespace))}\n")
        lines.append(f"### `{name}`\n")
        if (own := parameters(value)) is None:
            lines.append(_constant(value))
            continue
        lines.append(f"`{_call(short_name, own)}`\n\n{_prose(value)}\n")
        if inspect.isclass(value):
            lines += [*_method_entries(name, value, listed_under), ""]
    return re.sub(r"\n *\n( *\n)*", "\n\n", "\n".join(lines)).strip() + "\n"


def _constant(value: Any) -> str:
    """Describe a public name that takes no call: a token's id, a JSON Schema or a type."""
    if isinstance(value, int):
        return f"The id {value}.\n"
    if isinstance(value, dict):
        return f"A JSON Schema, as a dictionary:\n\n```json\n{json.dumps(value, indent=2)}\n```\n"
    return "A type.\n"


def _method_entries(
    name: str, kind: type, listed_under: dict[tuple[type, str], str]
) -> Iterator[str]:
    """Yield a class's list of methods, with a pointer for those that another entry explains."""
    elsewhere: dict[str, list[str]] = {}
    for method, owner in methods(kind).items():
        if (home := listed_under.setdefault((owner, method), name)) != name:
            elsewhere.setdefault(home, []).append(f"`{method}`")
            continue
        text = _prose(getattr(owner, method)).replace("\n", "\n  ")
        yield f"- `{_call(method, parameters(kind, method))}`  \n  {text}".rstrip()
    for home, shared in elsewhere.items():
        yield f"- {', '.join(shared)}: see `{home}`."


def _own_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if base.__module__.startswith("tfseqgen")]


def _call(name: str, own: list[inspect.Parameter] | None) -> str:
    if own is None:
        return name
    bare = [parameter.replace(annotation=parameter.empty) for parameter in own]
    return f"{name}{inspect.Signature(bare)}"


def _prose(value: Any) -> str:
    """Return a value's own docstring as Markdown, without its doctests."""
    text = inspect.cleandoc(value.__doc__ or "")
    is_record = dataclasses.is_dataclass(value) or hasattr(value, "_fields")
    if is_record and text.startswith(f"{value.__name__}("):  # Python made it up.
        return ""
    paragraphs = [part for part in text.split("\n\n") if not part.startswith(">>>")]
    return "\n\n".join(map(_section_as_list, paragraphs))


def _section_as_list(paragraph: str) -> str:
    if not paragraph.startswith(("Args:", "Attributes:")):
        return paragraph
    entries = re.sub(r"\n {8}", " ", paragraph).splitlines()[1:]
    return "\n".join(re.sub(r"^ {4}([^:]+):", r"* `\1`:", entry) for entry in entries)


def on_files(files: Any, config: Any) -> Any:
    """Add the reference to the site. `mkdocs` calls this in each build."""
    from mkdocs.structure.files import File  # The tests import this module without mkdocs.

    files.append(File.generated(config, PAGE, content=page()))
    return files
