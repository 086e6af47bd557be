import pytest
import typer

from textweave.cli import messages
from textweave.cli.app import app
from textweave.cli.display import configure_runtime
from textweave.runtime.progress import logger


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        ("`label_sep='#'`", "--label-sep '#'"),
        ("`label_sep=','`", "--label-sep ','"),
        ("`label_sep='`'`", "--label-sep '`'"),
        (r"`label_sep='\t'`", r"--label-sep $'\t'"),
        ("`label_sep='none'`", "--label-sep none"),
        ("`header=False`", "--no-header"),
        ("`label=['a', 'b']`", "--label a --label b"),
        ("`label=['a b', 2]`", "--label 'a b' --label 2"),
        ("`sheet=NAME`", "--sheet NAME"),
        ("`class_weight='balanced'`", "--balanced"),
        ("`random_state`", "--seed"),
        ("`n_jobs`", "--jobs"),
        ("`no_token=True`", "--no-token"),
        ("`text` or `device='cpu'`", "--text or --device cpu"),
    ],
)
def test_known_parameter_becomes_a_flag(parameter, expected):
    assert messages.translate_parameters(f"Set {parameter}.") == f"Set {expected}."


@pytest.mark.parametrize(
    "message", ["`epochs=3`", "`header=True`", "`class_weight={1: 2}`", "text", "`label='a"]
)
def test_other_text_is_unchanged(message):
    assert messages.translate_parameters(message) == message


def test_every_translation_is_an_existing_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert set(messages._VALUE_FLAGS.values()) <= flags
    assert {flag for flag, _ in messages._SWITCHES.values()} <= flags


def test_log_messages_are_translated(capsys):
    with configure_runtime():
        logger.info("Set `encoding`.")
    assert capsys.readouterr().err == "Set --encoding.\n"


def test_errors_are_translated(run_cli, demo_directory, tmp_path):
    arguments = ["train", demo_directory / "train.csv", "-o", tmp_path / "model", "--seed", -1]
    assert run_cli(*arguments, status=1).err.startswith("Error: --seed must be")
