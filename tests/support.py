"""Functions that tests in several packages share."""

import subprocess
import sys

TEXTWEAVE_COMMAND = [sys.executable, "-m", "textweave"]


def run_python(code, *arguments, **options):
    """Runs `code` in a new process and returns its standard output."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout
