"""The reports' figures, as Plotly JSON."""

import textwrap
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from textweave.analysis.evaluation import JsonObject
from textweave.analysis.ranking import Comparison
from textweave.dataset.targets import Targets
from textweave.graph.subgraph import format_name
from textweave.metrics.calibration import compute_reliability_curve
from textweave.metrics.scores import compute_coverage_curve, is_exact_match
from textweave.models.base import HistoryRecord

type Figure = JsonObject  # Plotly's `data` and `layout`

MAX_MATRIX_CLASSES = 20
_MAX_MATRIX_ROW_DIGITS = 60  # Wider rows show percentages in place of counts.
_MAX_CURVE_POINTS = 100
_MAX_TOOLTIP_LINES = 5
_MAX_MARKED_POINTS = 10  # Longer curves have no markers.
_ATTENTION_KEY_PREFIX = "attention_to_"
_BLUE = "#3561d6"
_GRAY = "#aab2c0"
_PALETTE = [
    _BLUE, "#f08c2e", "#1f9d6b", "#de5441", "#8e5bd0", "#17a8c4", "#d6559f", "#9aa62a",
    "#8a5a3c", "#1b2f66", "#e6b800", "#0b5d47", "#8c1d40", "#7fb2f0",
]  # fmt: skip
_MODEL_MARKER = {"color": _BLUE, "size": 11}


def plot_projection(
    points: np.ndarray, texts: list[str], targets: Targets, predicted: Targets
) -> Figure:
    """A scatter plot in which the largest classes have distinct colors, and errors are circled."""
    class_ids = targets.get_rarest_classes()
    sizes = np.bincount(class_ids[class_ids >= 0], minlength=1)
    largest = np.argsort(-sizes, kind="stable")[: min(len(_PALETTE), np.count_nonzero(sizes))]
    series = [
        (_escape_text(targets.classes[class_id], 24), class_ids == class_id, color)
        for class_id, color in zip(largest, _PALETTE, strict=False)
    ]
    series.append(("other classes", ~np.isin(class_ids, largest), _GRAY))
    tooltips = np.array(
        list(map(_format_tooltip, texts, targets.to_labels(), predicted.to_labels(), strict=True)),
        object,
    )

    def create_scatter(mask: np.ndarray, **attributes: object) -> JsonObject:
        x, y = points[mask].astype(float).round(3).T.tolist()
        return {"mode": "markers", "x": x, "y": y, **attributes}

    traces = [
        create_scatter(
            mask,
            name=name,
            hovertext=tooltips[mask].tolist(),
            hoverinfo="text",
            marker={"color": color, "size": 6, "opacity": 0.8},
        )
        for name, mask, color in series
        if mask.any()
    ]
    marker = {"symbol": "circle-open", "size": 9, "color": "#10151f", "line": {"width": 1}}
    is_error = ~is_exact_match(targets, predicted)
    traces.append(create_scatter(is_error, name="error", hoverinfo="skip", marker=marker))
    axis = {"visible": False}
    legend = {"orientation": "v", "x": 1, "y": 1, "yanchor": "top", "itemsizing": "constant"}
    layout = {"height": 540, "xaxis": axis, "yaxis": axis, "legend": legend}
    return {"data": traces, "layout": layout}


def plot_confusion_matrix(scores: JsonObject) -> Figure:
    classes = sorted(scores["per_class"], key=lambda row: -row["rows"])[:MAX_MATRIX_CLASSES]
    indices = {row["label"]: index for index, row in enumerate(classes)}
    counts = np.diag([round(row["recall"] * row["rows"]) for row in classes])
    for row in scores["confusions"]:
        if row["label"] in indices and row["predicted"] in indices:
            counts[indices[row["label"]], indices[row["predicted"]]] = row["rows"]
    names = [_escape_text(row["label"], 20) for row in classes]
    fractions = counts / np.array([max(1, row["rows"]) for row in classes])[:, None]
    shows_counts = len(str(counts.max())) * len(names) <= _MAX_MATRIX_ROW_DIGITS
    cells = counts if shows_counts else np.rint(100 * fractions).astype(int)
    trace = {
        "type": "heatmap",
        "z": np.sqrt(fractions).round(3).tolist(),
        "text": [[str(cell or "") for cell in row] for row in cells.tolist()],
        "hovertext": [
            [f"{name} as {other}: {count:,}" for other, count in zip(names, row, strict=True)]
            for name, row in zip(names, counts.tolist(), strict=True)
        ],
        "texttemplate": "%{text}",
        "textfont": {"size": 12 if len(names) <= 12 else 9},
        "hoverinfo": "text",
        "colorscale": [[0, "#f6f8fc"], [1, _BLUE]],
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    ticks = {"tickvals": list(range(len(names))), "ticktext": names, "showgrid": False}
    x_title = "predicted" if shows_counts else "predicted, % of the label's rows"
    layout = {
        "height": max(440, 150 + 24 * len(names)),
        "xaxis": _create_axis(x_title, tickangle=-45 if len(names) > 3 else 0, **ticks),
        "yaxis": _create_axis("label", autorange="reversed", **ticks),
    }
    return {"data": [trace], "layout": layout}


def plot_calibration(confidence: np.ndarray, correct: np.ndarray) -> Figure:
    bin_sizes, bin_confidence, bin_accuracy = compute_reliability_curve(confidence, correct)
    diagonal = {"x": [0, 1], "y": [0, 1], "mode": "lines", "line": {"color": _GRAY, "dash": "dot"}}
    observed = _create_line(bin_confidence, bin_accuracy) | {
        "mode": "lines+markers",
        "marker": {"size": (6 + 16 * np.sqrt(bin_sizes / max(1, bin_sizes.sum()))).tolist()},
        "hovertext": [f"{size:,} labels" for size in bin_sizes],
    }
    return _create_line_chart(
        [diagonal, observed],
        x_axis=_create_axis("confidence", tickformat=".0%"),
        y_axis=_create_axis("fraction correct", tickformat=".0%"),
    )


def plot_coverage(confidence: np.ndarray, correct: np.ndarray) -> Figure | None:
    if not len(confidence):
        return None
    curve = compute_coverage_curve(confidence, correct)
    positions = np.linspace(0, len(curve[0]) - 1, _MAX_CURVE_POINTS + 1)[1:]
    indices = np.unique(positions.round().astype(int))
    thresholds, retained_counts, correct_counts = (values[indices] for values in curve)
    trace = _create_line(retained_counts / len(confidence), correct_counts / retained_counts)
    trace["hovertext"] = [f"minimum confidence {threshold:.3f}" for threshold in thresholds]
    return _create_line_chart(
        [trace],
        x_axis=_create_axis("coverage", tickformat=".0%"),
        y_axis=_create_axis("precision", tickformat=".1%"),
    )


def plot_losses(history: list[HistoryRecord]) -> Figure | None:
    return _plot_history(history, {"loss": "training", "validation_loss": "validation"}, "loss")


def plot_attention(history: list[HistoryRecord]) -> Figure | None:
    series_names = {
        key: key.removeprefix(_ATTENTION_KEY_PREFIX)
        for record in history[:1]
        for key in record
        if key.startswith(_ATTENTION_KEY_PREFIX)
    }
    return _plot_history(history, series_names, "mean weight")


def plot_score_intervals(comparison: Comparison) -> Figure:
    results = comparison.results
    positions = list(range(len(results)))
    trace = {
        "mode": "markers",
        "marker": _MODEL_MARKER,
        "name": "",
        "x": [result["mean"] for result in results],
        "y": positions,
        "error_x": {
            "array": [result["interval"][1] - result["mean"] for result in results],
            "arrayminus": [result["mean"] - result["interval"][0] for result in results],
            "color": _GRAY,
        },
    }
    layout = {
        "height": _get_comparison_height(comparison),
        "xaxis": _create_axis(comparison.metric, tickformat=".1%"),
        "yaxis": {
            "tickvals": positions,
            "ticktext": [_escape_text(result["model"]) for result in results],
            "range": [len(results) - 0.5, -0.5],
        },
    }
    return {"data": [trace], "layout": layout}


def plot_score_against_time(comparison: Comparison) -> Figure:
    """Saved models have no fit time, and are omitted."""
    results = [result for result in comparison.results if result["fit_seconds"] is not None]
    trace = {
        "mode": "markers+text",
        "marker": _MODEL_MARKER,
        "name": "",
        "x": [result["fit_seconds"] for result in results],
        "y": [result["mean"] for result in results],
        "text": [_escape_text(result["model"]) for result in results],
        "textposition": "top center",
        "cliponaxis": False,
    }
    layout = {
        "height": _get_comparison_height(comparison),
        "xaxis": _create_axis("seconds to fit", type="log"),
        "yaxis": _create_axis(comparison.metric, tickformat=".1%"),
        "margin": {"t": 24, "r": 48, "b": 8, "l": 8},
    }
    return {"data": [trace], "layout": layout}


def _get_comparison_height(comparison: Comparison) -> int:
    return max(320, 80 + 30 * len(comparison.results))


def _plot_history(
    history: list[HistoryRecord], series_names: dict[str, str], y_title: str
) -> Figure | None:
    records = [record for record in history if "epoch" in record]
    epochs = [record["epoch"] for record in records]
    traces = [
        _create_line(epochs, [record[key] for record in records], color) | {"name": name}
        for (key, name), color in zip(series_names.items(), _PALETTE, strict=False)
        if records and key in records[0]
    ]
    if not traces:
        return None
    return _create_line_chart(traces, x_axis=_create_axis("epoch"), y_axis=_create_axis(y_title))


def _create_line(x: ArrayLike, y: ArrayLike, color: str = _BLUE) -> JsonObject:
    x_values, y_values = (np.asarray(values, float).round(5).tolist() for values in (x, y))
    return {
        "x": x_values,
        "y": y_values,
        "mode": "lines" if len(x_values) > _MAX_MARKED_POINTS else "lines+markers",
        "line": {"color": color, "width": 2.5},
        "name": "",
    }


def _create_line_chart(
    traces: list[JsonObject], *, x_axis: JsonObject, y_axis: JsonObject
) -> Figure:
    has_legend = any(trace.get("name") for trace in traces)
    layout = {"height": 320, "showlegend": has_legend, "xaxis": x_axis, "yaxis": y_axis}
    return {"data": traces, "layout": layout}


def _create_axis(title: str, **attributes: object) -> JsonObject:
    return {"title": {"text": title}, **attributes}


def create_excerpt(text: str) -> str:
    """The start of `text` that the projection's tooltip quotes."""
    start = " ".join(text[:600].split())
    lines = textwrap.wrap(start, _get_line_width(text))
    if len(lines) <= _MAX_TOOLTIP_LINES:
        return start
    return format_name(start, sum(map(len, lines[:_MAX_TOOLTIP_LINES])))


def _get_line_width(text: str) -> int:
    return 56 if text.isascii() else 32


def _format_tooltip(text: str, label: object, predicted: object) -> str:
    true_name, predicted_name = (
        _escape_text(", ".join(map(str, value)) if isinstance(value, list) else value, 60)
        for value in (label, predicted)
    )
    lines = textwrap.wrap(create_excerpt(text), _get_line_width(text))
    suffix = "" if true_name == predicted_name else f", predicted {predicted_name}"
    return "<br>".join([f"<b>{true_name}</b>{suffix}", *(_escape_text(line, 80) for line in lines)])


def _escape_text(value: object, max_length: int = 40) -> str:
    """Truncates and escapes user text, because Plotly interprets HTML tags in its strings."""
    return escape(format_name(value, max_length), quote=False)
