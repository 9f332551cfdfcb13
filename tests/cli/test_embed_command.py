import json

import numpy as np
import pytest

import tfseqgen as tsg


def test_it_saves_a_model_and_its_vectors(run, folder, eagerly):
    (folder / "stop").write_text("Le\n", encoding="utf-8")
    flags = "--min-count 1 --latent-dim 4 --stop-words stop --lowercase --epochs 2 --json"
    flags += " --strategy mirrored"
    status, out, err = run(f"embed en fr --out words.keras --vectors words.txt {flags}")
    assert (status, json.loads(out)["epochs"], "among 2 replicas" in err) == (0, 2, True)
    header, *lines = (folder / "words.txt").read_text(encoding="utf-8").splitlines()
    vectors = {word: list(map(float, numbers)) for word, *numbers in (x.split(" ") for x in lines)}
    assert header == f"{len(vectors)} 4" and "le" not in vectors
    expected = tsg.models.load("words.keras").vectors(["café"])
    np.testing.assert_allclose(vectors["café"], expected[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("missing --out a.keras", "missing: cannot read"),
        ("en --out a.keras --min-count 9", "no token occurs 9 times"),
        ("en fr --out a.keras --vectors fr", "would replace fr (corpus)"),
    ],
)
def test_mistakes_are_refused_before_training(run, flags, message):
    status, out, err = run(f"embed {flags}")
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
