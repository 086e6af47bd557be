"""Records the examples in a release's manual with their output, on the test corpus.

Run it once for each release, with that release installed:

    python tests/saved/record_manual.py RELEASE_CHECKOUT tests/saved/manual-RELEASE.json
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from textweave import write_table

CORPUS_PATH = Path(__file__).parents[1] / "corpus.tsv"


def read_examples(page_path, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return "".join(re.findall(pattern, page_path.read_text("utf-8"), re.M | re.S))


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def record_page(page_path):
    """Examples that download an encoder or need the extra pyg are left out."""
    commands = [
        {"command": line, "stdout": run_python("-m", *shlex.split(line))}
        for line in read_examples(page_path, "sh").splitlines()
        if line.startswith("textweave") and "--encoder" not in line
    ]
    program = re.sub(r".*to_pyg.*\n", "", read_examples(page_path, "python"))
    Path("example.py").write_text(program, "utf-8")
    return {"commands": commands, "program": program, "stdout": run_python("example.py")}


if __name__ == "__main__":
    checkout, output_path = (Path(argument).resolve() for argument in sys.argv[1:])
    rows = [line.split("\t") for line in CORPUS_PATH.read_text("utf-8").splitlines()[1:]]
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for split in ("train", "test"):
            selected = [row for i, row in enumerate(rows) if (i % 110 < 80) == (split == "train")]
            texts, labels = zip(*selected, strict=True)
            write_table(f"demo/{split}.csv", {"text": texts, "label": labels})
        pages = [checkout / "README.md", *sorted((checkout / "docs").glob("*.md"))]
        records = {page.name: record_page(page) for page in pages}
    records = {name: page for name, page in records.items() if page["commands"] or page["program"]}
    output_path.write_text(json.dumps(records, indent=1) + "\n")
