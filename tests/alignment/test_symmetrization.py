import numpy as np
import pytest
import tensorflow as tf

from tfseqgen.alignment import grow_diag_final_and
from tfseqgen.alignment.symmetrization import agreement, choose_links

FORWARD = tf.constant([[[0.9, 0.6, 0.1], [0.1, 0.3, 0.3]]])  # NULL has the last target word.
REVERSE = tf.constant([[[0.8, 0.1, 0.0], [0.0, 0.1, 0.9]]])


@pytest.mark.parametrize(
    ("method", "links"),
    [
        ("forward", [[0, 0], [0, 1]]),
        ("reverse", [[0, 0], [1, 2]]),
        ("intersection", [[0, 0]]),
        ("union", [[0, 0], [0, 1], [1, 2]]),
    ],
)
def test_each_method_by_hand(method, links):
    assert np.argwhere(choose_links(FORWARD, REVERSE, method)[0]).tolist() == links


def test_agreement_needs_both_directions():
    assert np.argwhere(agreement(FORWARD, REVERSE)[0] > 0.5).tolist() == [[0, 0], [1, 2]]


def test_a_tie_goes_to_the_diagonal_however_much_padding_there_is():
    tied = np.zeros((1, 9, 3), np.float32)
    tied[0, :3] = [[0.5, 0, 0.5], [0, 1, 0], [0.5, 0, 0.5]]
    links = np.argwhere(choose_links(tied, tied, "forward")[0])
    assert links.tolist() == [[0, 0], [1, 1], [2, 2]]


def test_growth_goes_on_from_new_links_and_skips_taken_words():
    forward = {(3, 3), (2, 2), (1, 1), (6, 6)}
    reverse = {(3, 3), (0, 1), (9, 3)}
    assert grow_diag_final_and(forward, reverse) == forward | {(0, 1)}
