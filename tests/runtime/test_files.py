import os
import signal
import stat
import subprocess
import sys

import pytest

from textweave import write_table
from textweave.runtime.files import open_atomic_writer


@pytest.mark.parametrize("name", ["out.csv", "model"])
def test_temporary_files_of_killed_writer_are_removed(classifier, tmp_path, name):
    code = """
import os, sys, pathlib
from textweave import write_table
from textweave.serialization.directory import write_directory
os.fsync = lambda _: os.kill(os.getpid(), 9)
path = pathlib.Path(sys.argv[1])
write_table(path, {"a": [1]}) if path.suffix else write_directory(path, {})
"""
    path = tmp_path / name
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL
    assert list(tmp_path.glob("*.partial"))
    write_table(path, {"a": [2]}) if path.suffix else classifier.save(path)
    assert list(tmp_path.iterdir()) == [path]


def test_temporary_file_of_running_writer_is_kept(tmp_path):
    with open_atomic_writer(path := tmp_path / "out.csv") as file:
        file.write(b"slow")
        write_table(path, {"a": [1]})
    assert path.read_bytes() == b"slow"


def test_directory_is_synced_after_rename(tmp_path, monkeypatch):
    path, calls = tmp_path / "out.csv", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: calls.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists()))
    )
    write_table(path, {"a": [1]})
    assert calls == [(False, False), (True, True)]
