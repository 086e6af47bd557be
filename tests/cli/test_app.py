import subprocess

import pytest
from support import TEXTWEAVE_COMMAND, run_python


@pytest.mark.parametrize(
    ("command", "excluded_modules"),
    [
        ("--help", {"numpy", "numba"}),
        ("models", {"torch", "sklearn"}),
        ("predict {0}/model {0}/test.csv", {"torch", "sklearn"}),
        ("train {0}/train.csv -o {1}/model", {"torch"}),
    ],
)
def test_commands_avoid_slow_imports(demo_directory, tmp_path, command, excluded_modules):
    code = """
import atexit, sys, runpy
atexit.register(lambda: print(*sys.modules))
runpy.run_module("textweave")
"""
    stdout = run_python(code, *command.format(demo_directory, tmp_path).split())
    modules = set(stdout.splitlines()[-1].split())
    assert "typer" in modules
    assert not excluded_modules & modules


@pytest.mark.parametrize("model", ["tfidf-lr", "textgcn"])
def test_train_prints_no_library_warning(demo_directory, tmp_path, model):
    arguments = ["train", demo_directory / "test.csv", "-o", tmp_path / "model", "-m", model]
    command = [*TEXTWEAVE_COMMAND, *arguments]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "Warning" not in stderr
    assert stderr.splitlines()[-1].startswith("Saved to")
