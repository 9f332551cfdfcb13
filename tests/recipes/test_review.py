import pytest

import tfseqgen as tsg
from tests.tiny import all_texts, tiny_model


@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")  # One step gains nothing.
def test_rows_that_share_a_source_count_once_in_the_comparison():
    sources = all_texts(["a", "b"], 4)[1:]
    validation = sources * 3, ["a"] * 3 * len(sources)
    model = tiny_model(max_length=6)
    result = tsg.recipes.tune(
        model, ["a"], ["b"], validation_data=validation, reward="chrf", epochs=1, verbose=0
    )
    assert result.comparison.settings["lines"] == len(sources)
