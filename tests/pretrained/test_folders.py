"""What a pretrained model writes harms no other model, and tells nothing of the machine."""

import shutil
import zipfile

import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, load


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


def test_a_file_holds_the_base_models_name_and_not_its_path(model, tmp_path):
    model.save(tmp_path / "model.keras")
    config = zipfile.ZipFile(tmp_path / "model.keras").read("config.json").decode()
    assert '"origin": "llama"' in config and str(FOLDER) not in config
