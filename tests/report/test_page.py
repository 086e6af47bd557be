"""The HTML reports, rendered in a browser."""

import pytest

from textweave import TextClassifier, compare, save_comparison, save_report
from textweave.report import model_report

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>link</a>"


@pytest.fixture
def html_path(tmp_path):
    return tmp_path / "page.html"


def load_page_text(page, path):
    """Also asserts that the page makes no request and fits the viewport's width."""
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_selector(".main-svg")
    assert [url for url in urls if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    return page.inner_text("body")


def test_report_shows_scores_projection_and_keywords(
    run_cli, demo_directory, classifier, corpus, page, html_path
):
    run_cli("report", demo_directory / "model", demo_directory / "test.csv", "-o", html_path)
    accuracy = classifier.score(corpus.test_texts, corpus.test_labels)
    assert f"Accuracy\n{accuracy:.1%}" in load_page_text(page, html_path)
    assert page.locator("#projection .scatterlayer .point").count() == round(120 * (2 - accuracy))
    cells = page.locator("#matrix .heatmap-label").all_text_contents()
    assert sum(int(cell) for cell in cells if cell) == 120
    page.click("#graph-viewer .center[title=logging]")
    page.wait_for_selector("#graph-viewer .neighborhood")
    assert "logger" in page.locator("#graph-viewer .right .name").all_text_contents()
    assert page.locator("article span").count() > 8


def test_network_report_shows_losses_and_attention(
    create_classifier, multilabel_corpus, page, html_path, monkeypatch
):
    monkeypatch.setattr(model_report, "_MAX_PROJECTED_ROWS", 50)
    corpus = multilabel_corpus
    model = create_classifier("hgcnla", epochs=8).fit(corpus.texts, corpus.labels)
    save_report(model, corpus.test_texts, corpus.test_labels, html_path)
    assert "A sample of 50 of the 120 rows" in load_page_text(page, html_path)
    legend = page.locator("#attention .legendtext").all_text_contents()
    assert legend == ["documents", "words", "labels"]
    assert page.locator("#training .trace").count() == 2


@pytest.mark.parametrize("row_count", [1, 12])
def test_texts_and_labels_are_escaped(page, html_path, tmp_path, row_count):
    texts, labels = [f"{MARKUP} one", "物流很快 two", ""] * 4, [MARKUP, "好", "好"] * 4
    TextClassifier("tfidf-svm").fit(texts, labels).save(tmp_path / "model")
    test_labels = ["unseen", *labels[1:row_count]]
    save_report(tmp_path / "model", texts[:row_count], test_labels, html_path, title=MARKUP)
    assert load_page_text(page, html_path).count(MARKUP) >= 3
    page.evaluate("Plotly.Fx.hover('projection', [{curveNumber: 0, pointNumber: 0}])")
    assert page.locator("#projection .hovertext").count() == 1
    assert page.locator("img, a").count() == 0


def test_comparison_page_shows_every_model(corpus, demo_directory, page, html_path):
    models = {"fitted": "weave", "saved": demo_directory / "model"}
    test = corpus.test_texts, corpus.test_labels
    save_comparison(compare(corpus.texts, corpus.labels, models, test=test, seeds=2), html_path)
    text = load_page_text(page, html_path)
    assert "inductive" in text
    assert "not refitted" in text
    assert page.locator("#scores .point").count() == page.locator("#scores .errorbar").count() == 2
    assert page.locator("#times .point").count() == 1
