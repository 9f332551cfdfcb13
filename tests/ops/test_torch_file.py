import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tfseqgen import InputError
from tfseqgen.ops.torch_file import read_state_dict

FILES = Path(__file__).parent / "files"


@pytest.mark.parametrize("name", ["archive.pth", "legacy.pth"])
def test_both_formats_of_torch_save(name):
    state, table = read_state_dict(FILES / name), np.arange(12, dtype=np.float32).reshape(3, 4)
    np.testing.assert_array_equal(state["table"], table)
    np.testing.assert_array_equal(state["view"], table.T[1:, 1:])
    assert state["count"] == 7


@pytest.mark.parametrize("zipped", [False, True])
def test_nothing_in_the_file_is_run(tmp_path, zipped):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    path = tmp_path / "weights.pth"
    path.write_bytes(pickle.dumps(Touch()))
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weights/data.pkl", pickle.dumps(Touch()))
    with pytest.raises(InputError, match="asks to run"):
        read_state_dict(path)
    assert not (tmp_path / "touched").exists()


def test_a_cut_file_is_named(tmp_path):
    (tmp_path / "cut.pth").write_bytes((FILES / "legacy.pth").read_bytes()[:-5])
    with pytest.raises(InputError, match=r"cut\.pth"):
        read_state_dict(tmp_path / "cut.pth")
