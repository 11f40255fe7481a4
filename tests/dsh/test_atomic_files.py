"""The atomic write that members' files, the master key and backups share."""

import errno
import os
import stat

import pytest

from dshweb.core import atomic_files


def test_a_write_is_exact_and_private_keeps_a_link_and_clears_what_a_killed_one_left(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real.dshweb-new").write_text("half")
    (tmp_path / "link").symlink_to(tmp_path / "real")

    atomic_files.write_text(tmp_path / "link", "\ufeffa\r\nb\n")

    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"\xef\xbb\xbfa\r\nb\n"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    assert sorted(file.name for file in tmp_path.iterdir()) == ["link", "real"]


def test_the_file_is_synced_before_the_rename_and_the_folder_after_it_if_it_can_be(tmp_path, monkeypatch):
    synced = []

    def fsync(descriptor):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        synced.append(("folder" if is_folder else "file", (tmp_path / "new").exists()))
        if is_folder:
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    atomic_files.write_text(tmp_path / "new", "text")

    assert synced == [("file", False), ("folder", True)]


def test_a_failed_write_leaves_only_the_old_file(tmp_path, monkeypatch):
    def fsync(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", fsync)

    with pytest.raises(OSError, match="No space"):
        atomic_files.write_text(tmp_path / "file", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_two_backups_to_one_name_do_not_collide(tmp_path):
    path = tmp_path / "backup"

    with atomic_files.temporary_file_beside(path) as first, atomic_files.temporary_file_beside(path) as second:
        first.write_text("first")
        second.write_text("second")
        atomic_files.move_into_place(first, path)
        assert path.read_text() == "first"
        atomic_files.move_into_place(second, path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["second"]
