"""A generator keeps its `learned_sources` wherever it goes."""

from pathlib import Path

import tfseqgen as tsg
from tests.tiny import tiny_model
from tfseqgen.data.learned_sources import LearnedSources
from tfseqgen.engine.checkpoints.fingerprints import fingerprint
from tfseqgen.engine.checkpoints.model_config import config_of

LEARNED = LearnedSources().with_sources(map(str, range(50)))
RELEASED = Path(__file__).parents[1] / "promises" / "files"


def test_files_and_copies_have_it_and_a_checkpoint_ignores_it(tmp_path):
    model = tiny_model()
    assert model.learned_sources == LearnedSources() != LEARNED
    before = config_of(model), fingerprint(model)
    model.learned_sources = LEARNED
    assert (config_of(model), fingerprint(model)) == before
    tsg.Trainer(model, [tsg.objectives.MaximumLikelihood()]).save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras").model
    assert loaded.copy().frozen_copy().learned_sources == LEARNED


def test_fit_records_its_sources():
    model, sources = tiny_model(), list(map(str, range(50)))
    model.compile()
    model.fit(sources, ["a"] * 50, epochs=0, verbose=0)
    assert model.learned_sources == LEARNED


def test_a_released_model_held_its_lines_out_by_position():
    assert tsg.models.load(RELEASED / "1" / "language_model.keras").learned_sources.by_position
