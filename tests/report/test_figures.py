from textweave.report.figures import plot_confusion_matrix


def test_confusion_matrix_shows_percentages_when_counts_are_too_wide():
    classes = [{"label": label, "rows": 20_000, "recall": 0.75} for label in range(20)]
    confusions = [{"label": 0, "predicted": 1, "rows": 5000}]
    figure = plot_confusion_matrix({"per_class": classes, "confusions": confusions})
    assert figure["data"][0]["text"][0][:3] == ["75", "25", ""]
    assert figure["data"][0]["hovertext"][0][1] == "0 as 1: 5,000"
    assert "%" in figure["layout"]["xaxis"]["title"]["text"]
