import contextlib
import subprocess
import sys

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
    (tmp_path / ".file.draft-killed").mkdir()
    (tmp_path / ".file.draft-killed" / "file").write_text("ne")
    with storage.atomic_path(tmp_path / "file") as draft:
        draft.write_text("new")
    assert list(tmp_path.iterdir()) == [tmp_path / "file"]


def test_a_writer_leaves_the_draft_of_one_that_is_still_at_work(tmp_path):
    with storage.atomic_path(tmp_path / "file") as slow:
        slow.write_text("slow")
        with storage.atomic_path(tmp_path / "file") as quick:
            quick.write_text("quick")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["slow"]


def test_an_output_is_reserved_until_its_process_is_killed(tmp_path):
    out = tmp_path / "model.keras"
    (link := tmp_path / "link.keras").symlink_to(out)
    code = f"from tfseqgen import storage\nwith storage.reserved({str(out)!r}): print(); input()"
    with subprocess.Popen([sys.executable, "-uc", code], stdin=-1, stdout=-1) as holder:
        holder.stdout.readline()
        with pytest.raises(InputError, match="another run is writing"), storage.reserved(link):
            pass
        holder.kill()
    with storage.reserved(out), storage.reserved(tmp_path / "new" / "folder" / "model.keras"):
        pass
    assert list(tmp_path.iterdir()) == [link]


def test_the_previous_file_changes_only_when_the_file_is_replaced(tmp_path):
    path = tmp_path / "model.keras"
    for text in ("one", "two", "three", None):
        with (
            contextlib.suppress(TypeError),
            storage.keeping_previous(path),
            storage.atomic_path(path) as draft,
        ):
            draft.write_text(text)
    found = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert found == {"model.keras": "three", "model.previous.keras": "two"}


def test_a_new_file_has_the_usual_mode_and_a_replaced_one_keeps_its_own(tmp_path):
    usual, new, private = (tmp_path / name for name in ("usual", "new", "private"))
    usual.touch()
    private.touch(0o600)
    for path in (new, private):
        with storage.atomic_path(path) as draft:
            draft.write_text("new")
    assert new.stat().st_mode == usual.stat().st_mode and private.stat().st_mode & 0o777 == 0o600
