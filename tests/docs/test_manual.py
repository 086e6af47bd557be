"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def parametrize_pages(language):
    pages = [page for page in PAGES if "textweave" in read_code_blocks(page, language)]
    return pytest.mark.parametrize("page_path", pages, ids=[page.name for page in pages])


@pytest.fixture
def demo_working_directory(demo_directory, tmp_path, monkeypatch):
    shutil.copytree(demo_directory, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)


@parametrize_pages("python")
def test_python_examples(page_path, demo_working_directory):
    # The extra pyg needs an older torch than the tests use; `make wheel-test EXTRAS=pyg` covers it.
    Path("example.py").write_text(
        re.sub(r".*to_pyg.*\n", "", read_code_blocks(page_path, "python"))
    )
    run_python("import runpy; runpy.run_path('example.py', run_name='__main__')")


@parametrize_pages("sh")
def test_command_examples(page_path, demo_working_directory, run_cli, tiny_encoder):
    for line in read_code_blocks(page_path, "sh").splitlines():
        program, *arguments = shlex.split(
            re.sub(r"(?<=--encoder )\S+", str(tiny_encoder), line), comments=True
        )
        if program == "textweave":
            run_cli(*arguments)


@pytest.mark.parametrize("page_path", PAGES, ids=[page.name for page in PAGES])
def test_links_resolve(page_path):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page_path.read_text()):
        target = page_path.parent / name if name else page_path
        assert target.exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in target.read_text().lower()
