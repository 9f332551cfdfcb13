import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.serving import serve
from tests.tiny import SOURCES, TARGETS, tiny_model
from tfseqgen.samplers import Beam, Greedy, Random


@pytest.mark.filterwarnings("ignore:.*were cut")
def test_tensorflow_alone_answers_exactly_as_generate_does(translator, tmp_path):
    texts = [*SOURCES, "", "Where is the cafe\u0301\u00a0?", "zzz", "dog " * 600, SOURCES[0]]
    cases = [
        (translator, Greedy()),
        (translator, Beam(3, n_best=2)),
        (tiny_model(tsg.models.LanguageModel, max_length=9), Random(top_k=3, seed=1)),
    ]
    folders = [str(tmp_path / str(number)) for number in range(len(cases))]
    expected = []
    for (model, sampler), folder in zip(cases, folders, strict=True):
        model.export(folder, sampler=sampler)
        expected.append([tuple(row[0]) for row in model.generate_scored(texts, sampler=sampler)])
    answers = serve(*((folder, "serving_default", {"text": texts}) for folder in folders))
    assert [list(zip(x["text"], x["log_prob"], strict=True)) for x in answers] == expected


@pytest.mark.parametrize("name", ["thesis.txt", "assets/model.keras", "variables/notes"])
def test_an_export_never_replaces_other_files(translator, tmp_path, name):
    (tmp_path / "saved_model.pb").write_bytes(b"format_version")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    with pytest.raises(tsg.InputError, match=f"holds {name}, and is not an export"):
        translator.export(tmp_path)


def test_a_loaded_model_has_its_weights_and_optimizer(translator, translator_file):
    loaded = keras.saving.load_model(translator_file)
    assert list(loaded.log_prob(SOURCES, TARGETS)) == list(translator.log_prob(SOURCES, TARGETS))
    for pair in zip(loaded.optimizer.variables, translator.optimizer.variables, strict=True):
        np.testing.assert_array_equal(*pair)
