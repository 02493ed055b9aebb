"""No file is lost: not the user's, and not half of an earlier result."""

import os
import stat
from pathlib import Path

import pytest

from hierarchy_ppl.atomic import RECEIPTS, check_folder, staged_results
from hierarchy_ppl.errors import InputError

EARLIER = {"a.csv": "1", "b.csv": "1", "figures/c.png": "1"}


def write(folder, files, writer="fit", **options):
    with staged_results(folder, writer, **options) as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def contents(folder):
    assert not list(folder.glob(".partial*"))
    files = (path for path in folder.rglob("*.*") if RECEIPTS not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_a_rerun_takes_the_place_of_its_own_unedited_files_alone(tmp_path):
    write(tmp_path, EARLIER)
    (tmp_path / "b.csv").write_text("annotated")
    (tmp_path / "figures/mine.png").write_text("mine")
    write(tmp_path, {"a.csv": "2"})
    assert contents(tmp_path) == {"a.csv": "2", "b.csv": "annotated", "figures/mine.png": "mine"}


@pytest.mark.parametrize(("name", "writer"), [("d.csv", "fit"), ("b.csv", "fit"), ("a.csv", "x")])
def test_a_users_an_edited_or_another_commands_file_is_replaced_on_request(tmp_path, name, writer):
    write(tmp_path, EARLIER)
    for mine in ("b.csv", "d.csv"):
        (tmp_path / mine).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        write(tmp_path, {"new.csv": "2", name: "2"}, writer)
    assert contents(tmp_path) == before
    write(tmp_path, {name: "2"}, writer, overwrite=True)
    assert contents(tmp_path)[name] == "2"


def test_a_folder_in_the_way_is_never_replaced(tmp_path):
    write(tmp_path, EARLIER)
    with pytest.raises(InputError, match="figures is not a plain file"):
        write(tmp_path, {"figures": "2"}, overwrite=True)
    assert contents(tmp_path) == EARLIER


@pytest.mark.parametrize("failure", [PermissionError(13, "In use"), KeyboardInterrupt()])
@pytest.mark.parametrize("name", [*EARLIER, "new.csv"])
def test_all_or_none_when_a_result_is_open_on_windows(tmp_path, monkeypatch, name, failure):
    write(tmp_path, EARLIER)
    later, replace = dict.fromkeys([*EARLIER, "new.csv"], "2"), Path.replace

    def locked(source, target):
        if tmp_path / name in (source, target):
            raise failure
        return replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(type(failure)):
        patch.setattr(Path, "replace", locked)
        write(tmp_path, later)
    assert contents(tmp_path) == EARLIER
    write(tmp_path, later)
    assert contents(tmp_path) == later


def test_results_are_made_in_a_folder_with_the_usual_permissions(tmp_path):
    """On Windows they inherit that folder's, and keep them when they move."""
    (tmp_path / "usual").mkdir()
    with staged_results(tmp_path, "fit") as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode ^ (tmp_path / "usual").stat().st_mode) == 0


def test_a_missing_drive_is_refused(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="There is no drive"):
        patch.setattr(Path, "exists", lambda _: False)
        check_folder("/results/fit")


def test_a_folder_that_only_an_access_list_closes_is_refused(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "mkdir", denied)
    with pytest.raises(InputError, match=r"cannot be written to \(Access is denied"):
        check_folder(tmp_path / "out")
