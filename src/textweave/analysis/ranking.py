"""Aggregates a comparison's runs into a ranking with confidence intervals and a paired test."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from textweave.analysis.evaluation import JsonObject
from textweave.metrics.intervals import compute_mean_interval, compute_paired_p_value

_AVERAGED_KEYS = ("accuracy", "macro_f1", "micro_f1", "fit_seconds", "predict_seconds")


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The result of `compare`. `str` gives it as Markdown.

    Attributes
    ----------
    protocol : str
        Inductive or transductive, the overlap of training and test texts, and any saved models.
    metric : str
        The ranking metric: "accuracy", or "micro_f1" for multi-label data.
    seeds : int
        The number of runs of each model.
    test_rows : int
        The number of test rows in the first split.
    results : list of dict
        One record for each model, best first: `model`, the metric's `mean` and 95% `interval`,
        `p_value` against the best model, and the means of `accuracy`, `macro_f1`, `micro_f1`,
        `fit_seconds` and `predict_seconds`. `fit_seconds` is None for a saved model.
    runs : list of dict
        The scores and times for each model and seed.
    """

    protocol: str
    metric: str
    seeds: int
    test_rows: int
    results: list[JsonObject]
    runs: list[JsonObject]

    def to_dict(self) -> JsonObject:
        """Return the attributes as a JSON-serializable dictionary."""
        return asdict(self)

    def caption(self) -> str:
        """Return one sentence with the number of test rows and seeds, and the protocol."""
        noun = "seeds" if self.seeds > 1 else "seed"
        return f"{self.test_rows:,} test rows, {self.seeds} {noun}; {self.protocol}."

    def table(self) -> list[list[str]]:
        """Return a header row, followed by one formatted row for each model."""
        score_names = [self.metric, "95% interval", "macro_f1", "p against best"]
        return [["model", *score_names, "fit s", "predict s"], *map(_format_result, self.results)]

    def to_markdown(self) -> str:
        """Return the table and its caption as Markdown."""
        header, *rows = ([cell.replace("|", r"\|") for cell in row] for row in self.table())
        return f"{format_markdown_table(header, rows)}\n{self.caption()}"

    _repr_markdown_ = __str__ = to_markdown


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table whose first column is left-aligned and whose others are right-aligned."""
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def rank_models(runs: list[JsonObject], test_ids: list[list[int]], metric: str) -> list[JsonObject]:
    """`test_ids` has the test rows of each seed, in the order of each model's runs."""
    results: list[JsonObject] = []
    row_scores = {}
    for name in dict.fromkeys(run["model"] for run in runs):
        model_runs = [run for run in runs if run["model"] == name]
        row_scores[name] = [np.array(run["row_scores"]) for run in model_runs]
        means = {key: _compute_mean([run[key] for run in model_runs]) for key in _AVERAGED_KEYS}
        interval = compute_mean_interval(row_scores[name], test_ids)
        results.append({"model": name, "mean": means[metric], "interval": interval, **means})
    results.sort(key=lambda result: -result["mean"])
    best, *others = results
    best["p_value"] = None
    for result in others:
        result["p_value"] = compute_paired_p_value(
            row_scores[best["model"]], row_scores[result["model"]], test_ids
        )
    return results


def _compute_mean(values: list[float | None]) -> float | None:
    return None if None in values else float(np.array(values).mean())


def _format_result(result: JsonObject) -> list[str]:
    return [
        result["model"],
        f"{100 * result['mean']:.2f}",
        " to ".join(f"{100 * bound:.2f}" for bound in result["interval"]),
        f"{100 * result['macro_f1']:.2f}",
        "best" if result["p_value"] is None else f"{result['p_value']:.3f}",
        "not refitted" if result["fit_seconds"] is None else f"{result['fit_seconds']:.2f}",
        f"{result['predict_seconds']:.3f}",
    ]
