import errno
import shutil
from types import SimpleNamespace

import pytest

from conceptgrid.errors import InputError
from conceptgrid.store.atomic import atomic, read_json, require_space, resumable, write_json


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    write_json(path := tmp_path / "scores.json", [1])
    with pytest.raises(OSError), atomic(path) as scratch:
        scratch.write_text("[2")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert read_json(path) == [1]
    assert list(tmp_path.iterdir()) == [path]


def test_unfinished_work_is_kept_under_another_name(tmp_path):
    with pytest.raises(KeyboardInterrupt), resumable(path := tmp_path / "model") as folder:
        (folder / "first").touch()
        raise KeyboardInterrupt
    assert not path.exists()
    with resumable(path) as folder:
        (folder / "second").touch()
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["first", "model", "second"]


def test_a_damaged_file_in_a_jobs_folder_asks_to_remove_the_folder(tmp_path):
    (tmp_path / ".snakemake_timestamp").touch()
    (tmp_path / "scores.json").write_text("[2")
    with pytest.raises(InputError, match=f"scores.json is damaged: .* rm -r {tmp_path}, then"):
        read_json(tmp_path / "scores.json")


def test_work_that_cannot_fit_is_refused_before_it_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    require_space(tmp_path / "new" / "store", 10**9)
    with pytest.raises(InputError, match=r"needs 2\.00 GB, but its disk has 1\.00 GB"):
        require_space(tmp_path / "new" / "store", 2 * 10**9)
