"""Translation memories in TMX."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any
from xml.etree import ElementTree

import defusedxml.ElementTree

from tfseqgen.data.json_values import MAX_NESTING
from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import open_binary
from tfseqgen.data.tables.table import TableFile, fold
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the markup of the document that a segment came from.
_CODES = ("bpt", "ept", "it", "ph", "ut")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class TmxTable(TableFile):
    """A row for each translation unit, and a column for each language and each `x-` property.

    The name `en` also means `EN`, `en-US` or `en_GB`: whichever a unit has.
    """

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self._languages: dict[str, None] = {}
        self._properties: dict[str, None] = {}
        self._source_language = ""
        self._units = Lines(map(json.dumps, self._read_units()))
        super().__init__(self.name, [*(self._languages | self._properties)])
        others = {_without_region(code) for code in self._languages} - {self._source_language}
        if len(others) == 1 and self._matches(self._source_language):
            self.own_pair = self._source_language, others.pop()

    def _matches(self, name: str) -> list[str]:
        code = _as_code(name)
        if any(_is_form_of(code, language) for language in self._languages):
            return [code]
        return super()._matches(name)

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        for number, unit in enumerate(map(json.loads, self._units), 1):
            place = f"{self.name}, unit {number}"
            yield place, [self._cell(unit, column, place) for column in columns]

    def _cell(self, unit: dict[str, str], column: str, place: str) -> str | None:
        if column in unit:
            return unit[column]
        forms = [code for code in unit if code in self._languages and _is_form_of(column, code)]
        if len(forms) > 1 and column not in self.columns:
            raise InputError(f"{place}: has {' and '.join(forms)}; name one in place of {column}")
        return unit[forms[0]] if forms else None

    def _read_units(self) -> Iterator[dict[str, str]]:
        parents: list[ElementTree.Element] = []
        with self._opened() as stream:
            for event, element in defusedxml.ElementTree.iterparse(stream, ("start", "end")):
                if event == "start":
                    self._check(element, len(parents))
                    parents.append(element)
                    continue
                parents.pop()
                if _tag(element) == "header":
                    self._source_language = _without_region(_as_code(element.get("srclang", "")))
                elif _tag(element) == "tu":
                    yield self._read_unit(element)
                    parents[-1].remove(element)

    def _check(self, element: ElementTree.Element, depth: int) -> None:
        if depth == 0 and _tag(element) != "tmx":
            raise InputError(f"{self.name}: is not TMX: it begins with <{_tag(element):.40}>")
        if depth >= MAX_NESTING:
            raise InputError(f"{self.name}: its elements are nested more than {MAX_NESTING} deep")

    def _read_unit(self, element: ElementTree.Element) -> dict[str, str]:
        properties = {x.get("type", ""): x.text or "" for x in element.iterfind("{*}prop")}
        unit = {name[2:]: text for name, text in properties.items() if name.startswith("x-")}
        self._properties.update(dict.fromkeys(unit))
        # Of several variants in one language, the first counts.
        segments: dict[str, str] = {}
        for variant in element.iterfind("{*}tuv"):
            code = _as_code(variant.get(_LANGUAGE) or variant.get("lang", ""))
            if (segment := variant.find("{*}seg")) is not None:
                segments.setdefault(code, _text_of(segment).strip())
        self._languages.update(dict.fromkeys(segments))
        return unit | segments

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        with self._opened() as source:
            tree = defusedxml.ElementTree.parse(source)
        for unit in tree.findall(".//{*}tu"):
            for index, (column, text) in enumerate(zip(columns, next(rows), strict=True)):
                added = ElementTree.Element(
                    unit.tag.removesuffix("tu") + "prop", type=f"x-{column}"
                )
                added.text, added.tail = _NOT_IN_XML.sub("\ufffd", text), unit.text
                unit.insert(index, added)
        tree.write(stream, "utf-8", xml_declaration=True)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with open_binary(self.name) as stream:  # XML states its own encoding.
                yield stream
        except InputError:
            raise
        except defusedxml.DefusedXmlException as error:
            raise InputError(f"{self.name}: declares XML entities, which are not read") from error
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{self.name}: cannot read it as XML: {error}") from error


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _as_code(name: str) -> str:
    return fold(name).replace("_", "-")


def _without_region(code: str) -> str:
    return code.partition("-")[0]


def _is_form_of(name: str, code: str) -> bool:
    return code == name or code.startswith(f"{name}-")


def _text_of(element: ElementTree.Element) -> str:
    """Return a segment's text without its inline codes."""
    text = element.text or ""
    for child in element:
        tail = child.tail or ""
        if _tag(child) not in _CODES:
            text += _text_of(child)
        elif text.endswith(" "):
            tail = tail.removeprefix(" ")
        elif _tag(child) == "ph" and text[-1:].strip() and tail[:1].isalnum():
            text += " "  # It may stand for a line break.
        text += tail
    return text
