import resource
import shutil
import subprocess

import pytest
from support import TEXTWEAVE_COMMAND

from textweave import load

CAPTURE_OUTPUT = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def model_directory(demo_directory, tmp_path):
    return shutil.copytree(demo_directory / "model", tmp_path / "model")


@pytest.mark.parametrize("output", ["file.txt/model", "x" * 300, "/proc/textweave/model"])
def test_unwritable_output_fails_before_reading(run_cli, demo_directory, tmp_path, output):
    (tmp_path / "file.txt").touch()
    for command in ("train", "audit", "compare"):
        stderr = run_cli(
            command, demo_directory / "train.csv", "-o", tmp_path / output, status=1
        ).err
        assert stderr.startswith("Error:")
        assert "cannot be written" in stderr


def test_output_directory_replaces_only_its_own_files(run_cli, demo_directory, tmp_path):
    arguments = ["predict", demo_directory / "model", demo_directory / "test.csv", "-o", tmp_path]
    (output_path := tmp_path / "test.csv").write_text("text,prediction,confidence\n")
    assert "did not write it" in run_cli(*arguments, status=1).err
    assert output_path.read_text() == "text,prediction,confidence\n"
    output_path.unlink()
    run_cli(*arguments)
    run_cli(*arguments, "--top", 2)
    assert "top_2" in output_path.read_text()
    output_path.write_text("reviewed")
    assert "has changed" in run_cli(*arguments, status=1).err


def test_output_path_cannot_be_an_input(run_cli, demo_directory, model_directory, tmp_path):
    data = shutil.copy(demo_directory / "test.csv", tmp_path)
    (tmp_path / "link.csv").symlink_to(data)
    for output in (data, tmp_path / "link.csv", model_directory / "model.json"):
        assert (
            "is an input" in run_cli("predict", model_directory, data, "-o", output, status=1).err
        )
    assert "not a textweave model" in run_cli("train", data, "-o", data, status=1).err


@pytest.mark.parametrize("output", ["model", "out.csv", "out.xlsx", "out.parquet"])
def test_full_disk_preserves_previous_output(demo_directory, model_directory, output):
    path = model_directory.parent / output
    if output != "model":
        path.write_text("previous")
    command = (
        ["train", demo_directory / "test.csv"]
        if output == "model"
        else ["predict", model_directory, demo_directory / "train.csv"]
    )
    subprocess.run(
        [*TEXTWEAVE_COMMAND, *command, "-o", model_directory.parent / f"warm-{output}"],
        check=True,
        **CAPTURE_OUTPUT,
    )
    process = subprocess.run(
        [*TEXTWEAVE_COMMAND, *command, "-o", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
        **CAPTURE_OUTPUT,
    )
    assert process.returncode == 1
    assert "File too large" in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr
    assert (
        load(path).validation_scores_["rows"] == 320
        if output == "model"
        else path.read_text() == "previous"
    )
    assert not list(model_directory.parent.rglob("*.partial"))


def test_concurrent_train_commands_leave_one_complete_model(demo_directory, tmp_path):
    runs = [
        subprocess.Popen(
            [*TEXTWEAVE_COMMAND, "train", demo_directory / name, "-o", tmp_path / "m"],
            **CAPTURE_OUTPUT,
        )
        for name in ("train.csv", "test.csv")
    ]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    assert load(tmp_path / "m").validation_scores_["rows"] in (120, 320)
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize("flags", [["--seed", 1, "--seed=2"], ["-m", "weave", "--model", "leam"]])
def test_repeated_single_value_flag_is_rejected(run_cli, demo_directory, tmp_path, flags):
    stderr = run_cli(
        "train", demo_directory / "train.csv", "-o", tmp_path / "model", *flags, status=2
    ).err
    assert "takes one value, but was given 2 times" in stderr
