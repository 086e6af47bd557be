"""Regenerates the marked tables in docs/ from the result files."""

import re
from pathlib import Path

import benchmark_tables
import paper_tables

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"
TABLE_PATTERN = re.compile(r"<!-- table (?P<name>\w+) -->\n.*?<!-- end -->", re.DOTALL)
TABLES = benchmark_tables.TABLES | paper_tables.TABLES


def render_table(match):
    name = match["name"]
    return f"<!-- table {name} -->\n\n{TABLES[name]()}\n<!-- end -->"


def main():
    for path in DOCS_DIRECTORY.glob("*.md"):
        content = TABLE_PATTERN.sub(render_table, path.read_text(encoding="utf-8"))
        path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
