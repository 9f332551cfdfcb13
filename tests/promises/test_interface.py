"""A program that was written for a release keeps working."""

import json

from docs import reference
from tests.promises.interface import RECORD, interface

PROMISED, NOW = json.loads(RECORD.read_text(encoding="utf-8")), interface()


def test_no_name_argument_default_or_flag_has_gone_and_none_is_newly_required():
    assert [name for name in PROMISED if name not in NOW] == []
    gone = {name: set(ways) - set(NOW[name]) for name, ways in PROMISED.items()}
    assert {name: ways for name, ways in gone.items() if ways} == {}
    new = [(name, way) for name in PROMISED for way in NOW[name] if way not in PROMISED[name]]
    assert [(name, way) for name, way in new if "=" not in way] == []


def test_whatever_is_new_has_been_recorded():
    assert NOW == PROMISED, "if it is meant to last, run: python -m tests.promises.interface"


def test_the_reference_is_current():
    written = reference.PAGE.read_text(encoding="utf-8")
    assert written == reference.page(), "run: python docs/reference.py"
