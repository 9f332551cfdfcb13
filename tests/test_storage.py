import pytest

from tfseqgen import InputError, storage


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with (
        pytest.raises(InputError, match="file: cannot write: full"),
        storage.atomic_path(path) as draft,
    ):
        draft.write_text("ne")
        raise OSError("full")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_folder_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with storage.atomic_path(tmp_path / "deep" / "folder") as draft:
            draft.mkdir()
            (draft / name).touch()
    assert [path.name for path in (tmp_path / "deep").rglob("*")] == ["folder", "new"]


@pytest.mark.parametrize("name", ["file/below", "folder", "x" * 300])
def test_an_unwritable_path_is_named(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    with pytest.raises(InputError, match=f"{name}: cannot write"):
        storage.check_writable(tmp_path / name)


def test_the_draft_of_a_killed_writer_goes_with_the_next_write(tmp_path):
    killed = storage.atomic_path(tmp_path / "file")
    killed.__enter__().write_text("ne")
    with storage.atomic_path(tmp_path / "file") as draft:
        draft.write_text("new")
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]
