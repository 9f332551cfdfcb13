"""What a pretrained model writes harms no other model, and tells nothing of the machine."""

import json
import shutil
import zipfile

import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, changed_copy, load


@pytest.fixture(scope="module")
def model():
    return load("llama", lora_rank=2)


@pytest.mark.parametrize("theirs", ["llama", "llama_adapters"])
def test_only_our_own_folder_is_replaced_and_its_weights_can_be_read(model, theirs, tmp_path):
    def write(folder):
        if theirs == "llama":
            model.export(folder, format="transformers")
        else:
            model.save_adapters(folder)

    ours, other = tmp_path / "ours", tmp_path / "other"
    write(ours)
    write(ours)
    assert len({path.stat().st_mode for path in ours.iterdir()}) == 1

    shutil.copytree(ours, other)
    (weights,) = other.glob("*.safetensors")
    shutil.copy(FOLDER / theirs / weights.name, weights)
    with pytest.raises(tsg.InputError, match="would be lost"):
        write(other)
    assert weights.read_bytes() == (FOLDER / theirs / weights.name).read_bytes()


def test_someone_elses_saved_model_is_not_replaced(model, tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(tsg.InputError, match="not an export of ours"):
        model.export(tmp_path)


def test_no_file_holds_the_base_models_path_or_one_that_its_settings_name(tmp_path):
    base = changed_copy("llama", tmp_path, _name_or_path="/home/ada/llama")
    settings = json.loads((base / "tokenizer_config.json").read_text())
    settings |= {"name_or_path": "/home/ada/llama", "tokenizer_file": "/home/ada/tokenizer.json"}
    (base / "tokenizer_config.json").write_text(json.dumps(settings))
    model, out = tsg.models.from_pretrained(base, lora_rank=1), tmp_path / "out"
    model.save(tmp_path / "model.keras")
    zipfile.ZipFile(tmp_path / "model.keras").extractall(out)
    loaded = tsg.models.load(tmp_path / "model.keras")
    model.save_adapters(out / "adapters")
    model.export(out / "transformers", format="transformers")

    written = [file.read_bytes() for file in out.rglob("*") if file.is_file()]
    written += loaded.source_tokenizer.files.values()
    assert not any(b"/home/ada" in data or bytes(tmp_path) in data for data in written)
    assert loaded.backbone.origin == "llama"
