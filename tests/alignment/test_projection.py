import numpy as np
import pytest

import tfseqgen as tsg
from tfseqgen.alignment import Alignment, project_spans, project_tags


def linked(confidences, shape=(4, 5)):
    posterior = np.zeros(shape)
    for link, confidence in confidences.items():
        posterior[link] = confidence
    return Alignment(set(confidences), posterior)


def test_a_stray_link_does_not_stretch_a_span_over_other_words():
    found = linked({(0, 0): 0.9, (1, 1): 0.9, (2, 2): 0.9, (1, 4): 0.6})
    assert project_spans(found, [(0, 2)]) == [(0, 2)]


@pytest.mark.parametrize(
    ("tags", "projected"),
    [
        ("B-ORG I-ORG B-ORG O", "B-ORG I-ORG I-ORG B-ORG O"),
        ("I-ORG I-ORG I-PER O", "B-ORG I-ORG I-ORG B-PER O"),
        ("B-ORG E-ORG S-PER O", "B-ORG I-ORG E-ORG S-PER O"),
        ("B-ORG L-ORG U-PER O", "B-ORG I-ORG L-ORG U-PER O"),
        ("b-org i-org o o", "b-org i-org i-org o o"),
        ("B I B O", "B I I B O"),
        ("ADJ NOUN VERB X", "NOUN O ADJ VERB O"),
    ],
)
def test_tags_follow_their_words_and_stay_well_formed(tags, projected):
    found = linked({(0, 2): 0.9, (1, 0): 0.9, (2, 3): 0.9})
    assert project_tags(found, tags.split()) == projected.split()


@pytest.mark.parametrize("tags", [["B-A", "B-B"], ["A", "B"]])
def test_of_two_tags_for_one_word_the_more_confident_wins(tags):
    assert project_tags(linked({(0, 0): 0.6, (1, 0): 0.9}, (2, 1)), tags) == tags[1:]


def test_tags_and_spans_must_fit_the_source():
    with pytest.raises(tsg.InputError, match="each of the source's 4 words"):
        project_tags(linked({}), ["O"])
    with pytest.raises(tsg.InputError, match="no span of a source with 4 words"):
        project_spans(linked({}), [(3, 5)])
