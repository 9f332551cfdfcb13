"""The API reference lists what the manual teaches, and nothing that cannot work."""

import inspect
import re

import keras
import pytest

from docs import reference


@pytest.fixture(scope="module")
def entries():
    """The text under each heading of the reference, by the public name."""
    parts = re.split(r"^### `(.+)`$", reference.page(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def lists(entry, method):
    return bool(re.search(rf"^- (`\w+`, )*`{method}[(`]", entry, re.MULTILINE))


def test_every_name_under_tsg_that_the_manual_shows_is_listed(entries):
    paths = re.findall(r"\btsg\.(\w+(?:\.\w+)*)", "\n".join(reference.manual_code()))
    namespaces = {name.partition(".")[0] for name in entries if "." in name}
    missing = set()
    for path in set(paths) - namespaces - set(entries):
        owner, _, method = path.rpartition(".")
        if not lists(entries.get(owner, ""), method):
            missing.add(path)
    assert len(set(paths)) > 50 and not missing


def test_every_method_that_the_manual_calls_is_listed(entries):
    called = set(
        re.findall(r"(?:[\w)\]]\.|^)(\w+)\(", "\n".join(reference.manual_code()), re.MULTILINE)
    )
    ours = {
        name
        for _, kind in reference.exported()
        if inspect.isclass(kind)
        for base in kind.__mro__
        if base.__module__.startswith("tfseqgen")
        for name, member in vars(base).items()
        if reference.is_method(member) and not name.startswith("_")
    }
    taught = (called & ours) - set(dir(keras.layers.Layer))  # Keras explains `build` and its like.
    assert {"generate", "save_adapters", "load_adapters"} <= taught
    text = "\n".join(entries.values())
    assert lists(text, "hidden_states") and lists(text, "token_states")
    assert not {name for name in taught if not lists(text, name)}, "give these a docstring"


@pytest.mark.parametrize(
    ("name", "works", "cannot_work"),
    [("models.TextEncoder", "embed", "fit"), ("models.EncoderAligner", "align", "export")],
)
def test_a_method_that_cannot_work_is_not_listed(entries, name, works, cannot_work):
    assert lists(entries[name], works) and not lists(entries[name], cannot_work)


def test_every_public_name_has_a_docstring_of_its_own():
    undocumented = [
        name
        for name, value in reference.exported()
        if callable(value)
        and re.match(rf"$|Args:|{value.__name__}\(", (value.__doc__ or "").strip())
    ]
    assert not undocumented


def test_a_constant_is_shown_with_its_value(entries):
    assert "The id 0." in entries["text.PADDING_ID"]
    assert "JSON Schema" in entries["datasets.ORDER_SCHEMA"]
    assert '"drink"' in entries["datasets.ORDER_SCHEMA"]
