import numpy as np
import pytest
import sacrebleu

from tfseqgen import InputError
from tfseqgen.rewards import Bleu, Chrf, Length, Rouge, Samples, WeightedSum

OUTPUT, REFERENCE = "the cat sat on a mat.", "the cat is on the mat."
SAMPLES = Samples(outputs=[OUTPUT, REFERENCE, ""], references=[REFERENCE] * 3)


def test_bleu_and_chrf_are_sacrebleus():
    for reward, score in ((Bleu(), sacrebleu.sentence_bleu), (Chrf(), sacrebleu.sentence_chrf)):
        assert reward(SAMPLES) == pytest.approx([score(OUTPUT, [REFERENCE]).score / 100, 1, 0])


def test_rouge():
    assert Rouge(variant="2")(SAMPLES) == pytest.approx([0.2, 1, 0])


def test_length_follows_the_reference_then_the_source():
    assert Length()(SAMPLES) == [0, 0, -1]
    assert Length()(Samples(outputs=["a b c"], sources=["a b"])) == [-0.5]


def test_a_weighted_sum_names_the_term_at_fault():
    def broken(samples):
        return [np.inf] * len(samples)

    assert WeightedSum({Length(): 2, Rouge(variant="2"): -1})(SAMPLES) == pytest.approx(
        [-0.2, -1, -2]
    )
    with pytest.raises(InputError, match="broken returned inf"):
        WeightedSum([(Length(), 1), (broken, 1)])(SAMPLES)
