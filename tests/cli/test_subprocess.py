import shutil
import signal
import subprocess

import pytest
from support import TEXTWEAVE_COMMAND

from textweave import write_table

CAPTURE_OUTPUT = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@pytest.fixture
def model_directory(demo_directory, tmp_path):
    return shutil.copytree(demo_directory / "model", tmp_path / "model")


def test_predict_streams_stdin_and_exits_cleanly_on_sigint(model_directory):
    with subprocess.Popen(
        [*TEXTWEAVE_COMMAND, "predict", model_directory], stdin=subprocess.PIPE, **CAPTURE_OUTPUT
    ) as process:
        print("log a record, please", file=process.stdin, flush=True)
        assert process.stdout.readline() == "text,prediction,confidence\n"
        assert process.stdout.readline().startswith('"log a record, please",logging')
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    "content", ["id,text\n1,log a record\n", '{"id": 1, "text": "log a record"}\n']
)
def test_predict_reads_tables_from_stdin(model_directory, content):
    process = subprocess.run(
        [*TEXTWEAVE_COMMAND, "predict", model_directory], input=content, **CAPTURE_OUTPUT
    )
    assert process.stdout.splitlines()[1].startswith("1,log a record,logging")


def test_broken_pipe_prints_no_error(model_directory, corpus, tmp_path):
    write_table(tmp_path / "many.csv", {"text": corpus.texts * 100})
    with subprocess.Popen(
        [*TEXTWEAVE_COMMAND, "predict", model_directory, tmp_path / "many.csv"], **CAPTURE_OUTPUT
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert "Error" not in process.stderr.read()


def test_missing_extra_prints_install_command(demo_directory, tmp_path):
    code = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('textweave')"
    process = subprocess.run(
        [
            TEXTWEAVE_COMMAND[0],
            "-c",
            code,
            "train",
            demo_directory / "train.csv",
            "-o",
            tmp_path / "m",
            "-m",
            "bgf",
        ],
        **CAPTURE_OUTPUT,
    )
    assert process.stderr.splitlines()[-1].endswith('pip install ".[neural]"')
