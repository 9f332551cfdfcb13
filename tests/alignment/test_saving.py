"""Both aligners, saved and exported. One process serves every export, since it starts slowly."""

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.serving import serve

PAIR = {"source": ["my black dog sees a cat"], "target": ["mon chien noir voit un chat"]}
LINKS = "0-0 1-2 2-1 3-3 4-4 5-5"
AWKWARD_PAIRS = {
    "source": ["the black dog sees a cat .", "", "dog " * 21, "a\u2003zebra"],
    "target": ["le chien noir voit un chat ."] * 3 + ["un zèbre"],
}


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


@pytest.fixture(scope="module")
def embed_align():
    keras.utils.set_random_seed(0)
    pairs = tsg.datasets.phrases(1000)
    model = tsg.models.EmbedAlign(*map(tsg.text.WordTokenizer.from_texts, pairs), latent_dim=16)
    model.compile()
    model.fit(*pairs, epochs=8, batch_size=100, verbose=0)
    return model


@pytest.fixture(scope="module")
def loaded_aligner(aligner, tmp_path_factory):
    return reloaded(aligner, tmp_path_factory.mktemp("aligner"))


@pytest.fixture(scope="module")
def served(embed_align, loaded_aligner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    embed_align.export(folder / "embed_align")
    loaded_aligner.export(folder / "aligner")
    requests = {
        "links": (folder / "embed_align", "serving_default", PAIR),
        "posterior": (folder / "embed_align", "posterior", {"text": PAIR["source"]}),
        "aligner": (folder / "aligner", "serving_default", AWKWARD_PAIRS),
    }
    return dict(zip(requests, serve(*requests.values()), strict=True))


def test_embed_align_learns_to_align_and_saves(embed_align, tmp_path):
    loaded = reloaded(embed_align, tmp_path)
    assert str(*loaded.align(*PAIR.values())) == LINKS
    assert loaded.most_similar("dog", top_k=3) == embed_align.most_similar("dog", top_k=3)
    rankings = [x.rank_substitutes("my dog", 1, ["sees", "dog"]) for x in (embed_align, loaded)]
    assert rankings[0] == rankings[1] and rankings[0][0][0] == "dog"


def test_an_exported_embed_align_gives_links_and_posteriors(embed_align, served):
    assert served["links"]["links"] == [LINKS]
    expected = embed_align.posterior(PAIR["source"]).mean()
    np.testing.assert_allclose(served["posterior"]["loc"], expected, atol=1e-5)


@pytest.mark.filterwarnings("ignore:passed over")
def test_a_saved_and_an_exported_aligner_give_the_same_links(aligner, loaded_aligner, served):
    expected = aligner.align(*AWKWARD_PAIRS.values())
    found = loaded_aligner.align(*AWKWARD_PAIRS.values())
    np.testing.assert_array_equal(found[0].posterior, expected[0].posterior)
    assert served["aligner"]["links"] == [*map(str, expected)]
    np.testing.assert_allclose(served["aligner"]["posterior"][0], expected[0].posterior, atol=1e-5)
