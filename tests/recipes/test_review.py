import tfseqgen as tsg
from tests.promises.state import briefly
from tests.tiny import all_texts, tiny_model


def test_rows_that_share_a_source_count_once_in_the_comparison():
    sources = all_texts(["a", "b"], 5)[2:]
    validation = sources * 3, ["a"] * 3 * len(sources)
    model = tiny_model(max_length=6)
    with briefly():
        result = tsg.recipes.tune(
            model, ["a"], ["b"], validation_data=validation, reward="chrf", epochs=1, verbose=0
        )
    assert result.comparison.settings["lines"] == len(sources) // 2  # The others chose.
