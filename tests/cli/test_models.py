from importlib.metadata import EntryPoint

from textweave.models import registry


def test_models_lists_names_and_options(run_cli):
    assert "tfidf-lr" in run_cli("models").out
    assert "label_edges" in run_cli("models", "weave").out


def test_models_lists_third_party_models(run_cli, monkeypatch):
    entry_point = EntryPoint("broken", "missing_package:Model", registry.ENTRY_POINT_GROUP)
    monkeypatch.setattr(registry, "entry_points", lambda group: [entry_point])
    monkeypatch.setattr(registry, "_registered_models", {})
    registry.register_model("custom", registry.get_model("weave"))
    summaries = dict(line.split(maxsplit=1) for line in run_cli("models").out.splitlines()[1:])
    assert summaries["custom"] == summaries["weave"]
    assert "missing_package" in summaries["broken"]
    assert "label_edges" in run_cli("models", "custom").out
