import pytest

import tfseqgen as tsg

WORDS = [
    "e-mail",
    "email",
    "new_york",
    "C++",
    "C#",
    "don't",
    "16,2",
    "U.S.",
    "f(x)",
    "北京",
    "南京",
]
WORDS += ["ภาษา", "می\u200cخواهم"]


@pytest.mark.parametrize("line", ["{} and more", '("{}"), and more.', "'{}'?", "{} and more ."])
def test_words_are_kept_as_written(line, tmp_path):
    texts = [f"so {line.format(word)}" for word in WORDS]
    model = tsg.models.BayesianSkipGram.for_corpus(texts, min_count=1, latent_dim=2)
    model.make_batches(model.read_examples(texts), 100, None, training=True)  # Counts the words.
    model.save(tmp_path / "words.keras")
    model = tsg.models.load(tmp_path / "words.keras")
    model.save_vectors(tmp_path / "vectors")
    written = {line.split(" ")[0] for line in tsg.text.read_lines(tmp_path / "vectors")[1:]}
    assert written - {"so", "and", "more", "."} == set(WORDS)
    assert model.knows(WORDS).all()
