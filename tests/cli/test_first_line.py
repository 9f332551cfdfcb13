"""`generate` answers a lone first line with no graph."""

import json
from pathlib import Path

import pytest

from tests.tiny import SOURCES
from tfseqgen.generation.generate_function import GenerateFunction

CHECKPOINTS = Path(__file__).parents[1] / "pretrained" / "files"


@pytest.mark.parametrize(
    "flags",
    [
        "in.keras --beam 2 --ban chien --stop . --repetition-penalty 1.2",
        "builtin://translator --temperature 1 --seed 1",
        f"{CHECKPOINTS / 't5'} --max-length 5",
        f"{CHECKPOINTS / 'llama'} --max-length 5 --beam 2",
    ],
    ids=["controls", "sampling", "t5", "llama"],
)
def test_it_gets_the_graphs_answer(flags, run, folder, monkeypatch):
    used, answer = [], GenerateFunction.answer

    def noting(function, *args):
        used.append(function)
        return answer(function, *args)

    monkeypatch.setattr(GenerateFunction, "answer", noting)
    (folder / "one").write_text(SOURCES[0], encoding="utf-8")
    alone, among_others = (
        json.loads(run(f"generate {flags} --json --input {name}")[1].splitlines()[0])
        for name in ("one", "en")
    )
    assert [each.graph.experimental_get_tracing_count() for each in used] == [0, 1]
    assert alone == pytest.approx(among_others, abs=1e-4)
