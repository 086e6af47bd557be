import os
import stat
from pathlib import Path

import numpy as np
import pytest

from textweave.nn.training import trainer
from textweave.runtime.files import open_atomic_writer
from textweave.runtime.progress import watch_progress
from textweave.serialization.directory import write_directory

pytestmark = pytest.mark.skipif(os.name != "posix", reason="Needs POSIX permissions")


@pytest.fixture(autouse=True)
def default_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def creation_modes(monkeypatch):
    """The mode of each file at the moment when `os.open` creates or opens it, by file name."""
    modes, open_descriptor = {}, os.open

    def record_mode(path, flags, *arguments, **keywords):
        descriptor = open_descriptor(path, flags, *arguments, **keywords)
        if flags & os.O_CREAT:
            modes[Path(path).name] = stat.S_IMODE(os.fstat(descriptor).st_mode)
        return descriptor

    monkeypatch.setattr(os, "open", record_mode)
    return modes


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("manifest_mode", "arrays_mode"), [(0o600, 0o600), (0o664, 0o640), (0o400, 0o400)]
)
def test_overwrite_preserves_model_file_modes(tmp_path, manifest_mode, arrays_mode):
    write_directory(tmp_path / "model", {"x": np.arange(2)})
    expected = {".json": manifest_mode, ".safetensors": arrays_mode}
    for file in (tmp_path / "model").iterdir():
        assert get_mode(file) == 0o644
        file.chmod(expected[file.suffix])
    for size in (3, 3, 4):
        write_directory(tmp_path / "model", {"x": np.arange(size)})
        assert {f.suffix: get_mode(f) for f in (tmp_path / "model").glob("[!.]*")} == expected


def test_overwrite_of_private_model_creates_private_files(tmp_path, creation_modes):
    write_directory(tmp_path / "model", {"x": np.arange(2)})
    for file in (tmp_path / "model").iterdir():
        file.chmod(0o600)
    creation_modes.clear()
    write_directory(tmp_path / "model", {"x": np.arange(3)})
    assert ".lock" in creation_modes
    assert sum(name.endswith(".partial") for name in creation_modes) == 2
    assert set(creation_modes.values()) == {0o600}


@pytest.mark.parametrize("can_change_group", [True, False])
def test_atomic_writer_grants_no_access_to_other_groups(tmp_path, monkeypatch, can_change_group):
    groups = {os.getegid() + 1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    if not groups:
        pytest.skip("The user has only one group")

    def refuse_change(*_):
        raise PermissionError

    path = tmp_path / "output.csv"
    path.touch(0o640)
    os.chown(path, -1, min(groups))
    if not can_change_group:
        monkeypatch.setattr(os, "fchown", refuse_change)
    with open_atomic_writer(path) as file:
        file.write(b"text")
    expected = (True, 0o640) if can_change_group else (False, 0o600)
    assert (path.stat().st_gid in groups, get_mode(path)) == expected


@pytest.mark.parametrize("directory_exists", [False, True])
def test_checkpoint_directory_is_private(
    create_classifier, corpus, tmp_path, monkeypatch, directory_exists
):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    directory = tmp_path / "checkpoint"
    if directory_exists:
        directory.mkdir()

    def interrupt_training(progress):
        if progress.stage == "Training":
            raise KeyboardInterrupt

    with watch_progress(interrupt_training), pytest.raises(KeyboardInterrupt):
        create_classifier("textgcn").fit(corpus.texts, corpus.labels, checkpoint=directory)
    assert get_mode(directory) == (0o755 if directory_exists else 0o700)
    assert [get_mode(manifest.parent) for manifest in directory.glob("*/model.json")] == [0o700]
