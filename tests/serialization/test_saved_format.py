"""Models saved by every release keep opening, and the current format matches its schema."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import UnionType
from typing import Annotated, TypeAliasType, TypeVar, get_args, get_origin

import numpy as np
import pytest

from textweave import load
from textweave.classifier.pipeline import FittedPipeline
from textweave.models.neural.predictor import NetworkPredictor
from textweave.models.registry import list_model_names
from textweave.models.residual import ResidualPredictor
from textweave.models.tfidf import TfidfPredictor
from textweave.models.weave.predictor import WeavePredictor
from textweave.nn.weights import flatten_weights
from textweave.runtime.schema import Stored
from textweave.serialization.directory import VERSION, read_directory, write_directory
from textweave.serialization.records import from_tree, get_stored_fields, to_tree

VERSION_1 = Path(__file__).parents[1] / "saved" / "1"
EXPECTED = json.loads((VERSION_1 / "expected.json").read_bytes())
SCHEMA_PATH = Path(__file__).parents[2] / "docs" / "saved-format.json"


def test_fixtures_cover_every_model():
    assert set(list_model_names()) <= set(EXPECTED["models"])


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_version_1_model_keeps_its_output_before_and_after_saving_again(name, tmp_path):
    expected, migrated = EXPECTED["models"][name], load(VERSION_1 / name)
    migrated.save(tmp_path / "model")
    assert read_directory(tmp_path / "model")[0] == VERSION
    tolerance = 0.05 if name == "weave-int8" else 1e-4  # Other CPUs run it in float32.
    for classifier in (migrated, load(tmp_path / "model")):
        probabilities = classifier.predict_proba(EXPECTED["texts"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=tolerance)
        shares = {word.word: word.share for word in classifier.explain(EXPECTED["texts"][0]).words}
        assert shares == pytest.approx(expected["word_shares"], abs=tolerance)
        assert classifier.classes_.tolist() == expected["classes"]
        assert classifier.validation_scores_ == expected["validation_scores"]
        assert (expected["options"] or {}).items() <= vars(
            classifier.pipeline_.config.options
        ).items()
    if isinstance(predictor := migrated.pipeline_.predictor, NetworkPredictor):
        assert len(flatten_weights(predictor.network)) == len(predictor.network.state_dict())


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_version_1_model_gives_no_rare_word_as_a_neighbor(name):
    words = load(VERSION_1 / name).explain("card paid parcel package refund password the").words
    assert {neighbor for word in words for neighbor in word.neighbours} <= {"the"}


def test_version_1_model_remembers_its_columns(run_cli, tmp_path):
    (tmp_path / "new.csv").write_text("id,body,subject\n1,please refund my card,please refund\n")
    assert (
        "polite;billing"
        in run_cli("predict", VERSION_1 / "weave-columns", tmp_path / "new.csv").out
    )


@pytest.mark.parametrize("name", ["weave", "textcnn"])
def test_model_saved_before_an_option_existed_gets_its_default(name, tmp_path):
    load(VERSION_1 / name).save(tmp_path / "model")
    _, tree = read_directory(tmp_path / "model")
    del tree["config"]["options"]["max_length"]
    write_directory(tmp_path / "model", tree)
    probabilities = load(tmp_path / "model").predict_proba(EXPECTED["texts"])
    np.testing.assert_allclose(probabilities, EXPECTED["models"][name]["probabilities"], atol=1e-4)


def test_record_survives_a_renamed_attribute_and_an_added_field():
    @dataclass
    class Before:
        size: Annotated[int, Stored("rows")]

    @dataclass
    class After:
        row_count: Annotated[int, Stored("rows")]
        seed: Annotated[int, Stored("seed")] = 7

    assert from_tree(After, to_tree(Before(3))) == After(3, 7)


def describe_type(annotation):
    if isinstance(annotation, TypeAliasType):
        return describe_type(annotation.__value__)
    if isinstance(annotation, TypeVar):
        return "the model's options, by name"
    if get_origin(annotation) is UnionType:
        return {"one of": list(map(describe_type, get_args(annotation)))}
    if get_origin(annotation) in (list, dict):
        container = "list of" if get_origin(annotation) is list else "map to"
        return {container: describe_type(get_args(annotation)[-1])}
    if fields := get_stored_fields(get_origin(annotation) or annotation):
        return {field.key: describe_type(field.annotation) for field in fields}
    return {"ndarray": "array", "NoneType": "null"}.get(annotation.__name__, annotation.__name__)


def test_records_match_the_documented_schema(tmp_path):
    records = {
        "content": FittedPipeline,
        "predictor of weave": WeavePredictor,
        "predictor of tfidf-svm and tfidf-lr": TfidfPredictor,
        "predictor of a network": NetworkPredictor,
        "predictor of a network with the option residual": ResidualPredictor,
    }
    schema = {"version": VERSION} | {name: describe_type(x) for name, x in records.items()}
    (actual_path := tmp_path / SCHEMA_PATH.name).write_text(json.dumps(schema, indent=1) + "\n")
    assert schema == json.loads(SCHEMA_PATH.read_bytes()), f"the records define {actual_path}"
