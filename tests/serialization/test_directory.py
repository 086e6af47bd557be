import json
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TEXTWEAVE_COMMAND

from textweave import TextweaveError, load
from textweave.serialization.directory import read_directory, write_directory


@pytest.fixture
def model_directory(demo_directory, tmp_path):
    return shutil.copytree(demo_directory / "model", tmp_path / "model")


def test_load_raises_on_truncated_or_missing_file(model_directory):
    arrays = next(model_directory.glob("*.safetensors"))
    arrays.write_bytes(arrays.read_bytes()[:-100])
    with pytest.raises(TextweaveError, match=f"{model_directory}.*damaged.*truncated"):
        load(model_directory)
    arrays.unlink()
    with pytest.raises(TextweaveError, match="arrays file is missing"):
        load(model_directory)
    with pytest.raises(TextweaveError, match="no such directory"):
        load("someone/some-model")


def test_load_raises_on_edited_or_newer_manifest(model_directory):
    manifest = model_directory / "model.json"
    manifest.write_text(manifest.read_text().replace('"email"', '"spam"'))
    with pytest.raises(TextweaveError, match="was edited"):
        load(model_directory)
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(TextweaveError, match="version 99.*Upgrade"):
        load(model_directory)


@given(
    st.sampled_from(["*.json", "*.safetensors"]),
    st.floats(0, 1, exclude_max=True),
    st.integers(1, 255),
)
def test_corrupted_byte_raises_or_preserves_predictions(
    demo_directory, classifier, tmp_path_factory, pattern, relative_position, xor_mask
):
    model_directory = shutil.copytree(
        demo_directory / "model", tmp_path_factory.mktemp("damaged") / "model"
    )
    file = next(model_directory.glob(pattern))
    data = bytearray(file.read_bytes())
    data[int(relative_position * len(data))] ^= xor_mask
    file.write_bytes(data)
    try:
        probabilities = load(model_directory).predict_proba(["log a record"])
    except TextweaveError as error:
        assert str(model_directory) in str(error)
    else:
        np.testing.assert_array_equal(probabilities, classifier.predict_proba(["log a record"]))


def test_overwrite_keeps_user_files_and_one_arrays_file(model_directory):
    (model_directory / "notes.txt").write_text("mine")
    write_directory(model_directory, {"x": np.arange(3)})
    assert read_directory(model_directory)[1]["x"].tolist() == [0, 1, 2]
    assert (model_directory / "notes.txt").read_text() == "mine"
    assert len(list(model_directory.glob("*.safetensors"))) == 1


@pytest.mark.parametrize("name", ["thesis.txt", "model.json"])
def test_save_raises_on_non_model_directory(classifier, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(TextweaveError, match="not a textweave model"):
        classifier.save(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("fatal_sync", [1, 2, 3])
def test_killed_save_preserves_previous_model(model_directory, classifier, fatal_sync):
    code = f"""
import itertools, os, pathlib, sys
import numpy as np
from textweave.serialization.directory import write_directory
calls = itertools.count(1)
os.fsync = lambda _: next(calls) == {fatal_sync} and os.kill(os.getpid(), 9)
write_directory(pathlib.Path(sys.argv[1]), {{"other": np.ones(5)}})
"""
    assert (
        subprocess.run([TEXTWEAVE_COMMAND[0], "-c", code, model_directory]).returncode
        == -signal.SIGKILL
    )
    assert load(model_directory).classes_.tolist() == classifier.classes_.tolist()
    classifier.save(model_directory)
    assert len([file for file in model_directory.iterdir() if file.name != ".lock"]) == 2


def test_load_is_consistent_during_concurrent_saves(
    model_directory, classifier, create_classifier, corpus
):
    models = [classifier, create_classifier("tfidf-svm").fit(corpus.texts, corpus.labels)]
    with ThreadPoolExecutor(3) as pool:
        saves = [pool.submit(model.save, model_directory) for model in models * 15]
        while not saves[-1].done():
            assert load(model_directory).predict(["log a record"]).tolist() == ["logging"]
    assert not any(save.exception() for save in saves)
