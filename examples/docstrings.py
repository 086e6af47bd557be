"""Writes a demo corpus: standard-library docstrings, labeled with their package.

python examples/docstrings.py DIRECTORY    writes DIRECTORY/train.csv and DIRECTORY/test.csv
"""

import ast
import random
import sys
import sysconfig
from pathlib import Path

from textweave import write_table

PACKAGES = [
    "asyncio", "collections", "email", "http", "importlib",
    "logging", "multiprocessing", "unittest", "urllib", "xml",
]  # fmt: skip
DOCUMENTED_NODE_TYPES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def collect_docstrings():
    """Return unique (text, package) pairs, shuffled with a fixed seed."""
    package_by_text = {}
    for package in PACKAGES:
        package_directory = Path(sysconfig.get_path("stdlib")) / package
        for path in sorted(package_directory.rglob("*.py")):
            if "test" in path.relative_to(package_directory).parts:
                continue
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, DOCUMENTED_NODE_TYPES) and (text := ast.get_docstring(node)):
                    package_by_text.setdefault(" ".join(text.split()), package)
    return random.Random(0).sample(list(package_by_text.items()), len(package_by_text))


def main():
    output_directory = Path(sys.argv[1])
    rows = collect_docstrings()
    test_count = len(rows) // 5
    for split, split_rows in (("train", rows[test_count:]), ("test", rows[:test_count])):
        texts, labels = map(list, zip(*split_rows, strict=True))
        write_table(output_directory / f"{split}.csv", {"text": texts, "label": labels})


if __name__ == "__main__":
    main()
