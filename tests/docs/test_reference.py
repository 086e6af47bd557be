"""The generated reference pages are current, and cover every public parameter."""

import inspect
import runpy
from annotationlib import Format
from pathlib import Path

import pytest

import textweave

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
GENERATORS = runpy.run_path(str(DOCS_DIRECTORY / "generate_reference.py"))["GENERATORS"]
PUBLIC_VALUES = [getattr(textweave, name) for name in textweave.__all__]
PUBLIC_FUNCTIONS = list(filter(inspect.isfunction, PUBLIC_VALUES)) + [
    method
    for name, method in vars(textweave.TextClassifier).items()
    if inspect.isfunction(method) and method.__doc__ and not name.startswith("_")
]


@pytest.mark.parametrize("file_name", GENERATORS)
def test_reference_is_current(file_name):
    actual = (DOCS_DIRECTORY / file_name).read_text("utf-8")
    assert actual == GENERATORS[file_name](), "run python docs/generate_reference.py"


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS, ids=lambda function: function.__name__)
def test_every_parameter_is_documented(function):
    lines = [line for line in inspect.getdoc(function).splitlines() if not line.startswith(" ")]
    documented = {name.strip(" *") for line in lines for name in line.split(" : ")[0].split(",")}
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    assert parameters.keys() - {"self"} <= documented
