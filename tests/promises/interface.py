"""The public names, arguments and flags. `python -m tests.promises.interface` records them.

Record only once `test_interface.py` finds every earlier promise kept.
"""

import inspect
import json
from pathlib import Path

from docs import reference
from tfseqgen.cli import make_parser

RECORD = Path(__file__).with_name("interface.json")


def interface():
    """For each name, what can be passed: "place:name" or "name", with "=default" if it has one."""
    found = {}
    for name, value in reference.exported():
        found[name] = _spelled(reference.parameters(value))
        for method in reference.methods(value) if inspect.isclass(value) else ():
            found[f"{name}.{method}"] = _spelled(reference.parameters(value, method))
    for name, command in make_parser()._subparsers._group_actions[0].choices.items():
        found[f"tfseqgen {name}"] = [
            f"{flag}{f' {choice}' if choice != '' else ''}{'' if action.required else '='}"
            for action in command._actions
            for flag in action.option_strings or [action.dest]
            for choice in action.choices or [""]
        ]
    return found


def _spelled(parameters):
    return [
        f"{place}:" * (each.kind == each.POSITIONAL_OR_KEYWORD)
        + each.name
        + (f"={each.default!r}" * (each.default is not each.empty))
        + "=..." * (each.kind == each.VAR_POSITIONAL)
        for place, each in enumerate(parameters or [])
        if each.kind != each.VAR_KEYWORD
    ]


if __name__ == "__main__":
    rows = (f"{json.dumps(name)}: {json.dumps(ways)}" for name, ways in interface().items())
    RECORD.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")
